"""The lasso path: how strong a penalty each feature survives."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import expit, logit
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import lasso_path

from dfeatsel.core.arrays import Floats, Subset
from dfeatsel.core.options import require_count, require_fraction
from dfeatsel.data.numeric import centred
from dfeatsel.importance.base import Filter, TrainingRows
from dfeatsel.problem.problem import Problem

_MOST_NEWTON_STEPS = 20


@dataclass(frozen=True)
class Lasso(Filter):
    """How strong a lasso penalty a feature survives.

    The importance is the largest penalty at which any of its standardised columns is still in
    use, as a share of the penalty that removes them all. Classes get logistic regression, each
    against the rest. The result's `tables` has the "lasso_path".

    Parameters
    ----------
    n_alphas : int, default=60
        The number of penalties on the path.
    eps : float, default=0.001
        The smallest penalty, as a share of the largest.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from dfeatsel import feature_importance
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> feature_importance(X, y, Lasso()).to_frame().index[:2].tolist()
    ['bmi', 's5']
    """

    n_alphas: int = 60
    eps: float = 1e-3
    name: ClassVar[str] = "lasso"

    def __post_init__(self) -> None:
        require_count("n_alphas", self.n_alphas, least=2)
        require_fraction("eps", self.eps)

    def needs_only_moments(self, problem: Problem) -> bool:
        return not problem.model.classifies

    def compute(self, rows: TrainingRows, subset: Subset) -> dict[str, Any]:
        columns, classify = rows.take(subset), rows.problem.model.classifies
        X = np.asfortranarray(centred(columns.values, rows.weights))
        shares = (np.ones(len(X)) if rows.weights is None else rows.weights) / len(X)
        spreads = np.sqrt(shares @ np.square(X))
        X /= np.where(spreads > 0, spreads, 1)
        X[:, _later_copies(X)] = 0
        targets = rows.target(classify)
        targets = targets[:, 1:] if targets.shape[1] == 2 else targets
        targets = targets[:, np.ptp(targets, axis=0) > 0]
        largest = np.abs(X.T @ (targets * shares[:, None])).max(initial=0) or 1.0
        alphas = largest * np.geomspace(1, self.eps, self.n_alphas)

        path, entry_alphas = _logistic_path if classify else _linear_path, np.zeros(X.shape[1])
        squares = np.zeros((len(alphas), X.shape[1]))
        for y in targets.T:
            entered, gradients = np.zeros((2, X.shape[1]))
            for at, (coefs, new_gradients) in enumerate(path(X, y, shares, alphas)):
                # Of columns that enter between two penalties, the larger gradient came first.
                is_new = (coefs != 0) & (entered == 0)
                entered[is_new] = np.maximum(gradients[is_new], alphas[at])
                gradients = np.minimum(new_gradients, alphas[at])
                squares[at] += np.square(coefs)
            entry_alphas = np.maximum(entry_alphas, np.where(entered > 0, entered, gradients))
        importance = np.maximum.reduceat(entry_alphas, columns.bounds[:-1]) / largest
        sizes = np.sqrt(columns.sum_by_feature(squares.T))
        used = np.flatnonzero(sizes.any(axis=1)).tolist()
        table = [("alpha", alphas), *((feature, sizes[feature]) for feature in used)]
        return {"importance": importance, "tables": {"lasso_path": table}}


def _later_copies(standard: Floats) -> list[int]:
    """Columns that equal an earlier one but for sign. The lasso would split a coefficient
    arbitrarily among copies, so it is given only the first."""
    # Copies have equal projections on a random direction, so only those need comparing.
    projections = np.abs(np.random.default_rng(0).normal(size=len(standard)) @ standard)
    order = np.argsort(projections)
    order = order[projections[order] > 0]
    is_apart = np.diff(projections[order]) > 1e-7 * len(standard) ** 0.5
    runs = np.split(order, 1 + np.flatnonzero(is_apart))
    copies = []
    for run in (np.sort(run) for run in runs if len(run) > 1):
        while len(run) > 1:
            block = standard[:, run]
            lengths = np.linalg.norm(block, axis=0)
            is_copy = np.abs(block[:, 0] @ block) > (1 - 1e-12) * lengths[0] * lengths
            copies += run[1:][is_copy[1:]].tolist()
            run = run[1:][~is_copy[1:]]
    return copies


def _linear_path(
    X: Floats, y: Floats, shares: Floats, alphas: Floats
) -> Iterator[tuple[Floats, Floats]]:
    """For each penalty, the coefficients and the size of the loss's gradient."""
    roots = np.sqrt(shares * len(y))
    X, y = X * roots[:, None], (y - shares @ y) * roots
    # With more columns than rows the path's tail fits noise, and would take long to converge.
    path = _coordinate_descent(X, y, alphas=alphas, tol=1e-8 if X.shape[0] > X.shape[1] else 1e-4).T
    return zip(path, np.abs((y - path @ X.T) @ X) / len(y), strict=True)


def _logistic_path(
    X: Floats, y: Floats, shares: Floats, alphas: Floats
) -> Iterator[tuple[Floats, Floats]]:
    """The same by proximal Newton steps on the columns with a large gradient, so that a wide
    table needs no columns x columns matrix."""
    coefs, mean = np.zeros(X.shape[1]), shares @ y
    linear = np.full(len(y), logit(mean))
    residuals = shares * (y - mean)
    gradients = np.abs(X.T @ residuals)
    for alpha in alphas:
        for _ in range(_MOST_NEWTON_STEPS):
            used = np.flatnonzero((coefs != 0) | (gradients > alpha * 0.85))
            if not len(used):
                break
            fitted = expit(linear)
            curvature = shares * np.maximum(fitted * (1 - fitted), 1e-5)
            block = X[:, used] - curvature @ X[:, used] / curvature.sum()
            scaled = block * np.sqrt(curvature)[:, None]
            step = _solve(scaled.T @ scaled, block.T @ residuals, coefs[used], alpha) - coefs[used]
            change = block @ step + residuals.sum() / curvature.sum()
            # Far from the optimum the quadratic approximation is poor, so long steps are damped.
            damping = min(1, 4 / (np.abs(change).max() or 1))
            coefs[used] += damping * step
            linear += damping * change
            residuals = shares * (y - expit(linear))
            gradients = np.abs(X.T @ residuals)
            violations = np.where(coefs != 0, np.abs(gradients - alpha), gradients - alpha)
            if violations.max() < 0.01 * alpha:
                break
        yield coefs, gradients


def _solve(gram: Floats, gradient: Floats, start: Floats, alpha: float) -> Floats:
    """Minimise the quadratic plus the penalty, by scikit-learn's coordinate descent."""
    # `lasso_path` takes rows, not a Gram matrix, so it is given the matrix's Cholesky factor.
    ridge = 1e-9 * (gram.trace() / len(gram) or 1) * np.eye(len(gram))
    root = np.linalg.cholesky(gram + ridge)
    target = root.T @ start + solve_triangular(root, gradient, lower=True, check_finite=False)
    options = {"coef_init": start.copy(), "precompute": False, "tol": 1e-7, "max_iter": 300}
    return _coordinate_descent(root.T, target, alphas=[alpha / len(gram)], **options)[:, 0]


def _coordinate_descent(X: Floats, y: Floats, **options: Any) -> Floats:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return lasso_path(X, y, **options)[1]
