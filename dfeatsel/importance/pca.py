"""Loadings on the principal components. It does not look at the target."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from dfeatsel.core.arrays import Subset
from dfeatsel.core.options import require_count
from dfeatsel.data.numeric import centred, standardised
from dfeatsel.engines.problem import Problem
from dfeatsel.importance.base import Filter, TrainingRows


@dataclass(frozen=True)
class PCA(Filter):
    """Absolute loadings, weighted by each component's share of the variance.

    `n_components=None` takes all. Without `scale`, the columns' units decide.
    """

    n_components: int | None = None
    scale: bool = True
    name: ClassVar[str] = "pca"
    needs_target: ClassVar[bool] = False

    def __post_init__(self) -> None:
        require_count("n_components", self.n_components, optional=True)

    def adds_up(self, problem: Problem) -> bool:
        return True

    def compute(self, rows: TrainingRows, subset: Subset) -> dict[str, Any]:
        columns = rows.take(subset)
        if self.scale:
            values = standardised(columns.values, rows.weights)
        else:
            values = centred(columns.values, rows.weights)
            values *= 1 if rows.weights is None else np.sqrt(rows.weights)[:, None]
        if values.shape[0] > values.shape[1]:
            variances, axes = (part[..., ::-1] for part in np.linalg.eigh(values.T @ values))
        else:
            axes, singular, _ = np.linalg.svd(values.T, full_matrices=False)
            variances = np.square(singular)
        shares = (np.maximum(variances, 0) / (variances.sum() or 1))[: self.n_components]
        loadings = np.sqrt(columns.sum_by_feature(np.square(axes[:, : len(shares)])))
        table = [("component", np.arange(1, len(shares) + 1)), ("share", shares)]
        return {"importance": loadings @ shares, "tables": {"explained_variance": table}}
