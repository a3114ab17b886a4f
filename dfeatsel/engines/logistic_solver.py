"""L2-penalised logistic regression for a block of candidates at once.

Every candidate starts from the base subset's solution and inverse Hessian, bordered by the
columns that it adds or cleared of those that it drops. BFGS then needs only gradients, which
are two matrix products for the whole block. Stragglers get Newton's method to themselves.

Coefficients are log-odds against the first class, shaped (..., classes - 1, columns).
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np
from scipy.linalg import lapack

from dfeatsel.core.arrays import Floats, Indices, Mask
from dfeatsel.engines.design import PADDING
from dfeatsel.engines.fast import times_own_columns

_TILE_CELLS = 1 << 16
_MOST_SHARED_STEPS = 24
_MOST_SHRINK_STEPS = 8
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
    # Classes x rows: the weighted probabilities.
    expected: Floats


def newton(objective: Objective, X: Floats, start: Floats) -> Solution | None:
    """Damped Newton's method for one model. X is columns x rows. None if it does not converge."""
    coefs = start
    loss, probabilities = log_loss(objective, X, coefs)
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
            expected -= (curvature * (step @ X)).sum(axis=1)
            return Solution(coefs - step, inverse, curvature, expected)
        for length in 0.5 ** np.arange(30):
            new_loss, probabilities = log_loss(objective, X, coefs - length * step)
            if new_loss <= loss * (1 + 1e-13) - 1e-4 * length * decrement:
                break
        coefs, loss = coefs - length * step, new_loss
    return None


def shrink(
    objective: Objective, X: Floats, coefs: Floats, inverse: Floats, kept: Mask
) -> tuple[Floats, Floats] | None:
    """Solve for the `kept` columns, which X holds, from a wider model's coefficients and inverse
    Hessian. BFGS keeps that inverse up to date. None if Newton's method would be quicker."""
    stays = np.tile(kept, len(coefs))
    link, flat = inverse[~stays], coefs.ravel()
    pull = _solve(link[None][..., ~stays], link[None][..., stays])[0]
    inverse = inverse[stays][:, stays] - link[:, stays].T @ pull
    coefs = (flat[stays] - flat[~stays] @ pull).reshape(len(coefs), -1)
    step = earlier = None
    for _ in range(_MOST_SHRINK_STEPS):
        expected = -(coefs @ X)[None]
        objective.expect(expected, slice(None))
        slope = ((expected[0] - objective.observed) @ X.T + objective.pull(coefs)).ravel()
        if step is not None:
            other = _bfgs_partner(-step, slope - earlier, inverse @ (slope - earlier), objective)
            update = np.outer(-step, other)
            inverse += update + update.T
        step, earlier = inverse @ slope, slope
        coefs = coefs - step.reshape(coefs.shape)
        if abs(slope @ step) <= objective.threshold:
            return coefs, inverse
    return None


def _bfgs_partner(step: Floats, change: Floats, bent: Floats, objective: Objective) -> Floats:
    """BFGS adds this vector's outer products with the step to the inverse Hessian. `change` is
    the gradient's over that step, and `bent` is `change` times the inverse."""
    curvature = np.vecdot(step, change)[..., None]
    # A step too short to change the gradient teaches nothing.
    rho = np.where(curvature > 1e-6 * objective.threshold, 1 / curvature, 0)
    return rho * ((1 + rho * np.vecdot(change, bent)[..., None]) / 2 * step - bent)


def log_loss(objective: Objective, X: Floats, coefs: Floats) -> tuple[float, Floats]:
    """The penalised loss, and the probabilities of all classes but the first."""
    logits = coefs @ X
    top = np.maximum(logits.max(axis=0), 0)
    odds = np.exp(logits - top)
    total = odds.sum(axis=0) + np.exp(-top)
    loss = (top + np.log(total)) @ objective.weights - np.vdot(logits, objective.observed)
    return loss + np.vdot(coefs, objective.pull(coefs)) / 2, odds / total


def _inverse_hessian(objective: Objective, X: Floats, curvature: Floats) -> Floats | None:
    n_outputs, n_columns = len(curvature), len(X)
    hessian: Floats = np.zeros((n_outputs, n_columns, n_outputs, n_columns))
    penalised = np.arange(int(objective.has_intercept), n_columns)
    for a, b in combinations_with_replacement(range(n_outputs), 2):
        # Within a class curvature is positive and between classes negative, so each block is a
        # symmetric product, which takes half the time.
        block = hessian[a, :, b]
        root = np.sqrt(np.abs(curvature[a, b]))
        for rows in _tiles(X.shape[1], n_columns):
            scaled = X[:, rows] * root[rows]
            block += scaled @ scaled.T
        block *= 1 if a == b else -1
        block[penalised, penalised] += objective.coupling[a, b]
    hessian = hessian.reshape(n_outputs * n_columns, n_outputs * n_columns)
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


