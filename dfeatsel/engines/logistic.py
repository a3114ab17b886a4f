"""The engine for `LogisticRegression`: all candidates of a step are solved together."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.linear_model import LogisticRegression

from dfeatsel.core.arrays import Floats, Subset
from dfeatsel.core.plans import Job, Kind, Plan
from dfeatsel.engines import fast
from dfeatsel.engines.fast import Block, FastEngine
from dfeatsel.engines.fitted import Fitted
from dfeatsel.engines.logistic_model import Latest, LogisticModel
from dfeatsel.engines.logistic_solver import answer
from dfeatsel.engines.logistic_starts import Hints, Memory, Solved
from dfeatsel.engines.logistic_sums import Rows
from dfeatsel.engines.problem import Problem
from dfeatsel.engines.responses import LogitResponse
from dfeatsel.engines.spot_check import FOLD, spot_check
from dfeatsel.results.sheet import Sheet

# Past this many coefficients, Hessians cost more than the estimator's own fits.
_MOST_COEFFICIENTS = 3000
_MOST_DENSE_BYTES = 1 << 30
_WORTH_HALVING = 1e7


@dataclass(frozen=True)
class _Solver:
    """The part of the engine that runs on workers."""

    model: LogisticModel

    @property
    def problem(self) -> Problem:
        return self.model.problem

    def score(self, fold: int, block: Block, hints: Hints) -> tuple[Floats, Solved]:
        solved = answer(self.model.solve(fold, block, hints), self._rows(fold, block))
        scores = fast.score_block(self.problem, fold, self._response(fold, block, solved.coefs))
        scores[np.isnan(solved.coefs[:, 0, 0])] = np.nan
        return scores, solved

    def fit(self, fold: int, block: Block, latest: Latest | None) -> tuple[Fitted, Any] | None:
        found = answer(self.model.solve_one(fold, block, latest), self._rows(fold, block))
        if found is None:
            return None
        estimator = self.model.as_estimator(found[1])
        return Fitted(self.problem, fold, estimator, "encoded", block.base), found

    def respond(self, block: Block) -> LogitResponse | None:
        coefs = answer(self.model.solve(FOLD, block, Hints()), self._rows(FOLD, block)).coefs
        return None if np.isnan(coefs).any() else self._response(FOLD, block, coefs)

    def _rows(self, fold: int, block: Block) -> Rows:
        problem = self.problem
        labels = problem.cached(
            "labels", fold, lambda: self.model.labels(fold, problem.folds[fold].train)
        )
        return self.model.rows(labels, fast.design_of(problem, fold).train, block)

    def _response(self, fold: int, block: Block, coefs: Floats) -> LogitResponse:
        return self.model.respond(fast.design_of(self.problem, fold).test, block, coefs)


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
        solver = _Solver(LogisticModel.of(problem))
        return cls(solver, (yield from fast.survey_folds(problem)))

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
