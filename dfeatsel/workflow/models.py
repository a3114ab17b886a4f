"""The models that `--model` names, each behind the preparation that it needs.

`--help` reads the table of names, so heavy imports wait until a model is built.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

DEFAULT_MODEL = "xgboost"
_MOST_DUMMIES = 50


@dataclass(frozen=True)
class Recipe:
    """The import paths of a model's classes. None where it cannot learn such a target."""

    classifier: str | None
    regressor: str | None
    # A key of `PREPARATIONS`.
    prepare: str
    params: dict[str, Any]


MODELS = {
    "linear": Recipe(None, "sklearn.linear_model.LinearRegression", "scale", {}),
    "ridge": Recipe(None, "sklearn.linear_model.Ridge", "scale", {}),
    "logistic": Recipe(
        "sklearn.linear_model.LogisticRegression", None, "scale", {"max_iter": 1000}
    ),
    "forest": Recipe(
        "sklearn.ensemble.RandomForestClassifier",
        "sklearn.ensemble.RandomForestRegressor",
        "codes",
        {"n_estimators": 50, "min_samples_leaf": 3},
    ),
    "xgboost": Recipe(
        "xgboost.XGBClassifier",
        "xgboost.XGBRegressor",
        "codes",
        {"n_estimators": 50, "max_depth": 4, "learning_rate": 0.2},
    ),
    "dask-xgboost": Recipe(
        "xgboost.dask.DaskXGBClassifier",
        "xgboost.dask.DaskXGBRegressor",
        "none",
        {"n_estimators": 50, "max_depth": 4, "learning_rate": 0.2, "enable_categorical": True},
    ),
    "incremental": Recipe(
        "sklearn.naive_bayes.GaussianNB", "sklearn.linear_model.SGDRegressor", "incremental", {}
    ),
}


def _behind(numbers: Any, categories: Any, model: Any) -> Any:
    from sklearn.compose import ColumnTransformer, make_column_selector
    from sklearn.pipeline import Pipeline

    branches = [
        ("numbers", numbers, make_column_selector(dtype_include="number")),
        ("categories", categories, make_column_selector(dtype_exclude="number")),
    ]
    return Pipeline(
        [("prepare", ColumnTransformer(branches, sparse_threshold=0)), ("model", model)]
    )


def _median(known: Any) -> float:
    """Faster than SimpleImputer's own median, which sorts a masked array."""
    import numpy as np

    return float(np.median(known)) if len(known) else 0.0


def with_scaling(model: Any) -> Any:
    """Impute missing values, scale numbers and one-hot encode categories."""
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    numbers = make_pipeline(
        SimpleImputer(strategy=_median, keep_empty_features=True), StandardScaler()
    )
    dummies = OneHotEncoder(
        handle_unknown="ignore", max_categories=_MOST_DUMMIES, sparse_output=False
    )
    return _behind(numbers, dummies, model)


def with_codes(model: Any) -> Any:
    """Number the categories. Trees need no scaling, and route missing values themselves."""
    from sklearn.preprocessing import OrdinalEncoder

    codes = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    return _behind("passthrough", codes, model)


def incrementally(model: Any) -> Any:
    """Have it learn one partition at a time, from the table's own numbers."""
    from dask_ml.wrappers import Incremental

    return Incremental(model)


# Every step treats each column on its own, which keeps the fast engines on.
PREPARATIONS: dict[str, Callable[[Any], Any]] = {
    "scale": with_scaling,
    "codes": with_codes,
    "incremental": incrementally,
    "none": lambda model: model,
}
