"""Add and drop features by a test or an information criterion."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from dfeatsel.core.arrays import Floats, Subset
from dfeatsel.core.errors import OutOfTime
from dfeatsel.core.plans import Job, JobKind, Plan
from dfeatsel.core.ties import rank_order
from dfeatsel.evaluation.evaluator import Evaluator
from dfeatsel.results.candidate_scores import STAY, moved
from dfeatsel.search.likelihood import fit_moves


@dataclass(frozen=True)
class Tests:
    """By move: the test between the subsets with and without the feature, and the criteria of
    the subset that the move leads to."""

    moves: list[int]
    statistic: Floats
    p_value: Floats
    aic: Floats
    bic: Floats


@dataclass
class Stepwise:
    evaluator: Evaluator
    binomial: bool
    criterion: str
    p_enter: float
    p_remove: float
    # The subsets passed through, and for each move its feature, and its action and `Tests` figures.
    path: list[Subset] = field(default_factory=list)
    steps: list[tuple[int, tuple[Any, ...]]] = field(default_factory=list)

    def run(self, fixed: Subset) -> Plan[str]:
        self.path.append(fixed)
        choose = self._by_p_value if self.criterion == "pvalue" else self._by_information
        with suppress(OutOfTime):
            while True:
                subset = self.path[-1]
                # No move may lead back to an earlier subset, so the search cannot cycle.
                seen = [{*subset} ^ {*earlier} for earlier in self.path]
                banned = {*fixed, *(move for other in seen if len(other) == 1 for move in other)}
                n_features = len(self.evaluator.problem.features)
                moves = [move for move in range(n_features) if move not in banned]
                tests = yield from self._test(subset, [STAY, *moves])
                if (at := choose(subset, tests)) is None:
                    return "no step meets the criterion"
                move = tests.moves[at]
                self.path.append(moved(subset, move))
                action = "drop" if move in subset else "add"
                figures = tests.statistic[at], tests.p_value[at], tests.aic[at], tests.bic[at]
                self.steps.append((move, (action, *figures)))
        return "max_time"

    def _by_p_value(self, subset: Subset, tests: Tests) -> int | None:
        drops = np.isin(tests.moves, subset)
        weak = np.flatnonzero(drops & (tests.p_value > self.p_remove))[::-1]
        if len(weak):
            return int(weak[rank_order(tests.p_value[weak])[0]])
        strong = np.flatnonzero(~drops & (tests.p_value < self.p_enter))
        if not len(strong):
            return None
        # P-values below the smallest float are all zero; the likelihood still tells them apart.
        vanished = strong[tests.p_value[strong] < 1e-300]
        if len(vanished):
            return int(vanished[rank_order(-tests.aic[vanished])[0]])
        return int(strong[rank_order(-np.log(tests.p_value[strong]))[0]])

    def _by_information(self, subset: Subset, tests: Tests) -> int | None:
        gains = getattr(tests, self.criterion)[0] - getattr(tests, self.criterion)
        drops = np.isin(tests.moves, subset)
        # In this order, a tie drops rather than adds, and keeps the earlier column.
        options = np.append(np.flatnonzero(drops)[::-1], np.flatnonzero(~drops))
        # A gain that is zero but for rounding allows a drop, and not an addition.
        options = options[gains[options] > np.where(drops[options], -1e-7, 1e-7)]
        return int(options[rank_order(gains[options])[0]]) if len(options) else None

    def _test(self, subset: Subset, moves: list[int]) -> Plan[Tests]:
        problem, size = self.evaluator.problem, 16 if self.binomial else 4096
        blocks = [moves[start : start + size] for start in range(0, len(moves), size)]
        kind = JobKind("stepwise", "either", problem.timing_key)
        method = "stepwise selection" + " in the binomial family" * self.binomial
        (rows,) = yield from self.evaluator.compressed(method, adds_up=not self.binomial)
        fit = partial(fit_moves, problem, self.binomial, rows, subset)
        jobs = [Job(kind, partial(fit, block), len(block), len(block)) for block in blocks]
        what = "stepwise", self.binomial, subset, moves
        answers = yield from self.evaluator.compute(what, jobs, range(len(jobs)))
        deviances, ranks = (np.concatenate([answer[part] for answer in answers]) for part in (0, 1))
        n_rows = answers[0][2]

        # `between` and `within` are the F test's two degrees of freedom.
        change, between = np.abs(deviances - deviances[0]), np.abs(ranks - ranks[0])
        within = n_rows - 1 - np.maximum(ranks, ranks[0])
        testable = (between > 0) & (within > 0)
        between, within = np.maximum(between, 1), np.maximum(within, 1)
        if self.binomial:
            statistic = change * testable
            p_value = special.chdtrc(between, statistic)
        else:
            statistic = np.expm1(change / n_rows) * within / between * testable
            p_value = special.fdtrc(between, within, statistic)
        # A model with as many parameters as rows fits anything.
        deviances = np.where(ranks + 1 < n_rows, deviances, np.inf)
        aic, bic = (deviances + cost * (ranks + 1) for cost in (2, np.log(n_rows)))
        return Tests(moves, statistic, p_value, aic, bic)
