"""How rows are split: the one place that says what time order, groups and classes demand.

Time order comes first: models learn from earlier rows and are scored on later ones. Groups and
copies of a row stay on one side. Classes keep their shares where neither decides.
"""

import datetime
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

from dfeatsel.core.arrays import Floats, Indices, Mask
from dfeatsel.core.options import is_integer, require, require_count
from dfeatsel.data.binning import each_column, seconds
from dfeatsel.data.hashing import hash_values, mixed

_N_BLOCKS = 20


def default_splitter(
    n_folds: int,
    *,
    stratify: bool,
    has_groups: bool,
    has_times: bool,
    gap: Any = 0,
    shuffle: bool = False,
    seed: int | None = None,
) -> Any:
    """The splitter that a number of folds stands for."""
    if n_folds < 2:
        raise ValueError(f"cv must be at least 2 folds, got {n_folds}.")
    if has_times:
        return TimeSplit(n_folds, gap=gap)
    plain = GroupKFold if has_groups else KFold
    stratified = StratifiedGroupKFold if has_groups else StratifiedKFold
    return (stratified if stratify else plain)(n_folds, shuffle=shuffle, random_state=seed)


def hold_out(
    n_rows: int,
    share: float,
    seed: Any,
    *,
    classes: Any = None,
    groups: Any = None,
    times: Any = None,
    row_keys: Indices | None = None,
    gap: Any = 0,
    n_kept: int = 1,
) -> tuple[Mask, Mask]:
    """The training rows, and about a share of the rows to score on. Some may be in neither.

    `classes` are labels to stratify by, and each keeps at least `n_kept` distinct training rows.
    `row_keys` are equal for copies of a row. With both `times` and `groups`, it scores on the
    latest rows of groups that it does not learn from, which are fewer than `share`.
    """
    rng = np.random.default_rng(seed)
    units = None if groups is None else unit_keys(row_keys, groups)
    if times is not None:
        start = n_rows - max(round(share * n_rows), 2)
        train, test = split_in_time(n_rows, times, start, n_rows, gap)
        return (train, test) if units is None else _apart(train, test, units, 0)
    if units is not None:
        codes, labels = pd.factorize(units)
        test = np.isin(codes, rng.permutation(len(labels))[: max(round(share * len(labels)), 1)])
        return ~test, test
    unit = np.arange(n_rows) if row_keys is None else pd.factorize(row_keys)[0]
    first_rows = np.unique(unit, return_index=True)[1]
    strata = np.zeros(len(first_rows)) if classes is None else np.asarray(classes)[first_rows]
    is_held = np.zeros(len(first_rows), bool)
    for stratum in np.unique(strata):
        members = rng.permutation(np.flatnonzero(strata == stratum))
        wanted = max(round(share * len(members)), 2 if classes is None else 1)
        is_held[members[: max(min(wanted, len(members) - n_kept), 0)]] = True
    return ~is_held[unit], is_held[unit]


def _apart(train: Mask, test: Mask, units: Indices, turn: int) -> tuple[Mask, Mask]:
    """Of the groups with rows on both sides, score on a third and learn from the others."""
    units = mixed(units, 1)
    shared = np.intersect1d(units[train], units[test])
    scored = shared[turn % max(min(len(shared), 3), 1) :: 3]
    return train & ~np.isin(units, scored), test & ~np.isin(units, np.setdiff1d(shared, scored))


def unit_keys(row_keys: Indices | None, groups: Any) -> Indices:
    """Equal for rows that must stay on one side of a split: a group, or copies of one row."""
    if groups is None:
        assert row_keys is not None
        return row_keys
    labels = np.ravel(groups)
    # As floats, identifiers of 17 digits or more would run together.
    is_long = labels.dtype.kind in "iu" and np.abs(labels).max() > 2**53
    keys = labels.astype(np.uint64) if is_long else hash_values(_one_column(groups))
    if row_keys is None:
        return keys
    group, distinct = pd.factorize(keys, sort=True)
    row, n_groups = pd.factorize(row_keys)[0], len(distinct)
    n_nodes = n_groups + len(row)
    links = sparse.coo_array((np.ones(len(row)), (group, n_groups + row)), (n_nodes, n_nodes))
    joined = connected_components(links, directed=False)[1][:n_groups]
    first = np.unique(joined, return_index=True)[1]
    # Groups that share a row are joined, unless so many do that sharing is natural.
    return distinct[first[joined]][group] if 2 * len(first) >= n_groups else keys


