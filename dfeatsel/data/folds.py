"""Cross-validation folds, made once per fit."""

import copy
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.model_selection import TimeSeriesSplit

from dfeatsel.core.arrays import Indices
from dfeatsel.data.dataset import Dataset
from dfeatsel.data.seeds import Purpose, derive_seed
from dfeatsel.data.splitting import TimeSplit, default_splitter


class Fold:
    """Row positions to train on and to score on."""

    holds_out = True

    def __init__(self, train: Any, test: Any, n_rows: int) -> None:
        self._test = _as_positions(test, n_rows)
        self._n_rows = n_rows
        train = _as_positions(train, n_rows)
        self.n_train = len(train)
        # Not storing "all the other rows" keeps leave-one-out from needing rows x rows memory.
        covers_all = len(train) + len(self.test) == n_rows
        self.trains_on_rest = covers_all and np.array_equal(train, self._rest())
        self._train = None if self.trains_on_rest else train

    @classmethod
    def of_all_rows(cls, n_rows: int) -> "Fold":
        """Trains on every row. Its test rows, a few of the same, serve only for spot checks."""
        rows = np.arange(n_rows)
        fold = cls(rows, rows[:: 1 + n_rows // 1000], n_rows)
        fold.holds_out = False
        return fold

    def identity(self) -> Any:
        return self._train, self._test

    @property
    def test(self) -> Indices:
        return self._test

    @property
    def train(self) -> Indices:
        return self._rest() if self._train is None else self._train

    def counts(self, side: str) -> Indices:
        """How often each row is among the "train" or the "test" rows."""
        counts = np.zeros(self._n_rows, np.uint16)
        np.add.at(counts, getattr(self, side), np.uint16(1))
        return counts.astype(np.min_scalar_type(counts.max()))

    def _rest(self) -> Indices:
        unused = np.ones(self._n_rows, bool)
        unused[self.test] = False
        return np.flatnonzero(unused)


@dataclass(frozen=True)
class Folds:
    folds: list[Fold]
    description: str
    # Whether they are random resamples, of which one that cannot be scored may be left out.
    are_resamples: bool = False

    def tiling(self, n_rows: int) -> list[int]:
        """The folds that test on each row once between them, so that sums can be shared."""
        tiles = [at for at, fold in enumerate(self.folds) if fold.trains_on_rest]
        tested = np.concatenate([np.empty(0, int), *(self.folds[at].test for at in tiles)])
        return tiles if (np.bincount(tested, minlength=n_rows) == 1).all() else []

    def and_all_rows(self, n_rows: int) -> "Folds":
        return Folds([*self.folds, Fold.of_all_rows(n_rows)], self.description, self.are_resamples)

    def __len__(self) -> int:
        return len(self.folds)

    def __iter__(self) -> Iterator[Fold]:
        return iter(self.folds)

    def __getitem__(self, number: int) -> Fold:
        return self.folds[number]


NO_FOLDS = Folds([], "none")


def make_folds(
    cv: Any, data: Dataset, classify: bool, seed: int, split_params: Mapping[str, Any]
) -> Folds:
    """Turn a number, a splitter or (train, test) pairs into folds."""
    if isinstance(cv, Folds):
        return cv
    n_rows = data.table.n_rows
    cv = 5 if cv is None else cv
    if isinstance(cv, int | np.integer):
        cv = _default_splitter(int(cv), data, classify)
    if hasattr(cv, "split") and not isinstance(cv, str):
        splitter = _seeded(cv, derive_seed(seed, Purpose.FOLDS))
        description = " ".join(repr(splitter).split())
        pairs = _pairs(splitter, data, split_params)
    elif isinstance(cv, Iterable) and not isinstance(cv, str):
        description, pairs = "the given splits", cv
    else:
        raise ValueError(
            f"cv must be a number of folds, a splitter or (train, test) pairs, got {cv!r}."
        )
    with warnings.catch_warnings():
        # A rare class matters only if a score then fails, and that error names it.
        warnings.filterwarnings("ignore", "The least populated class")
        folds = [Fold(train, test, n_rows) for train, test in pairs]
    if not folds:
        raise ValueError("cv gave no folds. A generator can be used for one fit only: pass a list.")
    for number, fold in enumerate(folds):
        if not (fold.n_train and len(fold.test)):
            raise ValueError(f"cv gave fold {number} no training rows or no test rows.")
    return Folds(folds, description)


def runs_forward(cv: Any) -> bool:
    """Whether a splitter or a list of splits learns from earlier rows and scores on later ones."""
    if isinstance(cv, list | tuple) and len(cv) > 1:
        return all(np.max(train) < np.min(test) for train, test in cv)
    return isinstance(cv, TimeSplit | TimeSeriesSplit)


def _default_splitter(n_folds: int, data: Dataset, classify: bool) -> Any:
    stratify = classify and data.y is not None and data.y.ndim == 1
    has_groups, has_times = data.groups is not None, data.times is not None
    # Unshuffled folds of a sorted target would each score on values that they never saw.
    shuffle = not (stratify or has_groups) and _is_sorted(data.y)
    return default_splitter(
        n_folds, stratify=stratify, has_groups=has_groups, has_times=has_times, shuffle=shuffle
    )


def _pairs(splitter: Any, data: Dataset, split_params: Mapping[str, Any]) -> Iterable[Any]:
    X = data.table.local_values
    if isinstance(splitter, TimeSplit):
        return splitter.split(X, groups=data.groups, times=data.times)
    if data.times is not None and runs_forward(splitter):
        # scikit-learn's splitter takes the order of the rows for that of time.
        order = np.argsort(data.times, kind="stable")
        return ([np.sort(order[rows]) for rows in pair] for pair in splitter.split(order))
    return splitter.split(X, data.y, **split_params)


def _is_sorted(y: Any) -> bool:
    if y is None or y.ndim != 1 or y.dtype.kind not in "biuf":
        return False
    return bool((y[1:] >= y[:-1]).all() or (y[1:] <= y[:-1]).all())


def _seeded(splitter: Any, seed: int) -> Any:
    """A copy of the splitter that advances neither the user's generator nor the global one."""
    if not hasattr(splitter, "random_state") or not getattr(splitter, "shuffle", True):
        return splitter
    splitter = copy.copy(splitter)
    own = splitter.random_state
    splitter.random_state = seed if own is None else copy.deepcopy(own)
    return splitter


def _as_positions(rows: Any, n_rows: int) -> Indices:
    rows = np.asarray(rows)
    if rows.dtype == bool and rows.shape == (n_rows,):
        return np.flatnonzero(rows)
    if not rows.size:
        return np.empty(0, np.intp)
    if rows.ndim != 1 or rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= n_rows:
        raise ValueError(f"cv must give row positions from 0 to {n_rows - 1}, not index labels.")
    return rows.astype(np.int32 if 1 << 20 < n_rows < 1 << 31 else np.intp, copy=False)
