"""The models that `--model` names, each behind the preparation that it needs.

`--help` reads the table of names, so heavy imports wait until a model is built.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any

from dfeatsel.workflow.wording import require_known

if TYPE_CHECKING:
    from dfeatsel.workflow.settings import ModelSettings

DEFAULT_MODEL = "xgboost"
_MOST_DUMMIES = 50
_IN_32_BITS = "xgboost.", "sklearn.ensemble.RandomForest", "sklearn.ensemble.ExtraTrees"


@dataclass(frozen=True)
class Recipe:
    """The import paths of a model's classes. None where it cannot learn such a target."""

    classifier: str | None
    regressor: str | None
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


def recipe_for(settings: "ModelSettings") -> Recipe:
    path = settings.class_path
    if path is None:
        return MODELS[settings.name or DEFAULT_MODEL]
    from sklearn.base import is_classifier

    try:
        classifies = is_classifier(_construct(path, settings.params))
    except AttributeError as error:
        raise ValueError(f"{path} is not a scikit-learn estimator: it has no tags.") from error
    return Recipe(path, None, "scale", {}) if classifies else Recipe(None, path, "scale", {})


def build_model(settings: "ModelSettings", classify: bool) -> Any:
    recipe = recipe_for(settings)
    path = recipe.classifier if classify else recipe.regressor
    if path is None:
        target, usual = ("classes", "logistic") if classify else ("numbers", "ridge")
        raise ValueError(
            f"The model {settings.label} cannot predict {target}. Choose another, such as "
            f"{usual} or {DEFAULT_MODEL}."
        )
    estimator = _construct(path, recipe.params | settings.params)
    return PREPARATIONS[settings.prepare or recipe.prepare](estimator)


def largest_number(settings: "ModelSettings") -> float:
    """The largest value that the model can take: trees work in 32 bits, and scaling squares."""
    recipe = recipe_for(settings)
    has_trees = str(recipe.classifier or recipe.regressor).startswith(_IN_32_BITS)
    return 3.4e38 if has_trees and (settings.prepare or recipe.prepare) != "scale" else 1e150


def _construct(path: str, params: dict[str, Any]) -> Any:
    module, _, name = path.rpartition(".")
    try:
        kind = getattr(import_module(module), name)
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise ValueError(
            f"Cannot import the model {path!r} ({error}). Give its module and class, as in "
            "'sklearn.svm.SVR'."
        ) from error
    if not (isinstance(kind, type) and hasattr(kind, "fit") and hasattr(kind, "get_params")):
        raise ValueError(f"{path} is not a scikit-learn estimator class.")
    try:
        plain = kind()
    except TypeError:
        # It has required parameters, so its own signature does the checking.
        try:
            return kind(**params)
        except TypeError as error:
            raise ValueError(f"Cannot build {path}: {error}.") from error
    # Some constructors, such as XGBoost's, would swallow a misspelt name.
    require_known(params, _parameter_names(plain) or params, f"{name} has no parameter")
    return kind(**params)


def _parameter_names(estimator: Any) -> list[str] | None:
    """`get_params` lists only the parameters that are set in CatBoost, and few of LightGBM's."""
    declared = inspect.signature(type(estimator)).parameters.values()
    names = [*estimator.get_params(), *(p.name for p in declared if p.kind is not p.VAR_KEYWORD)]
    if any(base.__module__.startswith("lightgbm.") for base in type(estimator).__mro__):
        # LightGBM has no public list of its parameters. Without this one, its own warning must do.
        try:
            aliases = import_module("lightgbm.basic")._ConfigAliases._get_all_param_aliases()
        except AttributeError:
            return None
        names += [alias for each in aliases.values() for alias in each]
    return [*dict.fromkeys(names)]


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
    """The imputer's own median sorts a masked array, which takes most of a long table's time."""
    import numpy as np

    return float(np.median(known)) if len(known) else 0.0


def with_scaling(model: Any) -> Any:
    """Fill gaps, scale numbers and one-hot encode categories."""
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
