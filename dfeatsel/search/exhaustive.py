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
from dfeatsel.core.plans import Job, Kind, Plan, together
from dfeatsel.engines import sweep
from dfeatsel.engines.least_squares import LeastSquares
from dfeatsel.evaluation.evaluator import Evaluator
from dfeatsel.results.importances import rank_order
from dfeatsel.results.sheet import STAY, moved
from dfeatsel.search.choice import Candidate, Ties
from dfeatsel.search.sequential import OnStep, Outcome

# Up to this many subsets, the result's history has them all. Beyond, it has the leaders.
MOST_KEPT = 20_000
_WORTH_SWEEPING = 256
_MOST_SWEPT, _MOST_FITTED = 10**9, 10**7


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
        sizes = range(self.min_size, self.max_size + 1)
        return sum(comb(len(self.free), size - len(self.fixed)) for size in sizes)

    def run(self, on_step: OnStep) -> Plan[Outcome]:
        self._refuse_above(_MOST_SWEPT)
        reason = "max_time"
        with suppress(OutOfTime):
            yield from self.evaluator.foresee(self.max_size)
            self.baseline = float((yield from self.evaluator.score((), [STAY])).by_fold.mean())
            engine = self.evaluator.book.fast
            is_large = self.count > _WORTH_SWEEPING and self.min_size <= len(self.free) // 2
            sweeps = is_large and isinstance(engine, LeastSquares) and engine.can_sweep()
            self._refuse_above(_MOST_SWEPT if sweeps else _MOST_FITTED)
            self.evaluator.coordinator.expect(self.count * len(self.evaluator.folds))
            for wave in self._swept(engine) if sweeps else self._fitted():
                yield from wave
                on_step(partial(self._outcome, "still running"))
            reason = "all subsets tried"
            if not self.leaders:
                raise FitError(f"Every subset failed. {self._cause}")
        return self._outcome(reason)

    def _outcome(self, reason: str) -> Outcome:
        if not self.leaders:
            return Outcome.unscored(self.fixed, reason)
        by_size = {len(leader.subset): leader for leader in reversed(self.leaders)}
        path = [by_size[size] for size in sorted(by_size)]
        return Outcome(Ties(self.baseline).smallest_best(path), path, self.baseline, reason)

    def _refuse_above(self, limit: int) -> None:
        if self.count > limit:
            n_free = len(self.free)
            most = max(
                k for k in range(n_free + 1) if sum(comb(n_free, s) for s in range(k + 1)) <= limit
            )
            raise ValueError(
                f"There are {self.count:,} subsets to try, and the limit is {limit:,}. Set "
                f"max_features to {most + len(self.fixed)} or less, narrow the table first, or "
                "use SequentialFeatureSelector."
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
        kind, n_folds = Kind("sweep", "either", engine.token), len(self.evaluator.folds)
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
