"""The tree engine: predictions of a fitted forest or booster when one feature is shuffled."""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit, logit, softmax
from sklearn import ensemble, tree
from sklearn.base import is_classifier

from dfeatsel.core.arrays import Floats, Indices
from dfeatsel.data.matrices import is_numeric
from dfeatsel.engines.responses import ProbabilityResponse, RegressionResponse, Response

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
# Walks of one row through one tree. Fewer are over before the compiler has started.
_WORTH_COMPILING = 5e7
_MOST_LEAF_BYTES = 512 << 20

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
class Trees:
    """Any ensemble as flat arrays. A leaf has no left child, which is written -1."""

    # Each tree's nodes and leaf values, and the first output that those values add to.
    nodes: list[Any]
    values: list[Floats]
    first_outputs: Indices
    # Outputs x rows, in the precision that the library sums in.
    start: Floats
    respond: Callable[[Floats], Response]
    X: Floats
    goes_right: Any = None


def shortcut(model: Any, X: Any, n_shuffles: int) -> "TreeWalk | None":
    read: Any = None
    if type(model) in (*_SINGLE, *_FORESTS, *_BOOSTERS):
        read, n_trees = _read_scikit_learn, np.size(getattr(model, "estimators_", 1))
    elif type(model).__module__ == "xgboost.sklearn" and type(model).__name__ in _XGBOOST:
        read, n_trees = _read_xgboost, model.get_booster().num_boosted_rounds()
    if read is None or sparse.issparse(X) or 4 * n_trees * len(X) > _MOST_LEAF_BYTES:
        return None
    is_compiled = "dfeatsel.engines.tree_kernel" in sys.modules
    if not is_compiled and n_shuffles * n_trees * (len(X) + 2000) < _WORTH_COMPILING:
        return None
    trees = read(model, X)
    return trees and TreeWalk(trees)


class TreeWalk:
    name = "trees"

    def __init__(self, trees: Trees) -> None:
        from dfeatsel.engines import tree_kernel

        self._kernel = tree_kernel
        self._X = np.ascontiguousarray(trees.X, np.float32)
        self._start = np.ascontiguousarray(trees.start.T)
        self._first_outputs = trees.first_outputs.astype(np.int32)
        self._roots = np.cumsum([0, *map(len, trees.nodes)], dtype=np.int32)
        self._nodes = np.concatenate(trees.nodes)
        offsets = np.repeat(self._roots[:-1], np.diff(self._roots)) * (self._nodes["left"] >= 0)
        for child in ("left", "right", "missing"):
            self._nodes[child] += offsets
        self._values = np.ascontiguousarray(np.concatenate(trees.values), self._start.dtype)
        self._goes_right = np.zeros((0, 0), bool) if trees.goes_right is None else trees.goes_right
        self._leaves = tree_kernel.find_leaves(self._nodes, self._goes_right, self._roots, self._X)
        self.response = trees.respond
        self.nbytes = sum(a.nbytes for a in (self._X, self._nodes, self._values, self._leaves))

    def outputs(self, columns: Indices, sources: Indices) -> Floats:
        slots = np.full(self._X.shape[1], -1, np.int32)
        slots[columns] = np.arange(len(columns))
        # Rows x columns x repeats.
        shuffled = np.ascontiguousarray(self._X[:, columns][sources].transpose(1, 2, 0))
        sums = np.repeat(self._start[:, :, None], len(sources), axis=2)
        forest = self._nodes, self._goes_right, self._roots, self._values, self._first_outputs
        self._kernel.add_trees(*forest, self._X, self._leaves, slots, shuffled, sums)
        return np.ascontiguousarray(sums.T)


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


def _read_scikit_learn(model: Any, X: Any) -> Trees | None:
    boosts = type(model) in _BOOSTERS
    unusual = getattr(model, "categorical_features", None) is not None or not is_numeric(X)
    if unusual or getattr(model, "n_outputs_", 1) > 1:
        return None
    if boosts and (model.init is not None or model.loss == "exponential"):
        return None
    members = np.empty((len(getattr(model, "estimators_", [0])), 1), object)
    if boosts:
        members = model.estimators_
    else:
        for at, member in enumerate(getattr(model, "estimators_", [model])):
            members[at, 0] = member
    fitted = [member.tree_ for member in members.ravel()]
    nodes = [
        _nodes(t.children_left, t.children_right, t.feature, t.threshold, t.missing_go_to_left)
        for t in fitted
    ]
    values = [t.value[:, 0] * (model.learning_rate if boosts else 1) for t in fitted]
    numbers = X.to_numpy(np.float32, na_value=np.nan) if isinstance(X, pd.DataFrame) else X
    start = np.zeros((members.shape[1] if boosts else values[0].shape[1], len(X)))
    if boosts:
        start += _prior(model, X[:1], numbers[:1])[:, None]

    def respond(sums: Floats) -> Response:
        outputs = sums if boosts else sums / len(fitted)
        if not is_classifier(model):
            return RegressionResponse(outputs[:, 0])
        if not boosts:
            return ProbabilityResponse(outputs)
        return ProbabilityResponse(_linked(outputs), outputs[:, 0] if len(start) == 1 else outputs)

    first_outputs = np.arange(len(fitted)) % members.shape[1]
    return Trees(nodes, values, first_outputs, start, respond, numbers)


def _prior(booster: Any, row: Any, numbers: Any) -> Floats:
    """What gradient boosting predicts before its first tree."""
    staged = booster.staged_decision_function if is_classifier(booster) else booster.staged_predict
    first = [member.predict(np.asarray(numbers))[0] for member in booster.estimators_[0]]
    return np.ravel(next(staged(row))) - booster.learning_rate * np.array(first)


def _linked(margins: Floats) -> Floats:
    if margins.shape[1] > 1:
        return softmax(margins, axis=1)
    second = expit(margins)
    return np.concatenate([1 - second, second], axis=1)


def _read_xgboost(model: Any, X: Any) -> Trees | None:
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
    if (
        numbers is None
        or is_dart
        or any(int(t["tree_param"]["size_leaf_vector"]) > 1 for t in fitted)
    ):
        return None
    nodes, values = [], []
    category_sets: list[list[int]] = []
    for t in fitted:
        conditions = np.array(t["split_conditions"], np.float32)
        # XGBoost goes left below the condition, and keeps a leaf's value in its place.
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

    def respond(margins: Floats) -> Response:
        if objective.startswith("reg"):
            return RegressionResponse(margins[:, 0])
        return ProbabilityResponse(_linked(margins))

    first_outputs = np.array(stored["tree_info"][: len(fitted)])
    return Trees(nodes, values, first_outputs, start, respond, numbers, goes_right)


def _as_xgboost_reads(model: Any, X: Any) -> Floats | None:
    if isinstance(X, pd.DataFrame):
        categorical = X.select_dtypes("category").columns
        X = X.copy(deep=False)
        for name in categorical:
            X[name] = X[name].cat.codes.where(X[name].notna())
    if not is_numeric(X):
        return None
    numbers = X.to_numpy(np.float32, na_value=np.nan) if isinstance(X, pd.DataFrame) else X
    return np.where(numbers == model.missing, np.nan, numbers)
