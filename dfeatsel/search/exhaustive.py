"""Best subset search: score every subset, and remember the leaders.

For least squares, a "sweep" (`engines/linear/all_subsets.py`) estimates millions of scores at
once, and only the best of those are then scored in the usual way.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import combinations, islice
from math import comb

import numpy as np
import pandas as pd

from dfeatsel.core.arrays import Floats, Indices, Subset
from dfeatsel.core.plans import Job, JobKind, Plan, together
from dfeatsel.core.ties import rank_order
from dfeatsel.engines.linear import all_subsets as sweep
from dfeatsel.engines.linear.engine import LeastSquares
from dfeatsel.evaluation.evaluator import Evaluator
from dfeatsel.results.candidate_scores import STAY, moved
from dfeatsel.results.selection import subsets_frame
from dfeatsel.search.base import Search
from dfeatsel.search.choice import Candidate, size_then_columns

# Up to this many subsets, the result's history has them all. Beyond, it has the leaders.
MOST_KEPT = 20_000
_WORTH_SWEEPING = 256
_MOST_SWEPT, _MOST_FITTED = 10**9, 10**7
# Counting stops here, since the full count for a wide table has thousands of digits.
_COUNT_CAP = 10**24


def count_subsets(n_free: int, least: int, most: int) -> int:
    """How many subsets have from `least` to `most` of so many features, up to `_COUNT_CAP`."""
    count = 0
    for size in range(least, most + 1):
        is_over_cap = min(size, n_free - size) > _COUNT_CAP.bit_length()
        count += _COUNT_CAP if is_over_cap else comb(n_free, size)
        if count >= _COUNT_CAP:
            return _COUNT_CAP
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
    shown = f"{count:,}" if count < _COUNT_CAP else "over 10^24"
    options = "min_features and max_features" if least > most else "max_features"
    raise ValueError(
        f"There are {shown} subsets to try, and the limit is {limit:,}. Set {options} to "
        f"{most + n_fixed} or less, narrow the table first, or use SequentialFeatureSelector."
    )


@dataclass
class Exhaustive(Search):
    evaluator: Evaluator
    min_size: int
    max_size: int
    n_best: int
    # The best of each size and the `n_best` best overall, the best first.
    leaders: list[Candidate] = field(init=False, default_factory=list)

    def __post_init__(self) -> None:
        self.fixed = self.features.fixed
        self.free = tuple(f for f in range(len(self.features)) if f not in self.fixed)
        refuse_too_many(len(self.features), len(self.fixed), self.min_size, self.max_size)

    def loop(self) -> Plan[str]:
        engine = self.evaluator.score_cache.fast
        is_large = self.count_candidates() > _WORTH_SWEEPING
        is_large &= self.min_size <= len(self.free) // 2
        if is_large and isinstance(engine, LeastSquares) and engine.can_sweep():
            yield from self._sweep_all(engine)
        else:
            yield from self._score_all()
        return "all subsets tried"

    @property
    def name(self) -> str:
        return "best subset"

    @property
    def start(self) -> Subset:
        return self.fixed

    @property
    def largest_size(self) -> int:
        return self.max_size

    def count_candidates(self) -> int:
        n_fixed = len(self.fixed)
        return count_subsets(len(self.free), self.min_size - n_fixed, self.max_size - n_fixed)

    def tables(self) -> dict[str, pd.DataFrame]:
        best, labels = self.leaders[: self.n_best], self.features.labels
        subsets = ((len(c.subset), tuple(labels(c.subset)), c.by_fold) for c in best)
        return {"best_subsets": subsets_frame(subsets)}

    def _score_all(self) -> Plan[None]:
        refuse_too_many(len(self.features), len(self.fixed), self.min_size, self.max_size, False)
        steps, keep = self._steps(), self.count_candidates() <= MOST_KEPT
        while batch := list(islice(steps, max(64, 8 * self.evaluator.coordinator.n_slots))):
            yield from self._update_leaders(batch, keep)
        if not keep:
            yield from self._update_leaders([(c.subset, [STAY]) for c in self.leaders], keep=True)

    def _steps(self) -> Iterator[tuple[Subset, list[int]]]:
        """Subsets that differ only in their last feature, as a base and the moves from it."""
        free = self.free
        for n_free in range(self.min_size - len(self.fixed), self.max_size - len(self.fixed) + 1):
            if not n_free:
                yield self.fixed, [STAY]
                continue
            for chosen in combinations(free[:-1], n_free - 1):
                later = free[free.index(chosen[-1]) + 1 :] if chosen else free
                yield tuple(sorted(self.fixed + chosen)), list(later)

    def _update_leaders(self, steps: list[tuple[Subset, list[int]]], keep: bool) -> Plan[None]:
        answers = yield from together(self.score_moves(*step, keep) for step in steps)
        pool = {leader.subset: leader for leader in self.leaders}
        for (base, moves), scores in zip(steps, answers, strict=True):
            for move, by_fold in zip(moves, scores.by_fold, strict=True):
                pool[moved(base, move)] = Candidate(moved(base, move), by_fold)
        ordered = sorted(pool.values(), key=size_then_columns)
        means = np.array([candidate.score for candidate in ordered])
        sizes = np.array([len(candidate.subset) for candidate in ordered])
        self.leaders = [ordered[at] for at in _leading(means, sizes, self.n_best)]
        self.best = dict(sorted({len(c.subset): c for c in reversed(self.leaders)}.items()))

    def _sweep_all(self, engine: LeastSquares) -> Plan[None]:
        whole = sweep.Part(self.fixed, self.free, self.max_size - len(self.fixed))
        parts = whole.split(engine.widths, len(self.evaluator.folds))
        while batch := list(islice(parts, 32 * self.evaluator.coordinator.n_slots)):
            yield from self._sweep(engine, batch)

    def _sweep(self, engine: LeastSquares, parts: list[sweep.Part]) -> Plan[None]:
        """Score the subsets that the sweep ranks highest, and those that it could not estimate."""
        kind, n_folds = JobKind("sweep", "either", engine.token), len(self.evaluator.folds)
        nominate = partial(_nominate, engine, self.min_size, self.n_best)
        jobs = [Job(kind, partial(nominate, p), p.count, p.count * n_folds) for p in parts]
        labels = [(sweep.as_mask(part.base), len(part.later), part.n_more) for part in parts]
        what = "sweep", self.fixed, self.min_size, self.n_best
        answers = yield from self.evaluator.compute(what, jobs, labels)
        masks, means, unsure = (np.concatenate(each) for each in zip(*answers, strict=True))
        known = [sweep.as_mask(leader.subset) for leader in self.leaders]
        masks = np.append(masks, np.array(known, np.int64))
        means = np.append(means, [leader.score for leader in self.leaders])
        leaders = masks[_leading_masks(masks, means, self.n_best)]
        for chosen, keep in ((unsure, False), (leaders, True)):
            for start in range(0, len(chosen), 1024):
                subsets = map(sweep.as_subset, chosen[start : start + 1024].tolist())
                yield from self._update_leaders([(subset, [STAY]) for subset in subsets], keep)


def _nominate(
    engine: LeastSquares, min_size: int, n_best: int, part: sweep.Part
) -> tuple[Indices, Floats, Indices]:
    masks, scores = engine.sweep_part(part)
    is_allowed = np.bitwise_count(masks) >= min_size
    masks, means = masks[is_allowed], scores[is_allowed].mean(axis=1)
    chosen = _leading_masks(masks, means, n_best)
    return masks[chosen], means[chosen], masks[np.isnan(means)]


def _leading_masks(masks: Indices, means: Floats, n_best: int) -> Indices:
    """The positions of the leaders among subsets that are given as bit masks."""
    sizes = np.bitwise_count(masks)
    # The order that breaks ties: smaller, then earlier columns.
    order = np.lexsort((-masks, sizes))
    return order[_leading(means[order], sizes[order], n_best)]


def _leading(means: Floats, sizes: Indices, n_best: int) -> Indices:
    """The positions of the best few and of the best of each size, the best first."""
    order = rank_order(means)[: np.count_nonzero(~np.isnan(means))]
    is_leader = np.arange(len(order)) < n_best
    is_leader[np.unique(sizes[order], return_index=True)[1]] = True
    return order[is_leader]
