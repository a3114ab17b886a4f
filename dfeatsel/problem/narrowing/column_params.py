"""Each library's parameters that name or count columns, and how to rewrite each spelling.

A rule takes a parameter's value and a `ColumnMap`, and returns the value for the columns received.
"""

import json
import re
from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from dfeatsel.problem.cloning import comes_from, estimators_in, own_params
from dfeatsel.problem.narrowing.column_flow import ColumnMap, Untraceable

Rule = Callable[[Any, ColumnMap], Any]


class NothingLeft(Exception):
    """The estimator can use none of the columns that it will receive."""


def is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | set | range | np.ndarray | pd.Index | pd.Series)


def _is_mask(value: Any) -> bool:
    return len(value) > 0 and all(isinstance(item, bool | np.bool_) for item in value)


def _same_type(original: Any, items: list[Any]) -> Any:
    if isinstance(original, np.ndarray):
        return np.array(items, original.dtype if original.dtype.kind != "U" else None)
    return tuple(items) if isinstance(original, tuple) else items


def _split(text: str) -> list[str]:
    return [item.strip() for item in text.strip().strip("()[]").split(",") if item.strip()]


def _by_column(value: Mapping[Any, Any], columns: ColumnMap) -> dict[Any, Any]:
    return {new: item for key, item in value.items() for new in columns.translate([key])}


def _per_column(value: Any, columns: ColumnMap, fill: Any = None) -> Any:
    """One value per column: a list, a dict by column, or text with commas."""
    if isinstance(value, Mapping):
        return _by_column(value, columns)
    if isinstance(value, str):
        items = ",".join(map(str, columns.pick(_split(value), fill)))
        return f"({items})" if value.lstrip().startswith(("(", "[")) else items
    return _same_type(value, columns.pick(list(value), fill))


def _column_list(value: Any, columns: ColumnMap) -> Any:
    """A list of columns: by name, by position or as a mask."""
    items = np.flatnonzero(list(value)) if _is_mask(value) else value
    found = columns.translate(items)
    return tuple(found) if isinstance(value, tuple) else found


def _column_list_or_none(value: Any, columns: ColumnMap) -> Any:
    return _column_list(value, columns) or None


def _at_most_all(value: int, columns: ColumnMap) -> int:
    return min(value, columns.n_received or value)


def _refused(value: Any, columns: ColumnMap) -> Any:
    raise Untraceable("it is tied to the whole table's columns. Leave it out while selecting")


def _groups(value: Any, columns: ColumnMap) -> list[list[int]]:
    """Interaction constraints by position, without the groups that have lost every column."""
    if isinstance(value, str):
        value = [json.loads(group) for group in re.findall(r"\[[^\[\]]*\]", value)]
    groups = ([new for item in group for new in columns.new_positions(item)] for group in value)
    return [group for group in groups if group]


def _hist_groups(value: Any, columns: ColumnMap) -> Any:
    # The columns in no group form one more, so with no group left nothing is constrained.
    return _groups(value, columns) or None


def _xgboost_groups(value: Any, columns: ColumnMap) -> str:
    # A column in no group interacts with no other, just as one that is alone in its group.
    return json.dumps(_groups(value, columns) or [[0]])


def _lightgbm_groups(value: Any, columns: ColumnMap) -> list[list[int]]:
    # A column in no group is never used.
    if groups := _groups(value, columns):
        return groups
    raise NothingLeft


def _lightgbm_categories(value: Any, columns: ColumnMap) -> Any:
    """In the constructor, where it may also be "0,2" or "name:a,b"."""
    if isinstance(value, str):
        names = value.removeprefix("name:")
        value = map(int, _split(value)) if names == value else names.split(",")
    items = [value] if isinstance(value, Integral) else value
    return [new for item in items for new in columns.new_positions(item)] or None


