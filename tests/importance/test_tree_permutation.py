"""The engine that permutes for tree models, against predicting with the model itself."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble, tree
from sklearn.base import clone, is_classifier
from xgboost import XGBClassifier, XGBRegressor

from dfeatsel import permutation_importance
from dfeatsel.engines.kernels import Kernel
from dfeatsel.engines.permutation import trees


@pytest.fixture(scope="module", autouse=True)
def always_compile():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(trees, "_kernel", Kernel(0))
        yield


TREE_MODELS = [
    ensemble.HistGradientBoostingClassifier(max_iter=3, min_samples_leaf=5),
    ensemble.HistGradientBoostingRegressor(max_iter=3, min_samples_leaf=5),
    LGBMClassifier(n_estimators=3, min_child_samples=5, verbose=-1, n_jobs=1),
    LGBMRegressor(n_estimators=3, min_child_samples=5, verbose=-1, n_jobs=1),
    tree.DecisionTreeClassifier(),
    tree.ExtraTreeRegressor(),
    ensemble.RandomForestClassifier(6, class_weight="balanced"),
    ensemble.RandomForestRegressor(5, min_samples_leaf=2),
    ensemble.ExtraTreesClassifier(4, max_depth=5),
    ensemble.GradientBoostingClassifier(n_estimators=6),
    ensemble.GradientBoostingRegressor(n_estimators=6, loss="huber"),
    XGBClassifier(n_estimators=6, enable_categorical=True),
    XGBRegressor(n_estimators=6, enable_categorical=True, max_cat_to_onehot=1),
]


@pytest.mark.parametrize("model", TREE_MODELS, ids=lambda model: type(model).__name__)
@given(seed=st.integers(0, 2**30), n_classes=st.integers(2, 3), data=st.data())
def test_the_tree_engine_matches_refit(model, seed, n_classes, data):
    rng, name = np.random.default_rng(seed), type(model).__name__
    X = pd.DataFrame(rng.normal(size=(160, 4)), columns=list("abcd"))
    X = X.assign(b=X.b.round(), d=rng.integers(0, 7, len(X)))
    y = X.a * X.b + X.c + X.d % 3 + rng.normal(size=len(X))
    if is_classifier(model):
        y = pd.qcut(y, n_classes, labels=False)
    if not name.startswith("GradientBoosting"):
        X = X.mask(rng.random(X.shape) < 0.1)
    if "XGB" in name:
        X["d"] = X.d.map(lambda code: f"level {code}", na_action="ignore").astype("category")
    metrics = ["accuracy", "roc_auc_ovr", "neg_log_loss"] if is_classifier(model) else ["r2"]
    options = {
        "scoring": data.draw(st.sampled_from(metrics)),
        "feature_groups": data.draw(st.sampled_from([None, {"ad": ["a", "d"]}])),
        "sample_weight": rng.uniform(size=60) if data.draw(st.booleans()) else None,
        "random_state": 0,
        "n_repeats": 3,
    }
    model = clone(model).set_params(random_state=0).fit(X[:100], y[:100])
    fast = permutation_importance(model, X[100:], y[100:], **options)
    slow = permutation_importance(model, X[100:], y[100:], engine="refit", **options)
    assert (fast.engine, slow.engine) == ("trees", "refit")
    # XGBoost's probabilities are float32, and its exp rounds them in its own way.
    np.testing.assert_allclose(
        fast.importances, slow.importances, atol=1e-7 if "XGB" in name else 1e-12
    )


def test_the_tree_engine_stops_where_early_stopping_did(X, noise):
    y = X.a + 20 * noise
    model = XGBRegressor(early_stopping_rounds=5)
    model.fit(X[:100], y[:100], eval_set=[(X[100:], y[100:])], verbose=False)
    fast, slow = (
        permutation_importance(model, X, y, random_state=0, engine=e) for e in ("auto", "refit")
    )
    assert fast.engine == "trees"
    np.testing.assert_allclose(fast.importances, slow.importances, atol=1e-8)


def test_the_tree_engine_rounds_integers_as_lightgbm_does(X, noise):
    X, y = (300 * X.to_numpy() + 1.7e9).astype(int), X.a + X.b + noise
    model = LGBMRegressor(n_estimators=9, verbose=-1, n_jobs=1)
    model.fit(X[:40].repeat(9, axis=0), y[:40].repeat(9))
    fast, slow = (
        permutation_importance(model, X, y, engine=engine, random_state=0)
        for engine in ("auto", "refit")
    )
    assert fast.engine == "trees"
    np.testing.assert_allclose(fast.importances, slow.importances, atol=1e-12)
