"""The engine for `LogisticRegression`: all candidates of a step are solved together."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.utils.class_weight import compute_class_weight

from dfeatsel.core.arrays import Floats, Indices, Subset
from dfeatsel.core.plans import Job, Kind, Plan
from dfeatsel.engines import fast
from dfeatsel.engines.design import PADDING, column_vectors
from dfeatsel.engines.fast import ANY, Block, FastEngine, Unsuitable
from dfeatsel.engines.logistic_solver import BlockSolver, Objective, Solution, newton
from dfeatsel.engines.problem import Problem
from dfeatsel.engines.responses import LogitResponse
from dfeatsel.results.sheet import STAY, Sheet
from dfeatsel.engines.spot_check import FOLD, spot_check

_PARAMS = {
    **dict.fromkeys(("C", "alpha", "class_weight", "fit_intercept", "max_iter", "tol"), ANY),
    **dict.fromkeys(("intercept_scaling", "n_jobs", "random_state", "verbose", "warm_start"), ANY),
    "dual": (False, "deprecated"),
    "l1_ratio": (0, None),
    "penalty": ("deprecated", "l2", None),
    # liblinear penalises the intercept, and the stochastic solvers end far from the optimum.
    "solver": ("auto", "lbfgs", "newton-cg", "newton-cholesky"),
}
# Past this many coefficients, Hessians cost more than the estimator's own fits.
_MOST_COEFFICIENTS = 3000
_MOST_DENSE_BYTES = 1 << 30


@dataclass(frozen=True)
class _Start:
    """Coefficients of the intercept and of some design columns, for Newton to start from."""

    columns: Indices
    coefs: Floats


@dataclass(frozen=True)
class _Solver:
    """The part of the engine that runs on workers."""

    problem: Problem
    alpha: float
    has_intercept: bool
    class_weight: Any
    tolerance: float

    def survey(self, fold: int) -> fast.Survey | str:
        try:
            objective = self._objective(fold)
        except ValueError as error:
            return str(error)
        if not np.bincount(objective.codes, objective.weights, objective.n_classes).all():
            return "a training fold lacks a class"
        return fast.survey(self.problem, fold)

    def score(self, fold: int, block: Block, start: _Start | None) -> tuple[Floats, Floats]:
        coefs = self._solve(fold, block, start)
        scores = fast.score_block(self.problem, fold, self._response(fold, block, coefs))
        scores[np.isnan(coefs[:, 0, 0])] = np.nan
        return scores, coefs

    def respond(self, block: Block) -> LogitResponse | None:
        coefs = self._solve(FOLD, block, None)
        return None if np.isnan(coefs).any() else self._response(FOLD, block, coefs)

    def _solve(self, fold: int, block: Block, start: _Start | None) -> Floats:
        objective = self._objective(fold)
        train = fast.design_of(self.problem, fold).train
        first = int(self.has_intercept)
        X = column_vectors(train, np.concatenate([np.full(first, PADDING), block.base]))
        X[:first] = 1
        extra = column_vectors(train, block.extra)
        coefs = np.zeros((objective.n_classes - 1, len(X)))
        if start is not None:
            _, here, there = np.intersect1d(block.base, start.columns, True, return_indices=True)
            coefs[:, :first] = start.coefs[:, :first]
            coefs[:, first + here] = start.coefs[:, first + there]
        with np.errstate(all="ignore"):
            base = newton(objective, X, coefs)
            if base is None:
                return np.full((len(block), len(coefs), len(X) + extra.shape[1]), np.nan)
            solver = BlockSolver(objective, X, base)
            if block.adds:
                solved = solver.add(extra)
            else:
                solved = solver.drop(
                    np.where(block.dropped == PADDING, PADDING, block.dropped + first)
                )
            for straggler in np.flatnonzero(np.isnan(solved).any(axis=(1, 2))):
                solved[straggler] = self._solve_alone(objective, X, extra, base, block, straggler)
        return solved

    def _solve_alone(
        self, objective: Objective, X: Floats, extra: Floats, base: Solution, block: Block, at: int
    ) -> Floats:
        first = int(self.has_intercept)
        used = np.concatenate([np.arange(first), first + block.used_by(at)])
        start = np.pad(base.coefs, ((0, 0), (0, extra.shape[1])))
        own = newton(objective, np.concatenate([X, extra[at]])[used], start[:, used])
        coefs = np.zeros_like(start)
        coefs[:, used] = np.nan if own is None else own.coefs
        return coefs if own is not None else coefs * np.nan

    def _response(self, fold: int, block: Block, coefs: Floats) -> LogitResponse:
        first = int(self.has_intercept)
        offsets = coefs[..., :first].sum(axis=2)
        test = fast.design_of(self.problem, fold).test
        logits = fast.linear_response(test, block, offsets, coefs[..., first:])
        # Matrix products may round equal rows differently. Rounding off 12 bits keeps them tied.
        grid = 4096 * np.abs(logits).max(axis=2, keepdims=True)
        logits += grid
        logits -= grid
        return LogitResponse(logits)

    def _objective(self, fold: int) -> Objective:
        return self.problem.cached("objective", fold, lambda: self._make_objective(fold))

    def _make_objective(self, fold: int) -> Objective:
        data, rows = self.problem.data, self.problem.folds[fold].train
        given = self.problem.model.routes.fit_weights
        weights = np.ones(len(rows)) if given is None else np.asarray(given, np.float64)[rows]
        codes = data.codes[rows]
        if self.class_weight is not None:
            by_class = compute_class_weight(
                self.class_weight, classes=data.classes, y=data.y[rows], sample_weight=weights
            )
            weights = weights * by_class[codes]
        n_classes = len(data.classes)
        return Objective(codes, weights, n_classes, self.alpha, self.has_intercept, self.tolerance)


class Logistic(FastEngine):
    name = "logistic"
    estimators = (LogisticRegression,)

    def __init__(self, solver: _Solver, surveys: list[fast.Survey]) -> None:
        self._solver = solver
        self._surveys = surveys
        # Per fold, the solutions of the latest sheets: the next base is among them.
        self._recent: list[deque[list[Any]]] = [deque(maxlen=2) for _ in surveys]

    @classmethod
    def prepare(cls, problem: Problem) -> Plan[Self]:
        params = fast.require_params(problem.model.final, _PARAMS)
        # scikit-learn 1.9 has C; 1.10 has alpha, and C wins where it is set.
        C = params.get("C", "deprecated")
        alpha = params["alpha"] if C == "deprecated" else 1 / C
        solver = _Solver(
            problem,
            alpha=0.0 if params.get("penalty", "l2") is None else float(alpha),
            has_intercept=bool(params["fit_intercept"]),
            class_weight=params["class_weight"],
            tolerance=float(np.clip(params["tol"] / 10, 1e-9, 1e-5)),
        )
        kind = Kind("encode", "threads", problem.token)
        jobs = [Job(kind, partial(solver.survey, fold)) for fold in range(len(problem.folds))]
        return cls(solver, fast.accepted((yield jobs)))

    def fill(self, sheet: Sheet) -> Plan[None]:
        problem = self._solver.problem
        n_outputs = len(problem.data.classes) - 1
        kind = Kind("logistic", "threads", problem.token)
        jobs, places = [], []
        for number, fold in enumerate(problem.folds):
            most = fast.block_columns(fold.n_train * n_outputs)
            start = self._start(number, sheet.base)
            for block in fast.cut_blocks(sheet, number, self._surveys[number].layout, most):
                n_columns = len(block.base) + block.extra.shape[1]
                too_dense = 8 * len(block.base) * fold.n_train > _MOST_DENSE_BYTES
                if n_columns * n_outputs > _MOST_COEFFICIENTS or (
                    too_dense and self._surveys[number].may_be_sparse
                ):
                    continue
                cost = (block.changed.size + n_columns / 4 + 4) * (n_columns + 30)
                call = partial(self._solver.score, number, block, start)
                enter = partial(_enter, sheet, number, block)
                jobs.append(Job(kind, call, cost, len(block), enter))
                places.append((number, block))
        results = yield jobs
        for recent in self._recent:
            recent.append([])
        for (number, block), (_, coefs) in zip(places, results, strict=True):
            self._recent[number][-1].append((sheet, block, coefs))

    def risky_subsets(self) -> list[Subset]:
        return fast.extreme_subsets(self._surveys[FOLD])

    def spot_check(self, subsets: Sequence[Subset]) -> Plan[None]:
        layout = self._surveys[FOLD].layout
        yield from spot_check(self._solver.problem, layout, subsets, self._solver.respond)

    def _start(self, fold: int, base: Subset) -> _Start | None:
        for sheet, block, coefs in (each for batch in self._recent[fold] for each in batch):
            differing = list({*base} ^ {*sheet.base}) or [STAY]
            for at in np.flatnonzero(sheet.moves[block.rows] == differing[0]):
                if len(differing) == 1 and not np.isnan(coefs[at]).any():
                    columns = np.concatenate([block.base, block.extra[at]])
                    real = np.append(np.ones(int(self._solver.has_intercept), bool), columns >= 0)
                    return _Start(columns[columns >= 0], coefs[at][:, real])
        return None


def _enter(sheet: Sheet, fold: int, block: Block, result: tuple[Floats, Floats]) -> None:
    sheet.enter(fold, block.rows, result[0])
