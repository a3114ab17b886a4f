"""A selector inside another algorithm gets the groups, and keeps its own limits."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn import clone, feature_selection
from sklearn.linear_model import LassoCV, LinearRegression
from sklearn.model_selection import GroupKFold

from dfeatsel import (
    RFECV,
    ConsensusSelector,
    FitError,
    ImportanceSelector,
    SequentialFeatureSelector,
    StabilitySelector,
    nested_score,
)
from tests.helpers import Deadly, Slow, logged_fits


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    ("selector", "parameter"),
    [
        (feature_selection.RFECV(LinearRegression()), "cv"),
        (feature_selection.SequentialFeatureSelector(LinearRegression()), "cv"),
        (feature_selection.SelectFromModel(LassoCV(alphas=[0.01, 0.1, 1.0])), "estimator__cv"),
    ],
)
def test_scikit_learn_selectors_get_the_groups(X, rng, selector, parameter, routing):
    groups, y = np.arange(len(X)) % 9, X.a + rng.normal(size=len(X))
    expected = []
    for train, test in GroupKFold(3).split(X, y, groups):
        rows, target = X.iloc[train], y.iloc[train]
        folds = list(GroupKFold(2).split(rows, target, groups[train]))
        kept = clone(selector).set_params(**{parameter: folds}).fit(rows, target).get_support()
        model = LinearRegression().fit(rows.loc[:, kept], target)
        expected.append(model.score(X.iloc[test].loc[:, kept], y.iloc[test]))
    selector = clone(selector).set_params(**{parameter: GroupKFold(2)})
    options = {"cv": GroupKFold(3), "groups": groups, "estimator": LinearRegression(), "n_jobs": 1}
    with sklearn.config_context(enable_metadata_routing=routing):
        assert nested_score(selector, X, y, **options).scores == pytest.approx(expected)


@pytest.fixture
def wide(rng):
    X = pd.DataFrame(rng.normal(size=(200, 40))).add_prefix("x")
    return X, X.x7


def test_an_inner_max_time_holds_in_each_fold(wide, tmp_path):
    model = Slow(0.05, str(tmp_path / "log"))
    found = nested_score(RFECV(model, cv=2, max_time=0.3), *wide, cv=2, n_jobs=1)
    assert found.scores == pytest.approx(1)
    # Seven fits in each fold's time, and three to finish it. The whole search takes over 200.
    assert len(logged_fits(model.log)) <= 20


def test_one_voters_max_time_does_not_stop_the_others(wide):
    voters = [
        ("hurried", SequentialFeatureSelector(Slow(0.05), direction="backward", max_time=0.1)),
        ("whole", SequentialFeatureSelector(Slow(0.005), n_features_to_select=1, cv=2)),
    ]
    selector = ConsensusSelector(voters, n_jobs=1).fit(*wide)
    assert selector.votes_[["hurried", "whole"]].sum().tolist() == [40, 1]
    assert (selector.result_.selected, selector.result_.stop_reason) == (["x7"], "max_time")


def test_halves_that_use_up_their_own_max_time_count(wide):
    inner = RFECV(Slow(0.05), cv=2, max_time=0.1)
    selector = StabilitySelector(inner, n_resamples=2, n_jobs=1).fit(*wide)
    assert (selector.result_.stop_reason, selector.frequencies_["x7"]) == ("all halves done", 1)


def test_an_inner_rfecv_does_not_lift_the_outer_max_time(wide, tmp_path):
    model = Slow(0.02, str(tmp_path / "log"))
    quick = RFECV(LinearRegression(), cv=2, step=40)
    voters = [("quick", quick), ("slow", SequentialFeatureSelector(model, cv=2))]
    selector = ConsensusSelector(voters, max_time=0.5, n_jobs=1).fit(*wide)
    assert selector.result_.stop_reason == "max_time"
    assert len(logged_fits(model.log)) <= 26


def test_an_inner_max_fit_time_holds(X, noise):
    inner = ImportanceSelector("model", estimator=Deadly("hang"), max_fit_time=0.2)
    with pytest.raises(FitError, match=r"max_fit_time=0\.2"):
        nested_score(inner, X, X.a + noise, cv=2, n_jobs=1)
