"""Time limits, of a whole run and of the selectors inside it."""

import math
import time
from contextlib import closing

from dfeatsel.core.errors import OutOfTime
from dfeatsel.core.plans import Plan, T

# The result of a job that was not run because its own deadline had passed.
LATE = object()


class MaxTimeError(TimeoutError):
    """`max_time` ran out before there was any result."""


class Deadline:
    """When `max_time` runs out. `outer` is the deadline of the algorithm around this one."""

    def __init__(self, max_time: float | None, outer: "Deadline | None" = None) -> None:
        self.time = math.inf if max_time is None else time.monotonic() + max_time
        self._outer = outer
        self._is_interrupted = False

    @property
    def has_passed(self) -> bool:
        is_outer_passed = self._outer is not None and self._outer.has_passed
        return self._is_interrupted or is_outer_passed or time.monotonic() > self.time

    def lift(self) -> None:
        """Allow the work that turns the completed steps into a result. Outer limits still hold."""
        self.time = math.inf

    def interrupt(self) -> None:
        """Allow no more work at all."""
        self._is_interrupted = True


def limited(plan: Plan[T], deadline: Deadline, max_fit_time: float | None) -> Plan[T]:
    """Give one plan its own time limits, which do not affect the plans that run beside it."""
    with closing(plan):
        try:
            jobs = next(plan)
            while True:
                for job in jobs:
                    job.deadline = min(job.deadline, deadline.time)
                    limits = filter(None, (job.max_fit_time, max_fit_time))
                    job.max_fit_time = min(limits, default=None)
                try:
                    results = yield jobs
                    if deadline.has_passed and any(result is LATE for result in results):
                        raise OutOfTime
                except OutOfTime as out_of_time:
                    jobs = plan.throw(out_of_time)
                else:
                    jobs = plan.send(results)
        except StopIteration as finished:
            return finished.value
