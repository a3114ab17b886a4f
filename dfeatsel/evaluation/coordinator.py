"""Runs a plan: sends its jobs to a runner, hands back the results, and enforces `max_time`."""

import math
import time
import warnings
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from typing import Any
from weakref import WeakSet

from dfeatsel.checkpoint.fingerprint import Unhashable, fingerprint
from dfeatsel.checkpoint.folder import Folder
from dfeatsel.checkpoint.journal import Journal
from dfeatsel.cluster.execution import one_native_thread
from dfeatsel.cluster.packing import Batch, RunState, is_packing_on
from dfeatsel.cluster.runners import Runner, open_runner
from dfeatsel.core.errors import OutOfTime
from dfeatsel.core.options import is_integer, is_number, require, require_count
from dfeatsel.core.plans import Job, Plan, T
from dfeatsel.data.dataset import Dataset
from dfeatsel.data.seeds import root_seed
from dfeatsel.evaluation.limits import LATE, Deadline, MaxTimeError
from dfeatsel.evaluation.problem_journal import ProblemJournal
from dfeatsel.evaluation.progress import Progress
from dfeatsel.evaluation.score_cache import ScoreCache
from dfeatsel.evaluation.signals import Signals
from dfeatsel.problem.problem import Problem

_PUBLISH_SECONDS = 1.0


@dataclass(frozen=True)
class RunOptions:
    """The options that concern a whole run, not what it computes."""

    random_state: Any = None
    n_jobs: int | None = None
    verbose: bool | int | None = None
    max_time: float | None = None
    checkpoint: Any = None
    max_fit_time: float | None = None
    max_rows: int | None = None

    def __post_init__(self) -> None:
        require_count("max_rows", self.max_rows, least=2, optional=True)
        is_valid = self.n_jobs is None or (is_integer(self.n_jobs) and self.n_jobs != 0)
        require("n_jobs", self.n_jobs, is_valid, "None or an integer other than 0")
        for name, seconds in (("max_time", self.max_time), ("max_fit_time", self.max_fit_time)):
            is_valid = seconds is None or (is_number(seconds) and seconds > 0)
            require(name, seconds, is_valid, "None or a positive number of seconds")


