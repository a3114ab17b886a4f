"""Forward and backward search, plain or floating."""

from dataclasses import dataclass, field, replace
from typing import Literal

from dfeatsel.core.arrays import Subset
from dfeatsel.core.errors import FitError
from dfeatsel.core.plans import Plan
from dfeatsel.results.candidate_scores import STAY, moved
from dfeatsel.search.base import Search, SearchOutcome
from dfeatsel.search.choice import Candidate
from dfeatsel.search.racing import Race


@dataclass
class SequentialSearch(Search):
    forward: bool
    min_size: int
    max_size: int
    # How to choose among the sizes: "last" is the last subset that improved enough.
    choice: Literal["best", "parsimonious", "last"] = "best"
    floating: bool = False
    tol: float | None = None
    # Steps in a row that may fail to improve before the search stops. None never stops early.
    patience: int | None = None
    race: Race | None = None
    _last_improved: Candidate | None = field(init=False, default=None)

    def loop(self) -> Plan[str]:
        scores = yield from self.score_moves(self.start, [STAY])
        current = Candidate(self.start, scores.by_fold[0])
        self._record(current)
        n_without_gain = 0
        while len(current.subset) != self._last_size:
            moves = self._moves(current.subset, self.forward)
            winner = yield from self._best_move(current.subset, moves)
            if winner is None:
                # Some scorers need a feature, so only the empty subset may fail alone.
                if not moved(current.subset, moves[0]):
                    break
                raise FitError(
                    f"Every candidate failed ({len(moves)} of them, from a subset of "
                    f"{len(current.subset)} features). {self._last_failure}"
                )
            current, move = winner
            improved = self._record(current)
            while self.floating and (back := (yield from self._step_back(current, move))):
                current = back
                improved |= self._record(current)
            n_without_gain = 0 if improved else n_without_gain + 1
            if n_without_gain == self.patience:
                return "no improvement"
        return "size reached" if self.min_size == self.max_size else "all sizes tried"

    @property
    def name(self) -> str:
        name = "floating " * self.floating + ("forward" if self.forward else "backward")
        return f"{name}, raced (approximate)" if self.race and self.race.is_on else name

    @property
    def start(self) -> Subset:
        return self.features.fixed if self.forward else super().start

    @property
    def largest_size(self) -> int:
        return self.max_size if self.forward else len(self.features)

    def count_candidates(self) -> int:
        n_free = len(self.features) - len(self.features.fixed)
        return 1 + sum(range(n_free, n_free - abs(self._last_size - len(self.start)), -1))

    def choose(self) -> Candidate:
        if self.choice == "last" and self._last_improved is not None:
            return self._last_improved
        path = [*self.best.values()]
        # Only a search that ran out of time can have no subset of an allowed size.
        allowed = [*filter(self._is_allowed, path)] or path
        is_parsimonious = self.choice == "parsimonious"
        return (self.ties.parsimonious if is_parsimonious else self.ties.smallest_best)(allowed)

    def outcome(self, stop_reason: str) -> SearchOutcome:
        """The last size is checked too, since a wrong score there could have stopped the search."""
        outcome = super().outcome(stop_reason)
        return replace(outcome, to_confirm=[c.subset for c in (outcome.chosen, *outcome.path[-1:])])

    @property
    def _last_size(self) -> int:
        return self.max_size if self.forward else self.min_size

    def _moves(self, subset: Subset, adding: bool) -> list[int]:
        if adding:
            return sorted({*range(len(self.features))} - {*subset})
        return sorted({*subset} - {*self.features.fixed})

    def _best_move(self, base: Subset, moves: list[int]) -> Plan[tuple[Candidate, int] | None]:
        """None if every move failed."""
        if self.race is not None:
            moves = yield from self.race.finalists(base, moves)
        by_fold = (yield from self.score_moves(base, moves)).by_fold
        tied = self.ties.best(by_fold.mean(axis=1))
        if not tied:
            return None
        # A tie keeps the earlier column: add the first of them, or drop the last.
        at = tied[-1] if moves[0] in base else tied[0]
        return Candidate(moved(base, moves[at]), by_fold[at]), moves[at]

    def _step_back(self, current: Candidate, last_move: int) -> Plan[Candidate | None]:
        """Undo an earlier move if that loses nothing and beats the best subset of its size."""
        moves = [m for m in self._moves(current.subset, not self.forward) if m != last_move]
        winner = (yield from self._best_move(current.subset, moves)) if len(moves) > 1 else None
        if winner is None:
            return None
        back = winner[0]
        is_record = self.ties.beats(back.score, self.best[len(back.subset)].score)
        return back if is_record and self._improves(back, current, 0.0) else None

    def _record(self, candidate: Candidate) -> bool:
        """Record a subset that the search moved to. False if it counts against the patience."""
        size, last = len(candidate.subset), self._last_improved
        if size not in self.best or self.ties.beats(candidate.score, self.best[size].score):
            self.best[size] = candidate
        if not self._is_allowed(candidate):
            return True
        if last and not self._improves(candidate, last, self.tol or 0.0):
            return False
        self._last_improved = candidate
        return True

    def _improves(self, new: Candidate, old: Candidate, tol: float) -> bool:
        """Whether `new` gains at least `tol`. On a tie, the smaller subset is the better."""
        if self.ties.beats(old.score + tol, new.score):
            return False
        return len(new.subset) < len(old.subset) or self.ties.beats(new.score, old.score)

    def _is_allowed(self, candidate: Candidate) -> bool:
        return self.min_size <= len(candidate.subset) <= self.max_size