@dataclass(frozen=True)
class Correction:
    """How far each candidate's solution lay from the quadratic model's prediction.

    It changes little from one step of a search to the next, so it improves the next start.
    """

    coefs: Floats
    # The squared length of the predicted move, to which the correction is proportional.
    reach: Floats


class BlockSolver:
    """Solves the candidates around one base. Those that do not converge get NaN."""

    def __init__(
        self, objective: Objective, X: Floats, base: Solution, earlier: Correction
    ) -> None:
        self._objective = objective
        self._X = X
        self._base = base
        self._earlier = earlier
        self._n_outputs, self._n_base = base.coefs.shape

    def add(self, extra: Floats) -> tuple[Floats, Correction]:
        """`extra` is candidates x width x rows."""
        base, m = self._base, self._n_outputs
        n_candidates, width, _ = extra.shape
        cross, own = self._borders(extra)
        # The directions that move an added coefficient while the base's stay at their best.
        loadings = cross @ base.inverse
        identity = np.eye(m * width)
        directions = np.empty((n_candidates, m * width, m, self._n_base + width))
        directions[..., : self._n_base] = -loadings.reshape(n_candidates, m * width, m, -1)
        directions[..., self._n_base :] = identity.reshape(-1, m, width)
        directions = directions.reshape(n_candidates, m * width, -1)
        schur = own - loadings @ cross.mT + identity * (own * _JITTER + (own == 0))
        scaled = _solve(schur, directions)

        start = np.zeros((n_candidates, m, self._n_base + width))
        start[..., : self._n_base] = base.coefs
        slope = np.zeros_like(start)
        targets = np.concatenate([base.expected, self._objective.observed])
        sums = (extra.reshape(n_candidates * width, -1) @ targets.T).reshape(-1, width, 2 * m).mT
        slope[..., self._n_base :] = sums[:, :m] - sums[:, m:]
        move = -(slope[..., self._n_base :].reshape(n_candidates, 1, -1) @ scaled)
        move = move.reshape(start.shape)
        reach = -(slope * move).sum(axis=(1, 2))
        descent = _Descent(self._objective, self._X, base, extra, sums[:, m:], directions, scaled)
        solved = descent.run(start + move + self._carried(reach), (start, slope))
        return solved, Correction(solved - start - move, reach)

    def drop(self, dropped: Indices) -> tuple[Floats, Correction]:
        """`dropped` is candidates x width positions among the base's columns, padded."""
        base, m = self._base, self._n_outputs
        n_candidates = len(dropped)
        places = (np.arange(m)[:, None] * self._n_base + dropped[:, None]).reshape(n_candidates, -1)
        real = np.tile(dropped != PADDING, m)
        directions = base.inverse[places] * real[..., None]
        pinned = np.take_along_axis(directions, places[:, None], axis=2) * real[:, None]
        pinned += np.eye(real.shape[1]) * ~real[:, None]
        scaled = -_solve(pinned, directions)
        lost = base.coefs.ravel()[places] * real
        move = (lost[:, None] @ scaled)[:, 0]
        reach = np.vecdot(lost, _solve(pinned, lost[..., None])[..., 0])
        predicted = base.coefs + move.reshape(n_candidates, m, -1)
        extra, with_extra = np.empty((n_candidates, 0, 0)), np.empty((n_candidates, m, 0))
        descent = _Descent(self._objective, self._X, base, extra, with_extra, directions, scaled)
        solved = descent.run(predicted + self._carried(reach), None)
        # Zero up to rounding already; exactly, so that rows which differ only there still tie.
        candidates, slots = np.nonzero(real)
        solved.reshape(n_candidates, -1)[candidates, places[candidates, slots]] *= 0
        return solved, Correction(solved - predicted, reach)

    def _carried(self, reach: Floats) -> Floats:
        ratio = np.minimum(reach / self._earlier.reach, 1.2)
        carried = self._earlier.coefs * ratio[:, None, None]
        return np.where(np.isfinite(carried), carried, 0)

    def _borders(self, extra: Floats) -> tuple[Floats, Floats]:
        """The Hessian's blocks between each candidate's columns and the base's, and its own."""
        m, (n_candidates, width, n_rows) = self._n_outputs, extra.shape
        cross = np.zeros((n_candidates, m, width, m, self._n_base))
        own = np.zeros((n_candidates, m, width, m, width))
        for a, b in combinations_with_replacement(range(m), 2):
            for rows in _tiles(n_rows, n_candidates * width):
                weighted = extra[..., rows] * self._base.curvature[a, b, rows]
                flat = weighted.reshape(n_candidates * width, -1) @ self._X[:, rows].T
                cross[:, a, :, b] += flat.reshape(n_candidates, width, -1)
                own[:, a, :, b] += _with_own_columns(weighted, extra[..., rows])
            own[:, a, :, b] += self._objective.coupling[a, b] * np.eye(width)
            if a != b:
                cross[:, b, :, a], own[:, b, :, a] = cross[:, a, :, b], own[:, a, :, b]
        return cross.reshape(n_candidates, m * width, -1), own.reshape(n_candidates, m * width, -1)


