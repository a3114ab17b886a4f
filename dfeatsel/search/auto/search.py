"""The search from start to end: screen within each fold, then decide on one subset."""

import warnings
from collections.abc import Callable
from contextlib import suppress

import numpy as np
from sklearn.exceptions import UndefinedMetricWarning

from dfeatsel.core.arrays import Subset
from dfeatsel.core.errors import FitError, OutOfTime
from dfeatsel.core.plans import Plan
from dfeatsel.evaluation.evaluator import Evaluator
from dfeatsel.results.candidate_scores import STAY, CandidateScores
from dfeatsel.search.auto.final import FinalRounds
from dfeatsel.search.auto.goal import Goal
from dfeatsel.search.auto.own_model import WithOwnModel
from dfeatsel.search.auto.rounds import TreeRounds
from dfeatsel.search.auto.screening import Screening
from dfeatsel.search.auto.trials import RowFacts
from dfeatsel.search.auto.with_trees import WithTrees
from dfeatsel.search.base import SearchOutcome
from dfeatsel.search.choice import Candidate


class AutoSearch:
    """`own` scores the user's estimator, if there is one, on the same folds as `trees`."""

    def __init__(
        self, goal: Goal, facts: RowFacts, trees: Evaluator, own: Evaluator | None
    ) -> None:
        self.goal, self._facts, self._trees, self._own = goal, facts, trees, own
        # Why each fold that the metric cannot score was left out.
        self.left_out: dict[int, str] = {}

    def run(self, candidates: Subset, on_step: Callable[[], None]) -> Plan[SearchOutcome]:
        folds = yield from self._usable_folds()
        rounds = TreeRounds(self._trees.on_folds(folds), self._facts, on_step)
        self._own = self._own and self._own.on_folds(folds)
        self._candidates, self.screening = candidates, Screening(rounds, self.goal)
        self.final: FinalRounds[Candidate] = (
            WithTrees(self.goal, self.screening)  # type: ignore[assignment]
            if self._own is None
            else WithOwnModel(self.goal, self.screening, self._own)
        )
        with suppress(OutOfTime):
            yield from rounds.bin_columns()
            yield from self.screening.run(candidates, to_the_end=self._own is not None)
            yield from self.final.run(candidates)
            return self._finished()
        return self.outcome("max_time")

    def outcome(self, stop_reason: str) -> SearchOutcome:
        """What the completed rounds give."""
        final = self.final
        if not final.is_decided:
            # Screening gives no score for a shared subset, nor any of the user's estimator.
            subset = self.screening.survivors(0) if self.screening.cuts else self._candidates
            return SearchOutcome.unscored(subset, stop_reason)
        chosen = final.choose()
        return SearchOutcome(chosen, final.path(chosen), final.baseline, stop_reason)

    @property
    def history(self) -> list[CandidateScores]:
        return self.screening.rounds.history if self._own is None else self._own.history

    def _finished(self) -> SearchOutcome:
        outcome = self.outcome("smallest set found" if self.final.has_signal else "no signal")
        if np.isnan(outcome.chosen.score) and outcome.chosen.subset:
            cause = next(
                cause for step_scores in self.history for cause in step_scores.causes.values()
            )
            raise FitError(f"Every size failed. {cause}")
        return outcome

    def _usable_folds(self) -> Plan[list[int]]:
        """Leave out the folds that no model can be scored on, as by AUC on one class."""
        evaluator, scorer = self._own or self._trees, (self._own or self._trees).problem.scorer
        if scorer.is_estimators_own or (self._own is None and scorer.name == "neg_log_loss"):
            return evaluator.folds
        # The result says which folds were left out. The run restores the filters when it ends.
        warnings.filterwarnings("ignore", "Only one class", UndefinedMetricWarning)
        probe = evaluator.on_folds(evaluator.folds)
        yield from probe.score((), [STAY])
        causes = {fold: cause for (_, fold), cause in probe.history[0].causes.items()}
        # A scorer that fails on every fold may only need a feature. The search then finds out.
        self.left_out = causes if len(causes) < len(evaluator.folds) else {}
        return [fold for fold in evaluator.folds if fold not in self.left_out]