def shuffled_places(keys: Indices, classes: Indices | None, seed: int) -> Floats:
    """Spread the rows over [0, 1) at random, with those of one key in one place.

    Any interval holds its share of the keys, and of each class. `classes` are codes from 0.
    """
    distinct, unit = np.unique(mixed(keys, seed + 1), return_inverse=True)
    ranks = np.arange(len(distinct))
    if classes is not None:
        # A group counts for the rarest class that it holds.
        rarity = np.bincount(classes).argsort(kind="stable").argsort()
        stratum = np.full(len(distinct), len(rarity))
        np.minimum.at(stratum, unit, rarity[classes])
        order, sizes = stratum.argsort(kind="stable"), np.bincount(stratum)
        starts = np.cumsum(sizes) - sizes
        within = (ranks - starts[stratum[order]] + 0.5) / sizes[stratum[order]]
        ranks = np.empty_like(ranks)
        ranks[order[within.argsort(kind="stable")]] = np.arange(len(distinct))
    return (ranks[unit] + 0.5) / len(distinct)


def time_places(times: Any) -> Floats:
    """Spread the rows over [0, 1) in time order, with those of one time in one place."""
    times = as_times(times)
    return np.sort(times).searchsorted(times) / len(times)


def time_blocks(places: Floats, phase: float = 0.0) -> Indices:
    """Number the stretches of time that are drawn whole. `phase`, from 0 to 1, moves their ends."""
    return (places * _N_BLOCKS + phase).astype(np.intp)


def stratified_sample(
    keys: Indices, classes: Indices | None, n_rows: int, seed: int
) -> tuple[Mask, Floats]:
    """About so many rows, and for each row the number of rows that it stands for.

    Common classes are thinned first, so every row of a rare class is kept.
    """
    strata = np.zeros(len(keys), np.intp) if classes is None else classes
    counts = np.bincount(strata)
    rising = np.sort(counts)
    # The most rows that one class may keep, if the smaller classes keep all of theirs.
    most = ((n_rows - np.cumsum(rising) + rising) / np.arange(len(rising), 0, -1)).max()
    rates = np.minimum(most / np.maximum(counts, 1), 1.0)[strata]
    return mixed(keys, seed + 1) / 2.0**64 <= rates, 1 / rates


def as_times(times: Any) -> Any:
    """An array of numbers, or of dates in UTC."""
    column = _one_column(times)
    if getattr(times, "dtype", np.dtype(float)).kind in "iu" and not pd.isna(column).any():
        return np.ravel(times)
    if isinstance(column, pd.Series) and column.dtype.kind != "M":
        raise ValueError(f"times must hold dates or numbers, not text such as {column.iloc[0]!r}.")
    if pd.isna(column).any():
        raise ValueError("times contains missing values. Give every row a time.")
    return np.asarray(column.dt.tz_convert(None) if getattr(column.dtype, "tz", None) else column)


def _one_column(values: Any) -> Any:
    if np.ndim(values) != 1 and np.shape(values)[1:] != (1,):
        raise ValueError(f"times and groups need one value per row, got shape {np.shape(values)}.")
    return next(each_column(pd.DataFrame(values), np.zeros(1, np.intp)))


