"""Mutual information, which sees any kind of relation between one column and the target."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import special
from sklearn.feature_selection import mutual_info_classif, mutual_info_regression

from dfeatsel.core.arrays import Floats, Indices, Subset
from dfeatsel.core.options import require_count
from dfeatsel.data.matrices import as_floats
from dfeatsel.data.numeric import ranked
from dfeatsel.data.seeds import Purpose, derive_seed
from dfeatsel.importance.base import Filter, TrainingRows


@dataclass(frozen=True)
class MutualInfo(Filter):
    """Mutual information with the target in nats, by scikit-learn's nearest-neighbour estimate.

    Categories and few-valued columns against classes are counted in a contingency table instead,
    less the bias that many cells bring. With sample weights every column is, in quantile bins.
    A group gets the value of its best column.

    Parameters
    ----------
    n_neighbors : int, default=3
        More neighbours give an estimate with less noise and more bias.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from dfeatsel import feature_importance
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> feature_importance(X, y, MutualInfo(), random_state=0).to_frame().index[:2].tolist()
    ['bmi', 's5']
    """

    n_neighbors: int = 3
    name: ClassVar[str] = "mutual_info"
    is_univariate: ClassVar[bool] = True
    _CELLS_PER_JOB: ClassVar[int] = 20_000

    def __post_init__(self) -> None:
        require_count("n_neighbors", self.n_neighbors)

    @property
    def needs_distinct_rows(self) -> bool:
        return True

    def compute(self, rows: TrainingRows, subset: Subset) -> dict[str, Any]:
        problem = rows.problem
        columns = rows.take(subset, dummies=False)
        y = problem.data.codes[rows.rows] if problem.model.classifies else rows.target(False)[:, 0]
        seed = derive_seed(problem.seed, Purpose.MEASURE, rows.fold)
        by_column = [
            self._between(x, y, is_category, problem.model.classifies, rows.weights, seed)
            for x, is_category in zip(as_floats(columns.values).T, columns.is_category, strict=True)
        ]
        return {"importance": np.maximum.reduceat(by_column, columns.bounds[:-1])}

    def _between(
        self, x: Floats, y: Any, is_category: bool, classes: bool, weights: Any, seed: int
    ) -> float:
        known = ~np.isnan(x)
        x, y, weights = x[known], y[known], None if weights is None else weights[known]
        levels, codes, counts = np.unique(x, return_inverse=True, return_counts=True)
        if len(levels) < 2 or len(x) <= 2 * self.n_neighbors:
            return 0.0
        discrete = is_category or len(levels) <= min(20, len(x) // 10)
        if weights is not None or (discrete and (classes or counts.max() < 2)):
            across = y if classes else _binned(y, weights)
            return _from_table(codes if discrete else _binned(x, weights), across, weights)
        estimate = mutual_info_classif if classes else mutual_info_regression
        options = {"n_neighbors": self.n_neighbors, "random_state": seed}
        return float(estimate(x[:, None], y, discrete_features=bool(discrete), **options)[0])


def _effective_rows(n_rows: int, weights: Floats | None) -> float:
    return n_rows if weights is None else float(weights.sum() ** 2 / np.square(weights).sum())


def _binned(values: Floats, weights: Floats | None) -> Indices:
    n_bins = max(round(_effective_rows(len(values), weights) ** (1 / 3)), 2)
    total = len(values) if weights is None else weights.sum()
    return (ranked(values[:, None], weights)[:, 0] * (n_bins / total)).astype(np.intp)


def _from_table(x: Indices, y: Indices, weights: Floats | None) -> float:
    n_y = y.max() + 1
    joint = np.bincount(x * n_y + y, weights, (x.max() + 1) * n_y).reshape(-1, n_y)
    joint = joint / joint.sum()
    of_x, of_y = joint.sum(axis=1), joint.sum(axis=0)
    information = special.entr(of_x).sum() + special.entr(of_y).sum() - special.entr(joint).sum()
    n, margins = _effective_rows(len(x), weights), (of_x[of_x > 0], of_y[of_y > 0])
    degrees = math.prod(len(shares) - 1 for shares in margins)
    # Williams's correction, for cells with few rows.
    thinness = math.prod(np.minimum(1 / shares, n).sum() - 1 for shares in margins) / (6 * n)
    return max(float(information - (degrees + thinness) / (2 * n)), 0.0)
