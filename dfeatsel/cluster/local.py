"""Runs batches on this machine, with Dask's local scheduler and no open port."""

import pickle
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, nullcontext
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

# Work below these many seconds is finished sooner here than by handing it out.
_WORTH_THREADS = 0.0015
_WORTH_WARM_PROCESSES = 0.02
# Processes are started for this much work, and waited for only if there is much more.
_WORTH_STARTING_PROCESSES, _WORTH_WAITING_FOR_PROCESSES = 0.25, 3.0
_FEW_THREADS = 4
_SHORTEST_PACK = {"here": 0.004, "threads": 0.001, "processes": 0.004}


class _ThreadTrial:
    """How long jobs that suit "either" must each take, or threads only fight over the GIL.

    That depends on how fast this machine hands the GIL over, so it is raised where threads are
    seen to keep too few cores busy.
    """

    _SAMPLE_SECONDS, _FEWEST_BUSY_CORES, _SURELY_WORTH = 0.05, 1.25, 0.012

    def __init__(self) -> None:
        self.least_seconds = _WORTH_THREADS
        self._seconds = self._cpu_seconds = 0.0

    @contextmanager
    def watching(self, seconds_each: float) -> Iterator[None]:
        started, cpu_started = time.perf_counter(), time.process_time()
        yield
        self._seconds += time.perf_counter() - started
        self._cpu_seconds += time.process_time() - cpu_started
        if self._seconds > self._SAMPLE_SECONDS:
            if self._cpu_seconds < self._FEWEST_BUSY_CORES * self._seconds:
                wanted = min(2 * seconds_each, self._SURELY_WORTH)
                self.least_seconds = max(self.least_seconds, wanted)
            self._seconds = self._cpu_seconds = 0.0


class LocalRunner:
    """Chooses per batch between this thread, a thread pool and a process pool."""

    def __init__(self, n_workers: int, run_state: RunState) -> None:
        remove_abandoned_folders()
        self.n_slots = n_workers
        self._run_state = run_state
        self._threads = ThreadPoolExecutor(n_workers, thread_name_prefix="dfeatsel")
        self._pool: processes.Pool | None = None
        self._files: SharedFiles | None = None
        self._can_pickle = True
        self._seconds_here = 0.0
        self._trial = _ThreadTrial()
        # A first job that is so slow that the others have not waited to learn its speed.
        self._scout: tuple[Pack, Future[Reply]] | None = None

    def run(self, batch: Batch) -> None:
        if self._files is not None:
            self._files.tidy()
        # One may be left from a batch that ran out of time.
        self._scout = None
        cores = max(self.n_slots // len(batch.jobs), 1)
        while batch.waiting:
            place = self._choose_place(batch)
            if place == "here":
                self._run_here(batch, cores)
                continue
            seconds_each = batch.seconds_waiting() / len(batch.waiting)
            is_on_trial = "either" in batch.runs_on and batch.next_is_timed
            packs = []
            while batch.waiting:
                packs.append(batch.take(self.n_slots, _SHORTEST_PACK[place]))
            if place == "processes":
                self._run_on_processes(batch, packs, cores)
            else:
                tasks = [partial(run_calls, pack.calls, cores) for pack in packs]
                with self._trial.watching(seconds_each) if is_on_trial else nullcontext():
                    self._run_graph(batch, _by_key(packs), tasks, self._threads)
        self._hear_scout(batch, None)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        sandbox.dismiss(self._run_state.run_id)
        self._return_pool(is_idle=True)
        if self._files is not None:
            self._files.close()

    def _choose_place(self, batch: Batch) -> str:
        if self.n_slots == 1 or len(batch.waiting) == 1:
            return "here"
        if self._run_state.isolates:
            # These threads only wait for sandboxes.
            return "threads"
        seconds, runs_on = batch.seconds_waiting(), batch.runs_on
        holds_gil = "processes" in runs_on or ("either" in runs_on and self.n_slots > _FEW_THREADS)
        if holds_gil and self._can_pickle and self._may_use_processes(seconds):
            return "processes"
        least = (
            self._trial.least_seconds * len(batch.waiting)
            if "either" in runs_on
            else _WORTH_THREADS
        )
        if batch.next_is_timed:
            return "here" if "processes" in runs_on or seconds < least else "threads"
        # Many jobs are worth timing first, so that they can be packed.
        is_long = len(batch.waiting) > 8 * self.n_slots and not self._scout
        return "here" if "processes" in runs_on or is_long else "threads"

    @property
    def _has_warm_pool(self) -> bool:
        return self._pool.is_warm if self._pool else processes.has_warm_pool(self.n_slots)

    def _may_use_processes(self, seconds: float) -> bool:
        """It also starts them, if later batches or later fits may gain by that."""
        if self._scout or seconds <= _WORTH_WARM_PROCESSES:
            return bool(self._scout)
        if self._seconds_here + seconds > _WORTH_STARTING_PROCESSES:
            self._pool = self._pool or processes.borrow_pool(self.n_slots)
        return self._has_warm_pool or seconds > _WORTH_WAITING_FOR_PROCESSES

    def _run_here(self, batch: Batch, cores: int) -> None:
        is_timed, pack = batch.next_is_timed, batch.take(1, _SHORTEST_PACK["here"])
        if is_timed or self._scout or self.n_slots == 1 or not batch.waiting:
            reply = run_calls(pack.calls, cores)
            self._seconds_here += reply.seconds * (pack.kind.runs_on == "processes")
            batch.finish(pack, reply)
        else:
            self._scout = pack, _in_daemon_thread(partial(run_calls, pack.calls, cores))
            is_cold = pack.kind.runs_on == "processes" and not self._has_warm_pool
            self._hear_scout(batch, _WORTH_STARTING_PROCESSES if is_cold else _WORTH_WARM_PROCESSES)

    def _hear_scout(self, batch: Batch, patience: float | None) -> None:
        if self._scout and wait(self._scout[1:], patience).done:
            (pack, reply), self._scout = self._scout, None
            batch.finish(pack, reply.result())

    def _run_on_processes(self, batch: Batch, packs: list[Pack], cores: int) -> None:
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

    def _run_graph(
        self, batch: Batch, unfinished: dict[str, Pack], tasks: list[Any], pool: Any
    ) -> None:
        graph = {key: Task(key, task) for key, task in zip(unfinished, tasks, strict=True)}

        def finish(key: str, reply: Reply, *_: object) -> None:
            batch.finish(unfinished.pop(key), reply)
            self._hear_scout(batch, 0)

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
