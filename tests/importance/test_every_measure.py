"""What all measures have in common."""

import dask
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine
from sklearn.linear_model import LinearRegression, LogisticRegression
from xgboost import XGBClassifier

from dfeatsel import feature_importance
from dfeatsel.engines.kernels import Kernel
from dfeatsel.engines.permutation import trees
from dfeatsel.importance.names import MEASURES
from tests.helpers import mixed_pipeline


@pytest.fixture(scope="module", autouse=True)
def always_compile():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(trees, "_kernel", Kernel(0))
        yield


@pytest.mark.parametrize("n_bootstrap", [0, 4])
@pytest.mark.parametrize("method", sorted({*MEASURES} - {"pca"}))
def test_every_measure_takes_categories_missing_values_groups_and_weights(rng, method, n_bootstrap):
    X = pd.DataFrame(rng.integers(0, 9, size=(400, 4)) * 1.0, columns=list("abcd"))
    X["kind"] = rng.choice(["u", "v", "w"], len(X))
    heavy = np.arange(len(X)) % 3 == 0
    y = np.where(heavy, X.kind == "u", X.a > 4) ^ (rng.random(len(X)) < 0.05)
    X.loc[::13, ["b", "kind"]] = np.nan
    options = {
        "estimator": mixed_pipeline(LogisticRegression()),
        "feature_groups": {"pair": ["c", "d"]},
        "scoring": "neg_log_loss",
        "n_bootstrap": n_bootstrap,
        "random_state": 0,
    }
    plain = feature_importance(X, y, method, **options).to_frame()
    weighted = feature_importance(X, y, method, sample_weight=1 + 99 * heavy, **options).to_frame()
    assert (plain.index[0], weighted.index[0]) == ("a", "kind")
    assert set(plain.index) == {"a", "b", "pair", "kind"}
    if n_bootstrap:
        assert (plain["ci_low"] <= plain["mean"] + 1e-12).all()
        assert (plain["mean"] <= plain["ci_high"] + 1e-12).all()
        assert plain["rank_mean"].iloc[0] < 1.5


@pytest.mark.parametrize("method", sorted(MEASURES))
def test_every_measure_is_the_same_on_a_cluster(connect, method):
    X, y = load_wine(return_X_y=True)
    options = {"estimator": XGBClassifier(n_estimators=2), "n_bootstrap": 2, "random_state": 0}
    with connect(), dask.config.set({"dfeatsel.pack": False}):
        there = feature_importance(X[:, :3], y, method, **options)
    here = feature_importance(X[:, :3], y, method, **options)
    np.testing.assert_array_equal(there.importances, here.importances)


@pytest.mark.parametrize(
    "method", ["permutation", "conditional_permutation", "drop_column", "model", "shap"]
)
@pytest.mark.parametrize("n_bootstrap", [0, 3])
@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_linear_engines_match_refit(X, rng, noise, method, n_bootstrap, n_classes):
    X = X.assign(c=rng.choice(list("uvw"), len(X)))
    y = X.a + (X.c == "u") + 10 * noise
    model = LogisticRegression(tol=1e-10, solver="newton-cg") if n_classes else LinearRegression()
    options = {
        "estimator": mixed_pipeline(model, sparse_output=False),
        "scoring": "neg_log_loss" if n_classes else "r2",
        "n_bootstrap": n_bootstrap,
        "random_state": 0,
    }
    y = pd.qcut(y, n_classes, labels=False) if n_classes else y
    fast, slow = (feature_importance(X, y, method, engine=e, **options) for e in ("auto", "refit"))
    # A single logistic fit is left to the estimator.
    is_single = bool(n_classes) and method in ("model", "shap")
    assert (fast.engine == "refit", slow.engine) == (is_single, "refit")
    np.testing.assert_allclose(fast.importances, slow.importances, atol=1e-5 if n_classes else 1e-8)
