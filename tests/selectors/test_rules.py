"""Folds, weights, seeds, failures, bad input, and leaving the caller's things alone."""

import os
import pickle
import signal
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn
import threadpoolctl
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import get_scorer, r2_score
from sklearn.model_selection import GroupKFold, KFold, LeaveOneOut, cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

from dfeatsel import FitError, SequentialFeatureSelector
from tests.helpers import Allergic, assert_same_result, scores_by_subset, select

ENGINES = pytest.mark.parametrize("engine", ["auto", "refit"])


@pytest.fixture
def weighted(X, noise):
    heavy = np.arange(len(X)) % 4 == 0
    return X, np.where(heavy, X.a, X.b) + noise, np.where(heavy, 100.0, 1.0)


@ENGINES
@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("piped", [False, True])
def test_weights_count_in_fitting_and_scoring(weighted, engine, routing, piped):
    X, y, weights = weighted
    model = make_pipeline(StandardScaler(), LinearRegression()) if piped else LinearRegression()
    with sklearn.config_context(enable_metadata_routing=routing):
        result = select(model, X, y, fit_params={"sample_weight": weights}, engine=engine)
    assert result.selected == ["a"]
    expected = [
        LinearRegression()
        .fit(X[["a"]].iloc[train], y[train], weights[train])
        .score(X[["a"]].iloc[test], y[test], weights[test])
        for train, test in KFold(5).split(X)
    ]
    assert result.score == pytest.approx(np.mean(expected))


@ENGINES
@pytest.mark.parametrize("in_scoring", [True, False])
def test_metadata_requests_are_followed(weighted, engine, in_scoring):
    X, y, weights = weighted
    with sklearn.config_context(enable_metadata_routing=True):
        model = LinearRegression().set_fit_request(sample_weight=True)
        options = {
            "scoring": get_scorer("r2").set_score_request(sample_weight=in_scoring),
            "cv": GroupKFold(4),
        }
        params = {"sample_weight": weights, "groups": np.arange(len(X)) // 10}
        selector = SequentialFeatureSelector(
            model, n_features_to_select=1, engine=engine, **options
        )
        result = make_pipeline(selector).fit(X, y, **params)[0].result_
        expected = cross_val_score(model, X[result.selected], y, params=params, **options)
    assert result.score == pytest.approx(expected.mean())


def test_row_aligned_fit_parameters_are_cut_to_the_fold(weighted):
    X, y, weights = weighted
    model = make_pipeline(StandardScaler(), LinearRegression())
    params = {"linearregression__sample_weight": weights, "standardscaler__sample_weight": weights}
    result = select(model, X, y, fit_params=params)
    expected = cross_val_score(model, X[result.selected], y, params=params)
    assert result.score == pytest.approx(expected.mean())


@pytest.mark.parametrize("cv", [GroupKFold(5), 5])
def test_groups_make_grouped_folds(X, noise, cv):
    groups, y = np.arange(len(X)) % 7, X.a + noise
    result = select(LinearRegression(), X, y, fit_params={"groups": groups}, cv=cv)
    expected = cross_val_score(LinearRegression(), X[["a"]], y, groups=groups, cv=GroupKFold(5))
    assert result.score == pytest.approx(expected.mean())
    assert "GroupKFold" in result.folds


def test_cv_may_be_a_generator(X, noise):
    y = X.a + X.b + noise
    result = select(LinearRegression(), X, y, 2, cv=KFold(3).split(X))
    assert_same_result(result, select(LinearRegression(), X, y, 2, cv=3))


def test_an_unseeded_shuffle_gives_all_candidates_the_same_folds_and_seed(X, noise):
    X = X.assign(b=X.a)
    options = {"cv": KFold(3, shuffle=True)}
    model = RandomForestRegressor(3)
    result = select(model, X, X.a + noise, **options)
    scores = scores_by_subset(result)
    np.testing.assert_array_equal(scores[("a",)], scores[("b",)])
    assert_same_result(result, select(model, X, X.a + noise, random_state=result.seed, **options))
    assert select(model, X, X.a + noise, **options).score != result.score


@pytest.mark.parametrize("ascending", [True, False])
def test_rows_sorted_by_the_target_are_shuffled(X, noise, ascending):
    y = (X.a + 5 * noise).sort_values(ascending=ascending)
    result = select(LinearRegression(), X.loc[y.index], y)
    assert result.score == pytest.approx(select(LinearRegression(), X, y.sort_index()).score, 0.1)
    assert "shuffle=True" in result.folds


def test_the_hash_seed_changes_nothing():
    script = """
from sklearn.datasets import load_diabetes
from sklearn.ensemble import ExtraTreesRegressor
from dfeatsel import SequentialFeatureSelector
selector = SequentialFeatureSelector(
    ExtraTreesRegressor(2), n_features_to_select=2, cv=2, random_state=1,
    feature_groups={"serum": {"s1", "s2", "s3"}}, fixed_features={"age"})
print(selector.fit(*load_diabetes(return_X_y=True, as_frame=True)).result_.evaluations.to_csv())
"""
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", script], env={**os.environ, "PYTHONHASHSEED": s}
        )
        for s in "12"
    )
    assert first == second
    assert b"bmi" in first


