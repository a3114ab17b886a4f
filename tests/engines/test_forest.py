"""The forest engine must grow the very trees that scikit-learn grows."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import ensemble, feature_selection
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from dfeatsel import RFECV
from dfeatsel.engines import verification
from dfeatsel.engines.forest import builder
from dfeatsel.engines.forest import engine as forest
from dfeatsel.engines.kernels import Kernel
from dfeatsel.problem.fold_data import FoldData, Layout
from tests.engines.serving import mostly_served
from tests.helpers import assert_same_result, mixed_pipeline, select

COLUMNS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "few": lambda rng, n: rng.integers(0, 4, n) * 0.3,
    "rare": lambda rng, n: rng.random(n) < 0.03,
    "constant": lambda rng, n: np.ones(n),
    "close": lambda rng, n: rng.integers(0, 12, n) * 6e-8,
    "missing": lambda rng, n: np.where(rng.random(n) < 0.2, np.nan, rng.integers(0, 9, n)),
    "empty": lambda rng, n: np.where(rng.random(n) < 0.9, np.nan, 1.0),
}
TARGETS = {
    "two classes": lambda signal: np.where(signal > 0.5, "yes", "no"),
    "four classes": lambda signal: signal.round().clip(-1, 2).astype(int),
    "whole": lambda signal: (5 * signal).round(),
    "huge": lambda signal: (1e9 * signal).round(),
    "fractions": lambda signal: signal,
    "tenths": lambda signal: signal.round(1),
}
LIMITS = st.fixed_dictionaries(
    {},
    optional={
        "max_depth": st.integers(1, 5),
        "max_features": st.sampled_from([None, "sqrt", "log2", 1, 2, 0.5, 1.0]),
        "min_samples_leaf": st.sampled_from([2, 9, 0.1]),
        "min_samples_split": st.sampled_from([7, 0.2]),
    },
)


@pytest.fixture(params=[0, np.inf], ids=["compiled", "plain"])
def either_grower(request, monkeypatch):
    monkeypatch.setattr(forest, "_kernel", Kernel(request.param))


@settings(max_examples=settings().max_examples * 12)
@given(
    st.integers(0, 2**30),
    st.lists(st.sampled_from([*COLUMNS]), min_size=1, max_size=7),
    st.sampled_from([*TARGETS]),
    st.sampled_from([40, 300, 5000]),
    LIMITS,
    st.data(),
)
def test_the_kernel_grows_scikit_learns_trees(seed, kinds, target, n_rows, limits, data):
    rng, classifies = np.random.default_rng(seed), "classes" in target
    X, test = np.split(np.column_stack([COLUMNS[k](rng, 2 * n_rows) for k in kinds]) * 1.0, 2)
    y = TARGETS[target](np.nan_to_num(X[:, 0]) / 3 + rng.normal(size=n_rows))
    if classifies:
        limits["criterion"] = data.draw(st.sampled_from(["gini", "entropy"]))
    weights = {}
    if data.draw(st.booleans(), label="a forest"):
        kind = ensemble.RandomForestClassifier if classifies else ensemble.RandomForestRegressor
        limits |= {"n_estimators": 3, "max_samples": data.draw(st.sampled_from([None, 0.7]))}
        weights = data.draw(st.sampled_from([{}, {"sample_weight": rng.exponential(size=n_rows)}]))
    else:
        kind = DecisionTreeClassifier if classifies else DecisionTreeRegressor
    model, columns = kind(random_state=seed, **limits), np.arange(len(kinds))
    inputs = builder.Inputs(
        builder.Rankings(FoldData(X, test, Layout(columns, len(kinds)))), columns
    )
    grower = builder.ForestBuilder(model, y, weights)
    ours, theirs = grower.fit(inputs, compiled=True), model.fit(X, y, **weights)

    for one, other in zip(*(getattr(m, "estimators_", [m]) for m in (ours, theirs)), strict=True):
        for name in ("feature", "threshold", "children_right", "n_node_samples", "max_depth"):
            np.testing.assert_array_equal(getattr(one.tree_, name), getattr(other.tree_, name))
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)
    predicted = grower.predict(inputs, compiled=True)
    if classifies:
        np.testing.assert_array_equal(predicted, theirs.predict_proba(test))
        np.testing.assert_array_equal(ours.predict(test), theirs.predict(test))
    else:
        np.testing.assert_allclose(predicted[:, 0], theirs.predict(test), rtol=1e-12, atol=1e-12)


@pytest.mark.usefixtures("either_grower")
@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeClassifier(max_leaf_nodes=5),
        DecisionTreeRegressor(min_samples_leaf=10),
        ensemble.RandomForestClassifier(4, class_weight="balanced"),
        ensemble.RandomForestRegressor(3, bootstrap=False, max_features=1),
        ensemble.ExtraTreesClassifier(3),
        mixed_pipeline(ensemble.RandomForestClassifier(3), sparse_output=True),
    ],
    ids=lambda model: type(model).__name__,
)
def test_searches_match_refit(X, rng, model):
    y = X.a - X.b + rng.normal(size=len(X))
    y = y if "Regressor" in type(model).__name__ else np.where(y > 1, "high", "low")
    X = X.assign(b=X.b.mask(rng.random(len(X)) < 0.1))
    if hasattr(model, "steps"):
        X["c"] = rng.choice(list("abcdefghijklmnopq"), len(X))
    options = {"cv": 2, "random_state": 0}
    with mostly_served(1):
        result = select(model, X, y, "best", **options)
    assert result.engine == "forest"
    assert_same_result(result, select(model, X, y, "best", engine="refit", **options), 1e-12)


@pytest.mark.usefixtures("either_grower")
def test_rfecv_matches_scikit_learn(X, rng):
    y = X.a * X.b + 0.3 * rng.normal(size=len(X)) > 0
    model = ensemble.RandomForestClassifier(5, random_state=0)
    ours, theirs = (kind(model, cv=2).fit(X, y) for kind in (RFECV, feature_selection.RFECV))
    assert ours.result_.engine == "forest"
    assert ours.ranking_.tolist() == theirs.ranking_.tolist()
    assert ours.cv_results_["mean_test_score"] == pytest.approx(
        theirs.cv_results_["mean_test_score"]
    )


def test_a_kernel_that_strays_from_scikit_learn_is_found_out(X, noise, monkeypatch):
    monkeypatch.setattr(forest, "_kernel", Kernel(0))
    monkeypatch.setattr(verification, "_verdicts", {})
    monkeypatch.setitem(builder._CRITERIA, "gini", 1)
    model, y = ensemble.RandomForestClassifier(3, random_state=0), X.a + 9 * noise > 0
    options = {"direction": "backward", "scoring": "neg_log_loss", "cv": 2, "n_jobs": 1}
    with mostly_served(1):
        result = select(model, X, y, 3, **options)
    assert_same_result(result, select(model, X, y, 3, engine="refit", **options), 1e-12)


@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeClassifier(class_weight="balanced"),
        ensemble.RandomForestClassifier(2, class_weight="balanced_subsample"),
    ],
)
def test_weighted_trees_are_refitted(X, model):
    assert select(model, pd.DataFrame(X), X.a > 1).engine == "refit"