def _feature_names(value: Any, columns: ColumnMap) -> list[str]:
    """LightGBM refuses a name twice, so the copies of a column are numbered."""
    names = columns.pick(list(value))
    is_unique = len(set(names)) == len(names)
    return names if is_unique else [f"{name}_{at}" for at, name in enumerate(names)]


def _catboost_column(item: Any, columns: ColumnMap) -> list[int]:
    """Text is a name, or else a position or a range of them, such as "2-5"."""
    found = re.fullmatch(r"(\d+)(?:-(\d+))?", item) if isinstance(item, str) else None
    if found is None or columns.is_name(item):
        return columns.new_positions(item)
    span = range(int(found[1]), int(found[2] or found[1]) + 1)
    return [new for position in span for new in columns.new_positions(position)]


def _catboost_per_column(value: Any, columns: ColumnMap, fill: int = 0) -> Any:
    if isinstance(value, str) and ":" in value:
        pairs = (item.rpartition(":") for item in _split(value))
        value = {key: json.loads(number) for key, _, number in pairs}
    if isinstance(value, Mapping):
        return {new: item for key, item in value.items() for new in _catboost_column(key, columns)}
    return _per_column(value, columns, fill)


def _catboost_ignored(value: Any, columns: ColumnMap) -> list[int]:
    ignored = {new for item in value for new in _catboost_column(item, columns)}
    if len(ignored) == columns.n_received:
        raise NothingLeft
    return sorted(ignored)


def _catboost_options(value: Any, columns: ColumnMap) -> list[str]:
    """Entries such as "2:border_count=32"."""
    entries = (entry.partition(":") for entry in value)
    return [f"{new}:{rest}" for key, _, rest in entries for new in _catboost_column(key, columns)]


def _catboost_text(value: Any, columns: ColumnMap) -> Any:
    has_columns = set(value.get("feature_processing", ())) - {"default"}
    return _refused(value, columns) if has_columns else value


def _labels(value: Any, columns: ColumnMap) -> list[Any]:
    """A frame's labels, of any type. An array becomes a frame that is labelled by position."""
    return [
        new
        for item in (value if is_list(value) else [value])
        for new in (columns.new_names(item) if columns.is_name(item) else columns.translate([item]))
    ]


def _encoder_mapping(value: Any, columns: ColumnMap) -> Any:
    return [{**entry, "col": new} for entry in value for new in _labels([entry["col"]], columns)]


def _metric_params(value: Mapping[str, Any], columns: ColumnMap) -> dict[str, Any]:
    rules = {"w": _per_column, "V": _per_column, "VI": _refused}
    return {key: rules[key](item, columns) if key in rules else item for key, item in value.items()}


def _matrix_columns(value: Any, columns: ColumnMap) -> Any:
    """A matrix with one column for each input column."""
    return np.array(columns.pick(list(np.asarray(value).T))).T


def _is_collection(value: Any) -> bool:
    return (is_list(value) or isinstance(value, Mapping)) and len(value) > 0


def _is_given(value: Any) -> bool:
    if isinstance(value, str):
        return value not in ("", "auto", "all")
    return _is_collection(value) if is_list(value) else value is not None


def _is_several(value: Any) -> bool:
    return is_list(value) and len(value) > 1


def _is_count(value: Any) -> bool:
    return isinstance(value, Integral) and int(value) > 1


def _is_positions(value: Any) -> bool:
    is_filled = is_list(value) and len(value) > 0
    return is_filled and all(isinstance(item, Integral | np.bool_) for item in value)


def _has_metric_weights(value: Any) -> bool:
    return isinstance(value, Mapping) and not value.keys().isdisjoint({"w", "V", "VI"})


# By a parameter's name: the test for a value that is about columns, and the rule for it.
Rules = dict[str, tuple[Callable[[Any], bool], Rule]]


def _rules(names: str, rule: Rule, applies: Callable[[Any], bool] = _is_given) -> Rules:
    return dict.fromkeys(names.split(), (applies, rule))


