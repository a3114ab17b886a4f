"""Every subset, keeping only the leaders."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import combinations, islice
from math import comb
from typing import Any

import numpy as np

from dfeatsel.core.arrays import Floats, Indices, Subset
from dfeatsel.core.errors import FitError, OutOfTime
from dfeatsel.core.plans import Job, JobKind, Plan, together
from dfeatsel.engines.linear import all_subsets as sweep
from dfeatsel.engines.linear.engine import LeastSquares
from dfeatsel.evaluation.evaluator import Evaluator
from dfeatsel.results.candidate_scores import STAY, moved
from dfeatsel.results.importances import rank_order
from dfeatsel.search.choice import Candidate, TieRule
from dfeatsel.search.sequential import OnStep, SearchOutcome

# Up to this many subsets, the result's history has them all. Beyond, it has the leaders.
MOST_KEPT = 20_000
_WORTH_SWEEPING = 256
_MOST_SWEPT, _MOST_FITTED = 10**9, 10**7
# Counting stops here, since the full count for a wide table has thousands of digits.
_COUNTLESS = 10**24


def count_subsets(n_free: int, least: int, most: int) -> int:
    """How many subsets have from `least` to `most` of so many features, up to `_COUNTLESS`."""
    count = 0
    for size in range(least, most + 1):
        is_countless = min(size, n_free - size) > _COUNTLESS.bit_length()
        count += _COUNTLESS if is_countless else comb(n_free, size)
        if count >= _COUNTLESS:
            return _COUNTLESS
    return count


def refuse_too_many(
    n_features: int, n_fixed: int, min_size: int, max_size: int, may_sweep: bool = True
) -> None:
    n_free, least = n_features - n_fixed, min_size - n_fixed
    count = count_subsets(n_free, least, max_size - n_fixed)
    limit = _MOST_SWEPT if may_sweep and n_features <= sweep.MOST_FEATURES else _MOST_FITTED
    if count <= limit:
        return
    # The advice goes by the lower limit, so that it works for every model.
    most = 0
    while count_subsets(n_free, 0, most + 1) <= _MOST_FITTED:
        most += 1
    shown = f"{count:,}" if count < _COUNTLESS else "over 10^24"
    options = "min_features and max_features" if least > most else "max_features"
    raise ValueError(
        f"There are {shown} subsets to try, and the limit is {limit:,}. Set {options} to "
        f"{most + n_fixed} or less, narrow the table first, or use SequentialFeatureSelector."
    )


@dataclass
class Exhaustive:
    evaluator: Evaluator
    fixed: Subset
    min_size: int
    max_size: int
    n_best: int
    # The best of each size and the best overall, the best first.
    leaders: list[Candidate] = field(default_factory=list)
    baseline: float = np.nan
    _cause: str = ""

    @property
    def free(self) -> Subset:
        return tuple(f for f in range(len(self.evaluator.problem.features)) if f not in self.fixed)

    @property
    def count(self) -> int:
        n_fixed = len(self.fixed)
        return count_subsets(len(self.free), self.min_size - n_fixed, self.max_size - n_fixed)

    def run(self, on_step: OnStep) -> Plan[SearchOutcome]:
        reason = "max_time"
        with suppress(OutOfTime):
            yield from self.evaluator.check_memory(self.max_size)
            self.baseline = float((yield from self.evaluator.score((), [STAY])).by_fold.mean())
            engine = self.evaluator.score_cache.fast
            is_large = self.count > _WORTH_SWEEPING and self.min_size <= len(self.free) // 2
            sweeps = is_large and isinstance(engine, LeastSquares) and engine.can_sweep()
            n_features = len(self.evaluator.problem.features)
            refuse_too_many(n_features, len(self.fixed), self.min_size, self.max_size, sweeps)
            self.evaluator.coordinator.expect(self.count * len(self.evaluator.folds))
            for wave in self._swept(engine) if sweeps else self._fitted():
                yield from wave
                on_step(partial(self._outcome, "still running"))
            reason = "all subsets tried"
            if not self.leaders:
                raise FitError(f"Every subset failed. {self._cause}")
        return self._outcome(reason)

    def _outcome(self, reason: str) -> SearchOutcome:
        if not self.leaders:
            return SearchOutcome.unscored(self.fixed, reason)
        by_size = {len(leader.subset): leader for leader in reversed(self.leaders)}
        path = [by_size[size] for size in sorted(by_size)]
        return SearchOutcome(
            TieRule(self.baseline).smallest_best(path), path, self.baseline, reason
        )

    def _fitted(self) -> Iterator[Plan[None]]:
        """Subsets that differ only in their last feature are one step for the engines."""
        steps = self._steps()
        size = max(64, 8 * self.evaluator.coordinator.n_slots)
        while wave := list(islice(steps, size)):
            yield self._score(wave, keep=self.count <= MOST_KEPT)
        if self.count > MOST_KEPT:
            yield self._score([(leader.subset, [STAY]) for leader in self.leaders], keep=True)

    def _steps(self) -> Iterator[tuple[Subset, list[int]]]:
        free = self.free
        for n_free in range(self.min_size - len(self.fixed), self.max_size - len(self.fixed) + 1):
            if not n_free:
                yield self.fixed, [STAY]
                continue
            for chosen in combinations(free[:-1], n_free - 1):
                later = free[free.index(chosen[-1]) + 1 :] if chosen else free
                yield tuple(sorted(self.fixed + chosen)), list(later)

    def _score(self, steps: list[tuple[Subset, list[int]]], keep: bool) -> Plan[None]:
        answers = yield from together(self.evaluator.score(*step, keep) for step in steps)
        pool = {leader.subset: leader for leader in self.leaders}
        for (base, moves), scores in zip(steps, answers, strict=True):
            self._cause = next(iter(scores.causes.values()), self._cause)
            for move, by_fold in zip(moves, scores.by_fold, strict=True):
                pool[moved(base, move)] = Candidate(moved(base, move), by_fold)
        # In the order that breaks ties: smaller, then earlier.
        ordered = [pool[subset] for subset in sorted(pool, key=lambda s: (len(s), s))]
        sizes = np.array([len(candidate.subset) for candidate in ordered])
        means = np.array([candidate.score for candidate in ordered])
        self.leaders = [ordered[at] for at in _leading(means, sizes, self.n_best)]

    def _swept(self, engine: Any) -> Iterator[Plan[None]]:
        whole = sweep.Part(self.fixed, self.free, self.max_size - len(self.fixed))
        parts = whole.split(engine.widths, len(self.evaluator.folds))
        while wave := list(islice(parts, 32 * self.evaluator.coordinator.n_slots)):
            yield self._sweep(engine, wave)

    def _sweep(self, engine: LeastSquares, parts: list[sweep.Part]) -> Plan[None]:
        """The sweep only nominates. The engine scores the nominees, and those it is unsure of."""
        kind, n_folds = JobKind("sweep", "either", engine.token), len(self.evaluator.folds)
        nominate = partial(_nominate, engine, self.min_size, self.n_best)
        jobs = [
            Job(kind, partial(nominate, part), part.count, part.count * n_folds) for part in parts
        ]
        labels = [(sweep.as_mask(part.base), len(part.later), part.n_more) for part in parts]
        answers = yield from self.evaluator.compute(
            ("sweep", self.fixed, self.min_size, self.n_best), jobs, labels
        )
        masks, means, unsure = (np.concatenate(each) for each in zip(*answers, strict=True))
        known = [sweep.as_mask(leader.subset) for leader in self.leaders]
        masks = np.append(masks, np.array(known, np.int64))
        means = np.append(means, [leader.score for leader in self.leaders])
        for chosen, keep in (
            (unsure, False),
            (masks[_leading_masks(masks, means, self.n_best)], True),
        ):
            for start in range(0, len(chosen), 1024):
                subsets = map(sweep.as_subset, chosen[start : start + 1024].tolist())
                yield from self._score([(subset, [STAY]) for subset in subsets], keep)


def _nominate(
    engine: LeastSquares, min_size: int, n_best: int, part: sweep.Part
) -> tuple[Indices, Floats, Indices]:
    masks, scores = engine.sweep_part(part)
    is_allowed = np.bitwise_count(masks) >= min_size
    masks, means = masks[is_allowed], scores[is_allowed].mean(axis=1)
    chosen = _leading_masks(masks, means, n_best)
    return masks[chosen], means[chosen], masks[np.isnan(means)]


def _leading_masks(masks: Indices, means: Floats, n_best: int) -> Indices:
    sizes = np.bitwise_count(masks)
    order = np.lexsort((-masks, sizes))
    return order[_leading(means[order], sizes[order], n_best)]


def _leading(means: Floats, sizes: Indices, n_best: int) -> Indices:
    """The positions of the best few and of the best of each size, the best first."""
    order = rank_order(means)[: np.count_nonzero(~np.isnan(means))]
    is_leader = np.arange(len(order)) < n_best
    is_leader[np.unique(sizes[order], return_index=True)[1]] = True
    return order[is_leader]
