"""The linear and logistic models that stepwise selection tests. This runs on workers."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from dfeatsel.core.arrays import Floats, Indices, Subset
from dfeatsel.data.numeric import standardised
from dfeatsel.engines.linear.forward import ForwardLeastSquares
from dfeatsel.engines.logistic.solver import Objective, answer, newton
from dfeatsel.engines.logistic.sums import Labels, Rows
from dfeatsel.importance.base import TrainingRows
from dfeatsel.problem.problem import Problem
from dfeatsel.results.candidate_scores import STAY, moved

_MOST_GRAM_COLUMNS = 1000


class Fits(NamedTuple):
    """By candidate: minus twice the log-likelihood, and the number of slopes."""

    deviances: Floats
    ranks: Indices
    n_rows: int


def fit_moves(
    problem: Problem, binomial: bool, rows: Any, base: Subset, moves: Sequence[int]
) -> Fits:
    """`rows` are the compressed rows of a streamed table, or None."""
    table = problem.cached("likelihood", 0, lambda: _Design(problem, binomial, rows))
    unexplained, ranks = table.least_squares(base, moves)
    deviances = table.logistic(base, moves) if binomial else table.gaussian(unexplained)
    return Fits(deviances, ranks, table.n_rows)


class _Design:
    """All rows, with missing values at the mean and categories as dummies."""

    def __init__(self, problem: Problem, binomial: bool, compressed: Any) -> None:
        real = TrainingRows(problem, 0)
        rows, self.n_rows = compressed or real, len(real.rows)
        self._log_weights = 0.0 if real.weights is None else np.log(real.weights).sum()
        self._columns = rows.take(tuple(range(len(problem.features))))
        self._y = rows.target(as_classes=binomial)[:, -1]
        self.weights = np.ones(len(self._y)) if rows.weights is None else rows.weights
        both = [standardised(v, rows.weights).T for v in (self._y[:, None], self._columns.values)]
        self._vectors = np.concatenate(both)
        self.nbytes = 2 * self._vectors.nbytes
        precompute = len(self._vectors) - 1 <= _MOST_GRAM_COLUMNS
        self._fits = ForwardLeastSquares(self._vectors, precompute=precompute)

    def gaussian(self, unexplained: Floats) -> Floats:
        mean = np.average(self._y, weights=self.weights)
        variance = np.average(np.square(self._y - mean), weights=self.weights) or 1
        # Below the floor the fit is perfect, and only rounding is left to explain.
        variance = variance * np.maximum(unexplained, 1e-12)
        return self.n_rows * (np.log(2 * np.pi * variance) + 1) - self._log_weights

    def least_squares(self, base: Subset, moves: Sequence[int]) -> tuple[Floats, Indices]:
        """The share of the target's variance that is left, and the rank."""
        left, ranks = np.empty(len(moves)), np.empty(len(moves), np.intp)
        widths = np.diff(self._columns.bounds)
        is_single = [m != STAY and m not in base and widths[m] == 1 for m in moves]
        single = np.flatnonzero(is_single).tolist()
        added = self._columns.bounds[[moves[at] for at in single]]
        left[single], ranks[single] = self._fits.add_each(self._columns_of(base), added)
        for at in sorted({*range(len(moves))} - {*single}):
            left[at], ranks[at] = self._fits.fit(self._columns_of(moved(base, moves[at])))
        return left, ranks

    def logistic(self, base: Subset, moves: Sequence[int]) -> Floats:
        """NaN where Newton's method does not converge."""
        start = np.zeros(len(self._vectors))
        start[np.append(0, 1 + self._columns_of(base))] = np.nan_to_num(self._solve(base, start)[1])
        return np.array([self._solve(moved(base, move), start)[0] for move in moves])

    def _solve(self, subset: Subset, start: Floats) -> tuple[float, Floats]:
        places = np.append(0, 1 + self._columns_of(subset))
        X = self._vectors[places] * np.sqrt(len(self._y) / self.weights)
        X[0] = 1
        objective = Objective(2, alpha=0.0, n_free=1, threshold=1e-14 * self.n_rows)
        solution = answer(newton(objective, start[None, places]), Rows(self._labels, X, X[:0]))
        if solution is None:
            return np.nan, np.full(len(places), np.nan)
        return 2 * solution.loss, solution.coefs[0]

    @cached_property
    def _labels(self) -> Labels:
        return Labels(self._y.astype(np.intp), self.weights, 2)

    def _columns_of(self, subset: Subset) -> Indices:
        bounds = self._columns.bounds.tolist() if len(subset) else []
        return np.array([c for f in subset for c in range(bounds[f], bounds[f + 1])], np.intp)
