"""The final rounds with the default trees, which rank features by their held-out loss."""

import numpy as np

from dfeatsel.core.arrays import Floats, Subset
from dfeatsel.core.plans import Plan, together
from dfeatsel.search.auto.final import FinalRounds
from dfeatsel.search.auto.goal import Goal
from dfeatsel.search.auto.residuals import is_significant
from dfeatsel.search.auto.rounds import Round
from dfeatsel.search.auto.screening import MEMORY, Screening
from dfeatsel.search.auto.trials import GAIN_WEIGHT, SCREENING_ROWS, shares

_SHARE_KEPT, _MOST_ROWS = 0.75, 200_000
# With groups or time, shuffling can mislead, so a subset this small is refitted without each.
_ONE_BY_ONE = 8
# For each 1% of the gain that a score is uncertain by, a quarter more features are kept.
_CAUTION, _MOST_BY_CAUTION = 25, 24
# The trees barely detect a feature whose chi-squared statistic is below the first of these, and
# often miss one below the second.
_FAINT, _INVISIBLE = 100, 30


class WithTrees(FinalRounds[Round]):
    def __init__(self, goal: Goal, screening: Screening) -> None:
        super().__init__(goal, screening)
        self._rounds = screening.rounds
        self._fewest = 0
        # What shuffling each feature cost, when that was last measured.
        self._costs: dict[int, float] = {}
        # With groups or time: what shuffling each feature cost in each small subset.
        self._costs_in: dict[Subset, dict[int, float]] = {}
        # For each subset that was measured, its features from the first to go to the last.
        self._orders: dict[Subset, list[int]] = {}

    def run(self, candidates: Subset) -> Plan[None]:
        goal, screening = self.goal, self.screening
        are_dependent = self._rounds.facts.are_dependent
        self.screened = [cut.round for cut in screening.cuts]
        # Enough rows to see clearly a feature that is worth the tolerance, and no more.
        self._per_row = screening.evidence_per_row(screening.tolerance)
        self._most_rows = int(
            np.clip(round(_FAINT / self._per_row, -3), SCREENING_ROWS, _MOST_ROWS)
        )
        self._empty = yield from self._judge(())
        self.baseline, self.n_rows = self._empty.score, self._empty.n_rows
        has_signal = screening.finds_signal() or goal.min_size > len(goal.fixed)
        if has_signal or are_dependent:
            self.n_used = screening.n_used()
            is_cautious = self.allows_for_noise and not are_dependent
            if is_cautious and screening.is_noisy():
                self._keep_at_least((yield from self._n_with_evidence(candidates)))
            subset = screening.survivors(max(self._fewest, _ONE_BY_ONE if are_dependent else 0))
            yield from self._eliminate(subset)
            yield from self._try_far_fewer()
            if is_cautious:
                self._allow_for_noise()
            yield from self._try_skipped_size()
            yield from self._look_back(candidates)
            # A drifting feature can spoil every fold of the screening. The test rows have since
            # helped to choose the subset, so it must beat no features by more.
            has_signal = has_signal or self.choose().beats(self._empty.losses, 3)
        if not has_signal:
            yield from self._judge(goal.fixed)
            self.has_signal = False

    def eligible(self) -> list[Round]:
        return [each for each in super().eligible() if len(each.subset) >= self._fewest]

    def error(self, one: Round, other: Round) -> float:
        return one.error_against(other.losses) * self._score_per_loss(other)

    def leeway(self, candidate: Round, best: Round) -> float:
        leeway, costs = super().leeway(candidate, best), self._costs_in.get(best.subset)
        if not (self.allows_for_noise and costs and {*candidate.subset} < {*best.subset}):
            return leeway
        # Dropping features truly costs no more than shuffling them. Any loss beyond is luck.
        cost = sum(max(costs[feature], 0) for feature in {*best.subset} - {*candidate.subset})
        return leeway + max(best.score - candidate.score - cost * self._score_per_loss(best), 0)

    def _score_per_loss(self, at: Round) -> float:
        """Converts the trees' own loss to the units of the user's metric."""
        saved = self._empty.loss - at.loss
        return (at.score - self.baseline) / saved if saved > 0 else 0.0

    def _larger(self) -> list[Round]:
        # Scores from a sample cannot be compared with those from all rows.
        return [each for each in super()._larger() if each.n_rows >= self.n_rows]

    def _n_with_evidence(self, candidates: Subset) -> Plan[int]:
        """The features that the trees use, or most of those that tell something alone."""
        rounds = self._rounds
        calls = [(rounds.folds[0], candidates)]
        (neg_log_p,) = yield from rounds.run(rounds.trials.rank_singly, calls)
        n_telling = int(is_significant(neg_log_p).sum())
        return min(max(self.n_used, n_telling - 2), _MOST_BY_CAUTION)

    def _allow_for_noise(self) -> None:
        """Of many noisy scores, some small subset's is high by luck. So keep a few more features
        than the scores ask for, if the trees really use them."""
        size = len(self.choose().subset)
        extra = min(round(size * _CAUTION * self.screening.noise(self.tried[1:])), size // 2)
        largest = max(map(len, self._orders), default=0)
        self._keep_at_least(min(size + extra, self.n_used, max(_MOST_BY_CAUTION, size), largest))

    def _keep_at_least(self, size: int) -> None:
        self._fewest = max(self._fewest, min(size, self.goal.max_size))

    def _judge(self, subset: Subset) -> Plan[Round]:
        known = next((each for each in self.tried if each.subset == subset), None)
        if known is None:
            rounds = self._rounds
            shuffles = rounds.facts.are_dependent and bool(subset)
            found = yield from rounds.on_each_fold(
                rounds.trials.judge, subset, self._most_rows, shuffles
            )
            self.tried.append(known := rounds.gather(subset, found))
            if shuffles:
                costs = np.mean([each["costs"] for each in found], axis=0)
                self._costs_in[subset] = dict(zip(subset, costs.tolist(), strict=True))
        return known

    def _eliminate(self, subset: Subset) -> Plan[None]:
        goal, rounds = self.goal, self._rounds
        (correlations,) = yield from rounds.run(rounds.trials.correlations, [(subset,)])
        first, importance, n_worse = np.array(subset), np.zeros(len(subset)), 0
        while not (rounds.facts.are_dependent and len(subset) <= _ONE_BY_ONE):
            at, size = first.searchsorted(subset), len(subset)
            found = yield from rounds.on_each_fold(
                rounds.trials.judge, subset, self._most_rows, True
            )
            self.tried.append(latest := rounds.gather(subset, found))
            costs, gains = (np.mean([each[key] for each in found], 0) for key in ("costs", "gains"))
            importance[at] = MEMORY * importance[at] + shares(costs) + GAIN_WEIGHT * gains
            self._costs.update(zip(subset, costs.tolist(), strict=True))
            order = _weakest_first(importance[at], correlations[np.ix_(at, at)])
            self._orders[subset] = [subset[i] for i in order if subset[i] not in goal.fixed]
            chosen = self.choose()
            n_worse = n_worse + 1 if len(chosen.subset) > size else 0
            is_past_best = n_worse == 2 or (n_worse and chosen.beats(latest.losses, 2))
            if is_past_best or size <= max(goal.min_size, self._fewest, 1):
                return
            subset = self._shrunk(subset, max(goal.step_down(size, _SHARE_KEPT), self._fewest))
        yield from self._drop_one_by_one(subset)

    def _drop_one_by_one(self, subset: Subset) -> Plan[None]:
        yield from self._judge(subset)
        while len(subset) > max(self.goal.min_size, 1):
            # Among equals, the later column goes.
            free = [feature for feature in subset[::-1] if feature not in self.goal.fixed]
            smaller = yield from together(
                self._judge(tuple(f for f in subset if f != feature)) for feature in free
            )
            subset = max(smaller, key=lambda each: np.nan_to_num(each.score, nan=-np.inf)).subset

    def _try_far_fewer(self) -> Plan[None]:
        """Show what a far smaller subset would cost. If nothing, luck ended the elimination."""
        while self._orders:
            smallest = min((each.subset for each in self.tried if each.subset), key=len)
            if smallest not in self._orders or len(smallest) // 3 <= len(self.goal.fixed):
                return
            fewer = yield from self._judge(self._shrunk(smallest, len(smallest) // 3))
            if fewer is not self.choose():
                return
            yield from self._eliminate(fewer.subset)

    def _try_skipped_size(self) -> Plan[None]:
        """Try a size between the answer's and the next smaller one that was tried."""
        chosen, sizes = self.choose().subset, [len(each.subset) for each in self.tried]
        below = max((size for size in sizes if size < len(chosen)), default=0)
        between = self._fewest if self._fewest > below else (len(chosen) + below + 1) // 2
        if chosen in self._orders and max(self.goal.min_size, 1) <= between < len(chosen):
            yield from self._judge(self._shrunk(chosen, between))

    def _look_back(self, candidates: Subset) -> Plan[None]:
        """Try the dropped features that explain the answer's residuals, while they help."""
        is_cautious = self.allows_for_noise and not self._rounds.facts.are_dependent
        while len((chosen := self.choose()).subset) < self.goal.max_size:
            if is_cautious and self._has_faint_tail(chosen):
                wider = yield from self.with_missed_features(chosen.subset, candidates, n_false=1.0)
                if not chosen.beats((yield from self._judge(wider)).losses, 2):
                    self._keep_at_least(len(wider))
                return
            wider = yield from self.with_missed_features(chosen.subset, candidates)
            if any(each.subset == wider for each in self.tried):
                return
            yield from self._judge(wider)
            if is_cautious:
                # That is evidence against noise which screening did not have.
                self.n_used = max(self.n_used, len(wider))

    def _has_faint_tail(self, chosen: Round) -> bool:
        """Whether a feature that is worth `max_loss` could be too faint for the trees to show.

        That is likely only if all that they use are chosen, and the weakest is itself faint. Less
        evidence then does for the next.
        """
        weakest = min((self._costs.get(feature, np.inf) for feature in chosen.subset), default=0)
        # Shuffling a feature costs twice what dropping it does.
        is_faint = chosen.n_rows * self.screening.evidence_per_row(weakest / 2) < _FAINT
        could_hide = chosen.n_rows * self._per_row < _INVISIBLE
        return bool(is_faint and could_hide and len(chosen.subset) >= self.n_used)

    def _shrunk(self, subset: Subset, size: int) -> Subset:
        return tuple(sorted({*subset} - {*self._orders[subset][: len(subset) - size]}))


def _weakest_first(importance: Floats, correlations: Floats) -> list[int]:
    """Positions in the order to drop them. A feature that others repeat counts for less.

    Shuffling one of two near-copies costs much, though dropping it would cost nothing.
    """
    importance, left, order = importance.copy(), list(range(len(importance)))[::-1], []
    inverse = np.linalg.inv(correlations + 1e-4 * np.eye(len(left)))
    while left:
        # The share of each feature's variance that the others cannot predict.
        own_share = np.minimum(1 / inverse.diagonal()[left], 1)
        worth = np.minimum(importance[left], importance[left] * own_share**0.25)
        order.append(gone := left.pop(int(worth.argmin())))
        if left:
            heir = left[int(np.abs(correlations[gone, left]).argmax())]
            importance[heir] += max(importance[gone], 0) * correlations[gone, heir] ** 2
            inverse -= np.outer(inverse[gone], inverse[gone]) / inverse[gone, gone]
    return order
