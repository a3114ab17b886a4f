"""`times` binds every selector and function: no model is scored on rows before those it learnt."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn import feature_selection
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.model_selection import TimeSeriesSplit

import dfeatsel as fs
from dfeatsel.data.dataset import Dataset
from dfeatsel.data.resamples import make_resamples
from dfeatsel.importance import Permutation

N_ROWS = 240
QUIET = {"n_jobs": 1, "random_state": 0}
SCORED = []


class Witness(RegressorMixin, BaseEstimator):
    """The target is the time, so it can tell which times it learns from and is scored on."""

    def fit(self, X, y):
        self.learnt_ = np.asarray(y)
        self.feature_importances_ = np.arange(1.0, X.shape[1] + 1)
        return self

    def predict(self, X):
        return np.full(len(X), self.learnt_.mean())

    def score(self, X, y):
        SCORED.append((self.learnt_.max(), np.min(y)))
        return -np.abs(y - self.predict(X)).mean()


def forward(**options):
    return fs.SequentialFeatureSelector(Witness(), n_features_to_select=1, **QUIET, **options)


def eliminating(**options):
    return fs.RFECV(Witness(), cv=2, **QUIET, **options)


def importance(**options):
    options |= {"estimator": Witness(), "method": Permutation(1)}
    return lambda X, y, **given: fs.feature_importance(X, y, **QUIET, **options, **given)


def nested(selector):
    return lambda X, y, **given: fs.nested_score(selector, X, y, cv=2, **QUIET, **given)


def compared(X, y, **given):
    return fs.compare(
        X, y, methods=["permutation", "f_test"], estimator=Witness(), cv=2, **QUIET, **given
    )


RUNS = {
    "forward": forward(cv=3).fit,
    "TimeSeriesSplit": forward(cv=TimeSeriesSplit(3, gap=2)).fit,
    "max_rows": forward(cv=3, max_rows=100).fit,
    "exhaustive": fs.ExhaustiveFeatureSelector(Witness(), cv=2, **QUIET).fit,
    "inner folds": eliminating(importance_getter=Permutation(1)).fit,
    "pruning": fs.PruningSelector(Witness(), cv=2, **QUIET).fit,
    "boruta": fs.BorutaSelector(Witness(), method=Permutation(1), max_iter=1, **QUIET).fit,
    "stability": fs.StabilitySelector(forward(cv=2), n_resamples=2, **QUIET).fit,
    "consensus": fs.ConsensusSelector([("a", forward(cv=2)), ("b", eliminating())], **QUIET).fit,
    "importance": importance(cv=2),
    "bootstrap": importance(n_bootstrap=5),
    "compare": compared,
    "nested": nested(forward(cv=2)),
    "nested scikit-learn": nested(feature_selection.RFECV(Witness(), cv=2)),
}


@pytest.fixture
def frame(rng):
    SCORED.clear()
    frame = pd.DataFrame(rng.normal(size=(N_ROWS, 3)), columns=list("abc"))
    time = rng.permutation(N_ROWS) // 2
    return frame.assign(y=time + 0.5, day=pd.Timestamp("2024") + pd.to_timedelta(time, "D"))


def assert_scored_on_later_rows():
    assert SCORED
    assert all(latest_learnt < earliest_scored for latest_learnt, earliest_scored in SCORED)


@pytest.mark.parametrize("name", RUNS)
def test_models_are_scored_on_later_rows(frame, name):
    RUNS[name](frame[list("abc")], frame.y, times=frame.day)
    assert_scored_on_later_rows()


@pytest.mark.parametrize("name", ["forward", "bootstrap"])
def test_times_pair_with_the_rows_of_a_shuffled_dask_frame(frame, name):
    lazy = dd.from_pandas(frame, npartitions=3).sort_values("a")
    RUNS[name](lazy[list("abc")], lazy.y, times=lazy.day)
    assert_scored_on_later_rows()


def test_stability_halves_are_whole_blocks_of_time(frame):
    halves = []

    def record(X, y):
        halves.append(np.bincount((y // 6).astype(int)))
        return np.arange(X.shape[1])

    inner = feature_selection.SelectKBest(record, k=1)
    fs.StabilitySelector(inner, n_resamples=2, **QUIET).fit(
        frame[["a", "b"]], frame.y, times=frame.day
    )
    assert [sorted(counts[counts > 0]) for counts in halves] == [[12] * 10] * 2


def test_a_bootstrap_that_scores_nothing_draws_blocks_from_all_times():
    times = np.arange(N_ROWS)
    folds = make_resamples(Dataset(times[:, None], times=times), False, 0, 20, True, False)
    counts = np.array([fold.counts("train") for fold in folds]).reshape(20, 20, -1)
    assert (counts == counts[..., :1]).all()
    assert counts.any(axis=0).all()


def test_a_bootstrap_with_groups_too_scores_on_later_rows_of_other_groups():
    times, groups = np.divmod(np.arange(N_ROWS), 20)
    for fold in make_resamples(
        Dataset(times[:, None], groups=groups, times=times), False, 0, 9, True
    ):
        assert times[fold.train].max() < times[fold.test].min()
        assert not {*groups[fold.train]} & {*groups[fold.test]}
