"""Scores subsets for one problem, each at most once, by the fastest engine that can be trusted."""

import hashlib
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import xor
from typing import TypeVar

import numpy as np

from dfeatsel.core.arrays import Floats, Subset
from dfeatsel.core.errors import OutOfTime, SlowEngineWarning
from dfeatsel.core.plans import Plan
from dfeatsel.engines.chooser import prepare_fast_engine
from dfeatsel.engines.fast import FastEngine, Unsuitable
from dfeatsel.engines.problem import Problem
from dfeatsel.engines.refit import Refit
from dfeatsel.results.sheet import Sheet

T = TypeVar("T")


@dataclass(frozen=True)
class Scores:
    """Candidates x folds. A candidate with a NaN failed, for the cause given by its row."""

    by_fold: Floats
    causes: dict[int, str]


class Evaluator:
    def __init__(self, problem: Problem, engine: str, on_error: str) -> None:
        self.problem = problem
        self.engine_reason = "engine='refit' was asked for"
        self._may_be_fast = engine == "auto"
        self._fast: FastEngine | None = None
        self._early_checks: list[Subset] = []
        self._refit = Refit(problem, skip_errors=on_error == "skip")
        # A subset's key is the XOR of its features' keys, so a move changes it in one step.
        # The last, which STAY picks, changes nothing.
        self._keys = [*map(_feature_key, range(len(problem.features))), 0]
        self._known: dict[int, tuple[Sheet, int]] = {}
        self.sheets: list[Sheet] = []

    @property
    def engine_name(self) -> str:
        return (self._fast or self._refit).name

    def check_early(self, subset: Subset) -> None:
        """Have a fast engine spot-checked on this subset before it scores anything."""
        self._early_checks.append(subset)

    def run(
        self, search: Callable[[], Plan[T]], relied_on: Callable[[T], Sequence[Subset]]
    ) -> Plan[T]:
        """Run a search. If a fast engine then disagrees with the estimator on the subsets that
        the outcome relies on, run it again by refitting."""
        outcome = yield from search()
        try:
            trusted = yield from self.confirm(relied_on(outcome))
        except OutOfTime:
            return outcome
        return outcome if trusted else (yield from search())

    def score(self, base: Subset, moves: Sequence[int]) -> Plan[Scores]:
        """Score the base subset changed by each move: a feature to add or drop, or STAY."""
        yield from self._choose_engine()
        base_key = reduce(xor, (self._keys[feature] for feature in base), 0)
        keys = [base_key ^ self._keys[move] for move in moves]
        new = [move for move, key in zip(moves, keys, strict=True) if key not in self._known]
        sheet = Sheet(base, np.array(new, np.intp), len(self.problem.folds))
        if new:
            if self._fast is not None:
                yield from self._fast.fill(sheet)
            if sheet.is_open.any():
                yield from self._refit.fill(sheet)
            self.sheets.append(sheet)
            for row, move in enumerate(new):
                self._known[base_key ^ self._keys[move]] = sheet, row
        places = [self._known[key] for key in keys]
        if len(new) == len(moves):
            by_fold = sheet.scores
        else:
            by_fold = np.array([found.scores[row] for found, row in places])
        failed = np.flatnonzero(np.isnan(by_fold).any(axis=1)).tolist()
        return Scores(by_fold, {at: places[at][0].cause(places[at][1]) for at in failed})

    def confirm(self, subsets: Sequence[Subset]) -> Plan[bool]:
        """Spot-check the fast engine. If it fails, forget its scores and refit from here on."""
        if self._fast is None:
            return True
        try:
            yield from self._fast.spot_check(list(dict.fromkeys(subsets)))
        except Unsuitable as gap:
            self._fast, self.engine_reason = None, str(gap)
            self._known.clear()
            self.sheets.clear()
            warnings.warn(
                f"{gap}. So every subset is refitted, which is much slower. Scaling the columns, "
                "as with StandardScaler in a pipeline, usually mends both the model and the speed.",
                SlowEngineWarning,
                stacklevel=2,
            )
            return False
        return True

    def _choose_engine(self) -> Plan[None]:
        if not self._may_be_fast:
            return
        self._may_be_fast = False
        try:
            self._fast = yield from prepare_fast_engine(self.problem)
        except Unsuitable as reason:
            self.engine_reason = str(reason)
            return
        name = type(self.problem.model.final).__name__
        self.engine_reason = f"it gives the same scores as {name}, sooner"
        yield from self.confirm(self._fast.risky_subsets() + self._early_checks)


def _feature_key(feature: int) -> int:
    return int.from_bytes(hashlib.blake2b(b"%d" % feature, digest_size=16).digest())
