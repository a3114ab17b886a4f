"""The scores of one problem's subsets, shared by all the searches that ask for them."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial, reduce
from operator import xor
from typing import Any

import numpy as np

from dfeatsel.core.arrays import Indices, Subset
from dfeatsel.core.plans import Plan
from dfeatsel.engines import registry
from dfeatsel.engines.base import EngineUnsuitable, FastEngine
from dfeatsel.engines.refit import Refit
from dfeatsel.evaluation.problem_journal import ProblemJournal
from dfeatsel.problem.problem import Problem
from dfeatsel.results.candidate_scores import STAY, CandidateScores


class EngineRejected(Exception):
    """A spot check failed, so whatever used the fast engine must start again by refitting."""


@dataclass
class EvaluationCounts:
    """Evaluations done now, and taken from a checkpoint."""

    computed: int = 0
    reused: int = 0


class ScoreCache:
    """Scores each subset at most once, with a fast engine if one passes its spot checks.

    Several searches may use it side by side. One that needs what another is still computing
    waits, by yielding an empty batch of jobs.
    """

    def __init__(
        self,
        problem: Problem,
        journal: ProblemJournal,
        why_refit: str | None,
        skip_errors: bool,
        on_recall: Callable[[int], None],
    ):
        self.problem, self.problem_journal, self._on_recall = problem, journal, on_recall
        self.fast: FastEngine | None = None
        self._why = why_refit or ""
        self._refit = Refit(problem, skip_errors)
        self.options = why_refit, skip_errors
        # The one-time stages that are done, or not needed.
        self._stages = {"prepared"} if why_refit and registry.can_refit(problem) else set()
        self._is_busy = self._is_rejected = self._used_fast = self._has_fitted = False
        # What `Evaluator.compressed` has found.
        self.compressed: list[Any] | None = None
        # Whether any answer has come from the fast engine, and whether any score has.
        self._has_served = self._has_scored = False
        # Subsets that the estimator itself has fitted, and those that have passed a spot check.
        self.needs_no_check: set[Subset] = set()
        self._passed: set[Subset] = set()
        # A subset's key is the XOR of its features' keys, so a move changes it in one step.
        # STAY is -1, so it picks the 0 at the end, which changes nothing.
        self._keys = [*map(_random_key, range(len(problem.features))), 0]
        self._known: dict[int, tuple[CandidateScores, int]] = {}
        self._recorded: dict[int, dict[int, Any]] = {}

    @property
    def engine_name(self) -> str:
        return (self.fast if self.fast and self._has_served else self._refit).name

    @property
    def engine_reason(self) -> str:
        if self.fast is None and self._why:
            return self._why
        if not self._has_served:
            return f"for this work, no engine is faster than {self.problem.model.name} itself"
        return registry.reason_for_engine(self.problem)

    @property
    def may_be_fast(self) -> bool:
        return self.options[0] is None

    def keys(self, base: Subset, moves: Sequence[int], salt: int = 0) -> list[int]:
        base_key = reduce(xor, (self._keys[feature] for feature in base), salt)
        return [base_key ^ self._keys[move] for move in moves]

    def prepare(self) -> Plan[None]:
        """Choose the engine."""
        yield from self._once("prepared", self._prepare)

    def prepare_to_fit(self) -> Plan[None]:
        """Choose the engine, unless this may be the only fit and setting up would cost more."""
        if self._has_fitted or registry.is_worth_one_fit(self.problem):
            yield from self.prepare()
        self._has_fitted = True

    def check_before_fit(self, subset: Subset) -> Plan[None]:
        """Spot-check a fast engine whose fitted models are about to be used."""
        yield from self._check_first(subset)
        self._has_served = self.fast is not None

    def confirm(self, subsets: Sequence[Subset]) -> Plan[None]:
        """Spot-check the subsets. If another search is doing so, wait for it first."""
        yield from self._exclusively(partial(self._spot_check, subsets))

    def look_up(
        self,
        base: Subset,
        moves: Sequence[int],
        folds: Sequence[int],
        counts: EvaluationCounts,
        keep: bool,
    ) -> Plan[list[tuple[CandidateScores, int]]]:
        """For each candidate, the object and the row that hold its scores. Computes the missing."""
        yield from self._check_first(base)
        keys = self.keys(base, moves, salt=_random_key(tuple(folds)))
        places: dict[int, tuple[CandidateScores, int]] = {}
        while len(places) < len(keys):
            new = {
                key: move for key, move in zip(keys, moves, strict=True) if key not in self._known
            }
            if new:
                all_folds = range(len(self.problem.folds))
                candidates = CandidateScores(base, np.array([*new.values()], np.intp), all_folds)
                candidates.is_open[:] = False
                candidates.is_open[:, folds] = True
                own = {key: (candidates, row) for row, key in enumerate(new)}
                self._known.update(own)
                try:
                    yield from self._fill(candidates, counts)
                finally:
                    if not keep or candidates.is_open.any():
                        for key in own:
                            del self._known[key]
                places.update(own)
            # Another search may be computing the rest.
            for key in keys if len(places) < len(keys) else ():
                place = self._known.get(key)
                if place is not None and not place[0].is_open[place[1]].any():
                    places[key] = place
            if len(places) < len(keys) and not new:
                yield []
        return [places[key] for key in keys]

    def _once(self, stage: str, make_plan: Callable[[], Plan[None]]) -> Plan[None]:
        """The first search to get here runs the plan, while those beside it wait."""

        def unless_done() -> Plan[None]:
            if stage not in self._stages:
                yield from make_plan()
                self._stages.add(stage)

        yield from self._exclusively(unless_done)

    def _exclusively(self, make_plan: Callable[[], Plan[None]]) -> Plan[None]:
        """Run the plan while no other search prepares or checks the engine."""
        while self._is_busy:
            yield []
        if self._is_rejected:
            raise EngineRejected(self._why)
        self._is_busy = True
        try:
            yield from make_plan()
        finally:
            self._is_busy = False

    def _prepare(self) -> Plan[None]:
        try:
            self.fast = yield from registry.prepare_fast_engine(self.problem)
        except EngineUnsuitable as reason:
            self._why = str(reason)

    def _check_first(self, subset: Subset) -> Plan[None]:
        """Spot-check the engine once on its risky subsets, and once on the first that is used."""
        yield from self.prepare()
        if (fast := self.fast) is not None:
            self._used_fast = True
            yield from self._once("probed", lambda: self._spot_check(fast.risky_subsets()))
            if subset:
                yield from self._once("checked", partial(self._spot_check, [subset]))

    def _spot_check(self, subsets: Sequence[Subset]) -> Plan[None]:
        # Once the engine has given scores, even a subset that was also refitted needs a check.
        exempt = self._passed if self._has_scored else self._passed | self.needs_no_check
        new = [subset for subset in dict.fromkeys(subsets) if subset not in exempt]
        if self.fast is not None and self._used_fast and new:
            try:
                yield from self.fast.spot_check(new)
            except EngineUnsuitable as mismatch:
                self._is_rejected, self._why = True, str(mismatch)
                raise EngineRejected(self._why) from mismatch
            self._passed.update(new)

    def _fill(self, candidates: CandidateScores, counts: EvaluationCounts) -> Plan[None]:
        n_asked = int(candidates.is_open.sum())
        if self.problem_journal.is_kept:
            self._recall(candidates)
            candidates.on_entry = partial(self._record, candidates)
        n_open = int(candidates.is_open.sum())
        counts.reused += n_asked - n_open
        self._on_recall(n_asked - n_open)
        try:
            if self.fast is not None:
                try:
                    if n_open:
                        yield from self.fast.fill(candidates)
                finally:
                    if candidates.is_open.sum() < n_asked:
                        self._has_served = self._has_scored = True
            if candidates.is_open.any():
                yield from self._refit.fill(candidates)
        finally:
            candidates.on_entry = None
            counts.computed += n_open - int(candidates.is_open.sum())

    def _label(self, fold: int) -> str:
        engine = self.fast.name + self.fast.revision if self.fast else self._refit.name
        return f"scores {engine} {fold}"

    def _record(self, candidates: CandidateScores, fold: int, rows: Indices) -> None:
        cause = candidates.causes.get((int(rows[0]), fold)) if len(rows) == 1 else None
        # A fit that raised may have met a temporary fault, so a later run tries it again.
        if cause is None or not cause.startswith("Fitting"):
            base_key = f"{self.keys(candidates.base, [STAY])[0]:x}"
            entry = base_key, candidates.moves[rows], candidates.scores[rows, fold], cause
            self.problem_journal.append(self._label(fold), entry, at_once=len(rows) == 1)

    def _recall(self, candidates: CandidateScores) -> None:
        keys = self.keys(candidates.base, candidates.moves.tolist())
        for fold in candidates.open_folds():
            if fold not in self._recorded:
                entries = self.problem_journal.recall(self._label(fold))
                self._recorded[fold] = {
                    int(base_key, 16) ^ self._keys[move]: cause or score
                    for base_key, moves, scores, cause in entries
                    for move, score in zip(moves.tolist(), scores.tolist(), strict=True)
                }
            if recorded := self._recorded[fold]:
                for row, key in enumerate(keys):
                    if key in recorded:
                        candidates.enter_outcome(fold, row, recorded[key])


@lru_cache(1 << 16)
def _random_key(value: object) -> int:
    return int.from_bytes(hashlib.blake2b(repr(value).encode(), digest_size=16).digest())
