"""The measures that use a model, and what all measures have in common."""

import tracemalloc
from itertools import pairwise

import dask
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy import sparse
from sklearn import ensemble, inspection, tree
from sklearn.base import BaseEstimator, RegressorMixin, clone, is_classifier
from sklearn.datasets import load_diabetes, load_wine
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import KFold, cross_val_score, train_test_split
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import scale
from xgboost import XGBClassifier, XGBRegressor

from dfeatsel import feature_importance, permutation_importance
from dfeatsel.engines.kernels import Kernel
from dfeatsel.engines.permutation import trees
from dfeatsel.importance import Permutation
from dfeatsel.importance.names import MEASURES
from tests.helpers import mixed_pipeline

DIABETES = load_diabetes(return_X_y=True, as_frame=True)


@pytest.fixture(scope="module", autouse=True)
def always_compile():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(trees, "_kernel", Kernel(0))
        yield


@pytest.mark.parametrize("n_bootstrap", [0, 4])
@pytest.mark.parametrize("method", sorted({*MEASURES} - {"pca"}))
def test_every_measure_takes_categories_gaps_groups_and_weights(rng, method, n_bootstrap):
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


def test_permutation_agrees_with_scikit_learn():
    model = KNeighborsRegressor().fit(*DIABETES)
    options = {"n_repeats": 20, "random_state": 0, "scoring": ["r2", "neg_mean_absolute_error"]}
    ours = permutation_importance(model, *DIABETES, **options)
    theirs = inspection.permutation_importance(model, *DIABETES, **options)
    for name, expected in theirs.items():
        assert ours[name]["importances"].shape == expected.importances.shape
        gap = np.abs(ours[name].importances_mean - expected.importances_mean)
        assert (gap < 1.5 * expected.importances_std).all()


