"""Drives a plan: sends its batches to a runner, returns the results, and keeps the budget."""

import time
import warnings
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from typing import Any, TypeVar
from weakref import WeakSet

from dfeatsel.checkpoint.fingerprint import Unhashable, fingerprint
from dfeatsel.checkpoint.folder import Folder
from dfeatsel.checkpoint.journal import Journal
from dfeatsel.cluster.execution import one_native_thread
from dfeatsel.cluster.packing import Batch, Habits, is_packing_on
from dfeatsel.cluster.runners import Runner, open_runner
from dfeatsel.core.errors import OutOfTime
from dfeatsel.core.options import is_integer, is_number, require, require_count
from dfeatsel.core.plans import Job, Plan
from dfeatsel.data.dataset import Dataset
from dfeatsel.data.seeds import root_seed
from dfeatsel.engines.problem import Problem
from dfeatsel.evaluation.ledger import Ledger
from dfeatsel.evaluation.progress import Progress
from dfeatsel.evaluation.scorebook import Scorebook
from dfeatsel.evaluation.signals import orderly_termination

T = TypeVar("T")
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
        self._habits = Habits(bool(options.max_fit_time), options.max_fit_time)
        self._started = time.monotonic()
        self._published = 0.0
        self._journal: Journal | None = None
        self._books: WeakSet[Scorebook] = WeakSet()
        self._max_time = options.max_time
        self.n_slots = 1
        self.packs = is_packing_on()

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._started

    def expect(self, n_fits: int) -> None:
        """Add to the work foreseen, from which the time left is estimated."""
        self._progress.expected += n_fits

    def advance(self, n_fits: int) -> None:
        """Count work that no job announced: it was recalled, or done on the side."""
        self._progress.done += n_fits

    def lift_deadline(self) -> None:
        """For the work that turns the completed steps into a result."""
        self._max_time = None

    def scorebook(self, problem: Problem, why_refit: str | None, skip_errors: bool) -> Scorebook:
        """Algorithms that pose the same problem get the same book, and so share evaluations."""
        for book in self._books:
            if book.problem.data is problem.data and book.terms == (why_refit, skip_errors):
                with suppress(Unhashable):
                    if book.problem.setting_key == problem.setting_key:
                        return book
        book = Scorebook(
            problem, Ledger(self._journal, problem), why_refit, skip_errors, self.advance
        )
        self._books.add(book)
        return book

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
            stack.enter_context(orderly_termination())
            if self._options.checkpoint is not None:
                folder = Folder(self._options.checkpoint)
                first_seed = folder.start(seed)
                seed = first_seed if self._options.random_state is None else seed
                journal = Journal(folder, fingerprint(data.content()))
                self._journal = stack.enter_context(closing(journal))
            runner = stack.enter_context(open_runner(self._options.n_jobs, self._habits))
            self.n_slots = runner.n_slots
            stack.enter_context(self._progress)
            stack.enter_context(one_native_thread())
            return self._drive(stack.enter_context(closing(make_plan(seed))), runner)

    def finished(self, job: Job, result: Any) -> None:
        if job.then is not None:
            job.then(result)
        self._progress.done += job.fits

    def tick(self) -> None:
        elapsed, max_time = self.elapsed, self._max_time
        self._progress.refresh(elapsed)
        if max_time is not None and elapsed > max_time:
            raise OutOfTime

    def _drive(self, plan: Plan[T], runner: Runner) -> T:
        try:
            jobs = next(plan)
            while True:
                try:
                    results = self._run_batch(jobs, runner)
                except OutOfTime as out_of_time:
                    jobs = plan.throw(out_of_time)
                else:
                    jobs = plan.send(results)
        except StopIteration as finished:
            return finished.value
        except OutOfTime:
            raise TimeoutError(
                f"max_time={self._options.max_time} ran out before there was any result. With a "
                "checkpoint, running again continues from here."
            ) from None

    def _run_batch(self, jobs: list[Job], runner: Runner) -> list[Any]:
        if jobs:
            self.tick()
        results: list[Any] = [None] * len(jobs)
        sent = []
        for position, job in enumerate(jobs):
            if job.kind.suits == "coordinator":
                results[position] = job.call()
                self.finished(job, results[position])
            else:
                sent.append(position)
        if sent:
            batch = Batch([jobs[position] for position in sent], self._habits, self)
            runner.run(batch)
            for position, result in zip(sent, batch.results, strict=True):
                results[position] = result
        return results
