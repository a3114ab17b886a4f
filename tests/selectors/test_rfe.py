"""Recursive feature elimination, and the measures that it works with."""

import numpy as np
import pandas as pd
import pytest
from sklearn import feature_selection
from sklearn.compose import ColumnTransformer
from sklearn.datasets import load_diabetes, load_wine
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler, scale
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from dfeatsel import RFE, RFECV, ImportanceSelector, PruningSelector, load_result
from dfeatsel.importance.names import MEASURES
from tests.helpers import Slow, mixed_pipeline

DIABETES = load_diabetes(return_X_y=True, as_frame=True)
WINE = scale(load_wine().data), load_wine().target


MODELS = [
    (LinearRegression(), DIABETES),
    (LogisticRegression(tol=1e-8), WINE),
    (SVC(kernel="linear"), WINE),
    (RandomForestClassifier(20, random_state=0), WINE),
]


@parametrize_with_checks(
    [
        RFE(LogisticRegression()),
        RFECV(Ridge(), cv=2),
        ImportanceSelector("f_test", n_features_to_select=1),
        PruningSelector(Ridge(), method="model", cv=2),
    ]
)
@pytest.mark.filterwarnings("ignore")
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("model", "table"), MODELS)
@pytest.mark.parametrize("options", [{}, {"step": 3, "n_features_to_select": 2}, {"step": 0.3}])
def test_rfe_is_the_same_as_scikit_learn(model, table, options):
    ours, theirs = (kind(model, **options).fit(*table) for kind in (RFE, feature_selection.RFE))
    if not isinstance(model, RandomForestClassifier):
        assert ours.ranking_.tolist() == theirs.ranking_.tolist()
    assert ours.support_.tolist() == theirs.support_.tolist()
    assert ours.n_features_ == theirs.n_features_
    np.testing.assert_allclose(ours.predict(table[0]), theirs.predict(table[0]))
    assert ours.score(*table) == pytest.approx(theirs.score(*table))


@pytest.mark.parametrize(("model", "table"), MODELS[:3])
@pytest.mark.parametrize("options", [{}, {"step": 4, "min_features_to_select": 3}])
def test_rfecv_is_the_same_as_scikit_learn(model, table, options):
    ours, theirs = (
        kind(model, importance_getter="coef_", **options).fit(*table)
        for kind in (RFECV, feature_selection.RFECV)
    )
    assert ours.ranking_.tolist() == theirs.ranking_.tolist()
    assert ours.cv_results_.keys() == theirs.cv_results_.keys()
    for key, expected in theirs.cv_results_.items():
        np.testing.assert_allclose(ours.cv_results_[key], expected, err_msg=key)


def test_caravan_rfe_keeps_scikit_learns_42(caravan):
    model = LogisticRegression(class_weight="balanced", max_iter=1000)
    ours = RFE(model, importance_getter="coef_").fit(*caravan)
    assert ours.result_.engine == "logistic"
    assert ours.support_.tolist() == feature_selection.RFE(model).fit(*caravan).support_.tolist()
    assert ours.n_features_ == 42


def test_a_schedule_and_the_one_standard_error_rule():
    best, small = (
        RFECV(LinearRegression(), step=[8, 5, 3, 2], n_features_to_select=rule).fit(*DIABETES)
        for rule in ("best", "parsimonious")
    )
    path = best.result_.path.set_index("n_features")
    assert path.index.tolist() == [10, 8, 5, 3, 2, 1]
    bar = path["mean_score"].max() - path["std_error"][best.n_features_]
    assert small.n_features_ == path.index[path["mean_score"] >= bar].min()


