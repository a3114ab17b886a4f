"""Builds the estimator that is scored: a named model, the user's own, or auto's trees."""

import inspect
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler, TargetEncoder
from sklearn.utils import get_tags

from dfeatsel.problem.cloning import clone, comes_from, estimators_in
from dfeatsel.problem.model import learns_from_dask
from dfeatsel.problem.narrowing.column_flow import ColumnMap
from dfeatsel.problem.narrowing.narrow import Narrowing, names_columns
from dfeatsel.scoring.scorer import classifies
from dfeatsel.search.auto.estimators import BoostedTreesClassifier, BoostedTreesRegressor
from dfeatsel.workflow.models import DEFAULT_MODEL, MODELS, PREPARATIONS
from dfeatsel.workflow.settings import Settings
from dfeatsel.workflow.wording import require_known

_HISTOGRAM_BOOSTERS = HistGradientBoostingClassifier, HistGradientBoostingRegressor
_IN_32_BITS = "xgboost", "sklearn.ensemble._forest", "sklearn.tree"
# Beyond these, XGBoost's 32 bits and fixed thresholds lose the target's variation.
_SMALLEST_SPREAD, _LARGEST_OFFSET = 1e-3, 1e5


@dataclass(frozen=True)
class ModelChoice:
    """The model before the table is known. It may serve either kind of target, or only one."""

    label: str
    classifier: Any
    regressor: Any
    # A key of `PREPARATIONS`; or "native" for a booster that takes pandas' categories, "raw" for
    # a pipeline that takes the columns as they are, or "trees" for auto's own trees.
    prepare: str
    # Whether it was written for the user's own labels and columns, and not taken by name.
    is_users: bool = False

    @property
    def estimator(self) -> Any:
        return self.classifier if self.regressor is None else self.regressor

    @property
    def names_columns(self) -> bool:
        return self.is_users and names_columns(self.estimator)

    @property
    def largest_number(self) -> float:
        """Trees work in 32 bits, and scaling squares the values."""
        in_32_bits = comes_from(self.estimator, *_IN_32_BITS) and self.prepare != "scale"
        return 3.4e38 if in_32_bits else 1e150

    @property
    def free_text_columns(self) -> list[str]:
        """Those that a pipeline takes one at a time, as a text vectorizer does."""
        parts = (p for p in estimators_in(self.estimator) if isinstance(p, ColumnTransformer))
        return [spec for part in parts for *_, spec in part.transformers if isinstance(spec, str)]

    def for_task(self, classify: bool) -> Any:
        estimator = self.classifier if classify else self.regressor
        if estimator is None:
            target, usual = ("classes", "logistic") if classify else ("numbers", "ridge")
            raise ValueError(
                f"The model {self.label} cannot predict {target}. Choose another, such as "
                f"{usual} or {DEFAULT_MODEL}."
            )
        return clone(estimator)

    def build(self, X: Any, y: pd.Series, classify: bool, offered: list[str]) -> Any:
        """The estimator behind its preparation. X lacks the `offered` that are no candidates."""
        estimator = self.for_task(classify)
        if self.names_columns:
            estimator = narrowed(estimator, offered, column_labels(X))
        if self.prepare == "native":
            return _with_categories(estimator, X)
        model = PREPARATIONS.get(self.prepare, PREPARATIONS["none"])(estimator)
        if not (classify or self.is_users) and self.prepare == "codes" and _is_badly_scaled(y):
            # Predictions return to 64 bits before the offset is added back.
            scaling = make_pipeline(StandardScaler(), FunctionTransformer(inverse_func=np.float64))
            return TransformedTargetRegressor(model, transformer=scaling, check_inverse=False)
        return model


def column_labels(X: Any) -> list[str]:
    """Of a DataFrame, or of `SomeRows` of a Dask one."""
    return [*(X if isinstance(X, pd.DataFrame) else X.frame).columns]


def narrowed(
    estimator: Any, names: list[str], kept: list[str], X: Any = None, y: Any = None
) -> Any:
    """A copy, for the `kept` columns, of an estimator that was written for all the `names`.

    Some rows of X and y show how many columns each step of a pipeline makes.
    """
    if len(kept) >= len(names):
        return estimator
    is_loaded = isinstance(X, pd.DataFrame)
    columns = ColumnMap.of_table(
        names,
        True,
        pd.Index(names).get_indexer(kept).tolist(),
        lambda: (X, y) if is_loaded else None,
        lambda: (X[kept], y) if is_loaded else None,
    )
    return Narrowing({}).apply(clone(estimator), columns)


