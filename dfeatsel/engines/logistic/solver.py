"""L2-penalised logistic regression for a block of candidates at once.

Every candidate starts from the base subset's solution and inverse Hessian. Block matrix inversion
adapts these to the columns that the candidate adds or drops. BFGS then needs only gradients.
A candidate that does not converge that way is solved alone, by Newton's method.

The solvers never see the rows. They are generators that yield a function of `Rows`, and are sent
the sums that it returns. So the same code serves a table in memory and a streamed one.

In shapes, m is the number of classes less one, and k the number of the base's columns.
"""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from functools import cached_property, partial
from operator import methodcaller
from typing import Any, TypeAlias, TypeVar

import numpy as np
from scipy.linalg import lapack

from dfeatsel.core.arrays import Floats, Indices, Mask
from dfeatsel.engines.blocks import Block
from dfeatsel.engines.logistic.sums import Rows
from dfeatsel.problem.fold_data import PADDING

T = TypeVar("T")
SumOverRows: TypeAlias = Callable[[Rows], tuple[Any, ...]]
Steps: TypeAlias = Generator[SumOverRows, Any, T]

_MOST_SHARED_STEPS, _MOST_SHRINK_STEPS, _MOST_NEWTON_STEPS = 24, 8, 80
# Keeps a Hessian invertible where unpenalised columns are collinear.
_JITTER = 1e-11


def answer(steps: Steps[T], rows: Rows) -> T:
    """Run a solver on rows in memory."""
    try:
        with np.errstate(all="ignore"):
            request = next(steps)
            while True:
                request = steps.send(request(rows))
    except StopIteration as finished:
        return finished.value


@dataclass(frozen=True)
class Objective:
    """What the solvers need to know beside the sums over rows."""

    n_classes: int
    alpha: float
    # 1 if the first column is the intercept's, which is not penalised.
    n_free: int
    # Converged once a Newton step would lower the loss by less than half of this.
    threshold: float

    @cached_property
    def coupling(self) -> Floats:
        """The penalty between classes. With more than two, scikit-learn penalises one
        coefficient per class, which at the optimum are the log-odds minus their mean."""
        n_outputs = self.n_classes - 1
        return self.alpha * (np.eye(n_outputs) - (n_outputs > 1) / self.n_classes)

    def penalty_gradient(self, coefs: Floats) -> Floats:
        gradient = self.alpha * coefs if self.n_classes == 2 else self.coupling @ coefs
        gradient[..., : self.n_free] = 0
        return gradient


@dataclass(frozen=True)
class Solution:
    coefs: Floats
    loss: float
    # The inverse Hessian over the flattened coefficients. It was computed at `measured_at`, which
    # is one small Newton step before `coefs`.
    inverse: Floats
    measured_at: Floats


@dataclass(frozen=True)
class Correction:
    """How far each candidate's solution lay from the quadratic model's prediction.

    It changes little from one step of a search to the next, so it improves the next start.
    """

    coefs: Floats
    # The predicted move's squared length in the Hessian's norm. The correction scales with it.
    reach: Floats

    def scaled_to(self, reach: Floats) -> Floats:
        carried = self.coefs * np.minimum(reach / self.reach, 1.2)[:, None, None]
        return np.where(np.isfinite(carried), carried, 0)


# A solver of a block, which returns each candidate's coefficients and its correction.
BlockSteps: TypeAlias = Steps[tuple[Floats, Correction]]


def newton(objective: Objective, start: Floats) -> Steps[Solution | None]:
    """Damped Newton's method for one model. None if it does not converge."""
    coefs, step, best, decrement = start, np.zeros_like(start), np.inf, 0.0
    for _ in range(_MOST_NEWTON_STEPS):
        trial = coefs - step
        loss, gradient, hessian = yield methodcaller("quadratic", trial)
        of_penalty = objective.penalty_gradient(trial)
        loss += np.vdot(trial, of_penalty) / 2
        # Backtrack until the loss falls enough (Armijo's rule).
        if not loss <= best * (1 + 1e-13) - 1e-4 * decrement:
            step, decrement = step / 2, decrement / 2
            continue
        inverse = _inverse(objective, hessian)
        if inverse is None:
            return None
        coefs, best, gradient = trial, loss, (gradient + of_penalty).ravel()
        step = (inverse @ gradient).reshape(coefs.shape)
        decrement = float(gradient @ step.ravel())
        # Newton's method squares the error, so this last step lands far inside the tolerance.
        if decrement < 100 * objective.threshold:
            return Solution(coefs - step, loss - decrement / 2, inverse, coefs)
    return None


