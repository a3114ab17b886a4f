"""Basis columns: any imputed, scaled or one-hot encoded column is a linear function of them.

A numeric column gives its centred values, with zero for missing ones. Any other column gives an
indicator for each category. Either kind adds an indicator for missing values if it has any.
The moments of the basis add up over partitions, and give those of every fold's encoded columns
without reading the table again.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from dfeatsel.core.arrays import Floats, Indices
from dfeatsel.data.matrices import Matrix, as_floats
from dfeatsel.engines.base import EngineUnsuitable
from dfeatsel.engines.blocks import Block
from dfeatsel.engines.linear.moments import Moments
from dfeatsel.problem.fold_data import PADDING, Layout
from dfeatsel.problem.problem import Problem

_MOST_COLUMNS = 2000


class Basis:
    def __init__(self, problem: Problem) -> None:
        table = problem.data.table.lazy
        self.columns = table.partitions.columns
        for name, column in zip(table.names, self.columns, strict=True):
            if not column.is_numeric and column.levels is None:
                raise EngineUnsuitable(f"the column {name!r} has too many distinct values")
        widths = [
            (1 if c.is_numeric else len(c.levels or ())) + c.has_missing for c in self.columns
        ]
        self.layout = Layout(np.repeat(np.arange(len(widths)), widths), len(widths))
        self.starts = np.cumsum([0, *widths])
        if self.starts[-1] > _MOST_COLUMNS:
            raise EngineUnsuitable(
                f"the table has more than {_MOST_COLUMNS:,} columns after encoding"
            )

    def expand(self, values: Matrix, columns: Indices) -> Floats:
        """Basis columns x rows, for rows that hold the given columns of the table."""
        if all(self.columns[at].is_numeric and not self.columns[at].has_missing for at in columns):
            centres = np.array([self.columns[at].centre for at in columns])
            return np.subtract(as_floats(values).T, centres[:, None], order="C")
        vectors = np.empty((self.layout.widths[columns].sum(), len(values)))
        at = 0
        for place, number in enumerate(columns.tolist()):
            column, width = self.columns[number], self.layout.widths[number]
            cells = values.iloc[:, place] if isinstance(values, pd.DataFrame) else values[:, place]
            if column.is_numeric:
                if isinstance(cells, pd.Series):
                    cells = cells.to_numpy(np.float64, na_value=np.nan)
                np.subtract(cells, column.centre, out=vectors[at])
                if column.has_missing:
                    vectors[at + 1] = is_missing = np.isnan(vectors[at])
                    vectors[at, is_missing] = 0
            else:
                codes, found = pd.factorize(cells)
                levels = pd.Index(column.levels, dtype=object)
                # A missing value has the code -1, which picks the last indicator.
                places = np.append(levels.get_indexer(np.asarray(found, object)), width - 1)
                vectors[at : at + width] = places[codes] == np.arange(width)[:, None]
            at += width
        return vectors


@dataclass(frozen=True)
class Encoding:
    """A fold's design columns as `matrix @ basis + offsets`."""

    matrix: Any
    offsets: Floats
    layout: Layout
    # By design column, the table's column that it comes from.
    sources: Indices

    def sources_of(self, block: Block) -> Indices:
        """The table's columns that must be read for these candidates."""
        columns = np.concatenate([block.base, block.extra.ravel()])
        return np.unique(self.sources[columns[columns != PADDING]] if len(columns) else 0)

    def moments(self, of_basis: Moments) -> Moments:
        """Those of the design's columns and the target, from those of the basis and the target."""
        matrix = sparse.block_diag([self.matrix, [[1]]], "csr")
        mean = matrix @ of_basis.mean + np.append(self.offsets, 0)
        products = matrix @ (matrix @ of_basis.products).T
        # Where indicators cancel into a constant column, rounding error must become exactly zero.
        scale = abs(matrix) @ np.sqrt(np.abs(of_basis.products.diagonal()))
        is_real = products.diagonal() > 1e-13 * scale**2
        return Moments(of_basis.weight, mean, products * is_real * is_real[:, None])


class EncodedRows:
    """Some rows of a fold's design, whose columns are worked out as they are asked for."""

    def __init__(self, encoding: Encoding, basis_columns: Indices, vectors: Floats) -> None:
        self._encoding, self._basis_columns, self._vectors = encoding, basis_columns, vectors

    def column_vectors(self, columns: Indices) -> Floats:
        flat, encoding = columns.ravel(), self._encoding
        vectors = encoding.matrix[flat][:, self._basis_columns] @ self._vectors
        vectors += encoding.offsets[flat, None]
        vectors[flat == PADDING] = 0
        return vectors.reshape(*columns.shape, self._vectors.shape[1])
