"""What happens inside a task, wherever it runs."""

import inspect
import pickle
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import wraps
from typing import Any, NamedTuple

from threadpoolctl import ThreadpoolController


class Reply(NamedTuple):
    results: list[Any]
    seconds: float
    # Without the time spent waiting, as for the GIL.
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


@contextmanager
def _catboost_within_task_cores() -> Iterator[None]:
    """CatBoost predicts on all cores unless each call says otherwise, which calls from a scorer
    or a stack do not. So wrap the method that they all reach. Only calls in a task change."""
    model: Any = getattr(sys.modules.get("catboost"), "CatBoost", None)
    original: Any = getattr(model, "_predict", None)
    if original is None:
        yield
        return

    @wraps(original)
    def predict(*args: Any, **kwargs: Any) -> Any:
        call = inspect.signature(original).bind(*args, **kwargs)
        if inside_task() and call.arguments.get("thread_count") == -1:
            call.arguments["thread_count"] = task_cores()
        return original(*call.args, **call.kwargs)

    model._predict = predict
    try:
        yield
    finally:
        model._predict = original


class _NativeThreads:
    """Limits BLAS, OpenMP and CatBoost to one thread: tasks are the unit of parallelism.

    One thread also fixes the order of sums, so scores do not depend on the core count.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._n_modules = 0
        self._pools: dict[str, Any] = {}
        self._holders = 0
        self._process_limits = ExitStack()

    @contextmanager
    def __call__(self, openmp_threads: int = 1) -> Iterator[None]:
        # These limits apply to the whole process, so the last task to finish lifts them.
        with self._lock:
            found_more = self._find_pools()
            if found_more or not self._holders:
                self._process_limits.enter_context(self._pools["blas"].limit(limits=1))
                self._process_limits.enter_context(_catboost_within_task_cores())
            self._holders += 1
        try:
            # The OpenMP limit applies to this thread only.
            with self._pools["openmp"].limit(limits=openmp_threads):
                yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._process_limits.close()

    def _find_pools(self) -> bool:
        """Scanning takes milliseconds, so scan only when an import may have loaded a library."""
        if self._n_modules == len(sys.modules):
            return False
        controller = ThreadpoolController()
        self._pools = {api: controller.select(user_api=api) for api in ("blas", "openmp")}
        self._n_modules = len(sys.modules)
        return True


one_native_thread = _NativeThreads()