def shrink(
    objective: Objective, coefs: Floats, inverse: Floats, kept: Mask
) -> Steps[tuple[Floats, Floats] | None]:
    """Solve for the `kept` columns, from a wider model's coefficients and inverse Hessian.

    BFGS keeps that inverse up to date. None if Newton's method would be quicker.
    """
    stays = np.tile(kept, len(coefs))
    link, flat = inverse[~stays], coefs.ravel()
    loadings = _solve(link[None][..., ~stays], link[None][..., stays])[0]
    inverse = inverse[stays][:, stays] - link[:, stays].T @ loadings
    coefs = (flat[stays] - flat[~stays] @ loadings).reshape(len(coefs), -1)
    step = earlier = None
    for _ in range(_MOST_SHRINK_STEPS):
        (gradient,) = yield methodcaller("gradient", coefs)
        gradient = (gradient + objective.penalty_gradient(coefs)).ravel()
        if step is not None:
            change = gradient - earlier
            update = np.outer(-step, _bfgs_vector(-step, change, inverse @ change, objective))
            inverse += update + update.T
        step, earlier = inverse @ gradient, gradient
        coefs = coefs - step.reshape(coefs.shape)
        if abs(gradient @ step) <= objective.threshold:
            return coefs, inverse
    return None


def solve_block(
    objective: Objective, block: Block, start: Floats, earlier: Correction
) -> BlockSteps:
    """Each candidate's coefficients, all NaN if it does not converge."""
    base = yield from newton(objective, start)
    if base is None:
        return np.full_like(earlier.coefs, np.nan), earlier
    first = objective.n_free
    if block.adds:
        coefs, correction = yield from _add(objective, base, earlier)
    else:
        dropped = block.dropped + first * (block.dropped != PADDING)
        coefs, correction = yield from _drop(objective, base, earlier, dropped)
    padded = np.pad(base.coefs, ((0, 0), (0, block.extra.shape[1])))
    for at in np.flatnonzero(np.isnan(coefs).any(axis=(1, 2))).tolist():
        used = np.concatenate([np.arange(first), first + np.flatnonzero(block.is_used[at])])
        own = yield from _on_candidate(newton(objective, padded[:, used]), at, used)
        coefs[at] = np.nan if own is None else 0
        coefs[at][:, used] = np.nan if own is None else own.coefs
    return coefs, correction


def _add(objective: Objective, base: Solution, earlier: Correction) -> BlockSteps:
    cross, own, expected, *observed = yield partial(_borders_and_labels, base)
    (n_candidates, m, width), k = expected.shape, base.coefs.shape[1]
    identity = np.eye(m * width)
    cross = cross.reshape(n_candidates, m * width, m * k)
    own = own.reshape(n_candidates, m * width, -1) + np.kron(objective.coupling, np.eye(width))
    # The directions that change an added coefficient while the base's stay optimal.
    loadings = cross @ base.inverse
    directions = np.empty((n_candidates, m * width, m, k + width))
    directions[..., :k] = -loadings.reshape(n_candidates, m * width, m, k)
    directions[..., k:] = identity.reshape(-1, m, width)
    directions = directions.reshape(n_candidates, m * width, -1)
    schur = own - loadings @ cross.mT + identity * (own * _JITTER + (own == 0))
    scaled = _solve(schur, directions)

    start = np.zeros((n_candidates, m, k + width))
    start[..., :k] = base.coefs
    gradient = np.zeros_like(start)
    gradient[..., k:] = expected - observed[1]
    move = -(gradient[..., k:].reshape(n_candidates, 1, -1) @ scaled).reshape(start.shape)
    reach = -(gradient * move).sum(axis=(1, 2))
    descent = _Descent(objective, base, observed, directions, scaled)
    solved = yield from descent.run(start + move + earlier.scaled_to(reach), (start, gradient))
    return solved, Correction(solved - start - move, reach)


def _drop(
    objective: Objective, base: Solution, earlier: Correction, dropped: Indices
) -> BlockSteps:
    """`dropped` is candidates x width positions among the base's columns, padded."""
    (m, k), n_candidates = base.coefs.shape, len(dropped)
    real = np.tile(dropped != PADDING, m)
    if not real.any():
        return np.repeat(base.coefs[None], n_candidates, axis=0), earlier
    places = (np.arange(m)[:, None] * k + dropped[:, None]).reshape(n_candidates, -1)
    directions = base.inverse[places] * real[..., None]
    pinned = np.take_along_axis(directions, places[:, None], axis=2) * real[:, None]
    pinned += np.eye(real.shape[1]) * ~real[:, None]
    scaled = -_solve(pinned, directions)
    lost = base.coefs.ravel()[places] * real
    reach = np.vecdot(lost, _solve(pinned, lost[..., None])[..., 0])
    predicted = base.coefs + (lost[:, None] @ scaled).reshape(n_candidates, m, k)
    descent = _Descent(objective, base, (yield methodcaller("observed")), directions, scaled)
    solved = yield from descent.run(predicted + earlier.scaled_to(reach), None)
    # Make the dropped coefficients exactly zero, so that rows which differ only there still tie.
    candidates, slots = np.nonzero(real)
    solved.reshape(n_candidates, -1)[candidates, places[candidates, slots]] *= 0
    return solved, Correction(solved - predicted, reach)


