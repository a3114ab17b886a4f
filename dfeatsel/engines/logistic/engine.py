"""The engine for `LogisticRegression`: all candidates of a step are solved together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.linear_model import LogisticRegression

from dfeatsel.core.arrays import Floats, Mask, Subset
from dfeatsel.core.plans import Job, JobKind, Plan
from dfeatsel.engines.base import FastEngine, Fitter, HintedFit, results_or_raise
from dfeatsel.engines.blocks import Block, block_columns, cut_blocks, score_block, scoring_runs_on
from dfeatsel.engines.folds import FoldSummary, fold_data_of, summarise_fold
from dfeatsel.engines.logistic import odd_columns
from dfeatsel.engines.logistic.params import LatestFit, LogisticModel
from dfeatsel.engines.logistic.solver import answer
from dfeatsel.engines.logistic.sums import CompiledRows, Rows
from dfeatsel.engines.logistic.warm_starts import RecentSolutions, Solved, WarmStart
from dfeatsel.engines.params import trial_weights
from dfeatsel.engines.spot_check import FOLD, extreme_subsets, spot_check
from dfeatsel.problem.fitted import FittedModel
from dfeatsel.problem.problem import Problem
from dfeatsel.results.candidate_scores import CandidateScores
from dfeatsel.scoring.predictions import LogitPredictions

# Past this many coefficients, Hessians cost more than the estimator's own fits.
_MOST_COEFFICIENTS = 3000
_MOST_DENSE_BYTES = 1 << 30
# A single fit shares its Hessian with no other, so its limit is lower. It is higher if the fold's
# previous fit, which gives a warm start, had at most `_NEAR` more features.
_MOST_ALONE, _MOST_ALONE_IF_NEAR, _NEAR = 60, 500, 10
# With more columns the kernel's tiles do not fit in the CPU cache, and BLAS is faster.
_MOST_COMPILED = 200
# A job's overhead, and the least job worth splitting. NumPy does about 1e10 of `_cost` a second.
_FIXED_COST, _WORTH_HALVING = 2e6, 1e7
# The work that takes as long as loading the kernel, and how many steps a search is assumed to have.
_WORTH_COMPILING, _STEPS_AHEAD = 1.5e9, 10


@dataclass(frozen=True)
class _Solver:
    """The part of the engine that runs on workers."""

    model: LogisticModel
    compiled: bool = False

    @property
    def problem(self) -> Problem:
        return self.model.problem

    def score(
        self, fold: int, block: Block, warm_start: WarmStart, must_tie: bool
    ) -> tuple[Floats, Solved]:
        solved = answer(
            self.model.solve(fold, block, warm_start, must_tie), self._rows(fold, block)
        )
        scores = score_block(self.problem, fold, self._predictions(fold, block, solved.coefs))
        scores[np.isnan(solved.coefs[:, 0, 0])] = np.nan
        return scores, solved

    def fit(self, fold: int, block: Block, latest: LatestFit | None) -> HintedFit | None:
        found = answer(self.model.solve_one(fold, block, latest), self._rows(fold, block))
        if found is None:
            return None
        estimator = self.model.as_estimator(found[1])
        return FittedModel(self.problem, fold, estimator, "encoded", block.base), found

    def predict(self, block: Block) -> LogitPredictions | None:
        coefs = answer(self.model.solve(FOLD, block, WarmStart()), self._rows(FOLD, block)).coefs
        return None if np.isnan(coefs).any() else self._predictions(FOLD, block, coefs)

    def _rows(self, fold: int, block: Block) -> Rows:
        problem, model = self.problem, self.model
        labels = problem.cached(
            "labels", fold, lambda: model.labels(fold, problem.folds[fold].train)
        )
        kind = CompiledRows if self.compiled and len(block.base) <= _MOST_COMPILED else Rows
        return self.model.rows(labels, fold_data_of(problem, fold).train, block, kind)

    def _predictions(self, fold: int, block: Block, coefs: Floats) -> LogitPredictions:
        return self.model.predict(fold_data_of(self.problem, fold).test, block, coefs)


class Logistic(FastEngine):
    name = "logistic"
    estimators = (LogisticRegression,)
    is_worth_one_fit = False
    tolerance = 1e-5

    def __init__(self, solver: _Solver, by_fold: list[tuple[FoldSummary, Mask, Mask]]) -> None:
        self._solver, self._problem = solver, solver.problem
        # The masks are by design column. Candidates with an outlier are left to refit.
        self._summaries, self._has_outlier, self._has_copy = zip(*by_fold, strict=True)
        self.revision = odd_columns.revision(self._has_outlier, self._has_copy)
        self._recent = [RecentSolutions() for _ in by_fold]
        self._latest_fits: dict[int, Any] = {}
        self._latest_sizes: dict[int, int] = {}
        self._work = 0.0

    @classmethod
    def prepare(cls, problem: Problem) -> Plan[Self]:
        solver = _Solver(LogisticModel.of(problem))
        kind, folds = JobKind("encode", "threads", problem.timing_key), range(len(problem.folds))
        results = yield [Job(kind, partial(_summarise, problem, fold)) for fold in folds]
        return cls(solver, results_or_raise(results))

    @classmethod
    def trial_params(cls, params: dict[str, Any], classes: Any) -> dict[str, Any]:
        # The trial checks that both minimise the same objective, so it takes a precise solver.
        # Whether the user's solver converges is left to the spot check.
        solver = {"solver": "newton-cholesky", "tol": 1e-10, "max_iter": 100}
        return solver | trial_weights(params, classes)

    def fill(self, step: CandidateScores) -> Plan[None]:
        problem = self._problem
        kind = JobKind("logistic", scoring_runs_on(problem, "either"), problem.timing_key)
        places = list(self._blocks(step))
        self._compile_for(sum(self._cost(*place) - _FIXED_COST for place in places), _STEPS_AHEAD)
        jobs = []
        for fold, block in places:
            warm_start = self._recent[fold].warm_start(step.base, block)
            must_tie = bool(block.involves(self._has_copy[fold]).any())
            call = partial(self._solver.score, fold, block, warm_start, must_tie)
            enter = partial(_enter, step, fold, block)
            jobs.append(Job(kind, call, self._cost(fold, block), len(block), enter))
        by_fold: list[list[Solved]] = [[] for _ in self._recent]
        for (fold, _), (_, solved) in zip(places, (yield jobs), strict=True):
            by_fold[fold].append(solved)
        for recent, solutions in zip(self._recent, by_fold, strict=True):
            recent.remember(step, solutions)

    def fitter(self, subset: Subset, fold: int) -> Fitter | None:
        block = Block.of(subset, self._summaries[fold].layout)
        if block is None:
            return None
        n_coefs, is_sparse = self._n_coefs(block), self._summaries[fold].may_be_sparse
        # A small model is solved quickly from any start, and a large one only from a warm start.
        is_near = self._latest_sizes.get(fold, 0) - len(subset) <= _NEAR
        self._latest_sizes[fold] = len(subset)
        most = _MOST_ALONE_IF_NEAR if is_near and not is_sparse else _MOST_ALONE
        if n_coefs > min(most, self._problem.folds[fold].n_train / 2):
            return None
        self._compile_for(self._cost(fold, block))
        return partial(self._solver.fit, fold, block, self._latest_fits.get(fold))

    def note_fit(self, fold: int, hint: Any) -> None:
        self._latest_fits[fold] = hint

    def risky_subsets(self) -> list[Subset]:
        return extreme_subsets(self._summaries[FOLD])

    def spot_check(self, subsets: Sequence[Subset]) -> Plan[None]:
        layout = self._summaries[FOLD].layout
        yield from spot_check(self._problem, layout, subsets, self._solver.predict)

    def _blocks(self, step: CandidateScores) -> Iterator[tuple[int, Block]]:
        n_outputs = len(self._problem.data.classes) - 1
        folds = step.open_folds()
        for number in folds:
            most = block_columns(self._problem.folds[number].n_train * n_outputs)
            blocks = cut_blocks(step, number, self._summaries[number].layout, most)
            for block in self._sorted_out(number, blocks) if self.revision else blocks:
                if not len(block) or self._is_too_large(number, block):
                    continue
                # With an odd number of folds, halving the last keeps pairs of workers busy.
                is_odd_one = number == folds[-1] and len(folds) % 2
                halve = is_odd_one and len(block) > 7 and self._cost(number, block) > _WORTH_HALVING
                yield from ((number, part) for part in block.split(2 if halve else 1))

    def _sorted_out(self, fold: int, blocks: Iterator[Block]) -> Iterator[Block]:
        """Leave out candidates with an outlier. Those with a copy take longer, so they go apart."""
        for block in blocks:
            usable = block.only(~block.involves(self._has_outlier[fold]))
            has_copy = usable.involves(self._has_copy[fold])
            yield from (usable.only(~has_copy), usable.only(has_copy))

    def _compile_for(self, cost: float, n_times: int = 1) -> None:
        """Switch to the kernel once this problem's work repays loading it. The kernel rounds
        differently, so counting earlier runs would make the scores depend on them."""
        if self._work + n_times * cost >= _WORTH_COMPILING:
            self._solver = replace(self._solver, compiled=True)
        self._work += cost

    def _n_coefs(self, block: Block) -> int:
        return block.n_columns * (len(self._problem.data.classes) - 1)

    def _is_too_large(self, fold: int, block: Block) -> bool:
        too_dense = 8 * len(block.base) * self._problem.folds[fold].n_train > _MOST_DENSE_BYTES
        too_wide = self._n_coefs(block) > _MOST_COEFFICIENTS
        return too_wide or (too_dense and self._summaries[fold].may_be_sparse)

    def _cost(self, fold: int, block: Block) -> float:
        n_columns, n_rows = block.n_columns, self._problem.folds[fold].n_train
        return (block.changed.size + n_columns / 4 + 4) * (n_columns + 30) * n_rows + _FIXED_COST


def _summarise(problem: Problem, fold: int) -> tuple[FoldSummary, Mask, Mask] | str:
    summary = summarise_fold(problem, fold)
    if isinstance(summary, str):
        return summary
    design = fold_data_of(problem, fold)
    return summary, odd_columns.outliers_by_values(design), odd_columns.copies(design.train)


def _enter(step: CandidateScores, fold: int, block: Block, result: tuple[Floats, Solved]) -> None:
    step.enter(fold, block.rows, result[0])
