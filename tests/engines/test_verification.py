"""An engine serves only while it agrees with the installed library."""

import numpy as np
import pandas as pd
import pytest
import xgboost
from lightgbm import Booster, LGBMRegressor
from sklearn import ensemble
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier, XGBRegressor

from dfeatsel.engines import verification
from dfeatsel.engines.forest import engine as forest
from dfeatsel.engines.kernels import Kernel
from dfeatsel.engines.naive_bayes import NaiveBayes
from dfeatsel.engines.permutation import trees
from tests.engines.comparing import permuted_both_ways
from tests.engines.serving import mostly_served
from tests.helpers import assert_same_result, select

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
        # Worker processes would not see the changed library.
        "n_jobs": 1,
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
