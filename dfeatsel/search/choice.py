"""Choosing among scored subsets."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dfeatsel.core.arrays import Floats, Subset
from dfeatsel.core.ties import Tolerance
from dfeatsel.results.selection import standard_error


@dataclass(frozen=True)
class Candidate:
    subset: Subset
    by_fold: Floats

    @classmethod
    def unscored(cls, subset: Subset) -> "Candidate":
        return cls(subset, np.array([np.nan]))

    @cached_property
    def score(self) -> float:
        """NaN if it failed in any fold."""
        return float(self.by_fold.mean())


class TieRule(Tolerance):
    """For scores. Of subsets that tie, the smaller wins, and then the one with earlier columns."""

    def __init__(self, baseline: float = np.nan) -> None:
        # A perfect fit's error is all rounding, so the score with no features gives the scale.
        super().__init__(1e-10, 1e-13 * abs(baseline) if np.isfinite(baseline) else 0.0)

    def smallest_best(self, candidates: list[Candidate]) -> Candidate:
        tied = self.best(np.array([candidate.score for candidate in candidates])) or [0]
        return min((candidates[at] for at in tied), key=size_then_columns)

    def parsimonious(self, candidates: list[Candidate]) -> Candidate:
        """The smallest within one standard error of the best."""
        best = self.smallest_best(candidates)
        bar = best.score - np.nan_to_num(standard_error(best.by_fold))
        return min([best, *(c for c in candidates if c.score >= bar)], key=size_then_columns)


def size_then_columns(candidate: Candidate) -> tuple[int, Subset]:
    """The sort key that breaks ties."""
    return len(candidate.subset), candidate.subset
