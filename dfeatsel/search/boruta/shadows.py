"""Shadows: copies of features that cannot explain the target, except by chance.

A feature that is alike within groups, or moves slowly in time, has few independent values. It
fits noise far better than a shuffled copy does, so its shadow must keep that structure.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse

from dfeatsel.core.arrays import Floats, Indices
from dfeatsel.data.matrices import Matrix, take_columns, take_rows
from dfeatsel.problem.problem import Problem
from dfeatsel.search.boruta.sampling import Sample
from dfeatsel.search.boruta.traits import RowStructure, Traits

_LEAST_SHADOWS, _AMPLE_SHADOWS = 10, 100
# Groups are swapped within sets of at least so many, of similar size.
_SWAP_SET = 8


def features_to_copy(features: Indices, rng: np.random.Generator) -> list[Indices]:
    """Blocks of features. Rejected ones count too, or the bar would sink with each rejection."""
    n = len(features)
    if n <= _AMPLE_SHADOWS:
        return [features] * -(-_LEAST_SHADOWS // n) if n else []
    return [features[rng.choice(n, max(_AMPLE_SHADOWS, n // 4), replace=False)]]


def shuffled(block: Matrix, owners: Indices, rng: np.random.Generator) -> Matrix:
    """Shuffle the rows of each feature on their own. `owners` are the columns' features."""
    if isinstance(block, np.ndarray) and len(np.unique(owners)) == len(owners):
        return rng.permuted(block, axis=0)
    block = block.tocsc() if sparse.issparse(block) else block
    return _by_feature(
        owners, lambda _, at: take_rows(take_columns(block, at), rng.permutation(block.shape[0]))
    )


def displaced(
    problem: Problem, traits: Traits, sample: Sample, columns: Indices, rng: np.random.Generator
) -> Matrix:
    """Give each feature the values of another group, of another time, or both."""
    structure = RowStructure.of(problem, traits.is_ordered)

    def shadow(feature: int, at: Indices) -> Matrix:
        by_group, by_time = feature in traits.by_group, feature in traits.by_time
        # Swapping keeps what groups share and shifting what times share, so both get their turn.
        swaps = by_group and not (by_time and rng.random() < 0.5)
        units = structure.groups if swaps else structure.places
        assert units is not None
        key = "units", traits.is_ordered
        layout = problem.cached(key, swaps, partial(_Units, units, structure.places))
        partners = layout.swapped(rng) if swaps else layout.shifted(rng)
        in_step = swaps and traits.is_ordered
        return sample.read(layout.sources(sample.rows, partners, in_step, rng), columns[at])

    return _by_feature(problem.features.of_column[columns], shadow)


def side_by_side(blocks: list[Matrix]) -> Matrix:
    if sparse.issparse(blocks[0]):
        return sparse.hstack(blocks, "csr")
    if isinstance(blocks[0], np.ndarray):
        return np.hstack(blocks)
    joined = pd.concat([block.reset_index(drop=True) for block in blocks], axis=1)
    return joined.set_axis([f"x{at}" for at in range(joined.shape[1])], axis=1)


def _by_feature(owners: Indices, make: Callable[[int, Indices], Matrix]) -> Matrix:
    members = {int(each): np.flatnonzero(owners == each) for each in np.unique(owners)}
    made = side_by_side([make(feature, at) for feature, at in members.items()])
    return take_columns(made, np.argsort(np.concatenate([*members.values()])))


class _Units:
    """The rows of each group, or of each time, in time order."""

    def __init__(self, labels: Indices, places: Floats | None) -> None:
        _, self._unit, self._sizes = np.unique(labels, return_inverse=True, return_counts=True)
        self._order = np.lexsort([self._unit] if places is None else [places, self._unit])
        self._starts = np.cumsum(self._sizes) - self._sizes
        # How far through its unit each row is, from 0 to 1.
        rank = np.argsort(self._order) - self._starts[self._unit]
        self._progress = (rank + 0.5) / self._sizes[self._unit]
        self.nbytes = 40 * len(labels)

    def swapped(self, rng: np.random.Generator) -> Indices:
        """Another unit for each. A much smaller one would have to repeat its few values."""
        n = len(self._sizes)
        by_size = np.lexsort([rng.random(n), self._sizes])
        sets = np.arange(n) * min(max(n // _SWAP_SET, 1), 10) // n
        partners = np.empty(n, np.intp)
        partners[by_size] = by_size[np.lexsort([rng.random(n), sets])]
        return partners

    def shifted(self, rng: np.random.Generator) -> Indices:
        n = len(self._sizes)
        return (_shift((np.arange(n) + 0.5) / n, rng) * n).astype(np.intp) % n

    def sources(
        self, rows: Indices, partners: Indices, in_step: bool, rng: np.random.Generator
    ) -> Indices:
        """For each row, one of its unit's partner. `in_step` shifts all units alike in time."""
        unit, progress = self._unit[rows], self._progress[rows]
        moved = _shift(progress, rng) if in_step else progress + rng.random(len(partners))[unit]
        sizes = self._sizes[partners[unit]]
        return self._order[self._starts[partners[unit]] + (moved * sizes).astype(np.intp) % sizes]


def _shift(progress: Floats, rng: np.random.Generator) -> Floats:
    """Start anywhere, go either way and wrap around.

    The speed changes too, because a seasonal feature that is only shifted still tells the season.
    """
    return (rng.random() + rng.choice([-1, 1]) * rng.uniform(1.05, 1.35) * progress) % 1
