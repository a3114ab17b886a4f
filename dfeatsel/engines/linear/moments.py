"""Weighted means and cross-products of columns, which add up over blocks of rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from dfeatsel.core.arrays import Floats, Indices
from dfeatsel.data.folds import Folds
from dfeatsel.data.matrices import Matrix, as_floats, as_slice

_TILE_CELLS = 1 << 17


@dataclass(frozen=True)
class Moments:
    """The total weight, means and cross-products of X's columns and, in the last place, of y."""

    weight: float
    mean: Floats
    # Centred on `mean`, so that large offsets cost no precision.
    products: Floats

    def __add__(self, other: "Moments") -> "Moments":
        if not (self.weight and other.weight):
            return self if self.weight else other
        weight = self.weight + other.weight
        distance = other.mean - self.mean
        products = np.outer(distance, distance * (self.weight * other.weight / weight))
        products += self.products
        products += other.products
        return Moments(weight, self.mean + distance * (other.weight / weight), products)

    def about(self, centre: Floats) -> Floats:
        """The cross-products around another centre."""
        distance = self.mean - centre
        if not distance.any():
            return self.products
        return self.products + np.outer(distance, distance * self.weight)


def measure(X: Matrix, y: Floats, weights: Floats | None, rows: Indices) -> Moments:
    """One pass over the rows, in tiles that stay in the CPU cache."""
    rows = rows if weights is None else rows[weights[rows] > 0]
    width = X.shape[1] + 1
    if not len(rows):
        return Moments(0.0, np.zeros(width), np.zeros((width, width)))
    sample = rows[:: 1 + len(rows) // 15]
    # Shifting by one of the column's own values makes a constant column exactly zero.
    shift = np.sort(np.column_stack([as_floats(X[sample]), y[sample]]), axis=0)[len(sample) // 2]
    step = min(max(_TILE_CELLS // width, 512), len(rows))
    by_column = isinstance(X, np.ndarray) and X.flags.f_contiguous
    # With a column of ones, one product gives the sums too.
    buffer = np.ones((step, width + 1), order="F" if by_column else "C")
    sums = np.zeros((width + 1, width + 1))
    with np.errstate(all="ignore"):
        for start in range(0, len(rows), step):
            part = as_slice(rows[start : start + step])
            tile = buffer[: min(step, len(rows) - start)]
            np.subtract(as_floats(X[part]), shift[:-1], out=tile[:, :-2])
            tile[:, -2] = y[part] - shift[-1]
            if weights is not None:
                tile[:, -1] = np.sqrt(weights[part])
                tile[:, :-1] *= tile[:, -1:]
            sums += tile.T @ tile
        weight = sums[-1, -1]
        offset = sums[-1, :-1] / weight
        return Moments(weight, shift + offset, sums[:-1, :-1] - np.outer(offset, offset * weight))


class FoldMoments:
    """Gets every fold's training and test moments from as few sets of rows as possible.

    Where the test rows of some folds partition the table, as in k-fold, each one's training
    moments are the sum of the others' test moments. Other training rows have to be measured.
    """

    def __init__(self, folds: Folds, n_rows: int) -> None:
        self._n_folds, self._partition = len(folds), folds.tiling(n_rows)
        self._others = sorted({*range(len(folds))} - {*self._partition})
        # The sets of rows to measure: a fold, and "train" or "test".
        self.needed = [(fold, "test") for fold in range(len(folds))]
        self.needed += [(fold, "train") for fold in self._others]

    def by_fold(self, measured: Sequence[Moments]) -> list[tuple[Moments, Moments]]:
        """Each fold's training and test moments, given those of the `needed` rows."""
        tests = measured[: self._n_folds]
        trains = dict(zip(self._others, measured[self._n_folds :], strict=True))
        if self._partition:
            sums = _all_but_each([tests[fold] for fold in self._partition])
            trains.update(zip(self._partition, sums, strict=True))
        return [(trains[fold], test) for fold, test in enumerate(tests)]


def _all_but_each(parts: Sequence[Moments]) -> list[Moments]:
    """For each part, the sum of the others. Subtracting from the total would let one outlier
    in a part wipe out the digits of the rest."""
    before = list(accumulate(parts[:-1]))
    after = list(accumulate(parts[:0:-1]))[::-1]
    return [after[0], *(b + a for b, a in zip(before[:-1], after[1:], strict=True)), before[-1]]
