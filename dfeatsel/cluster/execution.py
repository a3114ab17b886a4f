"""What happens inside a task, wherever it runs."""

import pickle
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

from threadpoolctl import ThreadpoolController


class Reply(NamedTuple):
    results: list[Any]
    seconds: float
    # Leaves out the wait for the GIL, and for anything else.
    cpu_seconds: float = 0.0


_this_thread = threading.local()


def inside_task() -> bool:
    """Whether the caller is itself one of our tasks, as a selector within an estimator is."""
    return getattr(_this_thread, "cores", 0) > 0


def task_cores() -> int:
    """How many cores the calling job may use: one, unless there are too few jobs for all."""
    return max(getattr(_this_thread, "cores", 0), 1)


def run_calls(calls: Sequence[Callable[[], Any]], cores: int = 1) -> Reply:
    outer_cores, _this_thread.cores = getattr(_this_thread, "cores", 0), cores
    try:
        with one_native_thread(cores):
            started, cpu_started = time.perf_counter(), time.thread_time()
            results = [call() for call in calls]
            return Reply(results, time.perf_counter() - started, time.thread_time() - cpu_started)
    finally:
        _this_thread.cores = outer_cores


def run_pickled(pickled_calls: bytes, cores: int = 1) -> Reply:
    return run_calls(pickle.loads(pickled_calls), cores)


class _NativeThreads:
    """Holds BLAS and OpenMP to one thread: tasks are the unit of parallelism.

    One thread also fixes the order of sums, so scores do not depend on the core count.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._n_modules = 0
        self._pools: dict[str, Any] = {}
        self._holders = 0
        self._blas_limits = ExitStack()

    @contextmanager
    def __call__(self, openmp_threads: int = 1) -> Iterator[None]:
        # The BLAS limit belongs to the process, so the last to leave lifts it.
        with self._lock:
            found_more = self._find_pools()
            if found_more or not self._holders:
                self._blas_limits.enter_context(self._pools["blas"].limit(limits=1))
            self._holders += 1
        try:
            # The OpenMP limit belongs to the thread.
            with self._pools["openmp"].limit(limits=openmp_threads):
                yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._blas_limits.close()

    def _find_pools(self) -> bool:
        """Scanning takes milliseconds, so scan only when an import may have loaded a library."""
        if self._n_modules == len(sys.modules):
            return False
        controller = ThreadpoolController()
        self._pools = {api: controller.select(user_api=api) for api in ("blas", "openmp")}
        self._n_modules = len(sys.modules)
        return True


one_native_thread = _NativeThreads()
