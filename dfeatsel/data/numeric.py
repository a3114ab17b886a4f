"""Any table as numbers, for the statistics that take no estimator."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from dfeatsel.core.arrays import Floats, Indices
from dfeatsel.core.errors import listed
from dfeatsel.core.shared import size_in_bytes
from dfeatsel.data.features import Features
from dfeatsel.data.matrices import NUMBER_KINDS, Matrix, as_floats, as_slice, is_finite
from dfeatsel.data.table import Table

# The rarer categories of a column share one level, so that an identifier cannot fill the memory.
MOST_LEVELS = 100


@dataclass(frozen=True)
class Columns:
    """Rows x columns, in which each feature's columns stand together."""

    values: Matrix
    # Where each feature's columns begin, and where the last one's end.
    bounds: Indices
    # The table's column that each comes from.
    sources: Indices
    is_category: Indices
    has_missing: bool = False

    def of(self, feature: int) -> slice:
        return slice(self.bounds[feature], self.bounds[feature + 1])

    def sum_by_feature(self, by_column: Floats) -> Floats:
        return np.add.reduceat(by_column, self.bounds[:-1], axis=0)


class Numeric:
    """Numbers with NaN where missing, and categories as codes, with missing as one more."""

    def __init__(self, table: Table) -> None:
        self._names = table.names
        self.n_levels = np.zeros(table.n_columns, np.intp)
        if table.is_numeric:
            self.values = table.numbers
        else:
            frame = pd.DataFrame(table.values).infer_objects()
            self.values = np.empty(frame.shape, order="F")
            for at, (_, column) in enumerate(frame.items()):
                self.values[:, at], self.n_levels[at] = _as_numbers(column)
        is_shared = self.values is table.values and not table.is_sparse
        self.nbytes = 0 if is_shared else size_in_bytes(self.values)

    @classmethod
    def of(cls, table: Table) -> "Numeric":
        return table.cached("numeric", lambda: cls(table))

    @classmethod
    def columns_of(
        cls,
        table: Table,
        features: Features,
        subset: Sequence[int],
        rows: Indices,
        dummies: bool = True,
    ) -> Columns:
        """From a streamed table it loads these features' columns alone."""
        members: list[Any] = [features.members[feature] for feature in subset]
        if not table.is_streamed:
            return cls.of(table).take(members, rows, dummies)
        columns = features.columns(subset)
        loaded = cls(Table(table.load(columns)))
        return loaded.take([columns.searchsorted(each) for each in members], rows, dummies)

    def take(self, members: list[Any], rows: Indices, dummies: bool) -> Columns:
        """With `dummies`, each category becomes a 0/1 column. Sparse tables stay sparse."""
        columns = np.array([column for each in members for column in each])
        values: Any = self.values
        if not np.array_equal(columns, np.arange(values.shape[1])):
            values = self._by_column[:, as_slice(columns)]
        if not np.array_equal(rows, np.arange(values.shape[0])):
            values = values[as_slice(rows)]
        values = values.astype(float, copy=False) if sparse.issparse(values) else as_floats(values)
        all_finite = is_finite(values)
        if not all_finite and np.isinf(values.data if sparse.issparse(values) else values).any():
            infinite = [self._names[c] for c in columns[np.isinf(as_floats(values)).any(axis=0)]]
            raise ValueError(f"X has infinite values in {listed(infinite)}.")
        levels = self.n_levels[columns]
        widths = np.maximum(levels, 1) if dummies else np.ones_like(levels)
        is_category = np.repeat(levels > 0, widths)
        starts = np.append(0, np.cumsum(widths))
        if dummies and levels.any():
            values = np.repeat(values, widths, axis=1)
            level = np.arange(starts[-1]) - np.repeat(starts[:-1], widths)
            values[:, is_category] = values[:, is_category] == level[is_category]
        bounds = starts[np.cumsum([0, *map(len, members)])]
        return Columns(values, bounds, np.repeat(columns, widths), is_category, not all_finite)

    @cached_property
    def _by_column(self) -> Matrix:
        return self.values.tocsc() if sparse.issparse(self.values) else self.values


def _as_numbers(column: pd.Series) -> tuple[Floats, int]:
    kind = pd.api.types.infer_dtype(column)
    if column.dtype.kind in "biuf" or kind in NUMBER_KINDS:
        return column.to_numpy(np.float64, na_value=np.nan), 0
    if kind in ("date", "datetime"):
        column = pd.to_datetime(column, utc=True)
    if column.dtype.kind in "mM":
        # Counted back from the latest, so that chi2 cannot mistake the values for counts.
        return (column - column.max()).dt.total_seconds().to_numpy(np.float64), 0
    codes, levels = pd.factorize(column, use_na_sentinel=False)
    by_frequency = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))
    return np.minimum(by_frequency[codes], MOST_LEVELS - 1), min(len(levels), MOST_LEVELS)


def centred(values: Matrix, weights: Floats | None) -> Floats:
    """A copy with weighted mean 0, missing values at the mean, and constant columns exactly 0."""
    values = as_floats(values)
    shares = np.full(len(values), 1 / len(values)) if weights is None else weights / weights.sum()
    first = values[shares.argmax()]
    moved = values - first
    mean = shares @ moved
    for column in np.flatnonzero(np.isnan(mean)):
        known = ~np.isnan(values[:, column]) & (shares > 0)
        moved[:, column], mean[column] = 0, 0
        if known.any():
            present = values[known, column] - values[known, column][0]
            moved[known, column] = present - np.average(present, weights=shares[known])
    moved -= mean
    return moved


def standardised(values: Matrix, weights: Floats | None, sources: Indices | None = None) -> Floats:
    """Centred, with each row times the root of its weight, and each column of length 1 or 0.

    Columns with the same `sources`, such as one category's dummies, have that length together.
    """
    values = centred(values, weights)
    if weights is not None:
        values *= np.sqrt(weights)[:, None]
    squares = np.einsum("ij,ij->j", values, values)
    lengths = np.sqrt(squares if sources is None else np.bincount(sources, squares)[sources])
    values /= np.where(lengths > 0, lengths, 1)
    return values


def orthonormal(standard: Floats) -> Floats:
    """A basis for standardised columns, with as many columns as they have dimensions."""
    values, vectors = np.linalg.eigh(standard.T @ standard)
    real = values > 1e-10
    return standard @ (vectors[:, real] / np.sqrt(values[real]))


def ranked(values: Floats, weights: Floats | None) -> Floats:
    """Each column's mid-ranks, a row counting as often as its weight says. NaN stays NaN."""
    ranks = np.full(values.shape, np.nan, order="F")
    for at, column in enumerate(values.T):
        known = ~np.isnan(column)
        level = np.unique(column[known], return_inverse=True)[1]
        mass = np.bincount(level, None if weights is None else weights[known])
        ranks[known, at] = (np.cumsum(mass) - mass / 2)[level]
    return ranks
