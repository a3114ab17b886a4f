"""Weights and groups reach the estimator, the scorer and the splitters that want them."""

import itertools

import numpy as np
import pytest
import sklearn
from sklearn import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import AdaBoostRegressor
from sklearn.linear_model import Ridge
from sklearn.metrics import get_scorer, r2_score
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from dfeatsel import BorutaSelector
from tests.helpers import select


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


@pytest.fixture
def table(X, rng):
    weights = np.exp(X.a.to_numpy())
    return X[["a"]], (X.a + X.a**2 + rng.normal(size=len(X))).to_numpy(), weights


def by_hand(X, y, in_scaling, in_fitting, in_scoring, scales=True):
    """Each of the three is the weights or None."""
    scores = []
    for train, test in KFold(2).split(X):
        scaling, fitting = (None if w is None else w[train] for w in (in_scaling, in_fitting))
        scaler = StandardScaler(with_std=scales).fit(X.iloc[train], sample_weight=scaling)
        model = Ridge(30).fit(scaler.transform(X.iloc[train]), y[train], fitting)
        predicted = model.predict(scaler.transform(X.iloc[test]))
        scoring = None if in_scoring is None else in_scoring[test]
        scores.append(r2_score(y[test], predicted, sample_weight=scoring))
    return np.mean(scores)


@pytest.mark.parametrize("engine", ["auto", "refit"])
@pytest.mark.parametrize("piped", [False, True])
def test_each_request_is_followed_and_each_unset_one_has_its_default(routing, table, engine, piped):
    X, y, weights = table
    choices = (None, True, False)
    for scales, fits, scores in itertools.product(choices if piped else [None], choices, choices):
        model = Ridge(30).set_fit_request(sample_weight=fits)
        if piped:
            model = make_pipeline(StandardScaler().set_fit_request(sample_weight=scales), model)
        scoring = (
            "r2" if scores is None else get_scorer("r2").set_score_request(sample_weight=scores)
        )
        options = {"scoring": scoring, "cv": 2, "engine": engine, "n_jobs": 1}
        result = select(model, X, y, fit_params={"sample_weight": weights}, **options)
        wanted = (scales is True, fits is not False, scores is not False)
        expected = by_hand(X, y, *(weights if each else None for each in wanted), piped)
        assert result.score == pytest.approx(expected), (scales, fits, scores)


def test_weights_under_another_name(routing, table):
    X, y, weights = table
    model = Ridge(30).set_fit_request(sample_weight="exposure")
    params = {"exposure": 1 / weights, "sample_weight": weights}
    result = select(model, X, y, fit_params=params, scoring="r2", cv=2)
    assert result.score == pytest.approx(by_hand(X, y, None, 1 / weights, weights, False))


def test_a_learner_inside_a_search_may_decline_the_weights(routing, table):
    X, y, weights = table
    model = GridSearchCV(Ridge().set_fit_request(sample_weight=False), {"alpha": [30]}, cv=2)
    result = select(model, X, y, fit_params={"sample_weight": weights}, scoring="r2", cv=2)
    assert result.score == pytest.approx(by_hand(X, y, None, None, weights, False))


def test_what_nothing_can_take_is_refused(routing, table):
    X, y, weights = table
    with pytest.raises(ValueError, match=r"KNeighborsRegressor\.fit takes no sample_weight"):
        select(KNeighborsRegressor(), X, y, fit_params={"sample_weight": weights}, scoring="r2")
    with pytest.raises(TypeError, match="wieghts"):
        select(Ridge(), X, y, fit_params={"wieghts": weights})


def test_weights_reach_a_pipeline_inside_a_wrapper(table):
    X, y, weights = table
    piped = make_pipeline(StandardScaler(), Ridge(30))
    for model in (TransformedTargetRegressor(piped), GridSearchCV(piped, {}, cv=2)):
        result = select(model, X, y, fit_params={"sample_weight": weights}, scoring="r2", cv=2)
        assert result.score == pytest.approx(by_hand(X, y, None, weights, weights))


@pytest.mark.parametrize("is_on", [True, False])
@pytest.mark.parametrize("piped", [False, True])
def test_groups_reach_an_inner_search(table, is_on, piped):
    X, y, _ = table
    model = GridSearchCV(Ridge(), {"alpha": [1, 20, 50]}, cv=GroupKFold(2))
    model = make_pipeline(StandardScaler(), model) if piped else model
    params = {"groups": np.arange(len(X)) % 7}
    with sklearn.config_context(enable_metadata_routing=True):
        expected = cross_val_score(clone(model), X, y, cv=GroupKFold(3), params=params)
    with sklearn.config_context(enable_metadata_routing=is_on):
        result = select(model, X, y, fit_params=params, cv=3, n_jobs=1)
    assert result.score == pytest.approx(expected.mean())


def test_groups_with_a_model_that_knows_no_routing(routing, table):
    X, y, _ = table
    model, params = (
        AdaBoostRegressor(n_estimators=2, random_state=0),
        {"groups": np.arange(200) % 7},
    )
    result = select(model, X, y, fit_params=params, cv=2, scoring="r2")
    with sklearn.config_context(enable_metadata_routing=False):
        expected = cross_val_score(model, X, y, cv=GroupKFold(2), **params)
    assert result.score == pytest.approx(expected.mean())


def test_boruta_follows_requests_on_a_worker(routing, X, noise, one_thread_client):
    """The target follows a on the heavy rows, and b on the many light ones."""
    is_heavy = np.arange(len(X)) % 5 == 0
    y, weights = np.where(is_heavy, X.a, X.b) + noise, np.where(is_heavy, 1e4, 1)
    selector = BorutaSelector(Ridge().set_fit_request(sample_weight=False), max_iter=8)
    decisions = selector.set_params(random_state=0).fit(X, y, sample_weight=weights).decisions_
    assert decisions["mean_importance"].idxmax() == "b"
