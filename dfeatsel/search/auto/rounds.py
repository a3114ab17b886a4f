"""Runs one trial on every fold, and compares the outcomes row by row."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import lightgbm
import numpy as np
from scipy import stats

from dfeatsel.checkpoint.fingerprint import fingerprint
from dfeatsel.core.arrays import Floats, Subset
from dfeatsel.core.errors import FitError
from dfeatsel.core.plans import Job, JobKind, Plan
from dfeatsel.data.hashing import BLOCK_COLUMNS
from dfeatsel.evaluation.evaluator import Evaluator
from dfeatsel.results.candidate_scores import STAY, CandidateScores
from dfeatsel.search.auto.trials import RowFacts, Trials
from dfeatsel.search.choice import Candidate

# Goes up when a release changes what a trial returns, so that checkpoints give nothing stale.
_REVISION = 1


@dataclass(frozen=True)
class Round(Candidate):
    """A subset's scores by the user's metric, and the trees' own loss in blocks of test rows."""

    losses: Floats
    weights: Floats
    # Training rows in the largest fold.
    n_rows: int

    @property
    def loss(self) -> float:
        return float(self.losses.sum() / self.weights.sum())

    def error_against(self, losses: Floats) -> float:
        """The standard error of the difference from other losses on the same rows."""
        differences, n_blocks = self.losses - losses, len(losses)
        spread = differences - self.weights * (differences.sum() / self.weights.sum())
        return float(
            np.sqrt(spread @ spread * n_blocks / max(n_blocks - 1, 1)) / self.weights.sum()
        )

    def beats(self, losses: Floats, n_errors: float) -> bool:
        """Whether its loss is lower by so many standard errors, or more where blocks are few."""
        bar = stats.t.isf(stats.norm.sf(n_errors), max(len(losses) - 1, 1))
        gain = (losses - self.losses).sum() / self.weights.sum()
        return bool(gain > bar * self.error_against(losses))


class TreeRounds:
    """The coordinator's side of `Trials`. Whatever it computes goes into the checkpoint."""

    def __init__(self, evaluator: Evaluator, facts: RowFacts, on_step: Callable[[], None]) -> None:
        self._on_step = on_step
        self._evaluator, problem = evaluator, evaluator.problem
        self.trials, self.facts = Trials(problem, facts), facts
        self.folds, self.n_features = evaluator.folds, len(problem.features)
        self.history: list[CandidateScores] = []
        ties = facts.places if evaluator.score_cache.problem_journal.is_kept else None
        flags = facts.is_ordered, facts.is_grouped
        self._key = "auto", _REVISION, lightgbm.__version__, problem.seed, fingerprint(ties), flags

    def bin_columns(self) -> Plan[None]:
        """Threads share the work, which the first fits would otherwise each wait for."""
        n_blocks = -(-self.trials.problem.data.table.n_columns // BLOCK_COLUMNS)
        kind = JobKind("bin", "threads", self.trials.problem.timing_key)
        yield [Job(kind, partial(self.trials.bin_block, number)) for number in range(n_blocks)]

    def run(self, trial: Callable[..., Any], calls: Sequence[tuple[Any, ...]]) -> Plan[list[Any]]:
        """Call a method of `trials` once with each tuple of arguments."""
        kind = JobKind("trees", "threads", self.trials.problem.timing_key)
        jobs = [Job(kind, partial(trial, *call), fits=1, on_crash=_report_crash) for call in calls]
        is_kept = self._evaluator.score_cache.problem_journal.is_kept
        labels = [fingerprint(trial.__name__, call) if is_kept else "" for call in calls]
        self._on_step()
        return (yield from self._evaluator.compute(self._key, jobs, labels))

    def on_each_fold(self, trial: Callable[..., Any], *arguments: Any) -> Plan[list[Any]]:
        return (yield from self.run(trial, [(fold, *arguments) for fold in self.folds]))

    def gather(self, subset: Subset, found: list[dict[str, Any]]) -> Round:
        step_scores = CandidateScores(subset, np.array([STAY]), self.folds)
        for column, each in enumerate(found):
            step_scores.enter_outcome(column, 0, each["score"])
        self.history.append(step_scores)
        losses, weights = (np.concatenate([f[key] for f in found]) for key in ("losses", "weights"))
        return Round(
            subset, step_scores.scores[0], losses, weights, max(f["n_rows"] for f in found)
        )


def _report_crash(cause: str) -> None:
    raise FitError(f"Fitting the default trees failed. {cause}.")
