"""Runs batches on this machine, with Dask's local scheduler and no open port."""

import pickle
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from functools import partial
from typing import Any

from dask.callbacks import Callback
from dask.local import get_async
from dask.task_spec import Task

from dfeatsel.cluster import processes, sandbox
from dfeatsel.cluster.execution import Reply, run_calls
from dfeatsel.cluster.files import SharedFiles
from dfeatsel.cluster.packing import Batch, Habits, Pack

# Work below these many seconds is finished sooner here than by handing it out.
# Jobs that suit "either" must each take this long, or threads only fight over the GIL.
_WORTH_THREADS = 0.0025
_WORTH_WARM_PROCESSES = 0.02
_WORTH_NEW_PROCESSES = 3.0
_FEW_THREADS = 4
_SHORTEST_PACK = {"here": 0.004, "threads": 0.001, "processes": 0.004}


class LocalRunner:
    """Chooses per batch between this thread, a thread pool and a process pool."""

    def __init__(self, n_workers: int, habits: Habits) -> None:
        self.n_slots = n_workers
        self._habits = habits
        self._threads = ThreadPoolExecutor(n_workers, thread_name_prefix="dfeatsel")
        self._pool: Any = None
        self._files: SharedFiles | None = None
        self._can_pickle = True

    def run(self, batch: Batch, batches_to_come: float) -> None:
        if self._files is not None:
            self._files.tidy()
        while batch.waiting:
            place = self._choose_place(batch, batches_to_come)
            if place == "here":
                pack = batch.take(1, _SHORTEST_PACK[place])
                batch.finish(pack, run_calls(pack.calls))
                continue
            packs = []
            while batch.waiting:
                packs.append(batch.take(self.n_slots, _SHORTEST_PACK[place]))
            if place == "processes":
                self._run_on_processes(batch, packs)
            else:
                tasks = [partial(run_calls, pack.calls) for pack in packs]
                self._run_graph(batch, _by_key(packs), tasks, self._threads)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        sandbox.dismiss(self._habits.run_id)
        self._return_pool(is_idle=True)
        if self._files is not None:
            self._files.close()

    def _choose_place(self, batch: Batch, batches_to_come: float) -> str:
        if self.n_slots == 1 or len(batch.waiting) == 1:
            return "here"
        if self._habits.isolates:
            # These threads only wait for sandboxes.
            return "threads"
        seconds, suits = batch.seconds_waiting(), batch.suits
        if "processes" in suits or ("either" in suits and self.n_slots > _FEW_THREADS):
            is_warm = self._pool is not None or processes.has_warm_pool(self.n_slots)
            repays_start = is_warm or seconds * (1 + batches_to_come) > _WORTH_NEW_PROCESSES
            if seconds > _WORTH_WARM_PROCESSES and repays_start and self._can_pickle:
                return "processes"
        least = _WORTH_THREADS * (len(batch.waiting) if "either" in suits else 1)
        if "processes" in suits or (batch.next_is_timed and seconds < least):
            return "here"
        return "threads"

    def _run_on_processes(self, batch: Batch, packs: list[Pack]) -> None:
        self._files = self._files or SharedFiles()
        try:
            tasks = [self._files.task(pack.calls) for pack in packs]
        except (pickle.PicklingError, TypeError):
            # An estimator that holds a lock or a connection can still be fitted in this process.
            self._can_pickle = False
            for pack in packs:
                batch.put_back(pack)
            return
        self._pool = self._pool or processes.borrow_pool(self.n_slots)
        unfinished = _by_key(packs)
        try:
            self._run_graph(batch, unfinished, tasks, self._pool)
        except BaseException as error:
            self._return_pool(is_idle=False)
            if not isinstance(error, BrokenExecutor):
                raise
            for pack in unfinished.values():
                batch.put_back(pack, killed_worker=True)

    def _run_graph(
        self, batch: Batch, unfinished: dict[str, Pack], tasks: list[Any], pool: Any
    ) -> None:
        graph = {key: Task(key, task) for key, task in zip(unfinished, tasks, strict=True)}

        def finish(key: str, reply: Reply, *_: object) -> None:
            batch.finish(unfinished.pop(key), reply)

        hooks: tuple[Callable[..., None] | None, ...] = (None, None, None, finish, None)
        # Two tasks per worker in flight, so that none waits for its next.
        options: dict[str, Any] = {"callbacks": [hooks, *Callback.active], "chunksize": 1}
        get_async(pool.submit, 2 * self.n_slots, graph, list(graph), **options)

    def _return_pool(self, is_idle: bool) -> None:
        pool, self._pool = self._pool, None
        if pool is not None:
            processes.return_pool(pool, self.n_slots, is_idle)


def _by_key(packs: list[Pack]) -> dict[str, Pack]:
    # Dask starts independent tasks in falling order of their keys, as text.
    return {f"dfeatsel-{p.kind.name}-{len(packs) - at:09}": p for at, p in enumerate(packs)}
