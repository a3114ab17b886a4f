"""Bootstrap samples and half-samples. Groups are drawn whole, and classes keep their shares."""

from typing import Any

import numpy as np
import pandas as pd

from dfeatsel.core.arrays import Indices
from dfeatsel.data.dataset import Dataset
from dfeatsel.data.folds import Fold, Folds
from dfeatsel.data.seeds import Purpose, generator


class SamplingUnits:
    """What is drawn: rows or groups, each within its stratum."""

    def __init__(self, data: Dataset, stratify: bool) -> None:
        self._of_row = None if data.groups is None else pd.factorize(data.groups)[0]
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
    """Tests on the rows that it did not draw. Its rows are drawn again on each use, so that a
    thousand resamples take no room."""

    def __init__(self, units: SamplingUnits, seed: int, number: int, replace: bool) -> None:
        self._units, self._draw = units, (seed, number, replace)
        self.trains_on_rest = False
        counts = self._counts()
        self.n_train = int(counts.sum())
        if counts.all():
            raise ValueError(
                f"A resample left no row out: {units.n_units} rows or groups are too few."
            )

    def identity(self) -> Any:
        return self._draw, self._units.identity() if self._draw[1] == 0 else None

    def counts(self, side: str) -> Indices:
        return self._counts() if side == "train" else (self._counts() == 0).view(np.uint8)

    @property
    def train(self) -> Indices:
        counts = self._counts()
        return np.repeat(np.arange(len(counts)), counts)

    @property
    def test(self) -> Indices:
        return np.flatnonzero(self._counts() == 0)

    def _counts(self) -> Indices:
        seed, number, replace = self._draw
        rng = generator(seed, Purpose.RESAMPLE, number)
        for _ in range(20):
            # Half-samples vary about as much as bootstrap samples do.
            counts = self._units.bootstrap(rng) if replace else self._units.share(rng, 0.5)
            if not counts.all():
                break
        return counts


def make_resamples(data: Dataset, stratify: bool, seed: int, n: int, replace: bool) -> Folds:
    units = SamplingUnits(data, stratify)
    description = f"{n} {'bootstrap samples' if replace else 'half-samples'}"
    return Folds([Resample(units, seed, at, replace) for at in range(n)], description, True)


def sample(data: Dataset, max_rows: int | None, seed: int) -> Dataset:
    """At most so many rows, or about so many where whole groups are drawn."""
    n_rows = data.table.n_rows
    if max_rows is None or n_rows <= max_rows:
        return data
    units = SamplingUnits(data, data.looks_like_classes())
    part = data.take(
        np.flatnonzero(units.share(generator(seed, Purpose.SAMPLE), max_rows / n_rows))
    )
    part.remark = f", on a sample of {part.table.n_rows:,} of {n_rows:,} rows"
    return part