@ENGINES
def test_the_callers_things_are_left_as_they_were(X, noise, engine):
    values, y, weights = X.to_numpy().copy(), (X.a + noise).to_numpy().copy(), np.ones(len(X))
    generator = np.random.RandomState(0)
    model = make_pipeline(StandardScaler(copy=False), LinearRegression(copy_X=False))
    cv = KFold(3, shuffle=True, random_state=generator)

    def state():
        return pickle.dumps(
            (values, y, weights, model, cv, generator, dict(os.environ), sklearn.get_config())
        ), (
            list(warnings.filters),
            np.random.get_state()[1].tolist(),  # noqa: NPY002
            [pool["num_threads"] for pool in threadpoolctl.threadpool_info()],
        )

    with threadpoolctl.threadpool_limits(2):
        before = state()
        params = {"sample_weight": weights}
        select(model, values, y, 2, params, cv=cv, engine=engine, random_state=generator)
        select(RandomForestRegressor(2), values, y, cv=KFold(2, shuffle=True))
        assert state() == before
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    assert values.flags.writeable
    assert y.flags.writeable


def test_an_exception_in_fit_names_the_columns_the_fold_and_the_cause(X, noise):
    # Folds run side by side, and the first to fail stops the search.
    with pytest.raises(FitError, match=r"\['b'\] in fold \d failed. RuntimeError: allergic to b"):
        select(Allergic(), X, X.b + noise)


def test_on_error_skip_lists_the_failure(X, noise):
    result = select(Allergic(), X, X.b + 0.5 * X.c + noise, on_error="skip")
    assert result.selected == ["c"]
    assert set(result.failures["features"]) == {("b",)}
    assert "allergic" in result.failures["cause"][0]


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_a_nan_score_never_wins(X, noise, direction):
    def scorer(model, X, y):
        return np.nan if "a" in X.columns else r2_score(y, model.predict(X))

    result = select(LinearRegression(), X, X.d + noise, scoring=scorer, direction=direction)
    assert result.selected == ["d"]
    assert len(result.failures)
    assert all("a" in features for features in result.failures["features"])


def test_a_step_in_which_every_candidate_fails_is_an_error(X, noise):
    def scorer(model, X, y):
        raise KeyError("no such metric")

    with pytest.raises(FitError, match="Every candidate failed.*no such metric"):
        select(LinearRegression(), X, noise, scoring=scorer)


@ENGINES
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X, y: {"X": X[:0], "y": y[:0]}, "X is empty"),
        (lambda X, y: {"y": np.ones(len(X))}, "only one class"),
        (lambda X, y: {"y": y.where(y.index != 3)}, "y contains NaN.*position 3"),
        (lambda X, y: {"y": y[:-1]}, "200 rows and y has length 199"),
        (lambda X, y: {"y": X.a}, "y is continuous"),
        (lambda X, y: {"y": None}, "requires y"),
        (lambda X, y: {"X": X.set_axis(list("abca"), axis=1)}, "duplicate column names: 'a'"),
        (lambda X, y: {"X": X.assign(c="text")}, r"columns \['c'\].*could not convert"),
        (lambda X, y: {"X": X.assign(c=X.c.where(X.c > -2))}, r"columns \['c'\].*NaN"),
        (lambda X, y: {"y": y.index % 3, "scoring": "f1"}, "'f1'.*3 classes: 0, 1, 2"),
        (lambda X, y: {"y": y.index % 3, "scoring": "roc_auc"}, "'roc_auc'.*3 classes"),
        (lambda X, y: {"y": y.index < 3, "scoring": "roc_auc"}, "no test rows of class True"),
        (lambda X, y: {"fit_params": {"sample_weight": -y}}, "not negative"),
        (lambda X, y: {"n": 5}, "X has 4 feature"),
        (lambda X, y: {"n": "most"}, "n_features_to_select must be"),
        (lambda X, y: {"n": (3, 2)}, "n_features_to_select must be"),
        (lambda X, y: {"direction": "up"}, "direction must be 'forward' or 'backward'"),
        (lambda X, y: {"tol": -1}, "tol must be"),
        (lambda X, y: {"cv": 1}, "at least 2"),
        (lambda X, y: {"cv": iter([])}, "no folds"),
        (lambda X, y: {"scoring": "acuracy"}, "acuracy"),
        (lambda X, y: {"fixed_features": ["z"]}, "fixed_features names 'z'"),
        (lambda X, y: {"fixed_features": ["a", "b"]}, "includes the 2 fixed_features"),
        (lambda X, y: {"feature_groups": {"g": ["a"], "h": ["a"]}}, "'a' in both"),
        (lambda X, y: {"estimator": LogisticRegression(tol=-1)}, "'tol' parameter"),
        (
            lambda X, y: {
                "estimator": KNeighborsRegressor(),
                "fit_params": {"sample_weight": y + 1},
            },
            "takes no sample_weight",
        ),
        (
            lambda X, y: {
                "estimator": DecisionTreeRegressor(),
                "cv": LeaveOneOut(),
                "X": X[:9],
                "y": y[:9],
            },
            "one test row",
        ),
    ],
)
def test_bad_input_names_its_cause(X, engine, change, message):
    y = (X.a > 0).astype(int)
    arguments = {"estimator": LogisticRegression(), "X": X, "y": y, "engine": engine}
    with pytest.raises(ValueError, match=f"(?s){message}"):
        select(**{**arguments, **change(X, y)})


@pytest.mark.filterwarnings("ignore:The least populated")
@pytest.mark.parametrize("n_rare", [1, 2])
def test_a_class_rarer_than_the_folds_gives_scikit_learns_result(X, n_rare):
    y = pd.Series(np.where(X.c > 0, "yes", "no")).where(X.index >= n_rare, "rare")
    result = select(LogisticRegression(), X, y)
    assert result.selected == ["c"]
    assert result.score == pytest.approx(cross_val_score(LogisticRegression(), X[["c"]], y).mean())
