"""One fold's trees. Their seeds and bootstrap samples are the same for every subset of columns."""

import copy
import math
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import check_random_state

from dfeatsel.cluster.execution import task_cores
from dfeatsel.core.arrays import Floats, Indices
from dfeatsel.engines.merging import equal_rows
from dfeatsel.problem.fold_data import FoldData, column_vectors

# The kernel's numbers for GINI, ENTROPY and SQUARED_ERROR.
_CRITERIA = {"gini": 0, "entropy": 1, "log_loss": 1, "squared_error": 2}
_PLAIN = {
    "splitter": "best",
    "ccp_alpha": 0,
    "max_leaf_nodes": None,
    "min_impurity_decrease": 0,
    "min_weight_fraction_leaf": 0,
}


def kernel_can_grow(estimator: Any) -> bool:
    is_plain = all(getattr(estimator, name, value) == value for name, value in _PLAIN.items())
    is_random = type(estimator).__name__.startswith("Extra")
    return is_plain and not is_random and estimator.criterion in _CRITERIA


class Ranked(NamedTuple):
    """Training rows for the kernel. Equal rows may be merged into one unit."""

    # Columns x units: each value's rank among the column's distinct values.
    ranks: Any
    # Columns x ranks: those distinct values.
    values: Any
    # By column: the rank of missing values, which come last.
    missing_ranks: Any
    # By unit. A classifier has its class and a target of 1, and a regressor label 0 and its y.
    labels: Any
    targets: Floats
    unit_of_row: Any


class TreeParams(NamedTuple):
    criterion: int
    n_outputs: int
    # Whether all targets are integers, so that their sums are exact.
    is_whole: bool
    max_depth: int
    max_features: int
    min_split: int
    min_leaf: int


class ForestBuilder:
    """Grows a fold's trees by the kernel if `compiled` is set, and otherwise by scikit-learn.

    The kernel gives up on a tree in which rounding would decide between two splits. Such a tree
    is called unsure, and scikit-learn grows it.
    """

    def __init__(self, estimator: Any, y: Any, weights: dict[str, Any]) -> None:
        # Fitting on one constant column splits nothing, but draws the seeds and the samples.
        self._blank = copy.deepcopy(estimator).fit(np.zeros((len(y), 1)), y, **weights)
        self._is_forest = hasattr(self._blank, "estimators_")
        self._trees = self._blank.estimators_ if self._is_forest else [self._blank]
        states = [check_random_state(tree.random_state) for tree in self._trees]
        self._seeds = np.array([max(state.randint(2**31 - 1), 1) for state in states])
        self._draws = np.ones((len(self._trees), len(y)), np.uint16)
        for at, rows in enumerate(self._blank.estimators_samples_ if self._is_forest else ()):
            self._draws[at] = counts = np.bincount(rows, minlength=len(y))
            if counts.max() > np.iinfo(np.uint16).max:
                raise OverflowError("one row is drawn too often")
        self._classifies = is_classifier(estimator)
        self._levels, self._codes = np.unique(y, return_inverse=True)
        self._y = self._codes if self._classifies else np.array(y, np.float64)
        self._n_outputs = len(self._levels) if self._classifies else 1
        self.nbytes = self._draws.nbytes + 16 * len(y)

    def predict(self, inputs: "Inputs", compiled: bool) -> Floats:
        """Test rows x outputs: the mean of the trees' values."""
        test, n_done = inputs.test, 0
        sums = np.zeros((len(test), self._n_outputs))
        given = self._for_kernel(inputs) if compiled else None
        if given:
            from dfeatsel.engines.forest.kernel import add_forest

            n_done = add_forest(*given, self._draws, self._seeds, test, sums)
        for tree in self._grow(inputs, given, range(n_done, len(self._trees)), n_unsure=1):
            sums += tree.tree_.predict(test)
        return sums / len(self._trees)

    def fit(self, inputs: "Inputs", compiled: bool) -> Any:
        """The user's estimator, fitted."""
        given = self._for_kernel(inputs) if compiled else None
        parts = np.array_split(np.arange(len(self._trees)), task_cores())
        with ThreadPoolExecutor(len(parts)) as pool:
            each = pool.map if len(parts) > 1 else map
            trees = [*chain(*each(lambda part: [*self._grow(inputs, given, part)], parts))]
        fitted = trees[0]
        if self._is_forest:
            fitted = copy.copy(self._blank)
            fitted.estimators_, fitted.n_features_in_ = trees, len(inputs.columns)
        if self._classifies:
            fitted.classes_ = self._blank.classes_
        return fitted

    def _grow(
        self, inputs: "Inputs", given: Any, numbers: Iterable[int], n_unsure: int = 0
    ) -> Iterator[Any]:
        for at in numbers:
            tree, draws, nodes = copy.copy(self._trees[at]), self._draws[at], ()
            # Stop trying the kernel while most trees so far have been unsure.
            if given and 2 * n_unsure <= at + 1:
                from dfeatsel.engines.forest.kernel import grow

                nodes, values = grow(given[0], given[1], draws, self._seeds[at])
                n_unsure += not len(nodes)
            if len(nodes):
                yield _with_nodes(tree, len(inputs.columns), nodes, values)
            else:
                yield tree.fit(inputs.train, self._y, draws, check_input=inputs.has_missing)

    def _for_kernel(self, inputs: "Inputs") -> tuple[Ranked, TreeParams]:
        distinct, ranks = zip(*map(inputs.rankings.of, inputs.columns.tolist()), strict=True)
        values = np.empty((len(distinct), max(map(len, distinct))), np.float32)
        for row, each in zip(values, distinct, strict=True):
            row[: len(each)] = each
        missing_ranks = np.array([len(each) - np.isnan(each[-1]) for each in distinct])
        sizes = [len(self._levels), *map(len, distinct)]
        merged = equal_rows([self._codes, *ranks], sizes)
        rows, unit_of_row = merged or (slice(None), np.arange(len(self._y)))
        y = self._y[rows]
        labels, targets = (y, np.ones(len(y))) if self._classifies else (np.zeros(len(y)), y)
        by_unit = np.array([each[rows] for each in ranks])
        units = labels.astype(np.uint32), targets, unit_of_row.astype(np.uint32)
        ranked = Ranked(by_unit, values, missing_ranks, *units)
        return ranked, self._params(len(distinct), bool((targets == targets.round()).all()))

    def _params(self, n_columns: int, is_whole: bool) -> TreeParams:
        tree = self._trees[0]
        min_leaf, min_split = (
            int(size) if isinstance(size, int | np.integer) else math.ceil(size * len(self._y))
            for size in (tree.min_samples_leaf, tree.min_samples_split)
        )
        named = {None: n_columns, "sqrt": np.sqrt(n_columns), "log2": np.log2(n_columns)}
        is_share = isinstance(most := tree.max_features, float | np.floating)
        most = most * n_columns if is_share else named.get(most, most)
        return TreeParams(
            _CRITERIA[tree.criterion],
            self._n_outputs,
            is_whole,
            int(tree.max_depth or len(self._y)),
            max(int(most), 1),
            max(min_split, 2 * min_leaf),
            min_leaf,
        )


