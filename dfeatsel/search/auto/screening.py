"""The first cuts. Each fold eliminates by its own training rows, so its test rows judge fairly."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from dfeatsel.core.arrays import Floats, Subset
from dfeatsel.core.plans import Plan
from dfeatsel.search.auto.goal import DEFAULT_SHARE, Goal
from dfeatsel.search.auto.rounds import Round, TreeRounds
from dfeatsel.search.auto.trials import sizes_between

# Beyond this many features, the first cut looks at each alone.
_MOST_FOR_TREES = 3000
# The share of a feature's importance that is carried into the next round.
MEMORY = 0.5
# How many more features than seem to be needed go on to the final rounds.
_MARGIN = 1.4
# A standard error above this share of the gain is too coarse to show that features are spare.
_TOO_NOISY = 0.03
# Larger cuts drop so much noise that it would drown the evidence of weak features.
_MOST_POOLED = 45


@dataclass(frozen=True)
class Cut:
    round: Round
    # Folds x features: higher for what survives longer, and then for the more important.
    standing: Floats
    # By feature, summed over the folds.
    importance: Floats
    # By a smaller size: the rise in losses when each fold shuffles its features beyond that size.
    rises: dict[int, Floats]

    @property
    def size(self) -> int:
        return len(self.round.subset)


@dataclass
class Screening:
    rounds: TreeRounds
    goal: Goal
    cuts: list[Cut] = field(default_factory=list)

    def run(self, candidates: Subset, to_the_end: bool) -> Plan[None]:
        """Cut until the loss is clearly rising, or `to_the_end`."""
        rounds, goal = self.rounds, self.goal
        self.empty = rounds.gather((), (yield from rounds.on_each_fold(rounds.trials.screen, ())))
        subsets = yield from self._first_subsets(candidates)
        shape = len(subsets), rounds.n_features
        carried, standing = np.zeros(shape), np.full(shape, -1.0)
        # By feature: its largest share of the gain, averaged over the folds.
        self.top_gain = np.zeros(rounds.n_features)
        while True:
            size = len(subsets[0])
            n_kept = min(int(size * _share_kept(size) + 0.5), size - 1)
            n_kept = max(n_kept, len(goal.fixed))
            carried[:, list(goal.fixed)] = np.inf
            calls = [
                (fold, subset, carried[at, list(subset)], n_kept)
                for at, (fold, subset) in enumerate(zip(rounds.folds, subsets, strict=True))
            ]
            found = yield from rounds.run(rounds.trials.screen, calls)
            importance, gains = np.zeros(shape), np.zeros(shape)
            for at, (subset, each) in enumerate(zip(map(list, subsets), found, strict=True)):
                importance[at, subset], gains[at, subset] = each["importance"], each["gains"]
                standing[at, subset] = len(self.cuts) + 1 - each["ranks"] / size
                subsets[at] = tuple(np.array(subset)[each["ranks"] < n_kept].tolist())
            carried = MEMORY * importance
            self.top_gain = np.maximum(self.top_gain, gains.mean(axis=0))
            pooled = np.where(np.isin(range(shape[1]), candidates), importance.sum(axis=0), -np.inf)
            gathered = rounds.gather(goal.top(pooled, size), found)
            without = map(np.concatenate, zip(*(each["without"] for each in found), strict=True))
            rises = zip(sizes_between(n_kept, size), without, strict=True)
            rises_by_size = {smaller: losses - gathered.losses for smaller, losses in rises}
            self.cuts.append(Cut(gathered, standing.copy(), pooled, rises_by_size))
            if n_kept in (0, size) or (self._is_past_best() and not to_the_end):
                return

    @property
    def best(self) -> Round:
        return min((cut.round for cut in self.cuts), key=lambda each: each.loss)

    def finds_signal(self) -> bool:
        return self.best.beats(self.empty.losses, 2)

    def noise(self, rounds: Sequence[Round]) -> float:
        """The usual standard error of a difference between two sizes, as a share of the gain."""
        errors = [one.error_against(other.losses) for one, other in pairwise(rounds)]
        return float(np.median(errors or 0.0)) / self.gain

    @property
    def gain(self) -> float:
        """The loss that the best cut saves over no features."""
        return max(self.empty.loss - self.best.loss, 1e-12)

    def evidence_per_row(self, loss: float) -> float:
        """What each row adds to the chi-squared statistic of a feature that saves this loss."""
        classifies = self.rounds.trials.target.n_classes
        return loss * (2 if classifies else 1 / max(self.best.loss, 1e-12))

    def is_noisy(self) -> bool:
        """Whether the rows are too few for refits to show that a feature in use can be spared."""
        return self.noise([cut.round for cut in self.cuts]) > _TOO_NOISY

    def n_used(self) -> int:
        """The size beyond which shuffling the features shows that the trees gain nothing by them.

        Shuffling needs no second fit, so it tells noise from signal more finely than scores do.
        """
        whole, is_diffuse = self.best, False
        for at in reversed(range(len(self.cuts))):
            larger = [cut for cut in self.cuts[:at] if cut.rises and cut.size <= _MOST_POOLED]
            beyond = sum(cut.rises[min(cut.rises)] for cut in larger)
            for size, rise in self.cuts[at].rises.items():
                if whole.beats(whole.losses + rise, 2.3):
                    continue
                # Many weak features may show only together. Once they have, less proof will do.
                is_diffuse = whole.beats(whole.losses + rise + beyond, 1 if is_diffuse else 2)
                if not is_diffuse:
                    return size
        return self.cuts[0].size

    def survivors(self, at_least: int) -> Subset:
        """The features that go on to the final rounds."""
        goal, cuts = self.goal, self.cuts
        adequate = min(cuts[self._smallest_adequate()].size, goal.max_size)
        size = max(math.ceil(_MARGIN * max(adequate, goal.min_size)), at_least)
        size = min(size, cuts[0].size)
        return goal.top([cut for cut in cuts if cut.size >= size][-1].importance, size)

    def _smallest_adequate(self) -> int:
        """The last cut that is not measurably worse than the best."""
        n_errors, n_used = 1 + self.is_noisy(), self.n_used()
        return max(
            at
            for at, cut in enumerate(self.cuts)
            if self._excess(cut.round, 2.5 if cut.size >= n_used else n_errors) <= 1
        )

    def _is_past_best(self) -> bool:
        """Trees find an interaction late and by luck, so one small rise is not enough."""
        if self.cuts[-1].size > _MARGIN * self.goal.max_size or not self.finds_signal():
            return False
        last = self.cuts[-1]
        # While the next cut would take only unused features, a rise is chance.
        if last.rises and not last.round.beats(last.round.losses + last.rises[min(last.rises)], 2):
            return False
        has_risen_twice = all(
            self._excess(cut.round, 1 + self.is_noisy()) > 1 for cut in self.cuts[-2:]
        )
        return has_risen_twice or self._excess(last.round, 1.5 + self.is_noisy()) > 1

    def _excess(self, other: Round, n_errors: float) -> float:
        """Its loss beyond the best and so many standard errors, in units of the tolerance."""
        best = self.best
        tolerance = DEFAULT_SHARE * self.gain
        return (other.loss - best.loss - n_errors * other.error_against(best.losses)) / tolerance

    def _first_subsets(self, candidates: Subset) -> Plan[list[Subset]]:
        rounds, goal = self.rounds, self.goal
        size = max(_MOST_FOR_TREES // 2, math.ceil(_MARGIN * goal.min_size))
        if len(candidates) <= max(_MOST_FOR_TREES, size):
            return [candidates] * len(rounds.folds)
        alone = np.full((len(rounds.folds), rounds.n_features), -np.inf)
        alone[:, candidates] = yield from rounds.on_each_fold(rounds.trials.rank_singly, candidates)
        return [goal.top(each, size) for each in alone]


def _share_kept(size: int) -> float:
    return 0.33 if size > 150 else 0.5 if size > 40 else 0.65
