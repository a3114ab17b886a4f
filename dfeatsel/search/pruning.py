"""Try to drop each feature, the least important first, and keep the drop if it costs little."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from dfeatsel.core.errors import FitError
from dfeatsel.core.plans import Plan
from dfeatsel.results.candidate_scores import STAY, moved
from dfeatsel.search.base import Search, feature_index
from dfeatsel.search.choice import Candidate
from dfeatsel.search.elimination import MeasureSubset, most_important_first

# The default `tol`, as a share of what all the features add to the score with none.
_NEGLIGIBLE = 0.001


@dataclass
class Pruning(Search):
    measure: MeasureSubset
    measure_name: str
    tol: float | None
    rerank: bool
    patience: int | None
    # For each feature tried: the change in score without it, and whether it was dropped.
    _tried: dict[int, tuple[float, bool]] = field(init=False, default_factory=dict)

    def loop(self) -> Plan[str]:
        scores, fixed = (yield from self.score_moves(self.start, [STAY])), self.features.fixed
        if scores.causes:
            raise FitError(f"The model with all the features has no score. {scores.causes[0]}")
        current = self.best[len(self.start)] = Candidate(self.start, scores.by_fold[0])
        gain = np.nan_to_num(abs(current.score - self.baseline))
        tol = _NEGLIGIBLE * gain if self.tol is None else self.tol
        queue: list[int] | None = None
        n_refused = 0
        while len(self._tried) < len(self.features) - len(fixed):
            if queue is None:
                importances = (yield from self.measure(current.subset)).mean
                order = most_important_first(current.subset, importances, fixed)
                queue = [f for f in order[len(fixed) :] if f not in self._tried]
            feature = queue.pop()
            scores = yield from self.score_moves(current.subset, [feature])
            without = Candidate(moved(current.subset, feature), scores.by_fold[0])
            is_dropped = not self.ties.beats(current.score - tol, without.score)
            self._tried[feature] = without.score - current.score, is_dropped
            if is_dropped:
                current = self.best[len(without.subset)] = without
                queue = None if self.rerank else queue
            elif (n_refused := n_refused + 1) == self.patience:
                return "a drop was refused"
        return "all features tried"

    @property
    def name(self) -> str:
        return f"pruning by {self.measure_name}"

    def count_candidates(self) -> int:
        return len(self.features) + 2

    def choose(self) -> Candidate:
        return self.best[min(self.best)]

    def tables(self) -> dict[str, pd.DataFrame]:
        index, columns = feature_index(self.features, self._tried), ["score_change", "dropped"]
        return {"score_changes": pd.DataFrame([*self._tried.values()], index, columns)}
