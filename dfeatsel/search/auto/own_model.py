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

# So many features are tried without, each alone, in one step. Up to that many are never cut.
_AT_ONCE = 24


class WithOwnModel(FinalRounds[Candidate]):
    def __init__(self, goal: Goal, screening: Screening, evaluator: Evaluator) -> None:
        super().__init__(goal, screening)
        self._evaluator = evaluator
        # The trees' ranking, and then what the estimator lost without each feature.
        self._worth: Floats = np.zeros(screening.rounds.n_features)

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
        adequate = Goal(goal.min_size, len(candidates), goal.fixed, goal.max_loss).choose(
            self.screened, self.baseline, self.leeway
        )
        size = min(len(adequate.subset), goal.max_size)
        cut = [cut for cut in cuts if cut.size > size or cut is cuts[0]][-1]
        self._worth = cut.importance.argsort(kind="stable").argsort() * 1e-300
        subset = candidates if len(candidates) <= _AT_ONCE else cut.round.subset
        subset = yield from self.with_finds(subset, candidates)
        while (smaller := (yield from self._step(subset))) != subset:
            subset = smaller
        small = {len(subset) // 2, len(subset) // 5} - {*range(len(goal.fixed) or 1)}
        yield from together(self._judge(self._strongest(subset, n)) for n in sorted(small))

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

    def _step(self, subset: Subset) -> Plan[Subset]:
        """Drop the weakest features each alone, and then those that did no harm together."""
        goal = self.goal
        # Among equals, the later column goes.
        free = [feature for feature in subset[::-1] if feature not in goal.fixed]
        free = sorted(free, key=self._worth.__getitem__)[: max(_AT_ONCE, len(subset) // 3)]
        free = sorted(free, reverse=True) if len(subset) > goal.min_size else []
        scores = yield from self._evaluator.score(subset, [STAY, *free])
        whole, *others = map(Candidate, (moved(subset, m) for m in [STAY, *free]), scores.by_fold)
        self.tried += [whole, *others]
        top = np.fmax.reduce([each.score for each in (whole, *others)])
        # Rounded, so that only a real difference outweighs the order of the columns.
        scale = abs(top - np.nan_to_num(self.baseline)) or 1.0
        harms = np.nan_to_num([round((top - each.score) / scale, 9) for each in others], nan=np.inf)
        self._worth[free] = harms
        order = [free[at] for at in harms.argsort(kind="stable")]
        bar = (np.nan_to_num(top - whole.score) + goal.tolerance(top, self.baseline)) / scale
        leeways = [self.leeway(each, whole) / scale for each in others]
        n_harmless = max(int((harms <= bar + np.array(leeways)).sum()), len(subset) - goal.max_size)
        most = min(n_harmless, len(order), len(subset) - goal.min_size)
        counts = sorted({*np.linspace(0, most, 7).round().astype(int).tolist()} - {0, 1})
        jointly = yield from together(
            self._judge(tuple(sorted({*subset} - {*order[:count]}))) for count in counts
        )
        if len(subset) - most > goal.max_size:
            return (jointly or [min(others, key=lambda each: -each.score)])[-1].subset
        chosen = goal.choose([c for c in self.tried if c.subset], self.baseline, self.leeway).subset
        return chosen if len(chosen) < len(subset) else subset

    def _strongest(self, subset: Subset, size: int) -> Subset:
        return self.goal.top(
            np.where(np.isin(range(len(self._worth)), subset), self._worth, -np.inf), size
        )