class TimeSplit:
    """Cross-validation that learns from earlier rows and scores on later ones.

    It gives the folds of scikit-learn's `TimeSeriesSplit`, except that rows of one time stay on
    one side, and that with groups each fold scores on groups that it did not learn from.

    Parameters
    ----------
    n_splits : int, default=5
        The number of folds.
    gap : int, str or timedelta, default=0
        What is left unused between training and scoring: a number of rows, or a length of time
        such as "7D" if the times are dates.

    Examples
    --------
    >>> folds = TimeSplit(2, gap=1).split([[0]] * 9)
    >>> [(train.tolist(), test.tolist()) for train, test in folds]
    [([0, 1], [3, 4, 5]), ([0, 1, 2, 3, 4], [6, 7, 8])]
    """

    def __init__(self, n_splits: int = 5, *, gap: Any = 0) -> None:
        require_count("n_splits", n_splits)
        if not (is_integer(gap) and gap >= 0):
            _gap_seconds(gap)
        self.n_splits, self.gap = n_splits, gap

    def __repr__(self) -> str:
        return f"TimeSplit(n_splits={self.n_splits}, gap={self.gap!r})"

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of folds.

        Parameters
        ----------
        X, y, groups : ignored
            Accepted as scikit-learn's splitters do.

        Returns
        -------
        int
            `n_splits`.
        """
        return self.n_splits

    def split(
        self, X: Any, y: Any = None, groups: Any = None, times: Any = None
    ) -> Iterator[tuple[Indices, Indices]]:
        """Generate the folds, from the earliest to the latest.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns)
            Only its length is used.
        y : ignored
            Accepted as scikit-learn's splitters do.
        groups : array-like of shape (n_rows,), optional
            Of the groups with both earlier and later rows, a third are scored on in turn, and
            the others are learnt from.
        times : array-like of shape (n_rows,), optional
            Dates or numbers, in any order. By default the rows are in time order.

        Yields
        ------
        train, test : ndarray
            Row positions.
        """
        n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
        size = n_rows // (self.n_splits + 1)
        if not size:
            raise ValueError(f"{n_rows} rows are too few for {self.n_splits} folds in time order.")
        times = None if times is None else as_times(times)
        units = None if groups is None else unit_keys(None, groups)
        for name, values in {"times": times, "groups": units}.items():
            if values is not None and len(values) != n_rows:
                raise ValueError(f"X has {n_rows} rows and {name} has length {len(values)}.")
        bounds = n_rows - size * np.arange(self.n_splits, -1, -1)
        if times is not None:
            bounds = _between_times(bounds, np.sort(times))
        for number, (start, stop) in enumerate(pairwise(bounds.tolist())):
            train, test = split_in_time(n_rows, times, start, stop, self.gap)
            if units is not None:
                train, test = _apart(train, test, units, number)
            if not (train.any() and test.any()):
                raise ValueError(
                    f"Fold {number} of {self!r} has no rows to learn from or none to score on. "
                    "The table has too few distinct times or groups for it, or the gap is too long."
                )
            yield np.flatnonzero(train), np.flatnonzero(test)


def _between_times(bounds: Indices, ordered: Any) -> Indices:
    """Move the folds' bounds to where the time changes, leaving each fold a time of its own."""
    changes = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
    starts, steps = changes.searchsorted(bounds[:-1], "right") - 1, np.arange(len(bounds) - 1)
    if len(changes) < len(bounds):
        return bounds
    rising = np.maximum.accumulate(np.maximum(starts - steps, 1))
    return np.append(changes[np.minimum(rising, len(changes) - len(steps)) + steps], bounds[-1])


def split_in_time(n_rows: int, times: Any, start: int, stop: int, gap: Any) -> tuple[Mask, Mask]:
    """The rows from `start` to `stop` in time order, and before them those a `gap` earlier."""
    times = np.arange(n_rows) if times is None else as_times(times)
    are_dates = times.dtype.kind == "M"
    numbers = seconds(pd.Series(times)) if are_dates else times
    # Ranks, because floats cannot tell apart large integers such as nanoseconds since 1970.
    numbers = numbers if are_dates else np.sort(numbers).searchsorted(numbers)
    ordered = np.append(np.sort(numbers), np.inf)
    if is_integer(gap):
        last = ordered[max(start - gap, 0)]
    elif are_dates:
        last = ordered[start] - _gap_seconds(gap)
    else:
        raise ValueError(f"gap={gap!r} is a length of time, which needs dates. Give it in rows.")
    return numbers < last, (ordered[start] <= numbers) & (numbers < ordered[stop])


def _gap_seconds(gap: Any) -> float:
    is_text = isinstance(gap, str) and not gap.isdigit()
    length = np.nan
    if is_text or isinstance(gap, datetime.timedelta | np.timedelta64):
        with suppress(ValueError):
            length = pd.Timedelta(gap).total_seconds()
    require("gap", gap, length >= 0, "a number of rows or a length of time such as '7D'")
    return length
