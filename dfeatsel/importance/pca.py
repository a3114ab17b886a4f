"""Loadings on the principal components. It does not look at the target."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.sparse.linalg import svds

from dfeatsel.core.arrays import Floats, Subset
from dfeatsel.core.options import require_count
from dfeatsel.data.numeric import centred, standardised
from dfeatsel.importance.base import Filter, TrainingRows
from dfeatsel.problem.problem import Problem


@dataclass(frozen=True)
class PCA(Filter):
    """Absolute loadings on the principal components, weighted by each one's share of the variance.

    It needs no target. The result's `tables` has the "explained_variance".

    Parameters
    ----------
    n_components : int, optional
        How many components count. By default all.
    scale : bool, default=True
        Give each column variance 1, which a category's dummies share. Otherwise the columns'
        units decide.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from dfeatsel import feature_importance
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> feature_importance(X, None, PCA(1)).to_frame().index[:2].tolist()
    ['s4', 's5']
    """

    n_components: int | None = None
    scale: bool = True
    name: ClassVar[str] = "pca"
    needs_target: ClassVar[bool] = False

    def __post_init__(self) -> None:
        require_count("n_components", self.n_components, optional=True)

    def needs_only_moments(self, problem: Problem) -> bool:
        return True

    def compute(self, rows: TrainingRows, subset: Subset) -> dict[str, Any]:
        columns = rows.take(subset)
        if self.scale:
            values = standardised(columns.values, rows.weights, columns.sources)
        else:
            values = centred(columns.values, rows.weights)
            values *= 1 if rows.weights is None else np.sqrt(rows.weights)[:, None]
        variances, axes = _components(values, self.n_components)
        squares = _shared_among_ties(columns.sum_by_feature(np.square(axes)), variances)
        shares = variances[: self.n_components] / (np.einsum("ij,ij", values, values) or 1)
        loadings = np.sqrt(squares[:, : self.n_components])
        table = [("component", np.arange(1, len(shares) + 1)), ("share", shares)]
        return {"importance": loadings @ shares, "tables": {"explained_variance": table}}


def _shared_among_ties(squares: Floats, variances: Floats) -> Floats:
    """Components of equal variance point anywhere in their span, so each gets their mean."""
    starts = np.flatnonzero(-np.diff(variances, prepend=np.inf) > 1e-11 * variances[0])
    sizes = np.diff(starts, append=len(variances))
    return np.repeat(np.add.reduceat(squares, starts, axis=1) / sizes, sizes, axis=1)


def _components(values: Floats, n_wanted: int | None) -> tuple[Floats, Floats]:
    """The sums of squares along at least so many leading axes, and those axes as columns."""
    if n_wanted and 100 * n_wanted < min(values.shape) and values.any():
        _, singular, axes = svds(values, n_wanted, return_singular_vectors="vh", rng=0)
        return np.square(singular[::-1]), axes[::-1].T
    is_wide = values.shape[0] < values.shape[1]
    squares, axes = np.linalg.eigh(values @ values.T if is_wide else values.T @ values)
    squares, axes = np.maximum(squares[::-1], 0), axes[:, ::-1]
    if is_wide:
        axes = values.T @ axes / np.sqrt(np.where(squares > 1e-13 * squares[0], squares, np.inf))
    return squares, axes
