"""The last rounds, in which every fold fits the same subset and held-out loss ranks it."""

from abc import ABC, abstractmethod
from typing import Generic

import numpy as np

from dfeatsel.core.arrays import Subset
from dfeatsel.core.plans import Plan
from dfeatsel.search.auto.goal import C, Goal
from dfeatsel.search.auto.residuals import FALSE_FINDS, is_significant
from dfeatsel.search.auto.screening import ERRORS_FOR_NOISE, Screening


class FinalRounds(ABC, Generic[C]):
    """Its `tried` grows as it runs, so it holds the completed rounds if time runs out."""

    def __init__(self, goal: Goal, screening: Screening) -> None:
        self.goal, self.screening = goal, screening
        self.allows_for_noise = goal.max_loss is None
        self.tried: list[C] = []
        # The scores of sizes at which each fold had its own subset.
        self.screened: list[C] = []
        self.baseline = self.n_rows = np.nan
        self.has_signal = True
        # How many top features the trees use. As far as screening can tell, the rest are noise.
        self.n_used = screening.rounds.n_features

    @property
    def is_decided(self) -> bool:
        """Whether the rounds so far give an answer."""
        return any(each.subset for each in self.tried) or bool(self.tried and not self.has_signal)

    @abstractmethod
    def run(self, candidates: Subset) -> Plan[None]: ...

    @abstractmethod
    def error(self, one: C, other: C) -> float:
        """The standard error of the difference in score."""

    def choose(self) -> C:
        if not self.has_signal:
            return next(each for each in self.tried if each.subset == self.goal.fixed)
        return self.goal.choose(self.eligible(), self.baseline, self.leeway)

    def eligible(self) -> list[C]:
        """Larger subsets from screening are eligible only if the user set `max_loss`.

        Screening found them no better, so they would only ever win by luck.
        """
        return self.tried if self.allows_for_noise else self._larger() + self.tried

    def path(self, chosen: C) -> list[C]:
        """The best subset of each size, largest first."""
        ranked = sorted(
            self._larger() + self.tried, key=lambda c: np.nan_to_num(c.score, nan=-np.inf)
        )
        by_size = {len(each.subset): each for each in (*ranked, chosen)}
        return [by_size[size] for size in sorted(by_size, reverse=True)]

    def _larger(self) -> list[C]:
        largest = max(len(each.subset) for each in self.tried)
        return [each for each in self.screened if len(each.subset) > largest]

    def leeway(self, candidate: C, best: C) -> float:
        """The extra score that a candidate may lose, since luck can favour useless features."""
        if self.allows_for_noise and len(candidate.subset) >= self.n_used:
            return ERRORS_FOR_NOISE * self.error(candidate, best)
        if self.allows_for_noise and self.screening.rounds.facts.are_dependent:
            return self.error(candidate, best)
        return 0.0

    def with_missed_features(
        self, subset: Subset, candidates: Subset, n_false: float = FALSE_FINDS
    ) -> Plan[Subset]:
        """Add back the few dropped features that best explain the subset's residuals."""
        screening, others = self.screening, tuple(sorted({*candidates} - {*subset}))
        if not others:
            return subset
        rounds = screening.rounds
        call = rounds.folds[-1], subset, others
        (effects,) = yield from rounds.run(rounds.trials.look_back, [call])
        neg_log_p, explained = effects.T
        # A feature must be worth half the default `max_loss`. The share of the residuals that it
        # explains is about its chi-squared statistic for each row.
        matters = explained > screening.evidence_per_row(screening.tolerance / 2)
        missed = np.flatnonzero(is_significant(neg_log_p, n_false) & matters)
        n_added = max(min(max(len(subset) // 4, 3), self.goal.max_size - len(subset)), 0)
        best = missed[np.argsort(-explained[missed], kind="stable")][:n_added]
        return tuple(sorted([*subset, *(others[at] for at in best)]))