class UsesOnlyA(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.is_fitted_ = True
        return self

    def predict(self, X):
        return np.asarray(X)[:, 0]


@pytest.mark.parametrize("model", [UsesOnlyA(), tree.DecisionTreeRegressor(max_depth=2)], ids=str)
def test_an_ignored_column_scores_exactly_zero_with_max_samples(X, noise, model):
    found = permutation_importance(model.fit(X, X.a + noise), X, X.a + noise, max_samples=0.1)
    assert found.importances.shape == (4, 5)
    assert (found.importances[1] == 0).all()
    assert (found.importances[0] > 0).all()


@pytest.mark.parametrize("engine", ["auto", "refit"])
@pytest.mark.parametrize("form", [pd.DataFrame, np.array, sparse.csr_matrix])
def test_a_group_is_shuffled_as_one_and_the_input_is_untouched(X, noise, engine, form):
    X = X.assign(b=X.a + 1e-3 * X.b)
    values, y = form(X), X.c + X.d + 1e2 * (X.a - X.b) + noise
    model = LinearRegression(tol=1e-12).fit(values, y)
    groups = {"ab": [0, 1], "cd": [2, 3]}
    found = permutation_importance(model, values, y, feature_groups=groups, engine=engine)
    # Shuffled apart, a and b would wreck the prediction.
    assert found.importances_mean == pytest.approx([0, 2], abs=0.4)
    np.testing.assert_array_equal(sparse.csr_array(values).toarray(), X)


def test_an_unfitted_model_is_refused(X, noise):
    with pytest.raises(NotFittedError, match="feature_importance"):
        permutation_importance(Ridge(), X, noise)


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


def test_drop_column_matches_a_plain_loop():
    X, y = DIABETES
    full = cross_val_score(KNeighborsRegressor(), X, y)
    expected = [full - cross_val_score(KNeighborsRegressor(), X.drop(columns=c), y) for c in X]
    found = feature_importance(X, y, "drop_column", estimator=KNeighborsRegressor())
    np.testing.assert_allclose(found.importances, expected, atol=1e-12)


def test_conditional_permutation_gives_no_credit_for_what_a_twin_knows(rng):
    X = pd.DataFrame(rng.normal(size=(1500, 3)), columns=list("abc"))
    X["b"] = X.a + 0.05 * X.b
    y = X.a + X.c + rng.normal(scale=0.1, size=len(X))
    plain, conditional = (
        feature_importance(X, y, method, estimator=Ridge(100), random_state=0).importances_mean
        for method in ("permutation", "conditional_permutation")
    )
    assert plain[1] > 0.15
    assert abs(conditional[1]) < 0.01
    assert conditional[2] == pytest.approx(plain[2], rel=0.1)


def test_coefficients_are_scaled_and_importances_are_the_models_own():
    X, y = DIABETES[0] * np.geomspace(1, 1e3, 10), DIABETES[1]
    found = feature_importance(X, y, "model", estimator=LinearRegression()).importances_mean
    np.testing.assert_allclose(found, np.abs(LinearRegression().fit(scale(X), y).coef_))
    forest = ensemble.RandomForestRegressor(5, random_state=0)
    found = feature_importance(X, y, "model", estimator=forest).importances_mean
    np.testing.assert_allclose(found, forest.fit(X, y).feature_importances_)


def test_importances_of_mixed_columns_are_refused(X, noise):
    with pytest.raises(ValueError, match="mixes columns.*permutation"):
        feature_importance(X, noise, "model", estimator=make_pipeline(PCA(), Ridge()))


def test_shap_values_of_an_additive_model_are_its_terms(X, noise):
    y = 3 * X.a + np.sign(X.c) + noise
    terms = [3 * X.a, 0 * X.b, np.sign(X.c), 0 * X.d]
    found = feature_importance(X, y, "shap", estimator=XGBRegressor(max_depth=1, n_estimators=200))
    expected = [(term - term.mean()).abs().mean() for term in terms]
    np.testing.assert_allclose(found.importances_mean, expected, atol=0.12)
    coefs = LinearRegression().fit(X, y).coef_
    found = feature_importance(X, y, "shap", estimator=LinearRegression())
    np.testing.assert_allclose(found.importances_mean, ((X - X.mean()) * coefs).abs().mean())


@pytest.mark.parametrize("method", ["permutation", "drop_column"])
@pytest.mark.parametrize("grouped", [False, True])
def test_no_row_or_group_is_both_trained_on_and_scored(method, grouped):
    class Witness(RegressorMixin, BaseEstimator):
        def fit(self, X, y):
            self.seen_ = y
            return self

        def predict(self, X):
            return np.zeros(len(X))

    def scorer(model, X, y):
        seen = getattr(model, "seen_", [])
        assert not set(seen) & set(y)
        sizes.append(len(seen))
        return 0.0

    sizes, y = [], np.arange(120.0) // (4 if grouped else 1)
    options = {"groups": y if grouped else None, "scoring": scorer, "n_jobs": 1}
    found = feature_importance(
        np.eye(120, 2), y, method, estimator=Witness(), n_bootstrap=5, **options
    )
    assert found.importances.shape == (2, 5)
    assert set(sizes) == {120}


def test_the_bootstrap_interval_matches_theory(rng):
    X = pd.DataFrame(rng.normal(size=(400, 1)))
    y = X[0] + rng.normal(size=400)
    row = feature_importance(X, y, "pearson", n_bootstrap=400, random_state=0).to_frame().iloc[0]
    expected = np.tanh(np.arctanh(row["correlation"]) + np.array([-1.96, 1.96]) / np.sqrt(397))
    assert row[["ci_low", "ci_high"]].tolist() == pytest.approx(expected, abs=0.015)


@pytest.mark.parametrize("engine", ["auto", "refit"])
def test_permutation_memory_does_not_grow_with_repeats(rng, engine):
    X = rng.normal(size=(60_000, 4))
    model, peaks = Ridge().fit(X, X[:, 0]), []
    for n_repeats in (8, 80):
        tracemalloc.start()
        permutation_importance(model, X, X[:, 0], n_repeats=n_repeats, n_jobs=1, engine=engine)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


def test_one_task_per_fold_feature_and_repeat_with_packing_off(client, X, noise):
    def seen(dask_scheduler):
        return {t.key for t in dask_scheduler.transition_log if "permutation" in str(t.key)}

    before = client.run_on_scheduler(seen)
    with dask.config.set({"dfeatsel.pack": False}):
        feature_importance(X, noise, Permutation(3), estimator=KNeighborsRegressor(), cv=2)
    assert len(client.run_on_scheduler(seen) - before) == 2 * 4 * 3


def test_king_county_forest(real_data):
    frame = pd.read_csv(real_data / "kc_house.csv")
    X = frame.drop(columns=["id", "date", "zipcode"]).assign(year=frame["date"].str[:4].astype(int))
    y = X.pop("price")
    train, test = train_test_split(np.arange(len(X)), random_state=0)
    forest = ensemble.RandomForestRegressor(50, min_samples_leaf=3, random_state=0)
    forest.fit(X.iloc[train], y[train])
    assert forest.score(X.iloc[test], y[test]) == pytest.approx(0.88, abs=0.02)
    top = permutation_importance(forest, X.iloc[test], y[test], random_state=0).to_frame().index
    assert set(top[:4]) == {"lat", "sqft_living", "grade", "long"}
    # A smaller forest gives the same order in a fifth of the time.
    options = {"estimator": forest.set_params(n_estimators=10), "cv": [(train, test)]}
    top = feature_importance(X, y, "drop_column", **options).to_frame().index
    assert list(top[:2]) == ["lat", "long"]


def test_importances_show_well(X, noise):
    found = feature_importance(X.rename(columns={"a": "<b>"}), X.a + noise, "pearson")
    assert all(a >= b for a, b in pairwise(found.to_frame()["mean"]))
    assert repr(found).splitlines()[3].startswith("<b>")
    assert "&lt;b&gt;" in found._repr_html_()


def test_conditional_permutation_does_not_depend_on_the_order_of_rows(rng):
    X = pd.DataFrame({"time": np.linspace(0, 3, 400), "flag": rng.integers(2, size=400)})
    options = {"estimator": Ridge(), "cv": KFold(shuffle=True, random_state=0), "random_state": 0}
    conditional, plain = (
        feature_importance(X, X.time + X.flag, method, **options).importances_mean
        for method in ("conditional_permutation", "permutation")
    )
    np.testing.assert_allclose(conditional, plain, rtol=0.15)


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
