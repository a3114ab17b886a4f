"""The rows that an iteration sees, and their values as its model gets them."""

from dataclasses import dataclass

import numpy as np

from dfeatsel.core.arrays import Floats, Indices, Mask
from dfeatsel.data.matrices import Matrix, take_columns, take_rows
from dfeatsel.data.resamples import SamplingUnits
from dfeatsel.data.splitting import shuffled_places, stratified_sample, time_blocks
from dfeatsel.problem.problem import Problem
from dfeatsel.search.boruta.traits import ROW_SHARE, RowStructure, Traits, level_codes, ranks_of

# With time order, a feature must still work in this share of the rows, the latest.
_RECENT_SHARE = 0.35
# Fewer groups than this are not drawn whole, because leaving one out would lose too much.
_FEWEST_GROUPS = 8
_FEWEST_ROWS = 20
# A category's mean target is shrunk as if it had so many more rows at the overall mean.
_SMOOTHING = 2.0


@dataclass(frozen=True)
class Sample:
    rows: Indices
    # The whole table.
    values: Matrix
    # By column: the numbers that replace a category of many levels, for every row of the table.
    encoded: dict[int, Floats]

    def read(self, rows: Indices, columns: Indices | None = None) -> Matrix:
        """Any rows of the table, in some columns or in all."""
        values = self.values if columns is None else take_columns(self.values, columns)
        part = take_rows(values, rows)
        for at, column in enumerate(range(part.shape[1]) if columns is None else columns.tolist()):
            if column in self.encoded:
                part[:, at] = self.encoded[column][rows]
        return part


class Sampler:
    def __init__(
        self, problem: Problem, traits: Traits, is_default_model: bool, rng: np.random.Generator
    ) -> None:
        self._problem, self._traits, self._rng = problem, traits, rng
        data = self._data = problem.data
        self._most_rows = traits.most_rows(data.table.n_rows, is_default_model)
        self._values = ranks_of(problem) if is_default_model else data.table.values
        self._classes = data.codes if problem.model.classifies and data.y.ndim == 1 else None

    @property
    def _structure(self) -> RowStructure:
        return RowStructure.of(self._problem, self._traits.is_ordered)

    def of_all_rows(self) -> Sample:
        """Whole groups and whole blocks of time, where the table has them."""
        if self._traits.is_ordinary:
            share = min(ROW_SHARE, self._most_rows / self._data.table.n_rows)
            rows = SamplingUnits(self._data, self._problem.model.classifies)
            return Sample(np.flatnonzero(rows.share(self._rng, share)), self._values, {})
        groups, places, units = self._structure.groups, self._structure.places, []
        if groups is not None and groups.max() + 1 >= _FEWEST_GROUPS:
            units.append(groups)
        if places is not None:
            units.append(time_blocks(places, self._rng.random()))
        is_drawn = self._drawn(units)
        is_usable = self._can_learn_from(is_drawn, 2)
        return self._sample(is_drawn if is_usable else self._drawn([]))

    def of_recent_rows(self) -> Sample | None:
        """None if they are too few, or too alike, to tell anything."""
        places = self._structure.places
        assert places is not None
        is_drawn = self._drawn([]) & (places >= min(1 - _RECENT_SHARE, places.max()))
        return self._sample(is_drawn) if self._can_learn_from(is_drawn, _FEWEST_ROWS) else None

    def _drawn(self, units: list[Indices]) -> Mask:
        """The rows that are drawn in each of these ways of numbering them."""
        units = units or [self._structure.originals]
        places = [shuffled_places(u.astype(np.uint64), self._classes, self._seed()) for u in units]
        return np.max(places, axis=0) < ROW_SHARE ** (1 / len(units))

    def _can_learn_from(self, is_drawn: Mask, fewest_rows: int) -> bool:
        y, weights = self._data.y, self._data.weights
        rows = np.flatnonzero(is_drawn if weights is None else is_drawn & (weights > 0))
        return len(rows) >= fewest_rows and (y is None or bool((y[rows] != y[rows[0]]).any()))

    def _sample(self, is_drawn: Mask) -> Sample:
        """One of each set of copies, thinned to the most rows, the commonest classes first."""
        classes, originals = self._classes, self._structure.originals
        if classes is not None:
            # Some libraries refuse a target that skips a class.
            is_drawn = is_drawn | ~np.isin(classes, classes[is_drawn])
        rows = np.flatnonzero(is_drawn)
        if self._traits.has_copies:
            rows = self._rng.permutation(rows)
            rows = np.sort(rows[np.unique(originals[rows], return_index=True)[1]])
        if len(rows) > self._most_rows:
            strata = None if classes is None else classes[rows]
            keys = rows.astype(np.uint64)
            rows = rows[stratified_sample(keys, strata, self._most_rows, self._seed())[0]]
        columns = self._traits.many_levels
        others = np.flatnonzero(~np.isin(originals, originals[is_drawn])) if columns else rows
        return Sample(rows, self._values, {at: self._mean_target(at, others) for at in columns})

    def _mean_target(self, column: int, others: Indices) -> Floats:
        """Target encoding, learnt from rows outside the sample so that it cannot leak."""
        data, levels = self._data, level_codes(self._problem, column)
        if self._classes is None:
            outputs = np.asarray(data.y, np.float64).reshape(len(levels), -1)[others]
            target = (outputs - outputs[:1]) @ self._rng.normal(size=outputs.shape[1])
        else:
            # One number must stand for all classes, so each iteration mixes them anew.
            target = self._rng.normal(size=len(data.classes))[self._classes[others]]
        weights = np.ones(len(others)) if data.weights is None else data.weights[others]
        if not weights.any():
            return np.zeros(len(levels))
        weights = weights / weights.mean()
        centred = weights * (target - np.average(target, weights=weights))
        sums = np.bincount(levels[others], centred, levels.max() + 1)
        counts = np.bincount(levels[others], weights, levels.max() + 1)
        return np.unique(sums / (counts + _SMOOTHING), return_inverse=True)[1][levels].astype(float)

    def _seed(self) -> int:
        return int(self._rng.integers(1 << 31))