def choose_model(settings: Settings) -> ModelChoice:
    given = settings.model
    if given.prepare is not None:
        require_known([given.prepare], PREPARATIONS, "There is no preparation")
    if given.class_path is not None:
        return _users(_construct(given.class_path, given.params), given.class_path, given.prepare)
    own = (
        given.estimator
        if given.is_given
        else getattr(settings.method[0].selector, "estimator", None)
    )
    if own is not None:
        own = clone(own).set_params(**given.params) if given.params else own
        return _users(own, type(own[-1] if isinstance(own, Pipeline) else own).__name__, None)
    if settings.is_auto and not given.is_given:
        seeded: dict[str, Any] = {"random_state": settings.validation.seed}
        trees = BoostedTreesClassifier(**seeded), BoostedTreesRegressor(**seeded)
        return ModelChoice("boosted trees", *trees, "trees")
    name = given.name or DEFAULT_MODEL
    require_known([name], MODELS, "There is no model")
    recipe, built, errors = MODELS[name], list[Any](), []
    for path in (recipe.classifier, recipe.regressor):
        try:
            built.append(path and _construct(path, recipe.params | given.params))
        except ValueError as error:
            # A parameter may belong to the classifier alone, or to the regressor.
            built.append(None)
            errors.append(error)
    if all(each is None for each in built):
        raise errors[-1]
    return ModelChoice(name, built[0], built[1], given.prepare or recipe.prepare)


def _users(estimator: Any, label: str, prepare: str | None) -> ModelChoice:
    try:
        classifier, regressor = (estimator, None) if classifies(estimator) else (None, estimator)
    except AttributeError as error:
        raise ValueError(f"{label} is not a scikit-learn estimator: it has no tags.") from error
    prepare = prepare or _needed_preparation(estimator)
    return ModelChoice(label, classifier, regressor, prepare, is_users=True)


def _needed_preparation(estimator: Any) -> str:
    parts = [*estimators_in(estimator)]
    if learns_from_dask(estimator):
        return "none"
    if any(isinstance(part, Pipeline) for part in parts):
        return "raw"
    if _is_booster(estimator):
        return "native"
    # Encoding would move the columns that its parameters refer to.
    if names_columns(estimator):
        return "none"
    wraps_booster = len(parts) == 2 and any(map(_is_booster, parts))
    return "codes" if wraps_booster or get_tags(estimator).input_tags.allow_nan else "scale"


def _is_booster(estimator: Any) -> bool:
    libraries = "xgboost", "lightgbm", "catboost"
    return isinstance(estimator, _HISTOGRAM_BOOSTERS) or comes_from(estimator, *libraries)


def _with_categories(booster: Any, X: Any) -> Any:
    """Tell the booster which columns are categories. LightGBM finds them by itself."""
    frame = X if isinstance(X, pd.DataFrame) else X.frame
    names = [name for name, dtype in frame.dtypes.items() if dtype == "category"]
    if names and comes_from(booster, "xgboost"):
        return booster.set_params(enable_categorical=True)
    if names and comes_from(booster, "catboost") and not booster.get_params().get("cat_features"):
        return booster.set_params(cat_features=names)
    if isinstance(booster, _HISTOGRAM_BOOSTERS) and isinstance(X, pd.DataFrame):
        # It refuses a category with more levels than it has bins.
        large = [name for name in names if len(X[name].cat.categories) > booster.max_bins]
        if large:
            encoder = TargetEncoder(target_type="auto" if classifies(booster) else "continuous")
            prepare = ColumnTransformer(
                [("large", encoder, large)],
                remainder="passthrough",
                verbose_feature_names_out=False,
            )
            return Pipeline(
                [("prepare", prepare.set_output(transform="pandas")), ("model", booster)]
            )
    return booster


def _is_badly_scaled(y: pd.Series) -> bool:
    return bool(y.std() < max(_SMALLEST_SPREAD, abs(y.mean()) / _LARGEST_OFFSET))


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
