"""L2-penalised logistic regression for a block of candidates at once.

Every candidate starts from the base subset's solution and inverse Hessian, bordered by the
columns that it adds or cleared of those that it drops. BFGS then needs only gradients, which
are two matrix products for the whole block. Stragglers get Newton's method to themselves.

Coefficients are log-odds against the first class, shaped (..., classes - 1, columns).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from dfeatsel.core.arrays import Floats, Indices
from dfeatsel.engines.design import PADDING
from dfeatsel.engines.fast import times_own_columns

_TILE_CELLS = 1 << 16
_MOST_SHARED_STEPS = 24
_MOST_NEWTON_STEPS = 60
# Keeps a Hessian invertible where unpenalised columns are collinear.
_JITTER = 1e-11


@dataclass(frozen=True)
class Objective:
    """The weighted log loss of one fold's training rows, plus the penalty."""

    codes: Indices
    weights: Floats
    n_classes: int
    alpha: float
    # Whether the first column is the intercept's, which is not penalised.
    has_intercept: bool
    # Converged once a Newton step would move the log-odds by less than this, on average.
    tolerance: float

    @property
    def nbytes(self) -> int:
        return 8 * (self.n_classes + 1) * len(self.codes)

    @cached_property
    def threshold(self) -> float:
        return float(self.tolerance**2 * self.weights.sum())

    @cached_property
    def observed(self) -> Floats:
        return self.weights * (self.codes == np.arange(1, self.n_classes)[:, None])

    @cached_property
    def coupling(self) -> Floats:
        """The penalty between classes. With more than two, scikit-learn penalises one
        coefficient per class, and the smallest such set is the log-odds less their mean."""
        n_outputs = self.n_classes - 1
        return self.alpha * (np.eye(n_outputs) - (n_outputs > 1) / self.n_classes)

    def pull(self, coefs: Floats) -> Floats:
        """The penalty's gradient."""
        pull = self.alpha * coefs if self.n_classes == 2 else self.coupling @ coefs
        pull[..., : int(self.has_intercept)] = 0
        return pull

    def expect(self, logits: Floats, rows: slice) -> None:
        """Turn negated log-odds into weighted probabilities, in place."""
        if self.n_classes == 2:
            np.exp(logits, out=logits)
            logits += 1
            np.divide(self.weights[rows], logits, out=logits)
        else:
            np.exp(np.negative(logits, out=logits), out=logits)
            logits *= self.weights[rows] / (1 + logits.sum(axis=1, keepdims=True))


@dataclass(frozen=True)
class Solution:
    coefs: Floats
    # Of the Hessian, over the flattened coefficients.
    inverse: Floats
    # Classes x classes x rows: each row's share in the Hessian.
    curvature: Floats

    @property
    def nbytes(self) -> int:
        return self.inverse.nbytes + self.curvature.nbytes


def newton(objective: Objective, X: Floats, start: Floats) -> Solution | None:
    """Damped Newton's method for one model. X is columns x rows. None if it does not converge."""
    coefs = start
    loss, probabilities = _loss(objective, X, coefs)
    for _ in range(_MOST_NEWTON_STEPS):
        expected = probabilities * objective.weights
        gradient = ((expected - objective.observed) @ X.T + objective.pull(coefs)).ravel()
        curvature = expected[:, None] * (np.eye(len(coefs))[..., None] - probabilities)
        inverse = _inverse_hessian(objective, X, curvature)
        if inverse is None:
            return None
        step = inverse @ gradient
        decrement = gradient @ step
        step = step.reshape(coefs.shape)
        # Newton's method squares the error, so this last step lands far inside the tolerance.
        if decrement < 100 * objective.threshold:
            return Solution(coefs - step, inverse, curvature)
        for length in 0.5 ** np.arange(30):
            new_loss, probabilities = _loss(objective, X, coefs - length * step)
            if new_loss <= loss * (1 + 1e-13) - 1e-4 * length * decrement:
                break
        coefs, loss = coefs - length * step, new_loss
    return None


def _loss(objective: Objective, X: Floats, coefs: Floats) -> tuple[float, Floats]:
    logits = coefs @ X
    top = np.maximum(logits.max(axis=0), 0)
    odds = np.exp(logits - top)
    total = odds.sum(axis=0) + np.exp(-top)
    loss = (top + np.log(total)) @ objective.weights - np.vdot(logits, objective.observed)
    return loss + np.vdot(coefs, objective.pull(coefs)) / 2, odds / total


