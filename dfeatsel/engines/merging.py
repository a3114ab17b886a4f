"""Merges equal rows into weighted ones, for models whose fit that leaves unchanged."""

import numpy as np

from dfeatsel.core.arrays import Floats, Indices

# Merging pays if it leaves no more than this share of the rows.
_WORTHWHILE = 0.6


class RowMerger:
    """For the columns of one table that have at most `most_values` distinct values."""

    def __init__(self, X: Floats, y: Floats, most_values: int) -> None:
        self._X, self._most_values = X, most_values
        self._of_target = np.unique(y, return_inverse=True)[1]
        self._codes: dict[int, Indices | None] = {}
        self.nbytes = X.size

    def merge(self, columns: Indices) -> tuple[Indices, Floats] | None:
        """Rows and their weights, or None if too few rows are equal in these columns.

        Each weight is a power of two, because multiplying by one rounds nothing.
        """
        keys, n_keys = self._of_target, int(self._of_target.max()) + 1
        for column in columns.tolist():
            codes = self._codes_of(column)
            if codes is None:
                return None
            keys, n_keys = keys * self._most_values + codes, n_keys * self._most_values
            if n_keys > 1 << 48:
                distinct, keys = np.unique(keys, return_inverse=True)
                if (n_keys := len(distinct)) > _WORTHWHILE * len(keys):
                    return None
        order = keys.argsort()
        starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
        counts = np.diff(starts, append=len(keys))
        group, bit = np.nonzero(counts[:, None] >> np.arange(len(keys).bit_length()) & 1)
        return (order[starts[group]], 2.0**bit) if len(group) <= _WORTHWHILE * len(keys) else None

    def _codes_of(self, column: int) -> Indices | None:
        if column not in self._codes:
            values, codes = np.unique(self._X[:, column], return_inverse=True)
            self._codes[column] = (
                codes.astype(np.uint8) if len(values) <= self._most_values else None
            )
        return self._codes[column]
