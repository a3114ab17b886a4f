"""Try to drop each feature, the least important first, and keep the drop if it costs little."""

from dataclasses import dataclass, field

import numpy as np

from dfeatsel.core.arrays import Subset
from dfeatsel.core.errors import FitError, OutOfTime
from dfeatsel.core.plans import Plan, together
from dfeatsel.results.candidate_scores import STAY, moved
from dfeatsel.search.choice import Candidate, TieRule
from dfeatsel.search.elimination import Read, most_important_first
from dfeatsel.search.sequential import Score, SearchOutcome

# The default `tol`, as a share of what all the features add to the score with none.
_NEGLIGIBLE = 0.001


@dataclass
class Pruning:
    n_features: int
    fixed: Subset
    tol: float | None
    rerank: bool
    patience: int | None
    # For each feature tried: the change in score without it, and whether it was dropped.
    tried: dict[int, tuple[float, bool]] = field(default_factory=dict)
    path: list[Candidate] = field(default_factory=list)
    baseline: float = np.nan

    def run(self, score: Score, read: Read) -> Plan[SearchOutcome]:
        try:
            reason = yield from self._prune(score, read)
        except OutOfTime:
            reason = "max_time"
        if not self.path:
            return SearchOutcome.unscored(tuple(range(self.n_features)), reason)
        return SearchOutcome(self.path[-1], self.path, self.baseline, reason)

    def _prune(self, score: Score, read: Read) -> Plan[str]:
        everything = tuple(range(self.n_features))
        empty, full = yield from together([score((), [STAY]), score(everything, [STAY])])
        if full.causes:
            raise FitError(f"The model with all the features has no score. {full.causes[0]}")
        self.baseline = float(empty.by_fold.mean())
        current, ties = Candidate(everything, full.by_fold[0]), TieRule(self.baseline)
        self.path.append(current)
        gain = np.nan_to_num(abs(current.score - self.baseline))
        tol = _NEGLIGIBLE * gain if self.tol is None else self.tol
        queue: list[int] | None = None
        n_refused = 0
        while len(self.tried) < self.n_features - len(self.fixed):
            if queue is None:
                importances = (yield from read(current.subset)).mean
                order = most_important_first(current.subset, importances, self.fixed)
                queue = [f for f in order[len(self.fixed) :] if f not in self.tried]
            feature = queue.pop()
            scores = yield from score(current.subset, [feature])
            without = Candidate(moved(current.subset, feature), scores.by_fold[0])
            is_dropped = not ties.beats(current.score - tol, without.score)
            self.tried[feature] = without.score - current.score, is_dropped
            if is_dropped:
                current, queue = without, None if self.rerank else queue
                self.path.append(current)
            elif (n_refused := n_refused + 1) == self.patience:
                return "a drop was refused"
        return "all features tried"
