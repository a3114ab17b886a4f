"""Reusable pools of local processes. Their workers do not run the caller's script again."""

import threading
from typing import Any

# Not the loky package itself: importing that would replace the start method of joblib's copy.
from joblib.externals import loky

from dfeatsel.cluster.files import ONE_THREAD, follow_parent

_IDLE_SECONDS = 300

# Pools that no fit is using, by size. A fit has its pool to itself, so it may kill it.
_spare_pools: dict[int, Any] = {}
_lock = threading.Lock()


def has_warm_pool(n_workers: int) -> bool:
    return n_workers in _spare_pools


def borrow_pool(n_workers: int) -> Any:
    with _lock:
        return _spare_pools.pop(n_workers, None) or loky.ProcessPoolExecutor(
            n_workers, timeout=_IDLE_SECONDS, env=ONE_THREAD, initializer=follow_parent
        )


def return_pool(pool: Any, n_workers: int, is_idle: bool) -> None:
    """Keep an idle pool for the next fit. Kill one that still has work."""
    with _lock:
        is_kept = is_idle and _spare_pools.setdefault(n_workers, pool) is pool
    if not is_kept:
        pool.shutdown(wait=True, kill_workers=True)
