"""Forward and backward search, plain or floating."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from dfeatsel.core.arrays import Subset
from dfeatsel.core.errors import FitError, OutOfTime
from dfeatsel.core.plans import Plan
from dfeatsel.evaluation.evaluator import Scores
from dfeatsel.results.candidate_scores import STAY, moved
from dfeatsel.search.choice import Candidate, TieRule

Score = Callable[[Subset, Sequence[int]], Plan[Scores]]


@dataclass(frozen=True)
class SearchOutcome:
    chosen: Candidate
    # The best subset of each size, in the order that the sizes were reached.
    path: list[Candidate]
    baseline: float
    stop_reason: str

    @classmethod
    def unscored(
        cls, subset: Subset, stop_reason: str, path: Sequence[Subset] = ()
    ) -> "SearchOutcome":
        """For a selection that no cross-validated score decided."""
        chosen, *passed = (Candidate(each, np.array([np.nan])) for each in (subset, *path))
        return cls(chosen, passed, np.nan, stop_reason)


# Told after each step how to get the outcome so far.
OnStep = Callable[[Callable[[], SearchOutcome]], None]


@dataclass(frozen=True)
class SequentialSearch:
    n_features: int
    forward: bool
    min_size: int
    max_size: int
    # How to choose among the sizes: "last" is the last subset that improved enough.
    choice: Literal["best", "parsimonious", "last"] = "best"
    fixed: Subset = ()
    floating: bool = False
    tol: float | None = None
    # Steps in a row that may fail to improve before the search stops. None never stops early.
    patience: int | None = None

    @property
    def start(self) -> Subset:
        return self.fixed if self.forward else tuple(range(self.n_features))

    @property
    def last_size(self) -> int:
        return self.max_size if self.forward else self.min_size

    def count_candidates(self) -> int:
        """How many subsets the search scores if it neither floats nor stops early."""
        n_free = self.n_features - len(self.fixed)
        return 1 + sum(range(n_free, n_free - abs(self.last_size - len(self.start)), -1))

    def run(self, score: Score, on_step: OnStep = lambda _: None) -> Plan[SearchOutcome]:
        walk = _Walk(self, score, on_step)
        try:
            reason = yield from walk.go()
        except OutOfTime:
            reason = "max_time"
        return walk.outcome(reason)


@dataclass
class _Walk:
    """The state of one run of a search."""

    search: SequentialSearch
    score: Score
    on_step: OnStep
    best: dict[int, Candidate] = field(default_factory=dict)
    baseline: float = np.nan
    ties: TieRule = field(default_factory=TieRule)
    accepted: Candidate | None = None

    def go(self) -> Plan[str]:
        search = self.search
        self.baseline = float((yield from self.score((), [STAY])).by_fold.mean())
        self.ties = TieRule(self.baseline)
        current = Candidate(search.start, (yield from self.score(search.start, [STAY])).by_fold[0])
        self._note(current)
        n_refused = 0
        while len(current.subset) != search.last_size:
            moves = self._moves(current.subset, search.forward)
            scores = yield from self.score(current.subset, moves)
            winner = self._winner(current.subset, moves, scores)
            if winner is None:
                if not moved(current.subset, moves[0]):
                    break
                raise FitError(_all_failed(current.subset, scores))
            current, move = winner
            improved = self._note(current)
            while search.floating and (back := (yield from self._step_back(current, move))):
                current = back
                improved |= self._note(current)
            self.on_step(lambda: self.outcome("still running"))
            n_refused = 0 if improved else n_refused + 1
            if n_refused == search.patience:
                return "no improvement"
        if np.isnan(self.choose().score):
            raise FitError(_all_failed((), (yield from self.score(search.start, [STAY]))))
        return "size reached" if search.min_size == search.max_size else "all sizes tried"

    def outcome(self, stop_reason: str) -> SearchOutcome:
        return SearchOutcome(self.choose(), list(self.best.values()), self.baseline, stop_reason)

    def choose(self) -> Candidate:
        search = self.search
        if not self.best:
            return Candidate(search.start, np.array([np.nan]))
        if search.choice == "last" and self.accepted is not None:
            return self.accepted
        path = list(self.best.values())
        # Only a search that ran out of time can have no subset of an allowed size.
        allowed = [c for c in path if self._is_allowed(c)] or path
        is_parsimonious = search.choice == "parsimonious"
        return (self.ties.parsimonious if is_parsimonious else self.ties.smallest_best)(allowed)

    def _moves(self, subset: Subset, adding: bool) -> list[int]:
        if adding:
            return sorted({*range(self.search.n_features)} - {*subset})
        return sorted({*subset} - {*self.search.fixed})

    def _winner(
        self, base: Subset, moves: list[int], scores: Scores
    ) -> tuple[Candidate, int] | None:
        tied = self.ties.best(scores.by_fold.mean(axis=1))
        if not tied:
            return None
        # Either way, the earlier column is kept.
        at = tied[-1] if moves[0] in base else tied[0]
        return Candidate(moved(base, moves[at]), scores.by_fold[at]), moves[at]

    def _step_back(self, current: Candidate, last_move: int) -> Plan[Candidate | None]:
        """Undo an earlier move if that loses nothing and beats the best subset of its size."""
        moves = [m for m in self._moves(current.subset, not self.search.forward) if m != last_move]
        if len(moves) < 2:
            return None
        winner = self._winner(current.subset, moves, (yield from self.score(current.subset, moves)))
        if winner is None:
            return None
        back = winner[0]
        is_record = self.ties.beats(back.score, self.best[len(back.subset)].score)
        return back if is_record and self._improves(back, current, 0.0) else None

    def _note(self, candidate: Candidate) -> bool:
        """Record a subset that the search moved to. False if it counts against the patience."""
        size = len(candidate.subset)
        if size not in self.best or self.ties.beats(candidate.score, self.best[size].score):
            self.best[size] = candidate
        if not self._is_allowed(candidate):
            return True
        if self.accepted and not self._improves(candidate, self.accepted, self.search.tol or 0.0):
            return False
        self.accepted = candidate
        return True

    def _improves(self, new: Candidate, old: Candidate, tol: float) -> bool:
        """Whether `new` gains at least `tol`. On a tie, the smaller subset is the better."""
        if self.ties.beats(old.score + tol, new.score):
            return False
        return len(new.subset) < len(old.subset) or self.ties.beats(new.score, old.score)

    def _is_allowed(self, candidate: Candidate) -> bool:
        return self.search.min_size <= len(candidate.subset) <= self.search.max_size


def _all_failed(base: Subset, scores: Scores) -> str:
    return (
        f"Every candidate failed ({len(scores.causes)} of them, from a subset of {len(base)} "
        f"features). {next(iter(scores.causes.values()))}"
    )