class Coordinator:
    """One per `fit`, however many algorithms that fit runs side by side."""

    def __init__(self, options: RunOptions) -> None:
        self._options = options
        self._progress = Progress(options.verbose)
        self._run_state = RunState(bool(options.max_fit_time), options.max_fit_time)
        self._started = time.monotonic()
        self._published = 0.0
        self._journal: Journal | None = None
        self._score_caches: WeakSet[ScoreCache] = WeakSet()
        self._signals = Signals()
        self._interruption: BaseException | None = None
        self.deadline = Deadline(options.max_time)
        self.n_slots = 1
        self.packs = is_packing_on()

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._started

    @property
    def is_interrupted(self) -> bool:
        """Whether Ctrl-C or SIGTERM has come, so that the plan may only save what it has."""
        return self._interruption is not None

    def expect(self, n_fits: int) -> None:
        """Add to the expected work, from which the time left is estimated."""
        self._progress.expected += n_fits

    def advance(self, n_fits: int) -> None:
        """Count work as done, whether a job did it or the checkpoint had it."""
        self._progress.done += n_fits

    def score_cache(self, problem: Problem, why_refit: str | None, skip_errors: bool) -> ScoreCache:
        """Algorithms that pose the same problem get the same cache, and so share evaluations."""
        for cache in self._score_caches:
            if cache.problem.data is problem.data and cache.options == (why_refit, skip_errors):
                with suppress(Unhashable):
                    if cache.problem.setting_key == problem.setting_key:
                        return cache
        journal = ProblemJournal(self._journal, problem)
        score_cache = ScoreCache(problem, journal, why_refit, skip_errors, self.advance)
        self._score_caches.add(score_cache)
        return score_cache

    def publish(self, best_so_far: Callable[[], bytes], is_final: bool = False) -> None:
        """Let others read the best result so far from the checkpoint."""
        is_due = is_final or self.elapsed - self._published > _PUBLISH_SECONDS
        if self._journal is not None and is_due:
            self._journal.publish(best_so_far())
            self._published = self.elapsed

    def run(self, data: Dataset, make_plan: Callable[[int], Plan[T]]) -> T:
        """Finish the plan that `make_plan` makes from the root seed."""
        seed = root_seed(self._options.random_state)
        with ExitStack() as stack:
            # scikit-learn's own use of catch_warnings leaks filters when threads interleave.
            stack.enter_context(warnings.catch_warnings())
            stack.enter_context(self._signals.handled())
            if self._options.checkpoint is not None:
                folder = Folder(self._options.checkpoint)
                first_seed = folder.start(seed)
                seed = first_seed if self._options.random_state is None else seed
                journal = Journal(folder, fingerprint(data.content()))
                self._journal = stack.enter_context(closing(journal))
            runner = stack.enter_context(open_runner(self._options.n_jobs, self._run_state))
            self.n_slots = runner.n_slots
            stack.enter_context(self._progress)
            stack.enter_context(one_native_thread())
            return self._drive(stack.enter_context(closing(make_plan(seed))), runner)

    def _drive(self, plan: Plan[T], runner: Runner) -> T:
        try:
            self._signals.are_held = self._journal is not None
            jobs = next(plan)
            while True:
                reply = self._answer(jobs, runner)
                jobs = plan.throw(reply) if isinstance(reply, OutOfTime) else plan.send(reply)
        except StopIteration as finished:
            return finished.value
        except OutOfTime:
            raise MaxTimeError(
                f"max_time={self._options.max_time} ran out before there was any result. With a "
                "checkpoint, running again continues from here."
            ) from None
        finally:
            self._signals.release()
            if self._interruption is not None:
                raise self._interruption from None

    def _answer(self, jobs: list[Job], runner: Runner) -> list[Any] | OutOfTime:
        """Run one batch. Signals are raised only here: inside the plan they would lose its state.

        With a checkpoint, the plan then ends as if time had run out, and so saves what it has.
        """
        try:
            self._signals.release()
            try:
                return self._run_batch(jobs, runner)
            finally:
                self._signals.are_held = self._journal is not None
        except OutOfTime as out_of_time:
            return out_of_time
        except (KeyboardInterrupt, SystemExit) as interruption:
            if self._journal is None or self.is_interrupted:
                raise
            self._interruption = interruption
            self.deadline.interrupt()
            return OutOfTime()

    def _run_batch(self, jobs: list[Job], runner: Runner) -> list[Any]:
        watcher = _BatchWatcher(jobs, self)
        self._run_state.isolates |= any(job.max_fit_time for job in jobs)
        # An inner selector's deadline cuts the batch short. The others' jobs then go on.
        while waiting := watcher.waiting():
            try:
                watcher.tick()
                for job in waiting:
                    if job.kind.runs_on == "coordinator":
                        watcher.finished(job, job.call())
                if sent := [job for job in waiting if job.kind.runs_on != "coordinator"]:
                    runner.run(Batch(sent, self._run_state, watcher))
            except OutOfTime:
                if self.deadline.has_passed:
                    raise
        return [watcher.results.get(id(job), LATE) for job in jobs]

    def tick(self) -> None:
        self._progress.refresh(self.elapsed)
        if self.deadline.has_passed:
            raise OutOfTime


class _BatchWatcher:
    """Collects a batch's results, and stops it when a job in it is no longer wanted."""

    def __init__(self, jobs: list[Job], coordinator: Coordinator) -> None:
        self._jobs, self._coordinator = jobs, coordinator
        self._next_deadline = math.inf
        # By the job's id.
        self.results: dict[int, Any] = {}

    def waiting(self) -> list[Job]:
        """The jobs that have no result yet, and whose deadline has not passed."""
        now = time.monotonic()
        jobs = [job for job in self._jobs if id(job) not in self.results and job.deadline >= now]
        self._next_deadline = min((job.deadline for job in jobs), default=math.inf)
        return jobs

    def finished(self, job: Job, result: Any) -> None:
        self.results[id(job)] = result
        if job.then is not None:
            job.then(result)
        self._coordinator.advance(job.fits)

    def tick(self) -> None:
        self._coordinator.tick()
        if time.monotonic() > self._next_deadline:
            raise OutOfTime