# These names mean the same in any estimator, such as a user's wrapper around a booster.
_ANYWHERE = {
    **_rules("monotonic_cst monotone_constraints", _per_column, _is_collection),
    **_rules("feature_types feature_weights", _per_column, _is_collection),
    **_rules("categorical_features", _column_list_or_none, _is_collection),
    **_rules("cat_features categorical_feature", _column_list, _is_collection),
}
# By the module of the estimator's class, or of a class that it extends.
_IN_CONSTRUCTOR: dict[str, Rules] = {
    "xgboost": {
        **_rules("monotone_constraints", partial(_per_column, fill=0)),
        **_rules("interaction_constraints", _xgboost_groups),
    },
    "lightgbm": {
        **_rules("monotone_constraints monotone_constraint monotonic_cst mc", _per_column),
        **_rules("feature_contri feature_contrib feature_penalty fc fp", _per_column),
        **_rules("cegb_penalty_feature_lazy cegb_penalty_feature_coupled", _per_column),
        **_rules("max_bin_by_feature", _per_column),
        **_rules("interaction_constraints", _lightgbm_groups),
        **_rules("categorical_feature categorical_features cat_feature", _lightgbm_categories),
        **_rules("categorical_column cat_column", _lightgbm_categories),
        **_rules("forcedsplits_filename forced_splits_filename forced_splits_file", _refused),
        **_rules("forced_splits fs forcedbins_filename", _refused),
    },
    "catboost": {
        **_rules("cat_features text_features embedding_features", _column_list),
        **_rules("monotone_constraints", _catboost_per_column),
        **_rules("first_feature_use_penalties per_object_feature_penalties", _catboost_per_column),
        **_rules("feature_weights", partial(_catboost_per_column, fill=1)),
        **_rules("ignored_features", _catboost_ignored),
        **_rules("per_float_feature_quantization per_feature_ctr", _catboost_options),
        **_rules("text_processing", _catboost_text, lambda value: isinstance(value, Mapping)),
        **_rules("input_borders fixed_binary_splits", _refused),
    },
    "category_encoders": {
        **_rules("cols", _labels),
        **_rules("mapping", _encoder_mapping, lambda value: isinstance(value, list)),
    },
    "dask_ml.preprocessing": {
        **_rules("columns", _labels),
        **_rules("categories", _per_column, _is_collection),
    },
    "imblearn": _rules("categorical_features", _column_list, _is_collection),
    "sklearn.cluster": _rules("init", _matrix_columns, is_list),
    "sklearn.ensemble": _rules("interaction_cst", _hist_groups, _is_collection),
    "sklearn.gaussian_process": {
        **_rules("length_scale", _per_column, _is_several),
        **_rules("length_scale_bounds", _per_column, lambda v: _is_several(v) and np.ndim(v) == 2),
    },
    "sklearn.impute": _rules("min_value max_value", _per_column, is_list),
    "sklearn.naive_bayes": {
        **_rules("min_categories", _per_column, is_list),
        **_rules("alpha", _per_column, _is_several),
    },
    "sklearn.neighbors": _rules("metric_params", _metric_params, _has_metric_weights),
    "sklearn.preprocessing": {
        **_rules("categories drop n_bins", _per_column, is_list),
        **_rules("knots", _matrix_columns, is_list),
    },
}
# By the name of a class of scikit-learn's: a number that may not exceed that of the columns.
_COUNTS = {
    **dict.fromkeys(["PCA", "IncrementalPCA", "TruncatedSVD", "FastICA"], "n_components"),
    **dict.fromkeys(["PLSRegression", "PLSCanonical", "PLSSVD", "CCA"], "n_components"),
    **dict.fromkeys(["BaggingClassifier", "BaggingRegressor", "IsolationForest"], "max_features"),
    "LinearDiscriminantAnalysis": "n_components",
    "NeighborhoodComponentsAnalysis": "n_components",
    "FeatureAgglomeration": "n_clusters",
    "OrthogonalMatchingPursuit": "n_nonzero_coefs",
    "RFE": "n_features_to_select",
    "SelectFromModel": "max_features",
    "SelectKBest": "k",
}
IN_FIT: Rules = {
    **_rules("categorical_feature cat_features", _column_list, is_list),
    **_rules("text_features embedding_features", _column_list, is_list),
    **_rules("feature_name", _feature_names, is_list),
    **_rules("feature_weights", _per_column, is_list),
    **_rules("coef_init", _matrix_columns),
    **_rules("init_model xgb_model column_description", _refused),
}
_KNOWN = ("sklearn", "xgboost", "lightgbm", "catboost", "category_encoders", "imblearn", "dask_ml")
_SOUNDS_LIKE_COLUMNS = re.compile(
    r"(^|_)(cols?|columns?|features?|feats|variables|idxs?|indices|indexes|mask)($|_)"
)
_SOUNDS_LIKE_ONE_COLUMN = re.compile(r"(^|_)(col|column|(col|column|feature)_(idx|index))$")