class Rankings:
    """For each column of a fold's training rows, its distinct values and each row's rank."""

    def __init__(self, design: FoldData) -> None:
        self.design = design
        self._known: dict[int, tuple[Any, Any]] = {}
        self.nbytes = design.nbytes

    def of(self, column: int) -> tuple[Any, Any]:
        if column not in self._known:
            values = _as_trees_read(self.design.train, np.array([column]))[0]
            distinct, ranks = np.unique(values, return_inverse=True)
            self._known[column] = distinct, ranks.astype(np.uint32)
        return self._known[column]


class Inputs:
    """Some columns of a fold, in each form that growing may ask for."""

    def __init__(self, rankings: Rankings, columns: Indices) -> None:
        self.rankings, self.columns = rankings, columns
        self.has_missing = not rankings.design.is_finite

    @cached_property
    def train(self) -> Any:
        return _as_trees_read(self.rankings.design.train, self.columns).T

    @cached_property
    def test(self) -> Any:
        return np.ascontiguousarray(_as_trees_read(self.rankings.design.test, self.columns).T)


def _as_trees_read(values: Any, columns: Indices) -> Any:
    with np.errstate(over="ignore"):
        vectors = column_vectors(values, columns).astype(np.float32)
    if np.isinf(vectors).any():
        raise OverflowError("a value is too large for float32")
    return vectors


def _with_nodes(tree: Any, n_columns: int, nodes: Any, values: Floats) -> Any:
    """Put the kernel's nodes into a blank tree, as unpickling would."""
    kind, (_, n_classes, n_outputs, *by_column), state = tree.tree_.__reduce__()
    stored = np.zeros(len(nodes), state["nodes"].dtype)
    stored[nodes["left_child"] < 0] = state["nodes"][0]
    for name in {*nodes.dtype.names} - {"depth"}:
        stored[name] = nodes[name]
    tree.tree_ = kind(n_columns, n_classes, n_outputs, *(a.repeat(n_columns) for a in by_column))
    sizes = {"node_count": len(nodes), "max_depth": nodes["depth"].max()}
    tree.tree_.__setstate__({**state, **sizes, "nodes": stored, "values": values[:, None]})
    tree.n_features_in_ = n_columns
    return tree
