"""Lets a task wait for the cluster while it holds a lock, without a deadlock.

A Dask task that computes gives up its slot on the worker, and needs a free one to go on. It
would never get one if the tasks in the slots were waiting for its lock. So while any task is
out of its slot, those that wait for a lock give up theirs too.
"""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

_POLL_SECONDS = 0.05
_out_of_slot: set[int] = set()
# Set in a sandbox, which has no connection to the cluster. It runs a function in the parent worker.
ask_worker: Callable[[Callable[[], Any]], Any] | None = None


@contextmanager
def holding(lock: threading.Lock) -> Iterator[None]:
    """As `with lock`, for a lock under which partitions may be loaded."""
    while not lock.acquire(timeout=_POLL_SECONDS):
        if _out_of_slot and _is_in_dask_task():
            _acquire_out_of_slot(lock)
            break
    try:
        yield
    finally:
        lock.release()


def compute_on_cluster(collection: Any) -> Any:
    if ask_worker is not None:
        return ask_worker(partial(compute_on_cluster, collection))
    with _leaving_slot():
        return collection.compute()


def _acquire_out_of_slot(lock: threading.Lock) -> None:
    from distributed import rejoin, secede

    with _leaving_slot():
        secede()
        lock.acquire()
        rejoin()


@contextmanager
def _leaving_slot() -> Iterator[None]:
    _out_of_slot.add(threading.get_ident())
    try:
        yield
    finally:
        _out_of_slot.discard(threading.get_ident())


def _is_in_dask_task() -> bool:
    with suppress(KeyError, ValueError):
        sys.modules["distributed"].get_worker()
        return True
    return False
