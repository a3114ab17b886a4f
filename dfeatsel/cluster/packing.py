"""Cuts a batch of jobs into tasks that are worth sending, from the speeds measured so far."""

import uuid
from collections import Counter, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, Protocol

import dask.config

from dfeatsel.cluster.execution import Reply
from dfeatsel.cluster.sandbox import Crash, run_isolated
from dfeatsel.core.errors import FitError
from dfeatsel.core.plans import Job, JobKind

_LONGEST_PACK_SECONDS = 0.1


def is_packing_on() -> bool:
    return bool(dask.config.get("dfeatsel.pack", True))


class Watcher(Protocol):
    """Is told of a batch's progress. An exception that it raises cancels the remaining jobs."""

    def finished(self, job: Job, result: Any) -> None: ...

    def tick(self) -> None:
        """Called between tasks, and now and then while waiting for a cluster."""


class Pack(NamedTuple):
    """Jobs of one kind, which run as one task."""

    kind: JobKind
    positions: list[int]
    calls: list[Callable[[], Any]]


@dataclass
class RunState:
    """What a run has learnt about its jobs, from one batch to the next."""

    # Whether the user's code runs in a sandbox: by request, or because it has killed a worker.
    isolates: bool = False
    max_fit_time: float | None = None
    run_id: str = field(default_factory=lambda: uuid.uuid4().hex[:12])
    seconds_per_cost: dict[JobKind, float] = field(default_factory=dict)

    def record(self, kind: JobKind, measured: float) -> None:
        earlier = self.seconds_per_cost.get(kind, measured)
        # A first job also pays for imports and cold caches, so a faster time counts at once.
        self.seconds_per_cost[kind] = min(measured, (measured + earlier) / 2)


class Batch:
    """Hands out jobs in packs, and collects their results in order."""

    def __init__(self, jobs: list[Job], run_state: RunState, watcher: Watcher) -> None:
        self.jobs, self.run_state = jobs, run_state
        self.results: list[Any] = [None] * len(jobs)
        self.waiting: deque[int] = deque()
        self._packing = is_packing_on()
        self._watcher = watcher
        self._n_unfinished = len(jobs)
        self._cost_waiting: dict[JobKind, float] = {}
        self._n_deaths: Counter[int] = Counter()
        self._enqueue(range(len(jobs)))

    @property
    def next_is_timed(self) -> bool:
        return self.jobs[self.waiting[0]].kind in self.run_state.seconds_per_cost

    @property
    def runs_on(self) -> set[str]:
        return {self.jobs[position].kind.runs_on for position in self.waiting}

    def seconds_waiting(self) -> float:
        """The time that the jobs not yet handed out would take on one core, as far as known."""
        speeds = self.run_state.seconds_per_cost
        return sum(speeds.get(kind, 0.0) * cost for kind, cost in self._cost_waiting.items())

    def take(self, n_slots: int, shortest: float) -> Pack:
        """Take the next pack. Packs shrink as the batch drains, so that slots end together."""
        room = min(max(self.seconds_waiting() / (2 * n_slots), shortest), _LONGEST_PACK_SECONDS)
        positions = [self.waiting.popleft()]
        kind, cost = self.jobs[positions[0]].kind, self.jobs[positions[0]].cost
        per_cost = self.run_state.seconds_per_cost.get(kind) if self._packing else None
        while per_cost and self.waiting:
            following = self.jobs[self.waiting[0]]
            if following.kind != kind or (cost + following.cost) * per_cost > room:
                break
            cost += following.cost
            positions.append(self.waiting.popleft())
        self._cost_waiting[kind] -= cost
        return Pack(kind, positions, [self._call(position) for position in positions])

    def put_back(self, pack: Pack, killed_worker: bool = False, first: bool = False) -> None:
        """Queue a pack again. If it may have killed its worker, each of its jobs will run in a
        sandbox, which shows the one that crashes."""
        if killed_worker:
            self.run_state.isolates = True
            self._n_deaths.update(pack.positions)
            if max(self._n_deaths[position] for position in pack.positions) > 2:
                crash = Crash("Its worker died three times, although it ran in a separate process")
                self.finish(pack, Reply([crash] * len(pack.positions), 0.0))
                return
        self._enqueue(pack.positions)
        if first:
            self.waiting.rotate(len(pack.positions))

    def finish(self, pack: Pack, reply: Reply) -> None:
        jobs = [self.jobs[position] for position in pack.positions]
        seconds = reply.cpu_seconds if pack.kind.runs_on == "either" else reply.seconds
        self.run_state.record(pack.kind, seconds / sum(job.cost for job in jobs))
        for position, job, result in zip(pack.positions, jobs, reply.results, strict=True):
            if isinstance(result, Crash):
                if job.on_crash is None:
                    raise FitError(f"A {job.kind.name} task failed. {result.cause}.")
                result = job.on_crash(result.cause)
            self.results[position] = result
            self._watcher.finished(job, result)
        self._n_unfinished -= len(jobs)
        self.tick()

    def tick(self) -> None:
        if self._n_unfinished:
            self._watcher.tick()

    def _enqueue(self, positions: Iterable[int]) -> None:
        for position in positions:
            job = self.jobs[position]
            self.waiting.append(position)
            self._cost_waiting[job.kind] = self._cost_waiting.get(job.kind, 0.0) + job.cost

    def _call(self, position: int) -> Callable[[], Any]:
        job, run_state = self.jobs[position], self.run_state
        runs_users_code = job.kind.runs_on == "processes" or job.on_crash is not None
        if (run_state.isolates and runs_users_code) or position in self._n_deaths:
            limits = filter(None, (run_state.max_fit_time, job.max_fit_time))
            limit = min(limits, default=None) if job.on_crash else None
            return partial(run_isolated, run_state.run_id, limit, job.call)
        return job.call
