"""The models that `--model` names, each behind the preparation that it needs."""

from collections.abc import Callable
from typing import Any

from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

_MOST_DUMMIES = 50


def _behind(numbers: Any, categories: Any, model: Any) -> Pipeline:
    branches = [
        ("numbers", numbers, make_column_selector(dtype_include="number")),
        ("categories", categories, make_column_selector(dtype_exclude="number")),
    ]
    return Pipeline(
        [("prepare", ColumnTransformer(branches, sparse_threshold=0)), ("model", model)]
    )


def with_scaling(model: Any) -> Pipeline:
    """Fill gaps, scale numbers and one-hot encode categories."""
    numbers = make_pipeline(
        SimpleImputer(strategy="median", keep_empty_features=True), StandardScaler()
    )
    dummies = OneHotEncoder(
        handle_unknown="ignore", max_categories=_MOST_DUMMIES, sparse_output=False
    )
    return _behind(numbers, dummies, model)


def with_codes(model: Any) -> Pipeline:
    """Number the categories. Trees need no scaling, and route missing values themselves."""
    codes = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    return _behind("passthrough", codes, model)


def _forest(classify: bool) -> Pipeline:
    kind = RandomForestClassifier if classify else RandomForestRegressor
    return with_codes(kind(n_estimators=50, min_samples_leaf=3))


def _xgboost(classify: bool) -> Pipeline:
    from xgboost import XGBClassifier, XGBRegressor

    kind = XGBClassifier if classify else XGBRegressor
    return with_codes(kind(n_estimators=50, max_depth=4, learning_rate=0.2))


# Each maps "is the target a class?" to a model, or to None if it cannot learn such a target.
MODELS: dict[str, Callable[[bool], Pipeline | None]] = {
    "linear": lambda classify: None if classify else with_scaling(LinearRegression()),
    "ridge": lambda classify: None if classify else with_scaling(Ridge()),
    "logistic": lambda classify: (
        with_scaling(LogisticRegression(max_iter=1000)) if classify else None
    ),
    "forest": _forest,
    "xgboost": _xgboost,
}
