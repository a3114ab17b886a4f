"""The first cuts. Each fold eliminates by its own training rows, so its test rows judge fairly."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from dfeatsel.core.arrays import Floats, Subset
from dfeatsel.core.errors import FitError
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
# Evidence, in standard errors: that a rise in loss is real, and that it is real although the
# features dropped look like noise. Many sizes are tested for use, so each needs a little more.
_ERRORS_FOR_PROOF, ERRORS_FOR_NOISE, _ERRORS_FOR_USE = 2, 2.5, 2.3


@dataclass(frozen=True)
class Cut:
    round: Round
    # Folds x features: each fold's ranking. It is higher for features that survived more cuts.
    standing: Floats
    # By feature, summed over the folds.
    importance: Floats
    # For some smaller sizes: how the losses rise when each fold shuffles the features that it
    # ranks below that size.
    loss_increases: dict[int, Floats]

    @property
    def size(self) -> int:
        return len(self.round.subset)

    @property
    def cost_of_next_cut(self) -> Floats:
        """The rise in losses from shuffling what the next cut drops."""
        return next(iter(self.loss_increases.values()), np.zeros(len(self.round.losses)))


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
        self.top_split_gain = np.zeros(rounds.n_features)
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
            self.top_split_gain = np.maximum(self.top_split_gain, gains.mean(axis=0))
            pooled = np.where(np.isin(range(shape[1]), candidates), importance.sum(axis=0), -np.inf)
            gathered = rounds.gather(goal.top(pooled, size), found)
            if np.isnan([self.empty.score, gathered.score]).all():
                cause = rounds.history[-1].cause(0)
                raise FitError(f"The metric has no value, with features or without. {cause}")
            without = map(np.concatenate, zip(*(each["without"] for each in found), strict=True))
            rises = zip(sizes_between(n_kept, size), without, strict=True)
            increases = {smaller: losses - gathered.losses for smaller, losses in rises}
            self.cuts.append(Cut(gathered, standing.copy(), pooled, increases))
            if n_kept in (0, size) or (self._is_past_best() and not to_the_end):
                return

    @property
    def best(self) -> Round:
        return min((cut.round for cut in self.cuts), key=lambda each: each.loss)

    def finds_signal(self) -> bool:
        return self.best.beats(self.empty.losses, _ERRORS_FOR_PROOF)

    def noise(self, rounds: Sequence[Round]) -> float:
        """The usual standard error of a difference between two sizes, as a share of the gain."""
        errors = [one.error_against(other.losses) for one, other in pairwise(rounds)]
        return float(np.median(errors or 0.0)) / self.loss_saved

    @property
    def loss_saved(self) -> float:
        """The loss that the best cut saves over no features."""
        return max(self.empty.loss - self.best.loss, 1e-12)

    @property
    def tolerance(self) -> float:
        """The default `max_loss`, in the trees' own loss."""
        return DEFAULT_SHARE * self.loss_saved

    def evidence_per_row(self, loss: float) -> float:
        """What each row adds to the chi-squared statistic of a feature that saves this loss."""
        classifies = self.rounds.trials.target.n_classes
        return loss * (2 if classifies else 1 / max(self.best.loss, 1e-12))

    def is_noisy(self) -> bool:
        """Whether the rows are too few for refits to show that a feature in use can be spared."""
        return self.noise([cut.round for cut in self.cuts]) > _TOO_NOISY

    def n_used(self) -> int:
        """How many top features the trees use: shuffling the rest does not raise the loss.

        Shuffling needs no second fit, so it tells noise from signal more finely than scores do.
        """
        n_errors: float = _ERRORS_FOR_PROOF
        for at in reversed(range(len(self.cuts))):
            earlier = [cut for cut in self.cuts[:at] if cut.size <= _MOST_POOLED]
            dropped_earlier = sum(cut.cost_of_next_cut for cut in earlier)
            for size, increase in self.cuts[at].loss_increases.items():
                if self._is_real(increase, _ERRORS_FOR_USE):
                    continue
                # Many weak features may show only together. Once they have, less proof will do.
                if not self._is_real(increase + dropped_earlier, n_errors):
                    return size
                n_errors = 1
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
        n_errors, n_used = self._errors_for_worse(), self.n_used()
        return max(
            at
            for at, cut in enumerate(self.cuts)
            if not self._is_worse(cut, ERRORS_FOR_NOISE if cut.size >= n_used else n_errors)
        )

    def _is_past_best(self) -> bool:
        """Trees find an interaction late and by luck, so one slight rise is not enough."""
        last, n_errors = self.cuts[-1], self._errors_for_worse()
        if last.size > _MARGIN * self.goal.max_size or not self.finds_signal():
            return False
        # While the next cut would take only unused features, a rise is chance.
        if not self._is_real(last.cost_of_next_cut, _ERRORS_FOR_PROOF):
            return False
        has_risen_twice = all(self._is_worse(cut, n_errors) for cut in self.cuts[-2:])
        return has_risen_twice or self._is_worse(last, n_errors + 0.5)

    def _errors_for_worse(self) -> float:
        """Where scores are noisy, the best cut is mostly the luckiest."""
        return _ERRORS_FOR_PROOF if self.is_noisy() else 1

    def _is_worse(self, cut: Cut, n_errors: float) -> bool:
        """Whether its loss exceeds the best by the tolerance and so many standard errors."""
        best, own = self.best, cut.round
        return own.loss - best.loss > self.tolerance + n_errors * own.error_against(best.losses)

    def _is_real(self, increase: Floats, n_errors: float) -> bool:
        """Whether a rise in the losses by block is above zero by so many standard errors."""
        return self.best.beats(self.best.losses + increase, n_errors)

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
