"""Permutation importance, plain and conditional."""

import tracemalloc

import dask
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import ensemble, inspection, tree
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.datasets import load_diabetes
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import KFold, train_test_split
from sklearn.neighbors import KNeighborsRegressor

from dfeatsel import feature_importance, permutation_importance
from dfeatsel.engines.kernels import Kernel
from dfeatsel.engines.permutation import trees
from dfeatsel.importance import Permutation

DIABETES = load_diabetes(return_X_y=True, as_frame=True)


@pytest.fixture(scope="module", autouse=True)
def always_compile():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(trees, "_kernel", Kernel(0))
        yield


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


def test_conditional_permutation_does_not_depend_on_the_order_of_rows(rng):
    X = pd.DataFrame({"time": np.linspace(0, 3, 400), "flag": rng.integers(2, size=400)})
    options = {"estimator": Ridge(), "cv": KFold(shuffle=True, random_state=0), "random_state": 0}
    conditional, plain = (
        feature_importance(X, X.time + X.flag, method, **options).importances_mean
        for method in ("conditional_permutation", "permutation")
    )
    np.testing.assert_allclose(conditional, plain, rtol=0.15)
