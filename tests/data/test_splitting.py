"""Folds and holdouts that time order, groups, classes and repeated rows bind."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import TimeSeriesSplit

from dfeatsel import TimeSplit
from dfeatsel.data.dataset import Dataset
from dfeatsel.data.folds import make_folds
from dfeatsel.data.splitting import hold_out


def as_lists(pairs):
    return [(train.tolist(), test.tolist()) for train, test in pairs]


@pytest.mark.parametrize("n_rows", [30, 47, 101])
@pytest.mark.parametrize("n_splits", [2, 5])
@pytest.mark.parametrize("gap", [0, 3])
def test_distinct_times_give_the_folds_of_scikit_learn(rng, n_rows, n_splits, gap):
    X, place = np.zeros((n_rows, 1)), rng.permutation(n_rows)
    theirs, ours = TimeSeriesSplit(n_splits, gap=gap), TimeSplit(n_splits, gap=gap)
    expected = as_lists(theirs.split(X))
    assert as_lists(ours.split(X)) == expected
    days = pd.date_range("2024-03-20", periods=n_rows, tz="UTC").tz_convert("Europe/Paris")
    for times in (place / 7, 1_700_000_000_000_000_000 + place, pd.Series(days[place])):
        for cv in (ours, theirs):
            folds = make_folds(cv, Dataset(X, times=times), False, 0, {})
            assert [(sorted(place[f.train]), sorted(place[f.test])) for f in folds] == expected
    by_time = TimeSplit(n_splits, gap=f"{gap}D")
    assert as_lists(by_time.split(X, times=days)) == expected


@pytest.mark.parametrize("seed", range(20))
def test_rows_of_one_time_stay_on_one_side(seed):
    rng = np.random.default_rng(seed)
    n_times = rng.integers(5, 12)
    times = rng.permutation(np.repeat(np.arange(n_times), 1 + rng.geometric(0.1, n_times) ** 2))
    folds = [*TimeSplit(4).split(times, times=times)]
    for train, test in folds:
        assert train.tolist() == np.flatnonzero(times < times[test].min()).tolist()
        assert test.tolist() == np.flatnonzero(np.isin(times, times[test])).tolist()
    tested = np.concatenate([folds[0][0], *(test for _, test in folds)])
    assert sorted(tested) == list(range(len(times)))


@pytest.mark.parametrize("first_id", [0, 10**18])
def test_with_groups_a_fold_is_a_part_of_that_of_scikit_learn(first_id):
    groups, times = first_id + np.arange(360) % 30, np.arange(360) // 30
    ours = TimeSplit(3, gap=30).split(times, groups=groups, times=times)
    scored = []
    for (train, test), whole in zip(ours, TimeSeriesSplit(3, gap=30).split(times), strict=True):
        is_scored = np.isin(groups, groups[test])
        assert train.tolist() == whole[0][~is_scored[whole[0]]].tolist()
        assert test.tolist() == whole[1][is_scored[whole[1]]].tolist()
        scored += [*np.unique(groups[test])]
    assert sorted(scored) == sorted(set(groups))


def test_groups_that_follow_one_another_lose_no_rows():
    rows = np.arange(120)
    folds = TimeSplit(3).split(rows, groups=rows // 10)
    assert as_lists(folds) == as_lists(TimeSeriesSplit(3).split(rows))


@pytest.mark.parametrize(
    ("gap", "times", "message"),
    [
        (-1, None, "gap"),
        ("soon", None, "gap"),
        ("7D", np.arange(12), "needs dates"),
        (9, None, "gap is too long"),
        (0, np.arange(12) // 6, "too few distinct times"),
        (0, ["monday"] * 12, "not text"),
        (0, [np.nan, *range(11)], "missing values"),
        (0, np.arange(11), "times has length 11"),
    ],
)
def test_bad_input(gap, times, message):
    with pytest.raises(ValueError, match=message):
        [*TimeSplit(3, gap=gap).split(np.zeros(12), times=times)]


def test_a_holdout_keeps_copies_together_and_classes_in_proportion(rng):
    keys = rng.permutation(np.arange(400, dtype=np.uint64) // 2)
    train, test = hold_out(400, 0.25, 0, classes=keys < 40, row_keys=keys)
    assert (train != test).all()
    assert not {*keys[train]} & {*keys[test]}
    assert (test.sum(), (keys[test] < 40).sum()) == (100, 20)


def test_a_holdout_is_of_later_rows_and_other_groups():
    groups, times = np.arange(300) % 30, np.arange(300) // 30
    train, test = hold_out(300, 0.2, 0, groups=groups, times=times, gap=30)
    assert ({*times[train]}, {*times[test]}) == ({*range(7)}, {8, 9})
    assert (len({*groups[train]}), len({*groups[test]}), len({*groups[train | test]})) == (
        20,
        10,
        30,
    )
