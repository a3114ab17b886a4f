"""An engine serves only while it agrees with the installed library, whatever ran before."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xgboost
from lightgbm import Booster, LGBMRegressor
from sklearn import ensemble
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier, XGBRegressor

import dfeatsel
from dfeatsel import (
    ConsensusSelector,
    SequentialFeatureSelector,
    SlowEngineWarning,
    permutation_importance,
)
from dfeatsel.engines import verification
from dfeatsel.engines.forest import engine as forest
from dfeatsel.engines.kernels import Kernel
from dfeatsel.engines.logistic import engine as logistic
from dfeatsel.engines.naive_bayes import NaiveBayes
from dfeatsel.engines.permutation import trees
from tests.engines.serving import mostly_served
from tests.helpers import assert_same_result, scores_by_subset, select

Forest = ensemble.RandomForestClassifier


@pytest.fixture(autouse=True)
def as_in_a_new_process(monkeypatch):
    """Tests here swap the library, which a real process never sees. Kernels serve any size."""
    monkeypatch.setattr(verification, "_verdicts", {})
    monkeypatch.setattr(forest, "_kernel", Kernel(0))
    monkeypatch.setattr(trees, "_kernel", Kernel(0))


def changed(kind, name, change):
    """A release in which a method is `change`, which is given the method as it was."""

    def install(patch):
        old = getattr(kind, name)

        def method(self, *args, **options):
            return change(old, self, *args, **options)

        method.__wrapped__ = old
        patch.setattr(kind, name, method)

    return install


def squares_weights(fit, self, X, y, sample_weight=None, **options):
    weights = None if sample_weight is None else np.square(sample_weight)
    return fit(self, X, y, sample_weight=weights, **options)


def shrinks(fit, self, *args, **options):
    fit(self, *args, **options).coef_ *= 0.999
    return self


def ignores(argument):
    return lambda old, self, **options: old(self, **options | {argument: None})


def fits_with(**params):
    return lambda fit, self, *args, **options: fit(self.set_params(**params), *args, **options)


def entropy_is_gini(fit, self, *args, **options):
    self.criterion = "gini"
    return fit(self, *args, **options)


def lists_other_samples(is_affected):
    """The samples that a forest lists are no longer those that its trees learn from."""

    def install(patch):
        listed = Forest.estimators_samples_.fget
        moved = property(lambda self: [s // (1 + is_affected(self)) for s in listed(self)])
        patch.setattr(Forest, "estimators_samples_", moved)

    return install


def renames_trees(save, self, *args, **options):
    return save(self, *args, **options).replace(b'"split_indices"', b'"split_columns"')


STUMPS = {"n_estimators": 4, "max_depth": 1}
RELEASES = {
    "least squares": (LinearRegression(), changed(LinearRegression, "fit", shrinks)),
    "ridge weights": (Ridge(), changed(Ridge, "fit", squares_weights)),
    "logistic": (LogisticRegression(), changed(LogisticRegression, "fit", shrinks)),
    "logistic weights": (LogisticRegression(), changed(LogisticRegression, "fit", squares_weights)),
    "naive Bayes": (
        GaussianNB(),
        changed(GaussianNB, "_joint_log_likelihood", lambda old, self, X: 0.9 * old(self, X)),
    ),
    "forest weights": (Forest(2), changed(Forest, "fit", squares_weights)),
    "forest max_samples": (
        Forest(2, max_samples=0.5),
        lists_other_samples(lambda model: model.max_samples is not None),
    ),
    "forest entropy": (
        Forest(2, criterion="entropy"),
        changed(DecisionTreeClassifier, "_fit", entropy_is_gini),
    ),
    "forest weights steer no draws": (
        Forest(2),
        lists_other_samples(lambda model: model._sample_weight is not None),
    ),
    "boosting defaults": (
        XGBRegressor(**STUMPS),
        changed(XGBRegressor, "fit", fits_with(reg_lambda=9)),
    ),
    "boosting masks": (
        XGBClassifier(**STUMPS),
        changed(xgboost.DMatrix, "set_info", ignores("feature_weights")),
    ),
    "boosting margins": (
        XGBClassifier(**STUMPS),
        changed(xgboost.DMatrix, "set_info", ignores("base_margin")),
    ),
    "boosting margins of numbers": (
        XGBRegressor(**STUMPS),
        changed(xgboost.DMatrix, "set_info", ignores("base_margin")),
    ),
    "boosting format": (
        XGBRegressor(**STUMPS),
        changed(xgboost.Booster, "save_raw", renames_trees),
    ),
}
# These make the engine grow its trees in another way. It need not step aside altogether.
STILL_SERVED = {"forest weights", "forest entropy"}


@pytest.mark.parametrize("release", RELEASES)
def test_an_engine_steps_aside_when_the_library_changes(X, rng, monkeypatch, release):
    model, install = RELEASES[release]
    y = X.a + 0.7 * X.b + 0.5 * X.c + rng.normal(size=len(X))
    classifies = hasattr(model, "predict_proba")
    y = (y > 0) * 1 if classifies else y
    options = {
        "direction": "backward",
        "scoring": "neg_log_loss" if classifies else "r2",
        "cv": 2,
        "random_state": 0,
        "fit_params": {"sample_weight": rng.uniform(0.1, 3, len(X))}
        if "weights" in release
        else {},
    }
    with mostly_served(1):
        select(model, X, y, 3, **options)
    install(monkeypatch)
    verification._verdicts.clear()
    result = select(model, X, y, 3, **options)
    assert_same_result(result, select(model, X, y, 3, engine="refit", **options), 1e-12)
    if release not in STILL_SERVED:
        assert result.engine == "refit"
        assert "disagree" in result.engine_reason


def test_a_method_that_is_replaced_later_is_tried_again(X, noise, monkeypatch):
    assert select(Ridge(), X, X.a + noise).engine == "least squares"
    changed(Ridge, "fit", shrinks)(monkeypatch)
    assert select(Ridge(), X, X.a + noise).engine == "refit"


@pytest.mark.parametrize(
    "model",
    [
        Forest(2, max_features=4, max_samples=900, min_samples_leaf=200, min_samples_split=500),
        Forest(2, class_weight={0: 2, 4: 3}, max_samples=0.1, criterion="log_loss"),
        ensemble.RandomForestRegressor(2, criterion="poisson", ccp_alpha=0.01),
        ensemble.ExtraTreesRegressor(2, criterion="absolute_error", max_depth=2),
        XGBClassifier(n_estimators=2, min_child_weight=200, gamma=30, missing=-999, max_bin=4),
        XGBClassifier(n_estimators=2, base_score=[0.2] * 5, grow_policy="lossguide", max_leaves=3),
        XGBRegressor(n_estimators=2, missing=0, base_score=3, max_delta_step=1),
        LogisticRegression(class_weight={4: 2}, fit_intercept=False),
        GaussianNB(priors=[0.2] * 5),
        Ridge(1e6, solver="sparse_cg", fit_intercept=False),
    ],
    ids=lambda model: type(model).__name__,
)
def test_parameters_meant_for_a_larger_table_do_not_fail_the_trial(rng, model):
    X = rng.normal(size=(2000, 5))
    y = pd.qcut(X[:, 0] + rng.normal(size=len(X)), 5, labels=False)
    with mostly_served(1):
        select(model, X, y, 4, direction="backward", cv=2)


def test_an_engine_that_left_everything_to_refit_is_not_named(X, monkeypatch):
    assert select(GaussianNB(), X, X.a > 0).engine == "naive Bayes"
    monkeypatch.setattr(NaiveBayes, "fill", lambda self, step_scores: iter(()))
    with pytest.raises(AssertionError, match="20 of 20 scores were left"), mostly_served():
        result = select(GaussianNB(), X, X.a > 0)
    assert result.engine == "refit"


def doubles(old, self, *args, **options):
    return 2 * old(self, *args, **options)


def flattens(old, self, X):
    return 0.25 + old(self, X) / 2


SMALL_LIGHTGBM = LGBMRegressor(n_estimators=3, verbose=-1, n_jobs=1)
PREDICTORS = {
    # AUC is blind to these two, so that only a comparison of predictions can see them.
    "logistic": (LogisticRegression(), changed(LogisticRegression, "predict_proba", flattens)),
    "forest": (Forest(3), changed(Forest, "predict_proba", flattens)),
    "ridge": (Ridge(), changed(Ridge, "predict", doubles)),
    "XGBoost": (XGBRegressor(**STUMPS), changed(xgboost.Booster, "save_raw", renames_trees)),
    "LightGBM": (SMALL_LIGHTGBM, changed(Booster, "dump_model", lambda *_: {})),
}


def permuted_both_ways(model, X, y, **options):
    fast, slow = (
        permutation_importance(model, X, y, random_state=0, engine=engine, **options)
        for engine in ("auto", "refit")
    )
    np.testing.assert_allclose(fast.importances, slow.importances, atol=1e-7)
    return fast.engine


@pytest.mark.parametrize("release", PREDICTORS)
def test_fast_permutation_steps_aside_when_the_library_changes(X, noise, monkeypatch, release):
    model, install = PREDICTORS[release]
    y, scoring = X.a + X.b + 9 * noise, "r2"
    if hasattr(model, "predict_proba"):
        y, scoring = y > 0, "roc_auc"
    assert permuted_both_ways(model.fit(X, y), X, y, scoring=scoring) != "refit"
    install(monkeypatch)
    assert permuted_both_ways(model, X, y, scoring=scoring) == "refit"


def test_trees_that_are_misread_never_reach_the_kernel(X, monkeypatch):
    def numbers_children_anew(save, self, *args):
        return save(self, *args).replace(b'"left_children":[1,', b'"left_children":[0,')

    model = XGBRegressor(**STUMPS).fit(X, X.a)
    changed(xgboost.Booster, "save_raw", numbers_children_anew)(monkeypatch)
    assert permuted_both_ways(model, X, X.a) == "refit"


@pytest.mark.parametrize("levels", [list("uvwx"), [3, 10, 11, 40]], ids=["text", "numbers"])
@pytest.mark.parametrize("form", ["one level fewer", "another order"])
def test_permutation_reads_categories_as_xgboost_recodes_them(X, rng, noise, levels, form):
    codes = rng.integers(4, size=len(X))
    X["kind"] = pd.Categorical.from_codes(codes, levels)
    y = X.a + 3 * (codes == 2) * (X.b > 0) + noise
    model = XGBRegressor(n_estimators=4, max_depth=3, enable_categorical=True).fit(X, y)
    # On these rows the trees never ask for the category, until b is shuffled.
    rows = (codes != 0) & (X.b < -0.3)
    kept = levels[1:] if form == "one level fewer" else levels[::-1]
    for chosen in (rows, codes != 0):
        test = X[chosen].assign(kind=X.kind.cat.set_categories(kept))
        assert permuted_both_ways(model, test, y[chosen]) == "trees"


@pytest.mark.parametrize("scoring", ["roc_auc", "neg_log_loss"])
@pytest.mark.parametrize(("outlier", "share"), [(1e13, 0.5), (-1e10, 0.2), (1e6, 0.2)])
def test_one_huge_cell_does_not_blur_the_logistic_engine(rng, scoring, outlier, share):
    X = pd.DataFrame(rng.normal(size=(500, 3)))
    y = 2 * X[0] + X[1] + rng.logistic(size=len(X)) > (0 if share == 0.5 else 2)
    X.loc[np.flatnonzero(y == (outlier > 0))[0], 0] = outlier
    model = make_pipeline(StandardScaler(), LogisticRegression(tol=1e-10, max_iter=1000))
    result = select(model, X, y, 1, scoring=scoring)
    assert result.engine == "logistic"
    by_hand = {(c,): cross_val_score(model, X[[c]], y, scoring=scoring) for c in X}
    assert tuple(result.selected) == max(by_hand, key=lambda subset: by_hand[subset].mean())
    for subset, expected in by_hand.items():
        np.testing.assert_allclose(scores_by_subset(result)[subset], expected, atol=1e-5)
    permuted_both_ways(model.fit(X[250:], y[250:]), X[:250], y[:250], scoring=scoring)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_two_voters_that_end_on_a_subset_that_fails_its_spot_check_both_refit(X, noise):
    # One column is solved in these few iterations, and the two that nearly repeat are not.
    X = X.assign(b=X.a + 0.1 * X.b)[["a", "b"]]
    y = 10 * (X.b - X.a) + 5 * noise > 0
    model = LogisticRegression(max_iter=3)
    voter = SequentialFeatureSelector(model, n_features_to_select=2, scoring="neg_log_loss")
    with pytest.warns(SlowEngineWarning) as caught:
        ConsensusSelector([("one", voter), ("other", voter)]).fit(X, y)
    assert sum(each.category is SlowEngineWarning for each in caught) == 2


def test_a_logistic_search_does_not_depend_on_what_ran_before(rng, monkeypatch):
    X = rng.normal(size=(4000, 90))
    y = X[:, :3].sum(axis=1) + rng.logistic(size=len(X)) > 0
    kinds, rows = [], logistic.LogisticModel.rows

    def noted(self, *args):
        kinds.append(args[-1].__name__)
        return rows(self, *args)

    def search(n_columns, n_selected):
        kinds.clear()
        options = {"scoring": "neg_log_loss", "n_jobs": 1}
        return select(LogisticRegression(), X[:, :n_columns], y, n_selected, **options), {*kinds}

    monkeypatch.setattr(logistic.LogisticModel, "rows", noted)
    first, small_kinds = search(30, 3)
    assert "CompiledRows" in search(90, 20)[1]
    again, later_kinds = search(30, 3)
    assert small_kinds == later_kinds == {"Rows"}
    assert_same_result(first, again)


def test_kernels_run_where_no_folder_can_be_written(tmp_path):
    package = Path(dfeatsel.__file__).parent
    shutil.copytree(package, tmp_path / "dfeatsel", ignore=shutil.ignore_patterns("__pycache__"))
    # A file in a folder's place stops even the superuser, as permissions would not.
    for blocked in ("dfeatsel/engines/__pycache__", "home"):
        (tmp_path / blocked).touch()
    env = {k: v for k, v in os.environ.items() if k not in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")}
    code = (
        "import numpy as np\n"
        "from dfeatsel.engines import growing_kernel, logistic_kernel, tree_kernel\n"
        "print(logistic_kernel.__file__, logistic_kernel._dot(np.ones(3), np.arange(3.0)))"
    )
    env |= {"HOME": str(tmp_path / "home"), "PYTHONPATH": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, env=env, capture_output=True, text=True
    )
    assert done.stdout == f"{tmp_path}/dfeatsel/engines/logistic_kernel.py 3.0\n", done.stderr
