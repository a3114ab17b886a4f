"""Bootstrap samples, half-samples and `max_rows`: rows drawn at random, in whole units."""

from typing import Any

import numpy as np
import pandas as pd

from dfeatsel.core.arrays import Floats, Indices, Mask
from dfeatsel.data.dataset import Dataset
from dfeatsel.data.folds import Fold, Folds
from dfeatsel.data.seeds import Purpose, generator
from dfeatsel.data.splitting import time_blocks, time_places


class SamplingUnits:
    """What is drawn: whole groups, or else rows, with each class keeping its share.

    With `in_blocks`, rows in time order are drawn as blocks. Neighbours in time resemble one
    another, so samples of single rows would vary far less than new data does.
    """

    def __init__(self, data: Dataset, stratify: bool, in_blocks: bool = False) -> None:
        units = data.groups
        if units is None and in_blocks and data.times is not None:
            units = time_blocks(time_places(data.times))
        self._of_row = None if units is None else pd.factorize(units)[0]
        self.n_units = data.table.n_rows if self._of_row is None else int(self._of_row.max()) + 1
        self._strata: list[Any] | None = None
        if stratify and self._of_row is None and data.y.ndim == 1:
            self._strata = [np.flatnonzero(data.codes == code) for code in range(len(data.classes))]

    def identity(self) -> Any:
        return self._of_row, self._strata

    def bootstrap(self, rng: np.random.Generator) -> Indices:
        """How often each row is drawn."""
        counts = np.zeros(self.n_units, np.uint8)
        for units in self._strata or [None]:
            n_units = self.n_units if units is None else len(units)
            # A million at a time, so that a long table needs no more room than its counts.
            for start in range(0, n_units, 1 << 20):
                drawn = rng.integers(n_units, size=min(1 << 20, n_units - start))
                np.add.at(counts, drawn if units is None else units[drawn], np.uint8(1))
        return self._by_row(counts)

    def share(self, rng: np.random.Generator, share: float) -> Indices:
        """1 for the rows of a random share of the units, 0 for the others."""
        order = np.concatenate([rng.permutation(units) for units in self._strata or [self.n_units]])
        # Evenly spaced picks along the strata, so that each gets its share to within one.
        marks = np.floor(np.arange(self.n_units + 1) * share + rng.random())
        drawn = np.empty(self.n_units, np.intp)
        drawn[order] = np.diff(marks)
        return self._by_row(drawn)

    def _by_row(self, by_unit: Indices) -> Indices:
        return by_unit if self._of_row is None else by_unit[self._of_row]


class Resample(Fold):
    """A fold that tests on the rows that it did not draw.

    With `places`, each row's place in time from 0 to 1, it draws from the rows before a random
    time and tests on later ones. The rows are drawn again on each use, so that a thousand
    resamples take no memory.
    """

    def __init__(
        self,
        units: SamplingUnits,
        seed: int,
        number: int,
        replace: bool,
        places: Floats | None = None,
    ) -> None:
        self._units, self._draw, self._places = units, (seed, number, replace), places
        self.trains_on_rest = False
        counts, is_tested = self._sides()
        self.n_train = int(counts.sum())
        if not (self.n_train and is_tested.any()):
            raise ValueError(
                f"A resample left no row out: {units.n_units} rows, groups or times are too few."
            )

    def identity(self) -> Any:
        identity = self._draw, self._units.identity() if self._draw[1] == 0 else None
        return identity if self._places is None else (*identity, self.test)

    def counts(self, side: str) -> Indices:
        counts, is_tested = self._sides()
        return counts if side == "train" else is_tested.view(np.uint8)

    @property
    def train(self) -> Indices:
        counts = self.counts("train")
        return np.repeat(np.arange(len(counts)), counts)

    @property
    def test(self) -> Indices:
        return np.flatnonzero(self.counts("test"))

    def _sides(self) -> tuple[Indices, Mask]:
        seed, number, replace = self._draw
        rng = generator(seed, Purpose.RESAMPLE, number)
        for _ in range(20):
            # Half-samples vary about as much as bootstrap samples do.
            counts = self._units.bootstrap(rng) if replace else self._units.share(rng, 0.5)
            is_tested = counts == 0
            if self._places is not None:
                is_later = self._places >= min(rng.uniform(0.6, 0.85), self._places.max())
                counts, is_tested = counts * ~is_later, is_tested & is_later
            if counts.any() and is_tested.any():
                break
        return counts, is_tested


def make_resamples(
    data: Dataset, stratify: bool, seed: int, n: int, replace: bool, is_scored: bool = True
) -> Folds:
    """`is_scored` says whether the test rows are used, and so must be later than the others."""
    units = SamplingUnits(data, stratify, in_blocks=True)
    places = time_places(data.times) if is_scored and data.times is not None else None
    description = f"{n} {'bootstrap samples' if replace else 'half-samples'}"
    description += "" if data.times is None else " in time order"
    folds: list[Fold] = [Resample(units, seed, at, replace, places) for at in range(n)]
    return Folds(folds, description, True)


def sample(data: Dataset, max_rows: int | None, seed: int) -> Dataset:
    """At most so many rows, or about so many where whole groups are drawn."""
    n_rows = data.table.n_rows
    if max_rows is None or n_rows <= max_rows:
        return data
    units = SamplingUnits(data, data.looks_like_classes())
    is_drawn = units.share(generator(seed, Purpose.SAMPLE), max_rows / n_rows)
    part = data.take(np.flatnonzero(is_drawn))
    part.remark = f", on a sample of {part.table.n_rows:,} of {n_rows:,} rows"
    return part