def _inverse_hessian(objective: Objective, X: Floats, curvature: Floats) -> Floats | None:
    n_outputs, n_columns = len(curvature), len(X)
    hessian = np.zeros((n_outputs, n_columns, n_outputs, n_columns))
    penalised = np.arange(int(objective.has_intercept), n_columns)
    for a, b in zip(*np.triu_indices(n_outputs), strict=True):
        # Within a class curvature is positive and between classes negative, so each block is a
        # symmetric product, which takes half the time.
        block = hessian[a, :, b]
        root = np.sqrt(np.abs(curvature[a, b]))
        for rows in _tiles(X.shape[1], n_columns):
            scaled = X[:, rows] * root[rows]
            block += scaled @ scaled.T
        block *= 1 if a == b else -1
        block[penalised, penalised] += objective.coupling[a, b]
    hessian = hessian.reshape(n_outputs * n_columns, -1)
    if not hessian.size:
        return hessian
    diagonal = hessian.diagonal()
    np.fill_diagonal(hessian, diagonal * (1 + _JITTER) + (diagonal == 0))
    factor, failed = lapack.dpotrf(hessian)
    if failed:
        return None
    root = lapack.dtrtri(factor, overwrite_c=True)[0]
    return root @ root.T


def _tiles(n_rows: int, cells_per_row: int) -> list[slice]:
    n_tiles = -(-n_rows // max(_TILE_CELLS // max(cells_per_row, 1), 256))
    step = -(-n_rows // n_tiles)
    return [slice(start, start + step) for start in range(0, n_rows, step)]


class BlockSolver:
    """Solves the candidates around one base. Vectors are rows of flattened coefficients."""

    def __init__(self, objective: Objective, X: Floats, base: Solution) -> None:
        self._objective = objective
        self._X = X
        self._base = base
        self._n_outputs, self._n_base = base.coefs.shape

    def add(self, extra: Floats) -> Floats:
        """`extra` is candidates x width x rows. NaN for candidates that did not converge."""
        objective, base, m = self._objective, self._base, self._n_outputs
        n_candidates, width, _ = extra.shape
        cross = np.zeros((n_candidates, m, width, m, self._n_base))
        own = np.zeros((n_candidates, m, width, m, width))
        for a, b in zip(*np.triu_indices(m), strict=True):
            for rows in _tiles(extra.shape[2], n_candidates * width):
                weighted = extra[..., rows] * base.curvature[a, b, rows]
                flat = weighted.reshape(n_candidates * width, -1) @ self._X[:, rows].T
                cross[:, a, :, b] += flat.reshape(n_candidates, width, -1)
                own[:, a, :, b] += _with_own_columns(weighted, extra[..., rows])
            own[:, a, :, b] += objective.coupling[a, b] * np.eye(width)
            cross[:, b, :, a], own[:, b, :, a] = cross[:, a, :, b], own[:, a, :, b]
        cross = cross.reshape(n_candidates, m * width, -1)
        own = own.reshape(n_candidates, m * width, -1)

        # The directions that move an added coefficient while the base's stay at their best.
        loadings = cross @ base.inverse
        identity = np.eye(m * width)
        directions = np.empty((n_candidates, m * width, m, self._n_base + width))
        directions[..., : self._n_base] = -loadings.reshape(n_candidates, m * width, m, -1)
        directions[..., self._n_base :] = identity.reshape(-1, m, width)
        directions = directions.reshape(n_candidates, m * width, -1)
        schur = own - loadings @ cross.mT + identity * (own * _JITTER + (own == 0))
        reach = _solve(schur, directions)

        coefs = np.zeros((n_candidates, m, self._n_base + width))
        coefs[..., : self._n_base] = base.coefs
        residuals = -(base.coefs @ self._X)[None]
        objective.expect(residuals, slice(None))
        slope = extra.reshape(n_candidates * width, -1) @ (residuals[0] - objective.observed).T
        gradient = np.zeros_like(coefs)
        gradient[..., self._n_base :] = slope.reshape(n_candidates, width, m).mT
        return self._descend(coefs, gradient, directions, reach, extra)

    def drop(self, dropped: Indices) -> Floats:
        """`dropped` is candidates x width positions among the base's columns, padded."""
        base, m = self._base, self._n_outputs
        n_candidates = len(dropped)
        places = (np.arange(m)[:, None] * self._n_base + dropped[:, None]).reshape(n_candidates, -1)
        real = np.tile(dropped != PADDING, m)
        directions = base.inverse[places] * real[..., None]
        pinned = np.take_along_axis(directions, places[:, None], axis=2) * real[:, None]
        reach = -_solve(pinned + np.eye(real.shape[1]) * ~real[:, None], directions)
        flat = base.coefs.ravel()
        coefs = (flat + (flat[places][:, None] @ reach)[:, 0]).reshape(n_candidates, m, -1)
        no_extra = np.empty((n_candidates, 0, self._X.shape[1]))
        coefs = self._descend(coefs, None, directions, reach, no_extra)
        # Zero up to rounding already; exactly, so that rows which differ only there still tie.
        candidates, slots = np.nonzero(real)
        coefs.reshape(n_candidates, -1)[candidates, places[candidates, slots]] *= 0
        return coefs

    def _descend(
        self, coefs: Floats, gradient: Floats | None, left: Floats, right: Floats, extra: Floats
    ) -> Floats:
        """BFGS with unit steps. Each inverse Hessian is the base's plus `left.T @ right`."""
        objective, shape = self._objective, coefs.shape[1:]
        solved = np.full_like(coefs, np.nan)
        active = np.arange(len(coefs))
        coefs = coefs.reshape(len(coefs), -1)
        shared = np.zeros((*shape, *shape))
        shared[:, : self._n_base, :, : self._n_base] = self._base.inverse.reshape(
            *self._base.coefs.shape * 2
        )
        shared = shared.reshape(coefs.shape[1], -1)
        observed = np.empty(solved.shape)
        observed[..., : self._n_base] = objective.observed @ self._X.T
        observed[..., self._n_base :] = (extra @ objective.observed.T).mT

        def slope_at(flat: Floats) -> Floats:
            at = flat.reshape(-1, *shape)
            slope = self._expected(at, extra) - observed[active] + objective.pull(at)
            return slope.reshape(len(flat), -1)

        def times_inverse(vectors: Floats) -> Floats:
            return vectors @ shared + (vectors[:, None] @ left.mT @ right)[:, 0]

        slope = slope_at(coefs) if gradient is None else gradient.reshape(len(coefs), -1)
        step = -times_inverse(slope)
        for _ in range(_MOST_SHARED_STEPS):
            coefs = coefs + step
            decrement = -np.vecdot(slope, step)
            going = decrement > objective.threshold
            if not going.all():
                done = np.abs(decrement) <= objective.threshold
                solved[active[done]] = coefs[done].reshape(-1, *shape)
                if not going.any():
                    break
                kept = (x[going] for x in (active, coefs, slope, step, left, right, extra))
                active, coefs, slope, step, left, right, extra = kept
            new_slope = slope_at(coefs)
            change = new_slope - slope
            plain = times_inverse(new_slope)
            bent = plain + step
            rho = 1 / np.vecdot(step, change)[:, None]
            other = rho * ((1 + rho * np.vecdot(change, bent)[:, None]) / 2 * step - bent)
            pair = np.stack([step, other], axis=1)
            left = np.concatenate([left, pair], axis=1)
            right = np.concatenate([right, pair[:, ::-1]], axis=1)
            slope = new_slope
            step = -plain - (slope[:, None] @ pair.mT @ pair[:, ::-1])[:, 0]
        return solved

    def _expected(self, coefs: Floats, extra: Floats) -> Floats:
        """Each column's product with the weighted probabilities, tile by tile."""
        n_candidates, m, _ = coefs.shape
        of_base = -coefs[..., : self._n_base].reshape(n_candidates * m, self._n_base)
        of_extra = -coefs[..., self._n_base :]
        with_base, with_extra = np.zeros_like(of_base), np.zeros_like(of_extra)
        for rows in _tiles(self._X.shape[1], n_candidates * m):
            X, own = self._X[:, rows], extra[..., rows]
            flat = of_base @ X
            logits = flat.reshape(n_candidates, m, -1)
            if own.size:
                logits += times_own_columns(of_extra, own)
            self._objective.expect(logits, rows)
            with_base += flat @ X.T
            if own.size:
                with_extra += _with_own_columns(logits, own)
        return np.concatenate([with_base.reshape(n_candidates, m, -1), with_extra], axis=2)


def _with_own_columns(values: Floats, columns: Floats) -> Floats:
    return np.vecdot(values, columns)[..., None] if columns.shape[1] == 1 else values @ columns.mT


def _solve(matrices: Floats, right_sides: Floats) -> Floats:
    if matrices.shape[1] == 1:
        return right_sides / matrices
    try:
        return np.linalg.solve(matrices, right_sides)
    except np.linalg.LinAlgError:
        return np.full_like(right_sides, np.nan)
