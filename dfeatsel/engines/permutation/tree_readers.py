"""Reads fitted trees, forests and boosters of several libraries into flat arrays."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit, softmax
from sklearn import ensemble, tree
from sklearn.base import is_classifier

from dfeatsel.core.arrays import Floats, Indices
from dfeatsel.data.matrices import as_floats, is_numeric
from dfeatsel.problem.fitted import FittedModel
from dfeatsel.problem.problem import Problem
from dfeatsel.scoring.predictions import Predictions, ProbabilityPredictions, RegressionPredictions

_SINGLE = (
    *(tree.DecisionTreeClassifier, tree.DecisionTreeRegressor),
    *(tree.ExtraTreeClassifier, tree.ExtraTreeRegressor),
)
_FORESTS = (
    *(ensemble.RandomForestClassifier, ensemble.RandomForestRegressor),
    *(ensemble.ExtraTreesClassifier, ensemble.ExtraTreesRegressor),
)
_BOOSTERS = (ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor)
_XGBOOST = ("XGBClassifier", "XGBRegressor", "XGBRFClassifier", "XGBRFRegressor")
_HISTOGRAM = (ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor)
_LIGHTGBM = ("LGBMClassifier", "LGBMRegressor")

NODE = np.dtype(
    [
        ("left", "i4"),
        ("right", "i4"),
        ("column", "i4"),
        # Left if the value is at most this.
        ("threshold", "f4"),
        ("missing", "i4"),
        # For a split by category, its row in the table of categories that go right.
        ("categories", "i4"),
    ]
)


@dataclass(frozen=True)
class FlatTrees:
    """Any ensemble as flat arrays. A leaf has no left child, which is written -1."""

    # Each tree's nodes and leaf values, and the first output that those values add to.
    nodes: list[Any]
    values: list[Floats]
    first_outputs: Indices
    # Outputs x rows: the sums before the first tree, in the precision that the library adds in.
    start: Floats
    # Turns the final sums into predictions.
    to_predictions: Callable[[Floats], Predictions]
    # The test rows, as numbers that the thresholds apply to.
    X: Floats
    # Splits by category x category codes.
    goes_right: Any = None


def reader_for(model: Any) -> tuple[Callable[[Any, Any], FlatTrees | None], int] | None:
    """The function that reads the model, given its input too, and roughly how many trees it has."""
    kind = type(model)
    if kind in (*_SINGLE, *_FORESTS, *_BOOSTERS):
        return _read_scikit_learn, np.size(getattr(model, "estimators_", 1))
    if kind in _HISTOGRAM:
        return _read_histogram_boosting, model.n_iter_ * model.n_trees_per_iteration_
    if kind.__module__ == "xgboost.sklearn" and kind.__name__ in _XGBOOST:
        return _read_xgboost, model.get_booster().num_boosted_rounds()
    if kind.__module__ == "lightgbm.sklearn" and kind.__name__ in _LIGHTGBM:
        return _read_lightgbm, model.booster_.num_trees()
    return None


def sums_by_library(model: Any, X: Any, start: Floats) -> Floats:
    """Outputs x rows: the start plus each tree's leaf value, as the model's library adds them."""
    if type(model) in (*_SINGLE, *_FORESTS):
        numbers = np.ascontiguousarray(_as_array(X), np.float32)
        sums = sum(each.tree_.predict(numbers) for each in getattr(model, "estimators_", [model]))
    elif type(model).__name__ in _XGBOOST:
        # Left to itself, XGBoost may round the logit of its base score differently.
        sums = model.predict(X, output_margin=True, base_margin=np.ascontiguousarray(start.T))
    elif type(model).__name__ in _LIGHTGBM:
        sums = model.predict(X, raw_score=True)
    else:
        sums = getattr(model, "decision_function", model.predict)(X)
    return np.reshape(sums, (len(X), -1)).T


def _nodes(left: Any, right: Any, column: Any, threshold: Any, missing_left: Any) -> Any:
    nodes = np.empty(len(left), NODE)
    nodes["left"], nodes["right"], nodes["column"] = left, right, np.maximum(column, 0)
    nodes["missing"] = np.where(missing_left, left, right)
    nodes["categories"] = -1
    # The largest float32 that is not above the threshold splits float32 values the same way.
    with np.errstate(over="ignore"):
        rounded = np.asarray(threshold, np.float32)
    nodes["threshold"] = np.where(rounded > threshold, np.nextafter(rounded, -np.inf), rounded)
    return nodes


def _read_scikit_learn(model: Any, X: Any) -> FlatTrees | None:
    boosts = type(model) in _BOOSTERS
    unusual = getattr(model, "categorical_features", None) is not None or not is_numeric(X)
    if unusual or getattr(model, "n_outputs_", 1) > 1:
        return None
    if boosts and (model.init is not None or model.loss == "exponential"):
        return None
    members = model.estimators_.ravel() if boosts else getattr(model, "estimators_", [model])
    fitted = [member.tree_ for member in members]
    per_round = model.estimators_.shape[1] if boosts else 1
    nodes = [
        _nodes(t.children_left, t.children_right, t.feature, t.threshold, t.missing_go_to_left)
        for t in fitted
    ]
    values = [t.value[:, 0] * (model.learning_rate if boosts else 1) for t in fitted]
    numbers = _as_array(X)
    start = np.zeros((per_round if boosts else values[0].shape[1], len(X)))
    if boosts:
        start += model._raw_predict_init(numbers[:1]).T

    def to_predictions(sums: Floats) -> Predictions:
        if boosts:
            return _of_margins(model, sums)
        if is_classifier(model):
            return ProbabilityPredictions(sums / len(fitted))
        return RegressionPredictions(sums[:, 0] / len(fitted))

    first_outputs = np.arange(len(fitted)) % per_round
    return FlatTrees(nodes, values, first_outputs, start, to_predictions, numbers)


def _read_xgboost(model: Any, X: Any) -> FlatTrees | None:
    learner = json.loads(model.get_booster().save_raw("json"))["learner"]
    objective, shape = learner["objective"]["name"], learner["learner_model_param"]
    known = ("binary:logistic", "multi:softprob", "reg:squarederror", "reg:absoluteerror")
    booster = learner["gradient_booster"]
    if objective not in known or booster["name"] != "gbtree" or shape["num_target"] != "1":
        return None
    stored = booster["model"]
    n_rounds = getattr(model, "best_iteration", len(stored["iteration_indptr"]) - 2) + 1
    fitted = stored["trees"][: stored["iteration_indptr"][n_rounds]]
    numbers = _as_xgboost_reads(model, X)
    is_dart = "weight_drop" in stored or "weight_drop" in booster
    has_vector_leaves = any(int(t["tree_param"]["size_leaf_vector"]) > 1 for t in fitted)
    if numbers is None or is_dart or has_vector_leaves:
        return None
    nodes, values = [], []
    category_sets: list[list[int]] = []
    for t in fitted:
        conditions = np.array(t["split_conditions"], np.float32)
        # XGBoost goes left strictly below the condition. A leaf's "condition" is its value.
        at_most = np.nextafter(conditions, -np.inf)
        children = t["left_children"], t["right_children"]
        nodes.append(_nodes(*children, t["split_indices"], at_most, t["default_left"]))
        values.append(conditions[:, None])
        spans = zip(t["categories_segments"], t["categories_sizes"], strict=True)
        for node, (begin, size) in zip(t["categories_nodes"], spans, strict=True):
            nodes[-1]["categories"][node] = len(category_sets)
            category_sets.append(t["categories"][begin : begin + size])
    goes_right = np.zeros((len(category_sets), 1 + max(map(max, category_sets), default=0)), bool)
    for at, categories in enumerate(category_sets):
        goes_right[at, categories] = True
    base = np.array(json.loads(shape["base_score"]), np.float32).reshape(-1, 1)
    base = logit(base) if objective == "binary:logistic" else base
    start = np.broadcast_to(base, (max(int(shape["num_class"]), 1), len(X)))

    first_outputs = np.array(stored["tree_info"][: len(fitted)])
    to_predictions = partial(_of_margins, model)
    return FlatTrees(nodes, values, first_outputs, start, to_predictions, numbers, goes_right)


def has_recoded_categories(problem: Problem) -> bool:
    """Whether the user's fitted XGBoost model knows the table's categories by other codes."""
    model = problem.model
    is_xgboost = type(model.final).__module__ == "xgboost.sklearn"
    if not (model.is_fitted and is_xgboost) or problem.data.table.is_streamed:
        return False
    fitted = FittedModel.as_given(problem, 0)
    X = fitted.test()
    if not _has_categories(X):
        return False
    is_category = (X.dtypes == "category").to_numpy()
    own = np.column_stack([column.cat.codes for _, column in X.loc[:, is_category].items()])
    try:
        recoded = _category_codes(fitted.estimator, X)[:, is_category]
    except ValueError:
        # The model cannot read these rows at all, which predicting reports.
        return False
    return not np.array_equal(own, np.nan_to_num(recoded, nan=-1))


def _has_categories(X: Any) -> bool:
    return isinstance(X, pd.DataFrame) and bool((X.dtypes == "category").any())


def _category_codes(model: Any, X: pd.DataFrame) -> Floats:
    """The frame as a fitted XGBoost model reads it: categories have their codes from training."""
    import xgboost

    known = model.get_booster().get_categories()
    matrix = xgboost.DMatrix(
        X,
        missing=model.missing,
        enable_categorical=True,
        feature_types=None if known.empty() else known,
        nthread=1,
    )
    present = matrix.get_data().tocoo()
    numbers = np.full(X.shape, np.nan, np.float32)
    numbers[present.row, present.col] = present.data
    return numbers


def _as_xgboost_reads(model: Any, X: Any) -> Floats | None:
    if _has_categories(X):
        return _category_codes(model, X)
    if not is_numeric(X):
        return None
    numbers = _as_array(X)
    return np.where(numbers == model.missing, np.nan, numbers)


def _as_array(X: Any) -> Any:
    return X.to_numpy(np.float32, na_value=np.nan) if isinstance(X, pd.DataFrame) else X


def _read_histogram_boosting(model: Any, X: Any) -> FlatTrees | None:
    is_plain = model.loss in ("log_loss", "squared_error", "absolute_error", "quantile")
    rounds, start = (getattr(model, name, None) for name in ("_predictors", "_baseline_prediction"))
    if not is_plain or model.is_categorical_ is not None or rounds is None or start is None:
        return None
    splits, values = [], []
    for t in (predictor.nodes for each in rounds for predictor in each):
        children = (np.where(t["is_leaf"], -1, t[side].astype(int)) for side in ("left", "right"))
        splits.append((*children, t["feature_idx"], t["num_threshold"], t["missing_go_to_left"]))
        values.append(t["value"][:, None])
    return _in_double_precision(model, X, splits, values, np.ravel(start))


def _read_lightgbm(model: Any, X: Any) -> FlatTrees | None:
    try:
        stored = model.booster_.dump_model()
    except json.JSONDecodeError:
        # LightGBM writes an infinite coefficient of a linear leaf as invalid JSON.
        return None
    objective = stored.get("objective", "").removesuffix(f" num_class:{stored['num_class']}")
    known = ("binary sigmoid:1", "multiclass", "regression", "regression_l1", "huber", "quantile")
    if objective not in known or stored["average_output"] or not stored["tree_info"]:
        return None
    splits, values = [], []
    for each in stored["tree_info"]:
        found, rows = [each["tree_structure"]], []
        # The list grows as it is read, so children come after their parents.
        for node in found:
            kind: Any = node.get("decision_type"), node.get("missing_type")
            if kind == (None, None) and "leaf_const" not in node:
                rows.append((-1, -1, 0, 0.0, False))
                continue
            if kind not in (("<=", "None"), ("<=", "NaN")):
                return None
            # If a column had no missing values in training, LightGBM reads one as 0.
            missing_left = node["default_left"] if "NaN" in kind else node["threshold"] >= 0
            split = node["split_feature"], node["threshold"], missing_left
            rows.append((len(found), len(found) + 1, *split))
            found += node["left_child"], node["right_child"]
        splits.append(tuple(map(np.array, zip(*rows, strict=True))))
        values.append(np.array([[node.get("leaf_value", 0.0)] for node in found]))
    start = np.zeros(stored["num_tree_per_iteration"])
    if isinstance(X, np.ndarray) and X.dtype.kind in "iu":
        # LightGBM converts an array of integers to float32.
        X = X.astype(np.float32)
    return _in_double_precision(model, X, splits, values, start)


def _in_double_precision(
    model: Any, X: Any, splits: list[Any], values: list[Floats], start: Floats
) -> FlatTrees | None:
    """For boosters that compare float64. Each value and threshold becomes its rank among the
    column's thresholds, which float32 holds exactly."""
    if not is_numeric(X):
        return None
    _, _, columns, thresholds, _ = map(np.concatenate, zip(*splits, strict=True))
    numbers, places = np.array(as_floats(X), order="F"), np.empty(len(columns))
    for at, column in enumerate(numbers.T):
        levels, places[columns == at] = np.unique(thresholds[columns == at], return_inverse=True)
        column[:] = np.where(np.isnan(column), np.nan, levels.searchsorted(column))
    by_tree = np.split(places, np.cumsum([len(each) for each in values])[:-1])
    nodes = [
        _nodes(s[0], s[1], s[2], ranks, s[4]) for s, ranks in zip(splits, by_tree, strict=True)
    ]
    first_outputs = np.arange(len(nodes)) % len(start)
    starts = np.repeat(start[:, None], len(X), axis=1)
    return FlatTrees(nodes, values, first_outputs, starts, partial(_of_margins, model), numbers)


def _of_margins(model: Any, margins: Floats) -> Predictions:
    if not is_classifier(model):
        return RegressionPredictions(margins[:, 0])
    if margins.shape[1] > 1:
        probabilities, decisions = softmax(margins, axis=1), margins
    else:
        second, decisions = expit(margins), margins[:, 0]
        probabilities = np.concatenate([1 - second, second], axis=1)
    has_decisions = hasattr(model, "decision_function")
    return ProbabilityPredictions(probabilities, decisions if has_decisions else None)