@pytest.mark.parametrize(
    "step",
    [
        ColumnTransformer([("first", StandardScaler(), ["d", "b"])], remainder="passthrough"),
        FunctionTransformer(lambda X: np.asarray(X)[:, ::-1]),
        "passthrough",
    ],
)
@pytest.mark.parametrize("getter", ["auto", "coef_", "named_steps.ridge.coef_"])
@pytest.mark.filterwarnings("ignore:Skipping features")
def test_steps_that_reorder_or_drop_columns(X, noise, step, getter):
    model = make_pipeline(SimpleImputer().set_output(transform="pandas"), step, Ridge())
    selector = RFE(model, n_features_to_select=1, importance_getter=getter)
    assert selector.fit(X.assign(a=np.nan), X.d + noise).result_.selected == ["d"]


def test_units_do_not_matter_unless_raw_coefficients_are_asked_for(X, noise):
    y, X = X.d + 0.1 * X.b + noise / 10, X.assign(d=X.d * 1000)
    for getter, kept in (("auto", "d"), ("coef_", "b"), (lambda model: model.coef_, "b")):
        selector = RFE(LinearRegression(), n_features_to_select=1, importance_getter=getter)
        assert selector.fit(X, y).result_.selected == [kept]


@pytest.mark.parametrize(
    "model", [HistGradientBoostingRegressor(max_iter=5), KNeighborsRegressor()]
)
def test_a_model_with_no_importances(X, noise, model):
    selector = RFE(model, n_features_to_select=1, cv=2)
    with pytest.raises(ValueError, match="importance_getter='permutation'"):
        selector.fit(X, X.d + noise)
    selector.set_params(importance_getter="permutation")
    assert selector.fit(X, X.d + noise).result_.selected == ["d"]


@pytest.mark.parametrize("method", sorted({*MEASURES} - {"pca", "chi2"}))
def test_any_measure_works_with_any_selector(X, rng, noise, method, tmp_path):
    X = X.assign(kind=rng.choice(["u", "v"], len(X)))
    y = X.c + 2 * (X.kind == "u") + noise
    X.loc[::17, "d"] = np.nan
    model = mixed_pipeline(Ridge())
    shared = {"feature_groups": {"pair": ["b", "c"]}, "fixed_features": ["a"], "cv": 2}
    for selector in (
        RFE(model, n_features_to_select=3, importance_getter=method, **shared),
        RFECV(model, importance_getter=method, n_features_to_select="parsimonious", **shared),
        ImportanceSelector(method, estimator=model, n_features_to_select=3, **shared),
        PruningSelector(model, method=method, tol=0.01, **shared),
    ):
        result = (
            selector.set_params(random_state=0).fit(X, y, sample_weight=1 + X.index % 2).result_
        )
        assert result.selected == ["a", "b", "c", "kind"]
        result.save(tmp_path / "result.json")
        loaded = load_result(tmp_path / "result.json")
        assert repr(loaded) == repr(result)
        for name, table in result.tables.items():
            pd.testing.assert_frame_equal(loaded.tables[name], table, check_index_type=False)


@pytest.mark.parametrize("getter", ["permutation", "f_test", "auto"])
def test_rfecv_ranks_without_seeing_the_test_rows(rng, getter):
    X, y = rng.normal(size=(60, 120)), np.arange(60) % 2
    selector = RFECV(LogisticRegression(), step=[30, 10], min_features_to_select=5, cv=3)
    selector.set_params(importance_getter=getter, random_state=0).fit(X, y)
    assert selector.cv_results_["mean_test_score"].mean() < 0.62


def test_the_earlier_of_two_identical_columns_survives(X, noise):
    for model in (LinearRegression(), Ridge()):
        selector = RFE(model, n_features_to_select=1).fit(X.assign(d=X.b), X.b + noise)
        assert selector.result_.selected == ["b"]


@pytest.mark.parametrize("kind", [RFE, RFECV])
def test_elimination_that_runs_out_of_time_keeps_its_steps(rng, kind):
    X = rng.normal(size=(80, 40))
    selector = kind(Slow(0.03), max_time=0.3, cv=2, n_jobs=1).fit(X, X[:, 7])
    assert selector.result_.stop_reason == "max_time"
    assert selector.support_[7]
    assert selector.predict(X) == pytest.approx(X[:, 7])
