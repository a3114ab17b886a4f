"""What every search by cross-validated score shares. A new search subclasses `Search`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from dfeatsel.core.arrays import Floats, Subset
from dfeatsel.core.errors import FitError, OutOfTime
from dfeatsel.core.plans import Plan, together
from dfeatsel.data.features import Features
from dfeatsel.evaluation.evaluator import Scores
from dfeatsel.results.candidate_scores import STAY
from dfeatsel.search.choice import Candidate, TieRule

# Takes the arguments of `Evaluator.score`.
ScoreMoves = Callable[[Subset, Sequence[int], bool], Plan[Scores]]


@dataclass(frozen=True)
class SearchOutcome:
    chosen: Candidate
    # The best subset of each size, in the order that the sizes were reached.
    path: list[Candidate]
    # The score with no features.
    baseline: float
    stop_reason: str
    # The subsets on which a fast engine must match the estimator. By default the chosen one.
    to_confirm: Sequence[Subset] | None = None

    @classmethod
    def unscored(
        cls, subset: Subset, stop_reason: str, path: Sequence[Subset] = ()
    ) -> "SearchOutcome":
        """For a selection that no cross-validated score decided."""
        chosen, *passed = map(Candidate.unscored, (subset, *path))
        return cls(chosen, passed, np.nan, stop_reason)


@dataclass
class Search(ABC):
    """A subclass implements `loop`, which calls `score` on the subsets that it wants to try.

    The best of them is the answer, also if time runs out in the middle of the loop. A subset is
    a sorted tuple of feature numbers, from 0 to `len(features) - 1`.
    """

    features: Features
    # The best subset so far of each size.
    best: dict[int, Candidate] = field(init=False, default_factory=dict)
    # The score with no features. It is known before `loop` begins.
    baseline: float = field(init=False, default=np.nan)
    _last_failure: str = field(init=False, default="")

    @abstractmethod
    def loop(self) -> Plan[str]:
        """Search, and return why it stopped."""

    def score(self, subsets: Iterable[Iterable[int]]) -> Plan[Floats]:
        """The mean CV score of each subset with the fixed features added, or NaN if it failed."""
        full = [tuple(sorted({*map(int, subset), *self.features.fixed})) for subset in subsets]
        if unknown := {at for subset in full for at in subset} - {*range(len(self.features))}:
            raise ValueError(f"Features are 0 to {len(self.features) - 1}, got {min(unknown)}.")
        answers = yield from together(self.score_moves(subset, [STAY]) for subset in full)
        candidates = [Candidate(s, a.by_fold[0]) for s, a in zip(full, answers, strict=True)]
        for candidate in candidates:
            size = len(candidate.subset)
            self.best[size] = self.ties.smallest_best([self.best.get(size, candidate), candidate])
        return np.array([candidate.score for candidate in candidates])

    def score_moves(self, base: Subset, moves: Sequence[int], keep: bool = True) -> Plan[Scores]:
        """Score subsets that each add or drop one feature, which fast engines do in one pass.

        It leaves `best` to the caller.
        """
        if self.best:
            self._on_step()
        scores = yield from self._score_moves(base, moves, keep)
        self._last_failure = next(iter(scores.causes.values()), self._last_failure)
        return scores

    @property
    def ties(self) -> TieRule:
        return TieRule(self.baseline)

    # A subclass may override the methods from here to `run`.

    @property
    def name(self) -> str:
        return type(self).__name__

    @property
    def start(self) -> Subset:
        """The answer if time runs out before any subset is scored."""
        return tuple(range(len(self.features)))

    @property
    def largest_size(self) -> int:
        """The most features that it fits at once, for the memory check."""
        return len(self.features)

    def count_candidates(self) -> int:
        """About how many subsets it scores, for the time left."""
        return 0

    def choose(self) -> Candidate:
        return self.ties.smallest_best([*self.best.values()])

    def tables(self) -> dict[str, pd.DataFrame]:
        """What it adds to `SelectionResult.tables`."""
        return {}

    def outcome(self, stop_reason: str) -> SearchOutcome:
        chosen = self.choose() if self.best else Candidate.unscored(self.start)
        return SearchOutcome(chosen, [*self.best.values()], self.baseline, stop_reason)

    def run(
        self, score_moves: ScoreMoves, on_step: Callable[[], None] = lambda: None
    ) -> Plan[SearchOutcome]:
        """`on_step` is called whenever `outcome` may have changed."""
        self._score_moves, self._on_step = score_moves, on_step
        with suppress(OutOfTime):
            self.baseline = float((yield from self.score_moves((), [STAY])).by_fold.mean())
            if not isinstance(plan := self.loop(), Generator):
                raise TypeError("`loop` must be a generator: write `yield from self.score(...)`.")
            outcome = self.outcome((yield from plan))
            if not (self.best or self._last_failure):
                raise FitError("`loop` recorded no subset: call `self.score`.")
            if np.isnan(outcome.chosen.score):
                raise FitError(f"Every candidate failed. {self._last_failure}")
            return outcome
        return self.outcome("max_time")


def feature_index(features: Features, numbers: Iterable[int]) -> pd.Index:
    """The names of some features, as the index of a table."""
    return pd.Index([features.names[at] for at in numbers], name="feature", tupleize_cols=False)
