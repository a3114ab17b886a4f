"""The engine for `LogisticRegression`: all candidates of a step are solved together."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.utils.class_weight import compute_class_weight

from dfeatsel.core.arrays import Floats, Subset
from dfeatsel.core.plans import Job, Kind, Plan
from dfeatsel.engines import fast
from dfeatsel.engines.design import PADDING, column_vectors
from dfeatsel.engines.fast import ANY, Block, FastEngine
from dfeatsel.engines.fitted import Fitted
from dfeatsel.engines.logistic_solver import BlockSolver, Objective, Solution, newton, shrink
from dfeatsel.engines.logistic_starts import Hints, Memory, Solved
from dfeatsel.engines.problem import Problem
from dfeatsel.engines.responses import LogitResponse
from dfeatsel.engines.spot_check import FOLD, spot_check
from dfeatsel.results.sheet import Sheet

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
_WORTH_HALVING = 1e7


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

    def score(self, fold: int, block: Block, hints: Hints) -> tuple[Floats, Solved]:
        solved = self._solve(fold, block, hints)
        scores = fast.score_block(self.problem, fold, self._response(fold, block, solved.coefs))
        scores[np.isnan(solved.coefs[:, 0, 0])] = np.nan
        return scores, solved

    def fit(self, fold: int, block: Block, latest: Any) -> tuple[Fitted, Any] | None:
        """`latest` holds the columns, coefficients and inverse Hessian of the fold's last fit."""
        objective, first = self._objective(fold), int(self.has_intercept)
        X, found = self._base_columns(fold, block), None
        with np.errstate(all="ignore"):
            if latest is not None:
                kept = np.append(np.ones(first, bool), np.isin(latest[0], block.base))
                found = (
                    shrink(objective, X, latest[1], latest[2], kept)
                    if kept.sum() == len(X)
                    else None
                )
            if found is None:
                start, _ = Hints(latest and latest[:2]).lay_out(
                    block, objective.n_classes - 1, first
                )
                solution = newton(objective, X, start)
                if solution is None:
                    return None
                found = solution.coefs, solution.inverse
        coefs = found[0]
        if len(coefs) > 1:
            coefs = np.concatenate([np.zeros_like(coefs[:1]), coefs])
            coefs -= coefs.mean(axis=0)
        parts = coefs[:, first:], coefs[:, :first].sum(axis=1)
        fitted = fast.as_fitted(
            self.problem, fold, block.base, *parts, classes_=self.problem.data.classes
        )
        return fitted, (block.base, *found)

    def respond(self, block: Block) -> LogitResponse | None:
        coefs = self._solve(FOLD, block, Hints()).coefs
        return None if np.isnan(coefs).any() else self._response(FOLD, block, coefs)

    def _solve(self, fold: int, block: Block, hints: Hints) -> Solved:
        objective = self._objective(fold)
        train = fast.design_of(self.problem, fold).train
        first = int(self.has_intercept)
        X = self._base_columns(fold, block)
        extra = column_vectors(train, block.extra)
        start, earlier = hints.lay_out(block, objective.n_classes - 1, first)
        with np.errstate(all="ignore"):
            base = newton(objective, X, start)
            if base is None:
                return Solved(block, np.full_like(earlier.coefs, np.nan), earlier)
            solver = BlockSolver(objective, X, base, earlier)
            if block.adds:
                coefs, correction = solver.add(extra)
            else:
                dropped = block.dropped
                coefs, correction = solver.drop(dropped + first * (dropped != PADDING))
            for straggler in np.flatnonzero(np.isnan(coefs).any(axis=(1, 2))).tolist():
                coefs[straggler] = self._solve_alone(objective, X, extra, base, block, straggler)
        return Solved(block, coefs, correction)

    def _base_columns(self, fold: int, block: Block) -> Floats:
        first, train = int(self.has_intercept), fast.design_of(self.problem, fold).train
        X = column_vectors(train, np.concatenate([np.full(first, PADDING), block.base]))
        X[:first] = 1
        return X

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
        self._memories = [Memory() for _ in surveys]
        self._latest_fits: dict[int, Any] = {}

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
        kind = Kind("logistic", "either", problem.token)
        places = list(self._blocks(sheet))
        jobs = []
        for fold, block in places:
            hints = self._memories[fold].hints(sheet.base, block)
            call = partial(self._solver.score, fold, block, hints)
            enter = partial(_enter, sheet, fold, block)
            jobs.append(Job(kind, call, self._cost(fold, block), len(block), enter))
        by_fold: list[list[Solved]] = [[] for _ in self._memories]
        for (fold, _), (_, solved) in zip(places, (yield jobs), strict=True):
            by_fold[fold].append(solved)
        for memory, solutions in zip(self._memories, by_fold, strict=True):
            memory.remember(sheet, solutions)

    def fitter(self, subset: Subset, fold: int) -> Callable[[], tuple[Fitted, Any] | None] | None:
        block = Block.of(subset, self._surveys[fold].layout)
        if block is None or self._is_too_large(fold, block):
            return None
        return partial(self._solver.fit, fold, block, self._latest_fits.get(fold))

    def note_fit(self, fold: int, hint: Any) -> None:
        self._latest_fits[fold] = hint

    def risky_subsets(self) -> list[Subset]:
        return fast.extreme_subsets(self._surveys[FOLD])

    def spot_check(self, subsets: Sequence[Subset]) -> Plan[None]:
        layout = self._surveys[FOLD].layout
        yield from spot_check(self._solver.problem, layout, subsets, self._solver.respond)

    def _blocks(self, sheet: Sheet) -> Iterator[tuple[int, Block]]:
        problem = self._solver.problem
        n_outputs = len(problem.data.classes) - 1
        for number in sheet.open_folds():
            most = fast.block_columns(problem.folds[number].n_train * n_outputs)
            for block in fast.cut_blocks(sheet, number, self._surveys[number].layout, most):
                if self._is_too_large(number, block):
                    continue
                # An odd fold would leave half of an even number of workers idle at the end.
                is_odd_one = number == len(problem.folds) - 1 and number % 2 == 0
                halve = is_odd_one and len(block) > 7 and self._cost(number, block) > _WORTH_HALVING
                yield from ((number, part) for part in block.split(2 if halve else 1))

    def _is_too_large(self, fold: int, block: Block) -> bool:
        problem = self._solver.problem
        n_coefs = (len(block.base) + block.extra.shape[1]) * (len(problem.data.classes) - 1)
        too_dense = 8 * len(block.base) * problem.folds[fold].n_train > _MOST_DENSE_BYTES
        return n_coefs > _MOST_COEFFICIENTS or (too_dense and self._surveys[fold].may_be_sparse)

    def _cost(self, fold: int, block: Block) -> float:
        n_columns = len(block.base) + block.extra.shape[1]
        n_rows = self._solver.problem.folds[fold].n_train
        return (block.changed.size + n_columns / 4 + 4) * (n_columns + 30) * n_rows + 2e6


def _enter(sheet: Sheet, fold: int, block: Block, result: tuple[Floats, Solved]) -> None:
    sheet.enter(fold, block.rows, result[0])
