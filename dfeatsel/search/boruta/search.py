"""Counts how often each feature beats the shadows, and confirms or rejects it."""

from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from scipy import stats
from sklearn import get_config

from dfeatsel.core.arrays import Floats, Mask, Subset
from dfeatsel.core.errors import FitError, OutOfTime
from dfeatsel.core.plans import Job, JobKind, Plan
from dfeatsel.evaluation.evaluator import Evaluator
from dfeatsel.search.boruta.iteration import BorutaIteration
from dfeatsel.search.boruta.traits import ROW_SHARE, Traits, find_traits

# Iterations that run side by side between decisions. It is fixed, so the workers do not matter.
_ROUND = 8
# Unless the table is ordinary, a feature must beat the shadows of so many iterations. With few
# independent rows a chance pattern lasts through every sample, and only more shadows can match it.
_POOLED = 3


class Boruta:
    def __init__(self, n_features: int, fixed: Subset, alpha: float, max_iter: int) -> None:
        self._alpha, self._max_iter = alpha, max_iter
        self.hits, self.trials = np.zeros(n_features, int), np.zeros(n_features, int)
        self.totals = np.zeros(n_features)
        self.confirmed: Mask = np.isin(np.arange(n_features), fixed)
        self.rejected: Mask = np.zeros(n_features, bool)
        # How the rows were sampled, for the result's description.
        self.remark = ""

    def run(self, evaluator: Evaluator, iteration: BorutaIteration, is_ordered: bool) -> Plan[str]:
        """Iterate until all features are decided, and return why it stopped."""
        problem, data = evaluator.problem, evaluator.problem.data
        data.table.require_in_memory("Boruta")
        kind, config = JobKind("boruta", "processes", problem.timing_key), get_config()
        evaluator.coordinator.expect(self._max_iter)
        with suppress(OutOfTime):
            survey = partial(find_traits, problem, is_ordered, iteration.is_default_model)
            ((traits, n_distinct),) = yield [Job(JobKind("survey", "threads"), survey)]
            self.remark = _remark(traits, n_distinct, data.table.n_rows, iteration.is_default_model)
            key: list[Any] = [problem.seed, data.groups, *iteration.revisions(problem)]
            key += [] if traits == Traits() else [traits, data.times]
            for first in range(0, self._max_iter, _ROUND):
                if (self.confirmed | self.rejected).all():
                    break
                active = tuple(np.flatnonzero(~self.rejected).tolist())
                numbers = range(first, min(first + _ROUND, self._max_iter))
                run = partial(iteration.run, problem, traits, config, active)
                jobs = [Job(kind, partial(run, n), fits=1, on_crash=_report_crash) for n in numbers]
                found = yield from evaluator.compute((iteration, active, *key), jobs, numbers)
                self._decide(list(active), *_hits(np.array(found), traits))
            is_done = (self.confirmed | self.rejected).all()
            return "all decided" if is_done else "max_iter was reached"
        return "max_time"

    def _decide(self, active: list[int], importances: Floats, is_hit: Mask) -> None:
        self.hits[active] += is_hit.sum(axis=0)
        self.trials[active] += len(importances)
        self.totals[active] += importances.sum(axis=0)
        is_open = ~(self.confirmed | self.rejected)
        # Only confirming is corrected for the number of features: a wrong pick is the worse error.
        alpha, hits, trials = self._alpha, self.hits, self.trials
        too_many = stats.binom.sf(hits - 1, trials, 0.5) < alpha / len(hits)
        too_few = stats.binom.cdf(hits, trials, 0.5) < alpha / self._max_iter * _ROUND
        self.confirmed |= is_open & too_many
        self.rejected |= is_open & too_few


def _hits(found: Floats, traits: Traits) -> tuple[Floats, Mask]:
    """Iterations x features: the importances, and whether each beat the shadows."""
    if traits.is_ordinary:
        return found[:, :-1], found[:, :-1] > found[:, -1:]
    importances, bars, has_faded = found.transpose(1, 0, 2)
    pooled = np.fmax.reduce([np.roll(bars, by, axis=0) for by in range(_POOLED)])
    return importances, (importances > pooled) & (has_faded == 0)


def _remark(traits: Traits, n_distinct: int, n_rows: int, is_default_model: bool) -> str:
    drawn, most = round(ROW_SHARE * n_distinct), traits.most_rows(n_rows, is_default_model)
    if traits.is_ordinary and drawn <= most:
        return ""
    notes = {
        "that favour rare classes": traits.n_rare,
        "by group": traits.has_groups,
        "in blocks of time": traits.is_ordered,
        f"without the {n_rows - n_distinct:,} that repeat another": traits.has_copies,
    }
    size = f", on samples of about {min(drawn, most):,} of {n_rows:,} rows"
    return " ".join([size, *(note for note, applies in notes.items() if applies)])


def _report_crash(cause: str) -> None:
    raise FitError(f"An iteration of Boruta failed. {cause}.")
