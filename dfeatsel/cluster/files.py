"""Hands shared objects to other processes on this machine, through files that they map."""

import mmap
import os
import shutil
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from dfeatsel.cluster import shipping
from dfeatsel.cluster.execution import Reply, run_pickled
from dfeatsel.cluster.scratch import ScratchFolder

# Idle BLAS threads spin, which would take cores from the other workers.
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_folders_in_use: set[Path] = set()


class SharedFiles:
    def __init__(self) -> None:
        self._scratch = ScratchFolder()
        self._folder, self.close = self._scratch.path, self._scratch.close
        self._shipper = shipping.Shipper(partial(_write, self._folder))
        self._released: list[str] = []

    def task(self, calls: list[Callable[[], Any]], cores: int = 1) -> Callable[[], Reply]:
        """A function that is quick to pickle, and makes the calls in any local process."""
        return partial(_run, self._folder, *self._shipper.pack(calls), self._released, cores)

    def delete_released(self) -> None:
        self._released = self._shipper.take_released()
        for token in self._released:
            (self._folder / token).unlink(missing_ok=True)


def exit_with_parent() -> None:
    """Make this process delete the table's copy and exit if its parent is killed."""

    def watch(parent: int) -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        for folder in _folders_in_use.copy():
            shutil.rmtree(folder, ignore_errors=True)
        os._exit(1)

    threading.Thread(target=watch, args=(os.getppid(),), daemon=True).start()


def _write(folder: Path, token: str, pieces: list[memoryview]) -> None:
    with (folder / token).open("wb") as file:
        file.writelines(pieces)


def _run(
    folder: Path, pickled_calls: bytes, tokens: list[str], released: list[str], cores: int
) -> Reply:
    shipping.evict(released)
    _folders_in_use.add(folder)
    for token in tokens:
        shipping.load_once(token, partial(_map, folder / token), partial(_is_gone, folder / token))
    return run_pickled(pickled_calls, cores)


def _is_gone(path: Path, idle_seconds: float) -> bool:
    return not path.exists()


def _map(path: Path) -> mmap.mmap:
    # Copy-on-write: all workers share one copy of the table, and none can change it for others.
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
