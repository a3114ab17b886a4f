"""Runs batches on this machine, choosing between inline, threads and processes."""

import pickle
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor, wait
from functools import partial
from typing import Any

from dask.callbacks import Callback
from dask.local import get_async
from dask.task_spec import Task

from dfeatsel.cluster import processes, sandbox
from dfeatsel.cluster.execution import Reply, run_calls
from dfeatsel.cluster.files import SharedFiles
from dfeatsel.cluster.packing import Batch, Pack, RunState
from dfeatsel.cluster.scratch import remove_abandoned_folders

# Work of fewer seconds than these is finished sooner in this thread than by handing it out.
_WORTH_THREADS, _WORTH_WARM_PROCESSES = 0.0015, 0.02
# Processes are started for this much work, and waited for only if there is much more.
_WORTH_STARTING_PROCESSES, _WORTH_WAITING_FOR_PROCESSES = 0.25, 3.0
# With more threads than this, jobs that only partly release the GIL queue for it.
_FEW_THREADS = 4
_SHORTEST_PACK, _SHORTEST_PACK_ON_THREADS = 0.004, 0.001


class LocalRunner:
    """Runs each batch in this thread, on a thread pool or on a process pool."""

    def __init__(self, n_workers: int, run_state: RunState) -> None:
        remove_abandoned_folders()
        self.n_slots = n_workers
        self._state = run_state
        self._threads = ThreadPoolExecutor(n_workers, thread_name_prefix="dfeatsel")
        self._pool: processes.Pool | None = None
        self._files: SharedFiles | None = None
        self._can_pickle = True
        # The time spent in this thread on jobs that processes could have shared.
        self._seconds_here = 0.0

    def run(self, batch: Batch) -> None:
        if self._files is not None:
            self._files.delete_released()
        cores = max(self.n_slots // len(batch.jobs), 1)
        while batch.waiting:
            self._choose_place(batch)(batch, cores)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        sandbox.kill_children(self._state.run_id)
        self._return_pool(is_idle=True)
        if self._files is not None:
            self._files.close()

    def _choose_place(self, batch: Batch) -> Callable[[Batch, int], None]:
        if self.n_slots == 1 or len(batch.waiting) == 1:
            return self._run_here
        if self._state.isolates:
            # These threads only wait for sandboxes.
            return self._run_on_threads
        seconds, runs_on = batch.seconds_waiting(), batch.runs_on
        holds_gil = "processes" in runs_on or ("either" in runs_on and self.n_slots > _FEW_THREADS)
        if holds_gil and self._can_pickle and self._processes_pay(seconds):
            return self._run_on_processes
        if "processes" in runs_on:
            return self._run_here if batch.next_is_timed else self._run_first_fit
        least = _WORTH_THREADS * (len(batch.waiting) if "either" in runs_on else 1)
        return self._run_here if batch.next_is_timed and seconds < least else self._run_on_threads

    @property
    def _has_warm_pool(self) -> bool:
        return self._pool.is_warm if self._pool else processes.has_warm_pool(self.n_slots)

    def _processes_pay(self, seconds: float) -> bool:
        """Whether to use processes now. It also starts them if later work may gain by that."""
        if seconds <= _WORTH_WARM_PROCESSES:
            return False
        if self._seconds_here + seconds > _WORTH_STARTING_PROCESSES:
            self._pool = self._pool or processes.borrow_pool(self.n_slots)
        return self._has_warm_pool or seconds > _WORTH_WAITING_FOR_PROCESSES

    def _run_here(self, batch: Batch, cores: int) -> None:
        pack = batch.take(1, _SHORTEST_PACK)
        reply = run_calls(pack.calls, cores)
        self._seconds_here += reply.seconds * (pack.kind.runs_on == "processes")
        batch.finish(pack, reply)

    def _run_first_fit(self, batch: Batch, cores: int) -> None:
        """Time one job in this process. If it is slow, start the next few on processes meanwhile.

        They cannot start on threads: an estimator may seed a global random generator, as
        liblinear does, and two such fits in one process change each other's results.
        """
        pack = batch.take(1, _SHORTEST_PACK)
        first = _in_daemon_thread(partial(run_calls, pack.calls, cores))
        patience = _WORTH_WARM_PROCESSES if self._has_warm_pool else _WORTH_STARTING_PROCESSES
        if not wait([first], patience).done and self._can_pickle:
            self._run_on_processes(batch, cores, most=self.n_slots)
        batch.finish(pack, first.result())

    def _run_on_threads(self, batch: Batch, cores: int) -> None:
        # Of many jobs, a few are timed first, so that the others can be packed.
        times_first = not batch.next_is_timed and len(batch.waiting) > 8 * self.n_slots
        packs = self._take(batch, _SHORTEST_PACK_ON_THREADS, self.n_slots if times_first else None)
        tasks = [partial(run_calls, pack.calls, cores) for pack in packs]
        self._run_graph(batch, _by_key(packs), tasks, self._threads)

    def _run_on_processes(self, batch: Batch, cores: int, most: int | None = None) -> None:
        packs = self._take(batch, _SHORTEST_PACK, most)
        self._files = self._files or SharedFiles()
        try:
            tasks = [self._files.task(pack.calls, cores) for pack in packs]
        except (pickle.PicklingError, TypeError):
            # An estimator that holds a lock or a connection can still be fitted in this process.
            self._can_pickle = False
            for pack in packs:
                batch.put_back(pack)
            return
        self._pool = self._pool or processes.borrow_pool(self.n_slots)
        unfinished = _by_key(packs)
        try:
            self._run_graph(batch, unfinished, tasks, self._pool.executor)
        except BaseException as error:
            self._return_pool(is_idle=False)
            if not isinstance(error, BrokenExecutor):
                raise
            for pack in unfinished.values():
                batch.put_back(pack, killed_worker=True)

    def _take(self, batch: Batch, shortest: float, most: int | None) -> list[Pack]:
        packs: list[Pack] = []
        while batch.waiting and len(packs) != most:
            packs.append(batch.take(self.n_slots, shortest))
        return packs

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
            processes.return_pool(pool, is_idle)


def _in_daemon_thread(call: Callable[[], Reply]) -> Future[Reply]:
    """Unlike a pool's thread, it does not keep Python from exiting after Ctrl-C."""
    future: Future[Reply] = Future()

    def run() -> None:
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def _by_key(packs: list[Pack]) -> dict[str, Pack]:
    # Dask starts independent tasks in falling order of their keys, as text.
    return {f"dfeatsel-{p.kind.name}-{len(packs) - at:09}": p for at, p in enumerate(packs)}
