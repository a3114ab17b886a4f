"""The last rounds with the user's estimator, which decides the size and has the last word."""

import numpy as np
from scipy import stats

from dfeatsel.core.arrays import Floats, Subset
from dfeatsel.core.plans import Plan, together
from dfeatsel.evaluation.evaluator import Evaluator
from dfeatsel.results.candidate_scores import STAY, moved
from dfeatsel.results.selection import standard_error
from dfeatsel.search.auto.final import FinalRounds
from dfeatsel.search.auto.goal import Goal
from dfeatsel.search.auto.screening import Screening
from dfeatsel.search.choice import Candidate

# Each step tries dropping so many of the weakest features, one at a time. With no more candidates
# than this, the estimator starts from all of them.
_AT_ONCE = 24


class WithOwnModel(FinalRounds[Candidate]):
    def __init__(self, goal: Goal, screening: Screening, evaluator: Evaluator) -> None:
        super().__init__(goal, screening)
        self._evaluator = evaluator
        # By feature: the trees' importance, and what the estimator last lost without it.
        self._importance: Floats = np.zeros(screening.rounds.n_features)
        self._harms: Floats = np.zeros(screening.rounds.n_features)

    def run(self, candidates: Subset) -> Plan[None]:
        goal, cuts = self.goal, self.screening.cuts
        empty = yield from self._judge(())
        self.baseline = empty.score
        self.n_rows = max(fold.n_train for fold in self._evaluator.problem.folds)
        self.screened = yield from together(map(self._judge_cut, range(len(cuts))))
        if not (self._finds_signal(empty) or goal.min_size > len(goal.fixed)):
            yield from self._judge(goal.fixed)
            self.has_signal = False
            return
        if self.screening.finds_signal():
            self.n_used = self.screening.n_used()
        adequate = Goal(goal.min_size, len(candidates), goal.fixed, goal.max_loss).choose(
            self.screened, self.baseline, self.leeway
        )
        size = min(len(adequate.subset), goal.max_size)
        cut = [cut for cut in cuts if cut.size > size or cut is cuts[0]][-1]
        self._importance = cut.importance
        subset = candidates if len(candidates) <= _AT_ONCE else cut.round.subset
        subset = yield from self.with_missed_features(subset, candidates)
        while (smaller := (yield from self._step(subset))) != subset:
            subset = smaller
        # A few smaller sizes show what they would cost.
        sizes = {len(subset) // 2, len(subset) // 5} - {*range(len(goal.fixed) or 1)}
        order = self._weakest_first(subset)
        yield from together(self._judge_without(subset, order[: len(subset) - n]) for n in sizes)

    def error(self, one: Candidate, other: Candidate) -> float:
        return float(np.nan_to_num(standard_error(one.by_fold - other.by_fold)))

    def _finds_signal(self, empty: Candidate) -> bool:
        """The trees' evidence is the sharper, but the estimator may see what they cannot."""
        best = max(self.screened, key=lambda each: np.nan_to_num(each.score, nan=-np.inf))
        if np.isnan(best.score - empty.score) or self.screening.finds_signal():
            return True
        bar = stats.t.isf(0.01, max(len(best.by_fold) - 1, 1)) * self.error(best, empty)
        return bool(best.score - empty.score > bar > 0)

    def _judge(self, subset: Subset) -> Plan[Candidate]:
        scores = yield from self._evaluator.score(subset, [STAY])
        self.tried.append(Candidate(subset, scores.by_fold[0]))
        return self.tried[-1]

    def _judge_cut(self, number: int) -> Plan[Candidate]:
        """Each fold is scored on the features that its own training rows kept."""
        cut, whole = self.screening.cuts[number], self._evaluator
        parts = [whole.on_folds([fold]) for fold in whole.folds]
        scores = yield from together(
            part.score(self.goal.top(standing, cut.size), [STAY])
            for part, standing in zip(parts, cut.standing, strict=True)
        )
        whole.history += [step_scores for part in parts for step_scores in part.history]
        return Candidate(cut.round.subset, np.array([each.by_fold[0, 0] for each in scores]))

    def _judge_without(self, subset: Subset, dropped: list[int]) -> Plan[Candidate]:
        return (yield from self._judge(tuple(sorted({*subset} - {*dropped}))))

    def _weakest_first(self, subset: Subset) -> list[int]:
        free = {*subset} - {*self.goal.fixed}
        return sorted(free, key=lambda at: (self._harms[at], self._importance[at], -at))

    def _step(self, subset: Subset) -> Plan[Subset]:
        """Try dropping each weak feature, and then dropping several harmless ones at once."""
        goal, size = self.goal, len(subset)
        n_tried = max(_AT_ONCE, size // 3) if size > goal.min_size else 0
        free = self._weakest_first(subset)[:n_tried]
        moves = [STAY, *sorted(free)]
        scores = yield from self._evaluator.score(subset, moves)
        whole, *others = map(Candidate, (moved(subset, move) for move in moves), scores.by_fold)
        self.tried += [whole, *others]
        top = np.fmax.reduce([each.score for each in (whole, *others)])
        self._harms[moves[1:]] = np.nan_to_num([top - each.score for each in others], nan=np.inf)
        bar = whole.score - goal.tolerance(top, self.baseline)
        n_harmless = sum(not each.score + self.leeway(each, whole) < bar for each in others)
        most = min(max(n_harmless, size - goal.max_size), len(free), size - goal.min_size)
        order = [feature for feature in self._weakest_first(subset) if feature in free]
        counts = sorted({*np.linspace(0, most, 7).round().astype(int).tolist()} - {0})
        smaller = yield from together(self._judge_without(subset, order[:n]) for n in counts)
        if size - most > goal.max_size:
            return smaller[-1].subset
        chosen = goal.choose([c for c in self.tried if c.subset], self.baseline, self.leeway).subset
        return chosen if len(chosen) < size else subset
