"""A fold's training and test rows as an estimator receives them, ready to slice by feature."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from dfeatsel.core.arrays import Floats, Indices, Mask
from dfeatsel.core.shared import size_in_bytes
from dfeatsel.data.matrices import Matrix, as_floats, is_finite, take_columns

# Fills the rows of `Layout.grid` for features that have fewer columns than the widest.
PADDING = -1


class Layout:
    """Which columns of a matrix belong to which feature."""

    def __init__(self, feature_of_column: Indices, n_features: int) -> None:
        self.feature_of_column = feature_of_column
        self.widths = np.bincount(feature_of_column, minlength=n_features)
        self._by_feature = np.append(np.argsort(feature_of_column, kind="stable"), PADDING)
        self._starts = np.cumsum(self.widths) - self.widths

    def columns(self, subset: Any) -> Indices:
        """The subset's columns, in the matrix's order."""
        chosen = np.zeros(len(self.widths), bool)
        chosen[list(subset)] = True
        return np.flatnonzero(chosen[self.feature_of_column])

    def grid(self, features: Indices) -> Indices:
        """One row of columns per feature, padded to equal length."""
        widths = self.widths[features, None]
        offsets = np.arange(max(widths.max(), 1))
        places = np.where(offsets < widths, self._starts[features, None] + offsets, -1)
        return self._by_feature[places]


@dataclass(eq=False)
class FoldData:
    train: Matrix
    test: Matrix
    layout: Layout
    # A ColumnTransformer chooses between sparse and dense output by the density of the
    # columns it is given, and some models read the two differently.
    from_sparse: Mask | None = None
    sparse_threshold: float | None = None

    @cached_property
    def nbytes(self) -> int:
        return size_in_bytes(self.train) + size_in_bytes(self.test)

    @cached_property
    def is_finite(self) -> bool:
        return is_finite(self.train) and is_finite(self.test)

    @property
    def may_be_sparse(self) -> bool:
        mixed = self.from_sparse is not None and self.from_sparse.any()
        return bool(mixed or sparse.issparse(self.train))

    def take(self, rows: Matrix, columns: Indices) -> Matrix:
        """A fresh copy of some columns of `train` or `test`, in the form the estimator expects."""
        taken = take_columns(rows, columns)
        if self._is_sparse(columns):
            return taken.tocsr() if sparse.issparse(taken) else sparse.csr_matrix(taken)
        return taken.toarray() if sparse.issparse(taken) else taken

    def _is_sparse(self, columns: Indices) -> bool:
        if self.sparse_threshold is None or self.from_sparse is None:
            return sparse.issparse(self.train)
        if isinstance(self.train, pd.DataFrame) or not self.from_sparse[columns].any():
            return False
        return bool(self._densities[columns].mean() < self.sparse_threshold)

    @cached_property
    def _densities(self) -> Floats:
        filled = np.asarray((self.train != 0).mean(axis=0)).ravel()
        return np.where(np.asarray(self.from_sparse), filled, 1)


class SubsetFoldData(FoldData):
    """Holds just the columns that will be asked for, of a table too large to hold."""

    def take(self, rows: Matrix, columns: Indices) -> Matrix:
        return rows.copy()


def column_vectors(values: Matrix, columns: Indices) -> Floats:
    """A fresh float64 array of `columns.shape` x rows. Padding gives zeros."""
    if hasattr(type(values), "column_vectors"):
        return values.column_vectors(columns)
    flat = columns.ravel()
    if isinstance(values, np.ndarray):
        vectors = np.asarray(values.T[flat], np.float64, order="C")
    else:
        vectors = np.array(as_floats(take_columns(values, flat)).T, order="C")
    vectors[flat == PADDING] = 0
    return vectors.reshape(*columns.shape, values.shape[0])
