"""Drives a plan: sends its batches to a runner, returns the results, and keeps the budget."""

import time
import warnings
from typing import Any, TypeVar

from dfeatsel.cluster.execution import one_native_thread
from dfeatsel.cluster.packing import Batch, Speeds
from dfeatsel.cluster.runners import Runner, open_runner
from dfeatsel.core.errors import OutOfTime
from dfeatsel.core.plans import Job, Plan
from dfeatsel.evaluation.progress import Progress

T = TypeVar("T")


class Coordinator:
    """One per `fit`, however many searches that fit runs side by side."""

    def __init__(
        self, n_jobs: int | None, verbose: bool | int | None, max_time: float | None = None
    ) -> None:
        self._n_jobs = n_jobs
        self._max_time = max_time
        self._progress = Progress(verbose)
        self._speeds = Speeds()
        self._started = time.monotonic()

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._started

    def expect(self, n_fits: int) -> None:
        """Add to the work foreseen, from which the time left is estimated."""
        self._progress.expected += n_fits

    def run(self, plan: Plan[T]) -> T:
        completed = False
        try:
            # scikit-learn's own use of catch_warnings leaks filters when threads interleave.
            with warnings.catch_warnings(), open_runner(self._n_jobs) as runner:
                result = self._drive(plan, runner)
            completed = True
            return result
        finally:
            plan.close()
            self._progress.close(completed)

    def finished(self, job: Job, result: Any) -> None:
        if job.then is not None:
            job.then(result)
        self._progress.done += job.fits

    def tick(self) -> None:
        elapsed = self.elapsed
        self._progress.refresh(elapsed)
        if self._max_time is not None and elapsed > self._max_time:
            raise OutOfTime

    def _drive(self, plan: Plan[T], runner: Runner) -> T:
        try:
            with one_native_thread():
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
            batch = Batch([jobs[position] for position in sent], self._speeds, self)
            n_fits = sum(job.fits for job in batch.waiting)
            to_come = self._progress.expected - self._progress.done - n_fits
            runner.run(batch, max(to_come, 0) / n_fits if n_fits else 0)
            for position, result in zip(sent, batch.results, strict=True):
                results[position] = result
        return results
