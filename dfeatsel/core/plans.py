"""Plans: generators that yield batches of jobs and are sent the results.

An algorithm written as a plan reads as a plain loop and knows nothing of where its jobs run.
"""

import math
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, TypeVar

from dfeatsel.core.errors import OutOfTime

T = TypeVar("T")
# Where a job runs best, when there is no cluster:
#   "threads"      it mostly releases the GIL;
#   "either"       it releases the GIL enough for a few threads, and needs processes beyond that;
#   "processes"    it holds the GIL, or runs the user's code;
#   "coordinator"  inline, even with a cluster: it is too quick to send, or submits tasks itself.
RunsOn: TypeAlias = Literal["threads", "either", "processes", "coordinator"]


@dataclass(frozen=True, slots=True)
class JobKind:
    """Jobs of one kind take similar time per unit of cost, and suit the same kind of worker."""

    name: str
    runs_on: RunsOn
    # Tells apart kinds with one name but different speeds, such as two estimators.
    owner: str = ""


@dataclass(slots=True)
class Job:
    """The smallest piece of work. Its result never depends on where or when it runs."""

    kind: JobKind
    call: Callable[[], Any]
    # Relative to other jobs of its kind.
    cost: float = 1.0
    # How far it moves the progress bar, counted in the model fits that it does or replaces.
    fits: int = 0
    # Called by the coordinator with the result, as soon as it arrives.
    then: Callable[[Any], None] | None = None
    # For a job that is one fit. Called with the cause if it crashes or hangs, to give a result.
    on_crash: Callable[[str], Any] | None = None
    # The limits of the nested selector that made it: a `time.monotonic` value, and seconds.
    deadline: float = math.inf
    max_fit_time: float | None = None


Plan: TypeAlias = Generator[list[Job], list[Any], T]


def together(plans: Iterable[Plan[T]]) -> Plan[list[T]]:
    """Advance plans side by side, merging their batches, and return their results in order."""
    running = dict(enumerate(plans))
    try:
        return (yield from _advance(running))
    finally:
        # If one raises, close the others, or later work would wait for scores that they owe.
        for plan in running.values():
            plan.close()


def _advance(running: dict[int, Plan[T]]) -> Plan[list[T]]:
    results: dict[int, T] = {}
    replies: dict[int, Any] = dict.fromkeys(running)
    while True:
        batches = {}
        for position, reply in replies.items():
            plan = running[position]
            try:
                late = isinstance(reply, OutOfTime)
                batches[position] = plan.throw(reply) if late else plan.send(reply)
            except StopIteration as finished:
                results[position] = finished.value
        if not batches:
            return [results[position] for position in running]
        try:
            answers = iter((yield [job for batch in batches.values() for job in batch]))
        except OutOfTime as out_of_time:
            replies = dict.fromkeys(batches, out_of_time)
        else:
            replies = {key: [next(answers) for _ in batch] for key, batch in batches.items()}
