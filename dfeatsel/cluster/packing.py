"""Cuts a batch of jobs into tasks that are worth sending, from the speeds measured so far."""

from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import dask.config

from dfeatsel.cluster.execution import Reply
from dfeatsel.core.plans import Job, Kind

_LONGEST_PACK_SECONDS = 0.1


class Watcher(Protocol):
    """Follows a batch. Whatever it raises cancels the rest."""

    def finished(self, job: Job, result: Any) -> None: ...

    def tick(self) -> None:
        """Called between tasks, and now and then while waiting for a cluster."""


class Pack(NamedTuple):
    """Consecutive jobs of one kind, which run as one task."""

    start: int
    jobs: list[Job]

    @property
    def kind(self) -> Kind:
        return self.jobs[0].kind

    @property
    def calls(self) -> list[Callable[[], Any]]:
        return [job.call for job in self.jobs]


class Speeds:
    """Seconds per unit of cost, for each kind of job."""

    def __init__(self) -> None:
        self._per_cost: dict[Kind, float] = {}

    def seconds(self, kind: Kind, cost: float = 1.0) -> float | None:
        per_cost = self._per_cost.get(kind)
        return None if per_cost is None else per_cost * cost

    def record(self, pack: Pack, seconds: float) -> None:
        measured = seconds / sum(job.cost for job in pack.jobs)
        earlier = self._per_cost.get(pack.kind, measured)
        # A first job also pays for imports and cold caches, so believe a faster one at once.
        self._per_cost[pack.kind] = min(measured, (measured + earlier) / 2)


class Batch:
    """Hands out jobs in packs, and collects their results in order."""

    def __init__(self, jobs: list[Job], speeds: Speeds, watcher: Watcher) -> None:
        self.results: list[Any] = [None] * len(jobs)
        self.waiting = deque(jobs)
        self.packing = bool(dask.config.get("dfeatsel.pack", True))
        self._speeds = speeds
        self._watcher = watcher
        self._n_unfinished = len(jobs)
        self._cost_waiting: dict[Kind, float] = {}
        for job in jobs:
            self._cost_waiting[job.kind] = self._cost_waiting.get(job.kind, 0.0) + job.cost

    @property
    def next_is_timed(self) -> bool:
        return self._speeds.seconds(self.waiting[0].kind) is not None

    def seconds_waiting(self) -> float:
        """The time that the jobs not yet handed out would take on one core, as far as known."""
        return sum(self._speeds.seconds(*total) or 0.0 for total in self._cost_waiting.items())

    def take(self, n_slots: int, shortest: float) -> Pack:
        """Take the next pack. Packs shrink as the batch drains, so that slots end together."""
        start = len(self.results) - len(self.waiting)
        room = min(max(self.seconds_waiting() / (2 * n_slots), shortest), _LONGEST_PACK_SECONDS)
        jobs = [self.waiting.popleft()]
        per_cost = self._speeds.seconds(jobs[0].kind)
        if self.packing and per_cost:
            cost_left = room / per_cost - jobs[0].cost
            while self.waiting and self.waiting[0].kind == jobs[0].kind:
                cost_left -= self.waiting[0].cost
                if cost_left < 0:
                    break
                jobs.append(self.waiting.popleft())
        self._cost_waiting[jobs[0].kind] -= sum(job.cost for job in jobs)
        return Pack(start, jobs)

    def finish(self, pack: Pack, reply: Reply) -> None:
        self._speeds.record(pack, reply.seconds)
        self.results[pack.start : pack.start + len(pack.jobs)] = reply.results
        for job, result in zip(pack.jobs, reply.results, strict=True):
            self._watcher.finished(job, result)
        self._n_unfinished -= len(pack.jobs)
        self.tick()

    def tick(self) -> None:
        if self._n_unfinished:
            self._watcher.tick()