class _Descent:
    """BFGS with unit steps. Each inverse Hessian is the base's plus `left.T @ right`."""

    def __init__(
        self,
        objective: Objective,
        X: Floats,
        base: Solution,
        extra: Floats,
        observed_extra: Floats,
        left: Floats,
        right: Floats,
    ) -> None:
        self._objective, self._X, self._extra = objective, X, extra
        self._left, self._right = left, right
        m, n_base = base.coefs.shape
        self._shape = m, n_base + extra.shape[1]
        shared = np.zeros(self._shape * 2)
        shared[:, :n_base, :, :n_base] = base.inverse.reshape(base.coefs.shape * 2)
        self._shared = shared.reshape(left.shape[2], -1)
        self._observed = np.empty((len(left), *self._shape))
        self._observed[..., :n_base] = objective.observed @ X.T
        self._observed[..., n_base:] = observed_extra

    def run(self, start: Floats, known: tuple[Floats, Floats] | None) -> Floats:
        """`known` is another point and its gradient, which gives a first update for free."""
        threshold = self._objective.threshold
        solved = np.full_like(start, np.nan)
        active = np.arange(len(start))
        coefs = start.reshape(len(start), -1)
        last = None if known is None else [part.reshape(coefs.shape) for part in known]
        for _ in range(_MOST_SHARED_STEPS):
            slope = self._gradient(coefs)
            if last is not None:
                self._learn(coefs - last[0], slope - last[1])
            step = self._times_inverse(slope)
            last, coefs = [coefs, slope], coefs - step
            decrement = np.vecdot(slope, step)
            going = decrement > threshold
            if not going.all():
                done = np.abs(decrement) <= threshold
                solved[active[done]] = coefs[done].reshape(-1, *self._shape)
                if not going.any():
                    break
                active, coefs, last = active[going], coefs[going], [part[going] for part in last]
                self._keep(going)
        return solved

    def _keep(self, going: Mask) -> None:
        self._left, self._right = self._left[going], self._right[going]
        self._extra, self._observed = self._extra[going], self._observed[going]

    def _times_inverse(self, vectors: Floats) -> Floats:
        return vectors @ self._shared + (vectors[:, None] @ self._left.mT @ self._right)[:, 0]

    def _learn(self, step: Floats, change: Floats) -> None:
        other = _bfgs_partner(step, change, self._times_inverse(change), self._objective)
        step, other = step[:, None], other[:, None]
        self._left = np.concatenate([self._left, step, other], axis=1)
        self._right = np.concatenate([self._right, other, step], axis=1)

    def _gradient(self, flat_coefs: Floats) -> Floats:
        coefs = flat_coefs.reshape(-1, *self._shape)
        (n_candidates, m, _), n_base = coefs.shape, len(self._X)
        of_base = -coefs[..., :n_base].reshape(n_candidates * m, n_base)
        of_extra = -coefs[..., n_base:]
        gradient = self._objective.pull(coefs) - self._observed
        for rows in _tiles(self._X.shape[1], n_candidates * m):
            X, own = self._X[:, rows], self._extra[..., rows]
            flat = of_base @ X
            logits = flat.reshape(n_candidates, m, -1)
            if own.size:
                logits += times_own_columns(of_extra, own)
            self._objective.expect(logits, rows)
            gradient[..., :n_base] += (flat @ X.T).reshape(n_candidates, m, -1)
            if own.size:
                gradient[..., n_base:] += _with_own_columns(logits, own)
        return gradient.reshape(n_candidates, -1)


def _with_own_columns(values: Floats, columns: Floats) -> Floats:
    return np.vecdot(values, columns)[..., None] if columns.shape[1] == 1 else values @ columns.mT


def _solve(matrices: Floats, right_sides: Floats) -> Floats:
    if matrices.shape[1] == 1:
        return right_sides / matrices
    try:
        return np.linalg.solve(matrices, right_sides)
    except np.linalg.LinAlgError:
        return np.full_like(right_sides, np.nan)
