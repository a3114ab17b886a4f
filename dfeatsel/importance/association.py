"""Linear association with the target: Pearson, Spearman and the F test.

All three rest on the share of variance that a feature and the target have in common. That is r
squared for two numbers, the correlation ratio squared where one is a category, and Cramer's V
squared where both are. A row counts for a feature unless that feature is missing in it.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy import sparse, special

from dfeatsel.core.arrays import Floats, Subset
from dfeatsel.data.matrices import as_floats
from dfeatsel.data.numeric import orthonormal, ranked, standardised
from dfeatsel.importance.base import Filter, TrainingRows
from dfeatsel.problem.model import GuessedClassifier

_TILE_CELLS = 1 << 16


class Association(NamedTuple):
    """By feature. `correlation` is signed where both sides are one column."""

    correlation: Floats
    # Its absolute value, less what the extra columns of a category or a group fit by chance.
    strength: Floats
    statistic: Floats
    p_value: Floats


def associate(rows: TrainingRows, subset: Subset, as_classes: bool, rank: bool) -> Association:
    columns, target = rows.take(subset), rows.target(as_classes)
    values = as_floats(columns.values) if rank else columns.values
    has_missing = columns.has_missing and np.isnan(np.asarray(values.sum(axis=0)).ravel())
    is_special = columns.sum_by_feature(columns.is_category | has_missing).astype(bool)
    is_plain = (np.diff(columns.bounds) == 1) & ~is_special

    # Correlation, rows, and the dimensions of the feature and of the target.
    facts = np.zeros((4, len(subset)))
    if is_plain.any():
        plain = values if is_plain.all() else values[:, columns.bounds[:-1][is_plain]]
        basis = _basis(target, rows.weights, rank)
        cosines = _cosines(ranked(plain, rows.weights) if rank else plain, basis, rows.weights)
        single = basis.shape[1] == 1
        facts[0, is_plain] = cosines[:, 0] if single else np.linalg.norm(cosines, axis=1)
        facts[1:, is_plain] = [[len(target)], [1], [basis.shape[1]]]
    for feature in np.flatnonzero(~is_plain).tolist():
        block = as_floats(values[:, columns.of(feature)])
        known = ~np.isnan(block).any(axis=1)
        if known.sum() > 2:
            weights = None if rows.weights is None else rows.weights[known]
            cosines = _basis(block[known], weights, rank).T @ _basis(target[known], weights, rank)
            size = np.linalg.norm(cosines) / np.sqrt(max(min(cosines.shape), 1))
            correlation = cosines.item() if cosines.size == 1 else size
            facts[:, feature] = correlation, known.sum(), *cosines.shape
    return _f_test(*facts)


def _basis(values: Floats, weights: Floats | None, rank: bool) -> Floats:
    standard = standardised(ranked(values, weights) if rank else values, weights)
    # With two classes, a correlation is positive if the feature rises with the second.
    if standard.shape[1] == 1 or (standard.shape[1] == 2 and (values.sum(axis=1) == 1).all()):
        return standard[:, -1:] if standard[:, -1].any() else standard[:, :0]
    return orthonormal(standard)


def _cosines(values: Any, basis: Floats, weights: Floats | None) -> Floats:
    weights = np.ones(len(basis)) if weights is None else weights
    # Products with the last column give the columns' sums.
    targets = np.column_stack([basis * np.sqrt(weights)[:, None], weights])
    if sparse.issparse(values):
        products, squares = values.T @ targets, values.power(2).T @ weights
    else:
        products, squares = np.zeros((values.shape[1], targets.shape[1])), 0.0
        step = max(_TILE_CELLS // values.shape[1], 256)
        # Subtract one of each column's own values, so that a large offset costs no precision.
        shift = values[weights.argmax()]
        for rows in (slice(start, start + step) for start in range(0, len(values), step)):
            tile = values[rows] - shift
            products += tile.T @ targets[rows]
            squares += weights[rows] @ np.square(tile, out=tile)
    spread = squares - products[:, -1] ** 2 / weights.sum()
    lengths = np.sqrt(np.where(spread > 1e-12 * squares, spread, np.inf))
    cosines = products[:, :-1] / lengths[:, None]
    # Shifting would fill a sparse column. One with a large offset is full anyway, so redo it dense.
    if sparse.issparse(values) and len(full := np.flatnonzero(spread < 1e-4 * squares)):
        cosines[full] = _cosines(as_floats(values[:, full]), basis, weights)
    return cosines


def _f_test(correlation: Floats, n_rows: Floats, dims_x: Floats, dims_y: Floats) -> Association:
    """Pillai's F, which is the usual exact F wherever one side has one dimension."""
    shared = np.minimum(np.square(correlation), 1)
    between = dims_x * dims_y
    within = np.minimum(dims_x, dims_y) * (n_rows - 1 - np.maximum(dims_x, dims_y))
    testable = (between > 0) & (within > 0)
    between, within = np.where(testable, between, 1), np.where(testable, within, 1)
    statistic = testable * shared / np.maximum(1 - shared, 1e-16) * within / between
    p_value = special.fdtrc(between, within, statistic)
    n_further = np.maximum(dims_x - dims_y, 0)
    by_chance = (1 - shared) * n_further / np.maximum(n_rows - 1 - dims_x, 1)
    strength = np.sqrt(np.maximum(shared - by_chance, 0)) * testable
    return Association(np.clip(correlation, -1, 1) * testable, strength, statistic, p_value)


@dataclass(frozen=True)
class Pearson(Filter):
    """The absolute linear correlation with the target.

    A category gets the correlation ratio, or Cramer's V against classes. The result also has the
    signed `correlation` and its `p_value`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from dfeatsel import feature_importance
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> feature_importance(X, y, Pearson()).to_frame().index[:2].tolist()
    ['bmi', 's5']
    """

    name: ClassVar[str] = "pearson"
    is_univariate: ClassVar[bool] = True
    uses_only_sums: ClassVar[bool] = True

    def compute(self, rows: TrainingRows, subset: Subset) -> dict[str, Any]:
        # Whole numbers such as ratings have an order, which is what a correlation is about.
        model = rows.problem.model
        is_stated = model.classifies and not isinstance(model.final, GuessedClassifier)
        as_classes = is_stated or rows.problem.data.y.dtype.kind not in "biuf"
        signed, strength, _, p_value = associate(rows, subset, as_classes, not self.uses_only_sums)
        return {"importance": strength, "correlation": signed, "p_value": p_value}


@dataclass(frozen=True)
class Spearman(Pearson):
    """The absolute correlation of ranks, which sees any rising or falling relation.

    The result also has the signed `correlation` and its `p_value`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from dfeatsel import feature_importance
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> feature_importance(X, y, Spearman()).to_frame().index[:2].tolist()
    ['s5', 'bmi']
    """

    name: ClassVar[str] = "spearman"
    uses_only_sums: ClassVar[bool] = False


@dataclass(frozen=True)
class FTest(Filter):
    """The F statistic of each feature alone, as from `f_classif` or `f_regression`.

    A category or a group is tested as a whole. The result also has the `p_value`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from dfeatsel import feature_importance
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> feature_importance(X, y, FTest()).to_frame().index[:2].tolist()
    ['bmi', 's5']
    """

    name: ClassVar[str] = "f_test"
    uses_only_sums: ClassVar[bool] = True
    is_univariate: ClassVar[bool] = True

    def compute(self, rows: TrainingRows, subset: Subset) -> dict[str, Any]:
        found = associate(rows, subset, rows.problem.model.classifies, rank=False)
        return {"importance": found.statistic, "p_value": found.p_value}
