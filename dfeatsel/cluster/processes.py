"""Reusable pools of local processes. Their workers do not run the caller's script again."""

import atexit
import threading
from importlib import import_module

# Not the loky package itself: importing that would replace the start method of joblib's copy.
from joblib.externals import loky

from dfeatsel.cluster.allocator import REUSE_MEMORY
from dfeatsel.cluster.files import ONE_THREAD, exit_with_parent

_IDLE_SECONDS = 300
_SLOW_IMPORTS = "pandas", "sklearn.compose", "sklearn.ensemble"
# loky waits for its workers in this exit hook, before `atexit` runs. Later entries run first.
_at_exit = getattr(threading, "_register_atexit", atexit.register)


class Pool:
    """A process pool that starts in the background. It is warm once its imports are done."""

    def __init__(self, n_workers: int) -> None:
        self.n_workers = n_workers
        self.executor = loky.ProcessPoolExecutor(
            n_workers,
            timeout=_IDLE_SECONDS,
            env=ONE_THREAD | REUSE_MEMORY,
            initializer=_start_worker,
        )
        self._started = self.executor.submit(int)
        _at_exit(_kill_starting_pools)

    @property
    def is_warm(self) -> bool:
        return self._started.done()


# Pools that no fit is using, by size. A fit has its pool to itself, so it may kill it.
_spare_pools: dict[int, Pool] = {}
_lock = threading.Lock()


def has_warm_pool(n_workers: int) -> bool:
    pool = _spare_pools.get(n_workers)
    return pool is not None and pool.is_warm


def borrow_pool(n_workers: int) -> Pool:
    with _lock:
        return _spare_pools.pop(n_workers, None) or Pool(n_workers)


def return_pool(pool: Pool, is_idle: bool) -> None:
    """Keep an idle pool for the next fit. Kill one that still has work."""
    with _lock:
        is_kept = is_idle and _spare_pools.setdefault(pool.n_workers, pool) is pool
    if not is_kept:
        pool.executor.shutdown(wait=True, kill_workers=True)


def _kill_starting_pools() -> None:
    """Otherwise loky would delay Python's exit until their imports are done."""
    for pool in [pool for pool in _spare_pools.values() if not pool.is_warm]:
        return_pool(_spare_pools.pop(pool.n_workers), is_idle=False)


def _start_worker() -> None:
    exit_with_parent()
    for name in _SLOW_IMPORTS:
        import_module(name)
