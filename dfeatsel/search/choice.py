"""Comparing scores, and choosing a size from the best subset of each."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dfeatsel.core.arrays import Floats, Subset
from dfeatsel.results.selection import standard_error


@dataclass(frozen=True)
class Candidate:
    subset: Subset
    by_fold: Floats

    @cached_property
    def score(self) -> float:
        """NaN if it failed in any fold."""
        return float(self.by_fold.mean())


class TieRule:
    """Scores that differ only by rounding are equal, so that rounding never decides."""

    def __init__(self, baseline: float = np.nan) -> None:
        # An error of zero has no digits of its own; the error with no features gives a scale.
        self._floor = 1e-13 * abs(baseline) if np.isfinite(baseline) else 0.0

    def margin(self, score: float) -> float:
        return 1e-10 * abs(score) + self._floor

    def beats(self, score: float, other: float) -> bool:
        """A failure beats nothing, and any score beats a failure."""
        return not np.isnan(score) and not score <= other + self.margin(other)

    def best(self, scores: Floats) -> list[int]:
        """The positions of the scores that tie for the highest. Empty if all failed."""
        top = np.fmax.reduce(scores)
        return np.flatnonzero(scores >= top - self.margin(top)).tolist()

    def smallest_best(self, candidates: list[Candidate]) -> Candidate:
        tied = self.best(np.array([candidate.score for candidate in candidates])) or [0]
        return min((candidates[at] for at in tied), key=_size_then_columns)

    def parsimonious(self, candidates: list[Candidate]) -> Candidate:
        """The smallest within one standard error of the best."""
        best = self.smallest_best(candidates)
        bar = best.score - np.nan_to_num(standard_error(best.by_fold))
        return min([best, *(c for c in candidates if c.score >= bar)], key=_size_then_columns)


def _size_then_columns(candidate: Candidate) -> tuple[int, Subset]:
    return len(candidate.subset), candidate.subset
