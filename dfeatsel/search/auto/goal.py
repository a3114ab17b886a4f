"""What is asked for: the smallest subset of an allowed size that gives up little of the score."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from dfeatsel.core.arrays import Floats, Subset
from dfeatsel.search.choice import Candidate, TieRule

# By default, this share of what the best subset gains over no features may be given up.
DEFAULT_SHARE = 0.005
C = TypeVar("C", bound=Candidate)


@dataclass(frozen=True)
class Goal:
    min_size: int
    max_size: int
    fixed: Subset
    # In the metric's units. None leaves it to the search, which then allows for noise.
    max_loss: float | None

    def tolerance(self, best: float, baseline: float) -> float:
        if self.max_loss is not None:
            return self.max_loss
        return DEFAULT_SHARE * max(float(np.nan_to_num(best - baseline)), 0.0)

    def choose(
        self, candidates: Sequence[C], baseline: float, leeway: Callable[[C, C], float]
    ) -> C:
        """`leeway` is what a candidate may lose against the best, on top of the tolerance."""
        allowed = [c for c in candidates if self.min_size <= len(c.subset) <= self.max_size]
        # Only a search that ran out of time has none of an allowed size.
        allowed = allowed or [min(candidates, key=lambda c: abs(len(c.subset) - self.max_size))]
        scored = [c for c in allowed if not np.isnan(c.score)] or allowed[:1]
        best = max(scored, key=lambda c: c.score)
        ties = TieRule(baseline)
        bar = best.score - self.tolerance(best.score, baseline) - ties.margin(best.score)
        within = [c for c in scored if c.score + leeway(c, best) >= bar] or [best]
        size = min(len(c.subset) for c in within)
        winner = ties.smallest_best([c for c in within if len(c.subset) == size])
        return next(c for c in within if c is winner)

    def step_down(self, size: int, share: float) -> int:
        """The next size to try, which never skips a limit."""
        smaller = min(round(size * share), size - 1)
        return max(smaller, self.max_size if size > self.max_size else self.min_size)

    def top(self, importance: Floats, size: int) -> Subset:
        """The fixed features, and the most important others."""
        importance = importance.copy()
        importance[list(self.fixed)] = np.inf
        return tuple(np.sort(np.argsort(-importance, kind="stable")[:size]).tolist())
