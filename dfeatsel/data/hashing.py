"""Hashes of rows by their contents, from which folds and samples are drawn.

A hash does not depend on where its row stands, so equal rows get the same one, and so does a row
in any partition of any kind of table.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xxhash

from dfeatsel.core.arrays import Indices
from dfeatsel.data.binning import each_column, levels_of, seconds
from dfeatsel.data.matrices import Matrix

BLOCK_COLUMNS = 32
_ODD = np.uint64(0x9E3779B97F4A7C15)
_ROWS_FOR_CHANCE = 1000
# A row is taken for a natural repeat if so many others would equal it by chance alone.
_NATURAL_MATCHES = 0.05
# Beyond this share of the table, equal rows are a kind of row rather than copies of one.
_NATURAL_SHARE, _FEWEST_NATURAL = 0.01, 20


def mixed(hashes: Indices, salt: int = 0) -> Indices:
    """Other hashes, which look independent of those given."""
    hashes = hashes + np.uint64(salt * int(_ODD) % 2**64)
    for _ in range(2):
        hashes ^= hashes >> np.uint64(32)
        hashes *= _ODD
    return hashes ^ (hashes >> np.uint64(29))


def hash_values(column: Any) -> Indices:
    """Equal for equal values of a column that `each_column` gave."""
    if isinstance(column, pd.Series) and column.dtype.kind != "M":
        found, labels = levels_of(column)
        return np.append(pd.util.hash_array(labels.to_numpy()), np.uint64(0))[found]
    # Adding zero turns -0.0 into 0.0, and copies the column.
    numbers = (seconds(column) if isinstance(column, pd.Series) else column) + 0.0
    numbers[np.isnan(numbers)] = np.nan
    return numbers.view(np.uint64)


@dataclass(frozen=True)
class Contents:
    """What one pass over some columns finds. Those of different columns add up."""

    row_hashes: Indices
    # By column: equal for equal columns, and None for a constant one.
    column_hashes: list[int | None]
    # The chance that two rows would be equal if the columns were independent.
    chance: float

    @classmethod
    def of(cls, X: Matrix, columns: Indices) -> "Contents":
        n_rows = X.shape[0]
        rows, by_column, chance = np.zeros(n_rows, np.uint64), list[int | None](), 1.0
        for start in range(0, len(columns), BLOCK_COLUMNS):
            block = columns[start : start + BLOCK_COLUMNS]
            for position, column in zip(block.tolist(), each_column(X, block), strict=True):
                cells = hash_values(column)
                varies = (cells != cells[0]).any()
                by_column.append(xxhash.xxh3_64_intdigest(cells.data) if varies else None)
                if chance * n_rows > _NATURAL_MATCHES:
                    chance *= _chance_of_match(cells[:: 1 + n_rows // _ROWS_FOR_CHANCE])
                rows += mixed(cells, position + 1)
        return cls(rows, by_column, chance)

    def __add__(self, other: "Contents") -> "Contents":
        return Contents(
            self.row_hashes + other.row_hashes,
            self.column_hashes + other.column_hashes,
            self.chance * other.chance,
        )

    def row_keys(self) -> Indices:
        """Equal for rows that are copies of one another, and distinct for all others.

        A table of a few columns with a few values each repeats rows naturally. Holding out all
        of such a kind of row would hide it from the model, so each gets a key of its own.
        """
        n_rows = len(self.row_hashes)
        found, distinct = pd.factorize(self.row_hashes)
        if len(distinct) == n_rows:
            return self.row_hashes
        is_natural = np.bincount(found)[found] > max(_NATURAL_SHARE * n_rows, _FEWEST_NATURAL)
        is_natural |= self.chance * n_rows > _NATURAL_MATCHES
        own = mixed(self.row_hashes + np.arange(n_rows, dtype=np.uint64))
        return np.where(is_natural, own, self.row_hashes)


def row_keys(X: Matrix) -> Indices:
    """See `Contents.row_keys`."""
    return Contents.of(X, np.arange(X.shape[1])).row_keys()


def _chance_of_match(cells: Indices) -> float:
    counts = np.unique(cells, return_counts=True)[1]
    return float(counts @ (counts - 1) / max(len(cells) * (len(cells) - 1), 1))
