"""Reusable local worker processes, which map residents from files."""

import atexit
import mmap
import shutil
import tempfile
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path

# Not the loky package itself: importing that would replace the start method of joblib's copy.
from joblib.externals import loky

from dfeatsel.cluster import shipping
from dfeatsel.cluster.execution import Reply, run_pickled
from dfeatsel.cluster.packing import Pack

_IDLE_SECONDS = 300
# Idle BLAS threads spin, which would take cores from the other workers.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

# Pools that no fit is using, by size. A fit has its pool to itself, so it may kill it.
_spare_pools: dict[int, loky.ProcessPoolExecutor] = {}
_spare_lock = threading.Lock()


def has_warm_pool(n_workers: int) -> bool:
    return n_workers in _spare_pools


class Processes:
    """One fit's use of a pool. loky's workers do not run the caller's script again."""

    def __init__(self, n_workers: int) -> None:
        self._n_workers = n_workers
        with _spare_lock:
            self.pool = _spare_pools.pop(n_workers, None) or loky.ProcessPoolExecutor(
                n_workers, timeout=_IDLE_SECONDS, env=_ONE_THREAD
            )
        self._folder = Path(tempfile.mkdtemp(prefix="dfeatsel-"))
        self._shipper = shipping.Shipper(self._write)

    def task(self, pack: Pack) -> Callable[[], Reply]:
        return partial(_run_from_files, self._folder, *self._shipper.pack(pack.calls))

    def close(self, abandon_tasks: bool) -> None:
        with _spare_lock:
            kept = not abandon_tasks and _spare_pools.setdefault(self._n_workers, self.pool)
        if kept is not self.pool:
            self.pool.shutdown(wait=True, kill_workers=True)
        shutil.rmtree(self._folder, ignore_errors=True)

    def _write(self, token: str, pieces: list[memoryview]) -> None:
        with (self._folder / token).open("wb") as file:
            file.writelines(pieces)


def _run_from_files(folder: Path, pickled_calls: bytes, tokens: list[str]) -> Reply:
    for token in tokens:
        shipping.settle(token, partial(_map, folder / token), lambda _: not folder.exists())
    return run_pickled(pickled_calls)


def _map(path: Path) -> mmap.mmap:
    # Copy-on-write: all workers share one copy of the table, and none can change it for others.
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)


@atexit.register
def _close_spare_pools() -> None:
    while _spare_pools:
        _spare_pools.popitem()[1].shutdown(wait=False)
