"""The last rounds, in which every fold fits the same subset and held-out loss ranks it."""

from abc import ABC, abstractmethod
from typing import Generic

import numpy as np

from dfeatsel.core.arrays import Subset
from dfeatsel.core.plans import Plan
from dfeatsel.search.auto.goal import DEFAULT_SHARE, C, Goal
from dfeatsel.search.auto.residuals import is_find
from dfeatsel.search.auto.screening import Screening

# Standard errors that a smaller subset may lose, where screening found the rest to be noise.
_FOR_NOISE = 2.5


class FinalRounds(ABC, Generic[C]):
    """Its `tried` grows as it runs, so it holds the completed rounds if time runs out."""

    def __init__(self, goal: Goal, screening: Screening) -> None:
        self.goal, self.screening = goal, screening
        self.is_default = goal.max_loss is None
        self.tried: list[C] = []
        # The scores of sizes at which each fold had its own subset.
        self.screened: list[C] = []
        self.baseline = self.n_rows = np.nan
        self.has_signal = True
        # Features beyond so many are noise, as far as screening can tell.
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
        """Screened sizes beyond the final rounds' count only against a `max_loss` that was given.

        Otherwise one of them would often win by luck, for screening found it no better.
        """
        return self.tried if self.is_default else self._larger() + self.tried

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
        """Luck can favour features that are noise, the more so with few groups or times."""
        if not self.is_default:
            return 0.0
        n_errors = _FOR_NOISE if len(candidate.subset) >= self.n_used else 0.0
        return max(n_errors, self.screening.rounds.facts.are_dependent) * self.error(
            candidate, best
        )

    def with_finds(self, subset: Subset, candidates: Subset, **bar: float) -> Plan[Subset]:
        """Add the dropped features that explain the subset's residuals, as a sample may hide."""
        rounds, others = self.screening.rounds, tuple(sorted({*candidates} - {*subset}))
        if not others:
            return subset
        call = rounds.folds[-1], subset, others
        (effects,) = yield from rounds.run(rounds.trials.look_back, [call])
        # A feature adds about the share of the residuals that it explains to the evidence of a row.
        bar_per_row = self.screening.evidence_per_row(DEFAULT_SHARE * self.screening.gain / 2)
        finds = np.flatnonzero(is_find(effects[:, 0], **bar) & (effects[:, 1] > bar_per_row))
        room = max(self.goal.max_size - len(subset), 0)
        finds = finds[np.argsort(-effects[finds, 1], kind="stable")][
            : min(max(len(subset) // 4, 3), room)
        ]
        return tuple(sorted([*subset, *(others[at] for at in finds)]))
