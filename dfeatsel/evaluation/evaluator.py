"""What an algorithm can ask about one problem: scores, and anything read off fitted models."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np

from dfeatsel.core.arrays import Floats, Subset
from dfeatsel.core.errors import OutOfTime
from dfeatsel.core.plans import Job, JobKind, Plan
from dfeatsel.engines import refit, registry
from dfeatsel.evaluation.coordinator import Coordinator
from dfeatsel.evaluation.score_cache import EvaluationCounts, ScoreCache
from dfeatsel.problem.fitted import FittedModel
from dfeatsel.problem.problem import Problem
from dfeatsel.results.candidate_scores import CandidateScores

# Runs on a worker, given the model fitted on one fold.
Look = Callable[[FittedModel], Any]


@dataclass(frozen=True)
class Scores:
    """Candidates x folds. A candidate with a NaN failed, for the cause given by its row."""

    by_fold: Floats
    causes: dict[int, str]


class Evaluator:
    """One algorithm's view of a `ScoreCache`, on some or all of its folds."""

    def __init__(self, cache: ScoreCache, counts: EvaluationCounts, coordinator: Coordinator):
        self.score_cache, self.evaluation_counts, self.coordinator = cache, counts, coordinator
        self.problem = cache.problem
        self.folds = list(range(len(cache.problem.folds)))
        # Each candidate that `score` was asked about, once.
        self.history: list[CandidateScores] = []
        self._seen: set[int] = set()

    def on_folds(self, folds: Sequence[int]) -> "Evaluator":
        view = Evaluator(self.score_cache, self.evaluation_counts, self.coordinator)
        view.folds = list(folds)
        return view

    def score(self, base: Subset, moves: Sequence[int], keep: bool = True) -> Plan[Scores]:
        """Score the base subset changed by each move: a feature to add or drop, or STAY.

        Without `keep`, the scores go into neither the cache nor the history, to save memory.
        """
        cache = self.score_cache
        places = yield from cache.look_up(base, moves, self.folds, self.evaluation_counts, keep)
        candidates = CandidateScores.gathered(base, moves, places, self.folds)
        if keep:
            keys = cache.keys(base, moves)
            if new := [row for row, key in enumerate(keys) if key not in self._seen]:
                self._seen.update(keys)
                self.history.append(candidates if len(new) == len(keys) else candidates.only(new))
        failed = np.flatnonzero(np.isnan(candidates.scores).any(axis=1)).tolist()
        return Scores(candidates.scores, {row: candidates.cause(row) for row in failed})

    def check_memory(self, n_features: int) -> Plan[None]:
        """Refuse now if subsets of this size would have to be loaded, and could not be."""
        widest = sorted(self.problem.features.members, key=len, reverse=True)[:n_features]
        columns = [column for members in widest for column in members]
        if not refit.can_load(self.problem, columns):
            yield from self.score_cache.prepare()
            if self.score_cache.fast is None:
                self._require_room(columns)

    def compressed(self, what: str, adds_up: bool = True) -> Plan[list[Any]]:
        """By fold: a few rows with the means and cross-products of its training rows, or None
        if workers hold the table. `adds_up` says whether such rows are enough for `what`."""
        if self.score_cache.compressed is None or not adds_up:
            rows = yield from registry.compressed_rows(self.problem, what, adds_up)
            self.score_cache.compressed = rows
        return self.score_cache.compressed

    def _require_room(self, columns: list[int]) -> None:
        if not refit.can_load(self.problem, columns):
            name, reason = self.problem.model.name, self.score_cache.engine_reason
            raise self.problem.data.table.refusal(f"Fitting {name} ({reason})", columns)

    def confirm(self, *subsets: Subset) -> Plan[None]:
        """Spot-check a fast engine on the subsets that an answer rests on, if time allows."""
        with suppress(OutOfTime):
            yield from self.score_cache.confirm(subsets)

    def inspect(
        self,
        subset: Subset,
        look: Look,
        whole: bool = False,
        then: Callable[[int, Any], None] | None = None,
        revisions: Sequence[str] = (),
    ) -> Plan[list[Any]]:
        """Fit the subset on each fold, and return what `look` makes of each model.

        `whole` fits the user's whole pipeline, with no fast engine. What `look` returns goes into
        the checkpoint, so it must be plain values and arrays. With `then`, each fold's answer is
        instead handed over as it arrives. `revisions` go into the checkpoint key, so that what
        an earlier release recorded wrongly is not reused.
        """
        problem = self.problem
        if not (whole or problem.model.is_fitted):
            yield from self.score_cache.prepare_to_fit()
        fast = None if whole else self.score_cache.fast
        if fast is not None:
            yield from fast.fit_ahead(subset, self.folds)
        fitters = [fast and fast.fitter(subset, fold) for fold in self.folds]
        if any(fitters):
            yield from self.score_cache.check_before_fit(subset)
        elif not whole:
            self.score_cache.needs_no_check.add(subset)
        if not (all(fitters) or problem.model.is_fitted):
            self._require_room(problem.features.columns(subset).tolist())
        is_light = fast is not None and (fast.is_cheap or any(fitters))
        runs_on: Any = "either" if is_light or problem.model.is_fitted else "processes"
        jobs = [
            Job(
                JobKind("fit", runs_on, problem.timing_key),
                partial(_fit_and_look, problem, subset, fold, fitter, whole, look),
                fits=1,
                then=then and partial(_with_fold, then, fold),
                on_crash=partial(refit.report_crash, problem, subset, fold),
            )
            for fold, fitter in zip(self.folds, fitters, strict=True)
        ]
        if then is None:
            what = look, subset, whole, fast and fast.name, *revisions
            results = yield from self.compute(what, jobs, self.folds, lambda r: (r[0], None))
        else:
            results = yield jobs
        for fold, (_, hint) in zip(self.folds, results, strict=True):
            if fast is not None and hint is not None:
                fast.note_fit(fold, hint)
        return [seen for seen, _ in results]

    def fit_for_user(self, subset: Subset) -> Plan[Any]:
        """The user's estimator, really fitted on the first fold, with its own `n_jobs`."""
        look = attrgetter("estimator")
        (estimator,) = yield from self.inspect(subset, look, whole=True, then=lambda *_: None)
        own_threads = self.problem.model.own_threads
        threads = {k: own_threads[k] for k in own_threads.keys() & estimator.get_params()}
        # A fitted CatBoost model refuses `set_params`, even with no parameters.
        return estimator.set_params(**threads) if threads else estimator

    def compute(
        self,
        what: Any,
        jobs: list[Job],
        labels: Sequence[Any],
        kept: Callable[[Any], Any] = lambda result: result,
    ) -> Plan[list[Any]]:
        """Run the jobs whose results are not in the checkpoint.

        A result is stored under the problem, `what` and the job's label, so it must depend on
        nothing else. `kept` gives the part of it to store.
        """
        journal = self.score_cache.problem_journal
        name = journal.name(what)

        def record(label: Any, result: Any) -> None:
            journal.append(f"{name} {label}", kept(result))

        results: list[Any] = [None] * len(jobs)
        pending = {}
        for position, (job, label) in enumerate(zip(jobs, labels, strict=True)):
            if name and (found := journal.recall(f"{name} {label}")):
                results[position] = found[0]
                self.evaluation_counts.reused += job.fits
                self.coordinator.advance(job.fits)
            else:
                pending[position] = replace(job, then=partial(record, label)) if name else job
        for position, result in zip(pending, (yield list(pending.values())), strict=True):
            results[position] = result
            self.evaluation_counts.computed += jobs[position].fits
        return results


def _with_fold(then: Callable[[int, Any], None], fold: int, result: tuple[Any, Any]) -> None:
    then(fold, result[0])


def _fit_and_look(
    problem: Problem, subset: Subset, fold: int, fitter: Any, whole: bool, look: Look
) -> tuple[Any, Any]:
    shortcut = fitter and fitter()
    fitted, hint = shortcut or (registry.fitted_model(problem, subset, fold, whole), None)
    with problem.model.configured():
        return look(fitted), hint
