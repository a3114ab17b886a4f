"""The held-out squared error of every subset, for least squares and ridge.

This is the sweep operator. Eliminating a column from the training and test cross-products leaves
the cross-products of the later columns' residuals. So a subset costs one small update of the
subset that lacks its last feature, and whole stacks of subsets are updated at once.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import comb

import numpy as np

from dfeatsel.core.arrays import Floats, Indices, Subset

MOST_FEATURES = 62
_CELLS_PER_PART = 1 << 21
# Limits on the share of a column's variance that the subset leaves unexplained. Below the first
# the column is redundant. Between the two, the cross-products are too imprecise to solve for it.
_COLLINEAR, _WELL_DETERMINED = 1e-13, 1e-7


def as_mask(subset: Sequence[int]) -> int:
    """The first feature has the highest bit, so of two subsets the earlier has the larger mask."""
    return sum(1 << (MOST_FEATURES - 1 - feature) for feature in subset)


def as_subset(mask: int) -> Subset:
    return tuple(f for f in range(MOST_FEATURES) if mask >> (MOST_FEATURES - 1 - f) & 1)


@dataclass(frozen=True)
class Part:
    """`base`, and every subset that adds up to `n_more` of the `later` features to it."""

    base: Subset
    later: Subset
    n_more: int

    @property
    def count(self) -> int:
        return sum(comb(len(self.later), size) for size in range(self.n_more + 1))

    def split(self, widths: Indices, n_folds: int) -> Iterator["Part"]:
        """Into parts whose matrices fit in a few tens of megabytes."""
        n_columns = 1 + np.cumsum(widths[list(self.later)][::-1])[::-1]
        cells = sum(
            sum(comb(at, size) for size in range(self.n_more - 1)) * int(n_left) ** 2
            for at, n_left in enumerate(n_columns)
        )
        is_small = (cells + 4 * self.count) * n_folds <= _CELLS_PER_PART
        if is_small or not (self.later and self.n_more):
            yield self
            return
        first, *rest = self.later
        yield from Part((*self.base, first), tuple(rest), self.n_more - 1).split(widths, n_folds)
        yield from Part(self.base, tuple(rest), self.n_more).split(widths, n_folds)


def sweep(
    train: Floats, test: Floats, columns_of: Sequence[Indices], part: Part
) -> tuple[Indices, Floats]:
    """Each subset's mask, and subsets x folds of summed squared errors, NaN where imprecise.

    `train` and `test` are folds x columns x columns with the target last, scaled so that the
    training diagonal is 1.
    """
    order = np.concatenate([*(columns_of[f] for f in (*part.base, *part.later)), [-1]])
    pair = np.stack([train, test])[:, None, :, order[:, None], order]
    for _ in range(sum(len(columns_of[feature]) for feature in part.base)):
        pair = _eliminate(pair)
    masks, errors = [np.array([as_mask(part.base)])], [pair[1, ..., -1, -1]]
    # By how many features they have added: the masks and matrices of subsets that may grow.
    stacks: list[list[tuple[Indices, Floats]]] = [[] for _ in range(part.n_more + 1)]
    stacks[0].append((masks[0], pair))
    n_left = pair.shape[-1]
    for feature in part.later:
        width = len(columns_of[feature])
        for size in reversed(range(part.n_more)):
            if not stacks[size]:
                continue
            is_last = size + 1 == part.n_more
            # Subsets that cannot grow again need the target's entry alone.
            own = np.append(np.arange(width) - n_left, -1)
            needed = (own[:, None], own) if is_last else (slice(-n_left, None),) * 2
            grown = np.concatenate([pair[..., *needed] for _, pair in stacks[size]], axis=1)
            for _ in range(width):
                grown = _eliminate(grown)
            masks.append(np.concatenate([m for m, _ in stacks[size]]) | as_mask([feature]))
            errors.append(grown[1, ..., -1, -1])
            stacks[size + 1].append((masks[-1], grown))
        n_left -= width
    return np.concatenate(masks), np.concatenate(errors)


def _eliminate(pair: Floats) -> Floats:
    """Regress the other columns on the first, in the training and the test cross-products."""
    pivot, in_test = pair[0, ..., 0, :1], pair[1, ..., 0, :1]
    is_redundant = (np.abs(pivot) < _COLLINEAR) & (np.abs(in_test) < _COLLINEAR)
    divisor = np.where(pivot > _WELL_DETERMINED, pivot, np.where(is_redundant, np.inf, np.nan))
    slopes = pair[0, ..., 0, 1:] / divisor
    # Both updates have the form M - s h' - h s', with s the slopes and h the halves.
    halves = pair[..., 0, 1:] - slopes * (pair[..., 0, :1] / 2)
    update = slopes[..., :, None] * halves[..., None, :]
    return pair[..., 1:, 1:] - update - update.mT
