"""Permutation that keeps a feature's relation to the others."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from dfeatsel.core.arrays import Floats, Indices, Subset
from dfeatsel.core.docstrings import documented
from dfeatsel.data.numeric import Numeric, centred
from dfeatsel.data.seeds import Purpose, generator
from dfeatsel.importance.permutation import Permutation
from dfeatsel.problem.problem import Problem

_NEIGHBOURS = 4
_MOST_COLUMNS = 5000


@documented
@dataclass(frozen=True)
class ConditionalPermutation(Permutation):
    """Permutation importance that measures what a feature adds to the others.

    Values are swapped only between rows for which the other features predict nearly the same
    value. That prediction is linear. It takes up to 5,000 columns after encoding.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from dfeatsel import feature_importance
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> measure = ConditionalPermutation(n_repeats=3)
    >>> found = feature_importance(X, y, measure, estimator=Ridge(), random_state=0)
    >>> found.to_frame().index[:2].tolist()
    ['bmi', 'bp']
    """

    name: ClassVar[str] = "conditional_permutation"

    def sources(
        self, problem: Problem, fold: int, subset: Subset, feature: int
    ) -> Callable[..., Any]:
        orders = problem.cached("neighbours", fold, lambda: _orders(problem, fold, subset), subset)
        return partial(_among_neighbours, orders[subset.index(feature)])


def _among_neighbours(order: Indices, rng: np.random.Generator, n_rows: int) -> Indices:
    """Pass values round within each run of neighbours, so that no row keeps its own."""
    cells = (np.arange(n_rows) + rng.integers(_NEIGHBOURS)) // _NEIGHBOURS
    # The runs at the two ends may be short, so they join the next.
    cells = np.clip(cells, min(1, cells[-1]), max(cells[-1] - 1, min(1, cells[-1])))
    rows = order[np.argsort(cells + rng.random(n_rows) / 2)]
    following = np.arange(1, n_rows + 1)
    is_last = np.append(np.diff(cells) > 0, True)
    following[is_last] = np.searchsorted(cells, cells[is_last])
    sources = np.empty(n_rows, np.intp)
    sources[rows] = rows[following]
    return sources


def _orders(problem: Problem, fold: int, subset: Subset) -> Indices:
    """For each feature, the test rows in an order that puts similar predictions side by side."""
    rows, table = problem.folds[fold], problem.data.table
    columns = Numeric.columns_of(table, problem.features, subset, np.append(rows.train, rows.test))
    if columns.values.shape[1] > _MOST_COLUMNS:
        raise ValueError(
            f"conditional_permutation takes up to {_MOST_COLUMNS:,} columns after encoding, and "
            f"X has {columns.values.shape[1]:,}. Use 'permutation', or narrow the table first."
        )
    weights = problem.data.weights
    weights = np.ones(rows.n_train) if weights is None else weights[rows.train]
    shares = np.append(weights / weights.sum(), np.zeros(len(rows.test)))
    values = centred(columns.values, shares)
    spreads = np.sqrt(shares @ np.square(values))
    values /= np.where(spreads > 0, spreads, np.inf)
    correlations = values.T @ (values * shares[:, None])
    ridge = max(len(correlations) / rows.n_train / 10, 1e-6)
    precision = np.linalg.inv(correlations + ridge * np.eye(len(correlations)))
    test = values[rows.n_train :]
    residuals = test @ precision
    orders = np.empty((len(subset), len(test)), np.intp)
    # Ties must not keep the table's order, which may be that of the feature itself.
    shuffled = generator(problem.seed, Purpose.MEASURE, fold).permutation(len(test))
    for at in range(len(subset)):
        own = columns.of(at)
        predicted = test[:, own] - np.linalg.solve(precision[own, own], residuals[:, own].T).T
        # Rounding errors correlate with the feature too, so they must not break ties either.
        orders[at] = _by_similarity(predicted.round(7), shuffled)
    return orders


def _by_similarity(points: Floats, rows: Indices) -> Indices:
    """Halve the rows along their widest direction, again and again."""
    widest = points[rows].var(axis=0).argmax()
    rows = rows[np.argsort(points[rows, widest], kind="stable")]
    if points.shape[1] == 1 or len(rows) <= 4 * _NEIGHBOURS:
        return rows
    return np.concatenate([_by_similarity(points, half) for half in np.array_split(rows, 2)])
