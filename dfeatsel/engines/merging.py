"""Merges equal rows into weighted ones, for models whose fit that leaves unchanged."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dfeatsel.core.arrays import Floats, Indices

# Merging pays if it leaves no more than this share of the rows.
_WORTHWHILE = 0.6


def equal_rows(codes: Sequence[Any], sizes: Sequence[int]) -> tuple[Indices, Indices] | None:
    """One row from each group of equal rows, and each row's group. None if few rows are equal.

    `codes` holds an array of integers for each column, all below that column's entry in `sizes`.
    """
    n_rows = len(codes[0])
    if max(sizes) > _WORTHWHILE * n_rows:
        return None
    keys, n_keys = np.zeros(n_rows, np.intp), 1
    for at, (column, size) in enumerate(zip(codes, sizes, strict=True)):
        keys, n_keys = keys * size + column, n_keys * size
        # Renumber before the keys outgrow a lookup table.
        if at + 1 == len(sizes) or n_keys * sizes[at + 1] > 8 * n_rows:
            keys, n_keys = _renumbered(keys, n_keys)
            if n_keys > _WORTHWHILE * n_rows:
                return None
    examples = np.empty(n_keys, np.intp)
    examples[keys] = np.arange(n_rows)
    return examples, keys


def _renumbered(keys: Indices, n_keys: int) -> tuple[Indices, int]:
    if n_keys > 8 * len(keys):
        distinct, keys = np.unique(keys, return_inverse=True)
        return keys, len(distinct)
    is_used = np.zeros(n_keys, bool)
    is_used[keys] = True
    numbers, used = np.empty(n_keys, np.intp), np.flatnonzero(is_used)
    numbers[used] = np.arange(len(used))
    return numbers[keys], len(used)


class RowMerger:
    """For the columns of one table that have at most `most_values` distinct values."""

    def __init__(self, X: Floats, y: Floats, most_values: int) -> None:
        self._X, self._most_values = X, most_values
        self._of_target = np.unique(y, return_inverse=True)[1]
        self._codes: dict[int, Indices | None] = {}
        self.nbytes = X.size

    def merge(self, columns: Indices) -> tuple[Indices, Floats] | None:
        """Rows and their weights, or None if too few rows are equal in these columns.

        A group of 5 equal rows becomes two, of weights 4 and 1. Multiplying by a power of two is
        exact, so the model's sums are the same to the last bit.
        """
        codes = [self._of_target]
        for column in columns.tolist():
            if (found := self._codes_of(column)) is None:
                return None
            codes.append(found)
        merged = equal_rows(codes, [int(each.max()) + 1 for each in codes])
        if merged is None:
            return None
        examples, kinds = merged
        counts = np.bincount(kinds)
        kind, bit = np.nonzero(counts[:, None] >> np.arange(len(kinds).bit_length()) & 1)
        return (examples[kind], 2.0**bit) if len(kind) <= _WORTHWHILE * len(kinds) else None

    def _codes_of(self, column: int) -> Indices | None:
        if column not in self._codes:
            values, codes = np.unique(self._X[:, column], return_inverse=True)
            has_few = len(values) <= self._most_values
            self._codes[column] = codes.astype(np.uint8) if has_few else None
        return self._codes[column]
