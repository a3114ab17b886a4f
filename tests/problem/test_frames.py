"""Real DataFrames and the pipelines written for them."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    Normalizer,
    OneHotEncoder,
    OrdinalEncoder,
    RobustScaler,
    StandardScaler,
)
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBRegressor

from dfeatsel import SequentialFeatureSelector
from tests.helpers import mixed_pipeline, scores_by_subset, select


@pytest.fixture
def mixed(X, rng):
    X = X.assign(
        colour=rng.choice(["red", "green", "blue"], len(X)),
        town=rng.choice(list("ABCDEFGHIJKLMNOPQRST"), len(X)),
    )
    y = X.a + 2 * (X.colour == "red") + rng.normal(size=len(X))
    X.loc[::9, "b"] = np.nan
    X.loc[::11, "colour"] = np.nan
    X.loc[0, "town"] = "seen once"
    return X, y


@pytest.mark.parametrize(
    "columns",
    [["a", "b"], [0, 1], slice(0, 2), slice("a", "b"), [True, True, False, False], [-4, -3]],
    ids=str,
)
@pytest.mark.parametrize("step", [StandardScaler(), PCA()], ids=str)
@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_a_column_transformer_is_narrowed(X, noise, columns, step, direction):
    branches = ColumnTransformer([("some", step, columns)], remainder="passthrough")
    model, y = make_pipeline(branches, LinearRegression()), X.a + X.b + noise
    result = select(model, X, y, 2, direction=direction)
    assert result.selected == ["a", "b"]
    assert result.score == pytest.approx(
        cross_val_score(LinearRegression(), X[["a", "b"]], y).mean()
    )


@pytest.mark.parametrize("step", [StandardScaler(), PCA()], ids=str)
def test_columns_that_the_pipeline_drops_score_as_no_features(X, noise, step):
    model = make_pipeline(ColumnTransformer([("some", step, ["c", "d"])]), LinearRegression())
    scores = scores_by_subset(select(model, X, X.a + X.d + noise))
    np.testing.assert_array_equal(scores[("a",)], scores[()])


def test_a_column_transformer_inside_another_estimator(X, noise):
    square = ColumnTransformer(
        [("s", FunctionTransformer(np.square), [2])], remainder="passthrough"
    )
    model = TransformedTargetRegressor(make_pipeline(square, LinearRegression()))
    assert select(model, X.to_numpy(), X.c**2 + noise).selected == ["x2"]


def test_a_text_column_is_one_feature(X, rng, noise):
    X = X.assign(review=rng.choice(["very good", "very bad"], len(X)))
    words = ColumnTransformer([("words", CountVectorizer(), "review")], remainder="passthrough")
    y = (X.review == "very good") + noise
    assert select(make_pipeline(words, Ridge()), X, y).selected == ["review"]


def by_name(names, model):
    numbers = make_pipeline(SimpleImputer(add_indicator=True), RobustScaler())
    dummies = OneHotEncoder(handle_unknown="infrequent_if_exist", min_frequency=8)
    branches = [
        ("categories", dummies, [name for name in ("town", "colour") if name in names]),
        ("numbers", numbers, [name for name in "db" if name in names]),
    ]
    return make_pipeline(ColumnTransformer(branches, remainder="passthrough"), model)


def with_codes(names, model):
    codes = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    branches = [("codes", codes, [name for name in ("colour", "town") if name in names])]
    transformer = ColumnTransformer(branches, remainder="passthrough")
    return make_pipeline(transformer.set_output(transform="pandas"), model)


@pytest.mark.parametrize(
    "build",
    [
        lambda names: by_name(names, DecisionTreeRegressor(max_depth=3, random_state=0)),
        # XGBoost reads the zeros of a sparse matrix as missing, so the form must match too.
        lambda names: by_name(names, XGBRegressor(n_estimators=3, max_depth=2)),
        lambda names: with_codes(names, DecisionTreeRegressor(max_depth=3, random_state=0)),
        lambda names: mixed_pipeline(DecisionTreeRegressor(max_depth=3, random_state=0)),
    ],
)
def test_steps_fitted_once_per_fold_equal_a_pipeline_written_for_each_subset(mixed, build):
    X, y = mixed
    for names, scores in scores_by_subset(select(build(list(X)), X, y, 3, cv=2)).items():
        if names:
            expected = cross_val_score(build(names), X[list(names)], y, cv=2)
            np.testing.assert_allclose(scores, expected, atol=1e-6, err_msg=str(names))


@pytest.mark.parametrize("step", [Normalizer(), PCA(1), SelectKBest(f_regression, k=1)])
def test_steps_that_mix_columns_are_fitted_for_each_subset_and_fold(X, noise, step):
    model, y = make_pipeline(step, LinearRegression()), X.a + X.b + noise
    result = select(model, X, y, 2)
    assert result.engine == "refit"
    assert result.score == pytest.approx(cross_val_score(model, X[result.selected], y).mean())


def test_a_category_column_reaches_xgboost(X, rng, noise):
    X = X.assign(c=pd.Categorical(rng.choice(list("xyz"), len(X))))
    model = XGBRegressor(n_estimators=5, enable_categorical=True)
    selector = SequentialFeatureSelector(model, n_features_to_select=1)
    kept = selector.fit_transform(X, (X.c == "y") + noise)
    assert kept.dtypes.astype(str).to_dict() == {"c": "category"}


@pytest.mark.parametrize("form", [pd.DataFrame, np.asarray])
def test_a_gap_that_the_pipeline_fills_changes_nothing(X, noise, form):
    model, y = make_pipeline(SimpleImputer(), LinearRegression()), X.a + X.b + noise
    X.loc[7, "a"] = np.nan
    selector = SequentialFeatureSelector(model, n_features_to_select=2)
    assert selector.fit_transform(form(X), y).shape == (200, 2)
    assert selector.support_.tolist() == [True, True, False, False]
    assert selector.result_.engine == "least squares"


def test_nullable_and_boolean_columns(X, noise):
    X = X.assign(a=(X.a * 10).round().astype("Int64"), b=X.b > 0, c=X.c.astype("Float32"))
    assert select(LinearRegression(), X, X.b + noise).selected == ["b"]


@pytest.mark.parametrize("categorical", [["c"], [2], [False, False, True, False]], ids=str)
def test_parameters_that_list_columns_follow_the_subset(X, rng, noise, categorical):
    X = X.assign(c=rng.integers(0, 6, len(X)))
    y = X.c % 2 + noise
    shared = {"max_iter": 3, "max_depth": 1}
    model = HistGradientBoostingRegressor(
        categorical_features=categorical, monotonic_cst=[1, 0, 0, 0], **shared
    )
    alone = HistGradientBoostingRegressor(categorical_features=[0], **shared)
    result = select(model, X, y, cv=2)
    assert result.score == pytest.approx(cross_val_score(alone, X[["c"]], y, cv=2).mean())


def test_an_eval_set_is_cut_to_the_subset(X, noise):
    y = X.d + noise
    model = XGBRegressor(n_estimators=20, early_stopping_rounds=2)
    params = {"eval_set": [(X[150:][list("dcba")], y[150:])], "verbose": False}
    assert select(model, X[:150], y[:150], fit_params=params, cv=2).selected == ["d"]