class _Descent:
    """BFGS with full steps, for all candidates at once. A candidate's inverse Hessian is stored
    as the base's plus the low-rank term `left.T @ right`."""

    def __init__(
        self, objective: Objective, base: Solution, observed: Any, left: Floats, right: Floats
    ) -> None:
        self._objective, self._left, self._right = objective, left, right
        m, k = base.coefs.shape
        self._observed = np.empty((len(left), m, k + observed[1].shape[2]))
        self._observed[..., :k], self._observed[..., k:] = observed
        shared = np.zeros(self._observed.shape[1:] * 2)
        shared[:, :k, :, :k] = base.inverse.reshape(m, k, m, k)
        self._shared = shared.reshape(left.shape[2], -1)

    def run(self, start: Floats, known: tuple[Floats, Floats] | None) -> Steps[Floats]:
        """`known` is another point and its gradient, which gives a first update for free."""
        threshold, shape = self._objective.threshold, start.shape[1:]
        solved = np.full_like(start, np.nan)
        active = np.arange(len(start))
        coefs = start.reshape(len(start), -1)
        last = None if known is None else [part.reshape(coefs.shape) for part in known]
        for _ in range(_MOST_SHARED_STEPS):
            at = coefs.reshape(-1, *shape)
            (expected,) = yield methodcaller("expected", at, active)
            gradient = expected - self._observed[active] + self._objective.penalty_gradient(at)
            gradient = gradient.reshape(coefs.shape)
            if last is not None:
                self._update_inverses(coefs - last[0], gradient - last[1])
            step = self._times_inverse(gradient)
            last, coefs = [coefs, gradient], coefs - step
            decrement = np.vecdot(gradient, step)
            going = decrement > threshold
            if not going.all():
                done = np.abs(decrement) <= threshold
                solved[active[done]] = coefs[done].reshape(-1, *shape)
                if not going.any():
                    break
                active, coefs, last = active[going], coefs[going], [part[going] for part in last]
                self._left, self._right = self._left[going], self._right[going]
        return solved

    def _times_inverse(self, vectors: Floats) -> Floats:
        return vectors @ self._shared + (vectors[:, None] @ self._left.mT @ self._right)[:, 0]

    def _update_inverses(self, step: Floats, change: Floats) -> None:
        other = _bfgs_vector(step, change, self._times_inverse(change), self._objective)
        step, other = step[:, None], other[:, None]
        self._left = np.concatenate([self._left, step, other], axis=1)
        self._right = np.concatenate([self._right, other, step], axis=1)


def _bfgs_vector(
    step: Floats, change: Floats, inverse_change: Floats, objective: Objective
) -> Floats:
    """The vector v for which BFGS adds `step v' + v step'` to the inverse Hessian. `change` is the
    change in the gradient over the step, and `inverse_change` the inverse Hessian times that."""
    curvature = np.vecdot(step, change)[..., None]
    # Skip the update after a step so short that the change in the gradient is rounding error.
    rho = np.where(curvature > 1e-6 * objective.threshold, 1 / curvature, 0)
    stretch = 1 + rho * np.vecdot(change, inverse_change)[..., None]
    return rho * (stretch / 2 * step - inverse_change)


def _borders_and_labels(base: Solution, rows: Rows) -> tuple[Floats, ...]:
    return *rows.borders(base.measured_at, base.coefs), *rows.observed()


def _on_candidate(steps: Steps[T], at: int, used: Indices) -> Steps[T]:
    """Run a solver on one candidate's own columns."""
    try:
        request = next(steps)
        while True:
            request = steps.send((yield partial(_ask_candidate, request, at, used)))
    except StopIteration as finished:
        return finished.value


def _ask_candidate(request: SumOverRows, at: int, used: Indices, rows: Rows) -> tuple[Any, ...]:
    return request(rows.of_candidate(at, used))


def _inverse(objective: Objective, hessian: Floats) -> Floats | None:
    m, k = hessian.shape[:2]
    penalised = np.arange(objective.n_free, k)
    hessian[:, penalised, :, penalised] += objective.coupling
    hessian = hessian.reshape(m * k, m * k)
    if not hessian.size:
        return hessian
    diagonal = hessian.diagonal()
    np.fill_diagonal(hessian, diagonal * (1 + _JITTER) + (diagonal == 0))
    factor, failed = lapack.dpotrf(hessian)
    if failed:
        return None
    root = lapack.dtrtri(factor, overwrite_c=True)[0]
    return root @ root.T


def _solve(matrices: Floats, right_sides: Floats) -> Floats:
    if matrices.shape[1] == 1:
        return right_sides / matrices
    try:
        return np.linalg.solve(matrices, right_sides)
    except np.linalg.LinAlgError:
        return np.full_like(right_sides, np.nan)
