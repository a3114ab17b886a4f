"""The last rounds, in which every fold fits the same subset and held-out loss ranks it."""

from abc import ABC, abstractmethod
from typing import Generic

import numpy as np

from dfeatsel.core.arrays import Floats, Subset
from dfeatsel.core.plans import Plan, together
from dfeatsel.search.auto.goal import DEFAULT_SHARE, C, Goal
from dfeatsel.search.auto.residuals import is_find
from dfeatsel.search.auto.rounds import Round, TreeRounds
from dfeatsel.search.auto.screening import Screening
from dfeatsel.search.auto.trials import GAIN_WEIGHT, shares

_SHARE_KEPT, _MEMORY = 0.78, 0.5
# With groups or time, so many features or fewer are each dropped alone, which no drift can fool.
_ONE_BY_ONE = 8
_OVERLAP = 0.25
_MOST_BY_CAUTION = 20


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
        n_errors = 2.5 if len(candidate.subset) >= self.n_used else 0.0
        return max(n_errors, self.screening.rounds.facts.are_dependent) * self.error(
            candidate, best
        )

    def with_finds(self, subset: Subset, candidates: Subset) -> Plan[Subset]:
        """Add the dropped features that explain the subset's residuals, as a sample may hide."""
        rounds, others = self.screening.rounds, tuple(sorted({*candidates} - {*subset}))
        if not others:
            return subset
        call = rounds.folds[-1], subset, others
        (effects,) = yield from rounds.run(rounds.trials.look_back, [call])
        empty, best = self.screening.empty.loss, self.screening.best.loss
        # Half of the tolerance, as a share of what is left to explain.
        matters = effects[:, 1] > DEFAULT_SHARE / 2 * min((empty - best) / (best or 1), 1)
        finds = np.flatnonzero(is_find(effects[:, 0], len(others)) & matters)
        finds = finds[np.argsort(-effects[finds, 1], kind="stable")][: max(len(subset) // 3, 3)]
        return tuple(sorted([*subset, *(others[at] for at in finds)]))


class WithTrees(FinalRounds[Round]):
    def __init__(self, goal: Goal, screening: Screening) -> None:
        super().__init__(goal, screening)
        self._rounds: TreeRounds = screening.rounds
        self._fewest = 0
        # For each subset that was measured, its features from the first to go to the last.
        self._orders: dict[Subset, list[int]] = {}

    def run(self, candidates: Subset) -> Plan[None]:
        goal, screening, facts = self.goal, self.screening, self._rounds.facts
        self.screened = [cut.round for cut in screening.cuts]
        self._empty = yield from self._judge(())
        self.baseline, self.n_rows = self._empty.score, self._empty.n_rows
        finds_signal = screening.finds_signal() or goal.min_size > len(goal.fixed)
        if not (finds_signal or facts.are_dependent):
            yield from self._judge(goal.fixed)
            self.has_signal = False
            return
        self.n_used = screening.n_used()
        if self.is_default and screening.is_noisy() and not facts.are_dependent:
            self._fewest = min((yield from self._fewest_to_trust(candidates)), goal.max_size)
        subset = screening.survivors(max(self._fewest, _ONE_BY_ONE * facts.are_dependent))
        subset = yield from self.with_finds(subset, candidates)
        yield from self._eliminate(subset)
        yield from self._fill_in_curve()
        # A drifting feature can spoil every fold of the screening. These rows chose the subset
        # without it, so that must beat no features by more.
        if not (finds_signal or self.choose().beats(self._empty.losses, 3)):
            yield from self._judge(goal.fixed)
            self.has_signal = False

    def eligible(self) -> list[Round]:
        return [each for each in super().eligible() if len(each.subset) >= self._fewest]

    def _larger(self) -> list[Round]:
        # Scores from a sample cannot be compared with those from all rows.
        return [each for each in super()._larger() if each.n_rows >= self.n_rows]

    def error(self, one: Round, other: Round) -> float:
        gain = self._empty.loss - other.loss
        per_loss = (other.score - self.baseline) / gain if gain > 0 else 0.0
        return one.error_against(other.losses) * per_loss

    def _fewest_to_trust(self, candidates: Subset) -> Plan[int]:
        """Noisy scores favour a small subset by luck again and again, so go by other evidence:
        the features that the trees use, or half of those that tell something alone."""
        rounds = self._rounds
        (surprise,) = yield from rounds.run(
            rounds.trials.rank_singly, [(rounds.folds[0], candidates)]
        )
        n_telling = int(is_find(surprise, len(candidates)).sum())
        return min(max(self.n_used, (n_telling + 1) // 2), _MOST_BY_CAUTION)

    def _judge(self, subset: Subset) -> Plan[Round]:
        known = next((each for each in self.tried if each.subset == subset), None)
        if known is None:
            found = yield from self._rounds.on_each_fold(self._rounds.trials.judge, subset, False)
            self.tried.append(known := self._rounds.gather(subset, found))
        return known

    def _eliminate(self, subset: Subset) -> Plan[None]:
        goal, rounds = self.goal, self._rounds
        (correlations,) = yield from rounds.run(rounds.trials.overlaps, [(subset,)])
        first, importance, n_worse = np.array(subset), np.zeros(len(subset)), 0
        while True:
            at, size = first.searchsorted(subset), len(subset)
            smaller = goal.step_down(size, _SHARE_KEPT)
            smaller = max(smaller, self._fewest) if size > self._fewest else smaller
            if rounds.facts.are_dependent and size <= _ONE_BY_ONE:
                yield from self._drop_one_by_one(subset)
                return
            found = yield from rounds.on_each_fold(rounds.trials.judge, subset, True)
            self.tried.append(latest := rounds.gather(subset, found))
            costs, gains = (np.mean([each[key] for each in found], 0) for key in ("costs", "gains"))
            importance[at] = _MEMORY * importance[at] + shares(costs) + GAIN_WEIGHT * gains
            order = _weakest_first(importance[at], correlations[np.ix_(at, at)])
            self._orders[subset] = [subset[i] for i in order if subset[i] not in goal.fixed]
            n_worse = n_worse + 1 if len(self.choose().subset) > size else 0
            is_hopeless = n_worse == 2 or (n_worse and self.choose().beats(latest.losses, 2.5))
            if is_hopeless or size <= max(goal.min_size, self._fewest, 1):
                return
            subset = self._shrunk(subset, smaller)

    def _drop_one_by_one(self, subset: Subset) -> Plan[None]:
        goal = self.goal
        yield from self._judge(subset)
        while len(subset) > max(goal.min_size, 1):
            # Among equals, the later column goes.
            free = [feature for feature in subset[::-1] if feature not in goal.fixed]
            smaller = yield from together(
                self._judge(tuple(f for f in subset if f != feature)) for feature in free
            )
            best = int(np.argmax([np.nan_to_num(each.score, nan=-np.inf) for each in smaller]))
            subset = smaller[best].subset

    def _fill_in_curve(self) -> Plan[None]:
        """Try a size that was stepped over, and a few small ones to show what they would cost."""
        chosen, smallest = self.choose().subset, min(self._orders, key=len, default=())
        wanted = []
        below = max(
            len(each.subset) for each in self.tried if len(each.subset) < max(len(chosen), 1)
        )
        if chosen in self._orders and len(chosen) - below > 2 and len(chosen) > self._fewest:
            wanted.append(self._shrunk(chosen, (len(chosen) + below + 1) // 2))
        if len(smallest) <= min(len(each.subset) for each in self.tried if each.subset):
            sizes = {len(smallest) // 2, len(smallest) // 5} - {*range(len(self.goal.fixed) or 1)}
            wanted += [self._shrunk(smallest, size) for size in sorted(sizes)]
        yield from together(map(self._judge, dict.fromkeys(wanted)))

    def _shrunk(self, subset: Subset, size: int) -> Subset:
        return tuple(sorted({*subset} - {*self._orders[subset][: len(subset) - size]}))


def _weakest_first(importance: Floats, correlations: Floats) -> list[int]:
    """Positions in the order to drop them. A feature that others repeat counts for less.

    Shuffling one of two near-copies costs much, though dropping it would cost nothing.
    """
    importance, left, order = importance.copy(), list(range(len(importance)))[::-1], []
    inverse = np.linalg.inv(correlations + 1e-4 * np.eye(len(left)))
    while left:
        own_share = np.minimum(1 / inverse.diagonal()[left], 1)
        worth = np.minimum(importance[left], importance[left] * own_share**_OVERLAP)
        order.append(gone := left.pop(int(worth.argmin())))
        if left:
            heir = left[int(np.abs(correlations[gone, left]).argmax())]
            importance[heir] += max(importance[gone], 0) * correlations[gone, heir] ** 2
            inverse -= np.outer(inverse[gone], inverse[gone]) / inverse[gone, gone]
    return order
