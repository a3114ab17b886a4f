"""Runs batches on this machine, with Dask's local scheduler and no open port."""

import math
import pickle
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor, ThreadPoolExecutor
from functools import partial
from typing import Any

from dask.callbacks import Callback
from dask.local import get_async
from dask.task_spec import Task

from dfeatsel.cluster.execution import Reply, run_calls
from dfeatsel.cluster.packing import Batch, Pack
from dfeatsel.cluster.processes import Processes, has_warm_pool
from dfeatsel.core.errors import FitError

# Work below these many seconds is finished sooner here than by handing it out.
_WORTH_THREADS = 0.002
_WORTH_WARM_PROCESSES = 0.02
_WORTH_NEW_PROCESSES = 3.0
_FEW_THREADS = 4
_SHORTEST_PACK = {"threads": 0.001, "processes": 0.004}


class LocalRunner:
    """Chooses per batch between this thread, a thread pool and a process pool."""

    def __init__(self, n_workers: int) -> None:
        self.description = f"{n_workers} local core{'s' * (n_workers > 1)}"
        self._n_workers = n_workers
        self._threads = ThreadPoolExecutor(n_workers, thread_name_prefix="dfeatsel")
        self._processes: Processes | None = None
        self._can_pickle = True
        self._interrupted = False

    def run(self, batch: Batch, batches_to_come: float) -> None:
        while batch.waiting:
            place = self._choose_place(batch, batches_to_come)
            if place == "here":
                pack = batch.take(1, _SHORTEST_PACK["processes"])
                batch.finish(pack, run_calls(pack.calls))
                continue
            packs = []
            while batch.waiting:
                packs.append(batch.take(self._n_workers, _SHORTEST_PACK[place]))
            self._run_packs(batch, packs, place)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        if self._processes is not None:
            self._processes.close(abandon_tasks=self._interrupted)

    def _choose_place(self, batch: Batch, batches_to_come: float) -> str:
        if self._n_workers == 1 or len(batch.waiting) == 1:
            return "here"
        seconds = batch.seconds_waiting()
        suits = {job.kind.suits for job in batch.waiting}
        if "processes" in suits or ("either" in suits and self._n_workers > _FEW_THREADS):
            is_warm = self._processes is not None or has_warm_pool(self._n_workers)
            in_all = math.inf if is_warm else seconds * (1 + batches_to_come)
            is_worth = seconds > _WORTH_WARM_PROCESSES and in_all > _WORTH_NEW_PROCESSES
            if is_worth and self._can_pickle and batch.next_is_timed:
                return "processes"
        if "processes" in suits or (batch.next_is_timed and seconds < _WORTH_THREADS):
            return "here"
        return "threads"

    def _run_packs(self, batch: Batch, packs: list[Pack], place: str) -> None:
        if place == "threads":
            tasks = [partial(run_calls, pack.calls) for pack in packs]
            self._run_graph(batch, packs, tasks, self._threads)
            return
        self._processes = self._processes or Processes(self._n_workers)
        try:
            shipped = [self._processes.task(pack) for pack in packs]
        except (pickle.PicklingError, TypeError):
            # An estimator that holds a lock or a connection can still be fitted in this process.
            self._can_pickle = False
            for pack in packs:
                batch.finish(pack, run_calls(pack.calls))
        else:
            self._run_graph(batch, packs, shipped, self._processes.pool)

    def _run_graph(self, batch: Batch, packs: list[Pack], tasks: list[Any], pool: Executor) -> None:
        # Dask starts independent tasks in falling order of their keys, as text.
        by_key = {f"dfeatsel-{p.kind.name}-{len(batch.results) - p.start:09}": p for p in packs}
        graph = {key: Task(key, task) for key, task in zip(by_key, tasks, strict=True)}

        def finish(key: Any, reply: Reply, *_: object) -> None:
            batch.finish(by_key[key], reply)

        hooks: tuple[Callable[..., None] | None, ...] = (None, None, None, finish, None)
        self._interrupted = True
        try:
            # Two tasks per worker in flight, so that none waits for its next.
            get_async(
                pool.submit,
                2 * self._n_workers,
                graph,
                list(graph),
                callbacks=[hooks, *Callback.active],
                chunksize=1,
            )
        except BrokenExecutor as error:
            raise FitError(
                "A worker process died during a fit, as it does when the estimator crashes or "
                "memory runs out. Lower n_jobs to use less memory."
            ) from error
        self._interrupted = False