def rules_for(estimator: Any) -> Rules:
    rules = dict(_ANYWHERE)
    for module, found in _IN_CONSTRUCTOR.items():
        if comes_from(estimator, module):
            rules |= found
    for kind in type(estimator).__mro__:
        if kind.__module__.startswith("sklearn.") and kind.__name__ in _COUNTS:
            rules[_COUNTS[kind.__name__]] = _is_count, _at_most_all
    return rules


def column_params(estimator: Any) -> dict[str, tuple[Any, Rule]]:
    """The estimator's own parameters that are about columns, each with its value and rule."""
    rules, found = rules_for(estimator), {}
    is_known = type(estimator).__module__.partition(".")[0] in _KNOWN
    for name, value in own_params(estimator).items():
        if name in rules and rules[name][0](value):
            found[name] = value, rules[name][1]
        elif name == "kw_args" and isinstance(value, Mapping):
            if any(_may_be_positions(*item) for item in value.items()):
                found[name] = value, _unknown_arguments
        elif not is_known and _may_be_positions(name, value):
            found[name] = value, _unknown_positions
    return found


def params_naming(estimator: Any, names: set[Hashable]) -> Iterator[str]:
    """The parameters that mention one of these names, and that there is no rule for."""
    for part in estimators_in(estimator):
        if not comes_from(part, "sklearn.compose", "sklearn.pipeline"):
            narrowed = column_params(part)
            for name, value in own_params(part).items():
                if name not in narrowed and _mentions(value, names):
                    yield f"{name} of {type(part).__name__}"


def _mentions(value: Any, names: set[Hashable]) -> bool:
    if isinstance(value, Mapping):
        return _mentions([*value, *value.values()], names)
    if isinstance(value, list | tuple | set | pd.Index):
        return any(_mentions(item, names) for item in value)
    return isinstance(value, str) and value in names


def only_counts(rule: Rule) -> bool:
    return rule is _at_most_all


def _may_be_positions(name: str, value: Any) -> bool:
    if isinstance(value, Integral) and not isinstance(value, bool):
        return _SOUNDS_LIKE_ONE_COLUMN.search(name) is not None
    return _is_positions(value) and _SOUNDS_LIKE_COLUMNS.search(name) is not None


def _unknown_arguments(value: Mapping[str, Any], columns: ColumnMap) -> Any:
    for name, item in value.items():
        if _may_be_positions(name, item):
            _unknown_positions(item, columns)
    return value


def _unknown_positions(value: Any, columns: ColumnMap) -> Any:
    positions = list(value) if is_list(value) else [value]
    # Numbers past the last column are not positions, as in `hidden_features=[64, 32]`.
    if columns.written.header.is_known and max(positions) >= len(columns.names):
        return value
    raise Untraceable(
        "it seems to hold positions of columns, and dfeatsel does not know how it uses them. "
        "Choose the columns with a ColumnTransformer instead"
    )
