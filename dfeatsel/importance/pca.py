"""Loadings on the principal components. It does not look at the target."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.sparse.linalg import svds

from dfeatsel.core.arrays import Floats, Subset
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
        variances, axes = _components(values, self.n_components)
        shares = variances / (np.einsum("ij,ij", values, values) or 1)
        loadings = np.sqrt(columns.sum_by_feature(np.square(axes)))
        table = [("component", np.arange(1, len(shares) + 1)), ("share", shares)]
        return {"importance": loadings @ shares, "tables": {"explained_variance": table}}


def _components(values: Floats, most: int | None) -> tuple[Floats, Floats]:
    """The sums of squares along the leading axes, and those axes as columns."""
    if most and 100 * most < min(values.shape) and values.any():
        _, singular, axes = svds(values, most, return_singular_vectors="vh", rng=0)
        return np.square(singular[::-1]), axes[::-1].T
    is_wide = values.shape[0] < values.shape[1]
    squares, axes = np.linalg.eigh(values @ values.T if is_wide else values.T @ values)
    squares, axes = np.maximum(squares[::-1][:most], 0), axes[:, ::-1][:, :most]
    if is_wide:
        axes = values.T @ axes / np.sqrt(np.where(squares > 1e-13 * squares[0], squares, np.inf))
    return squares, axes
