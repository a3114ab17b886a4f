"""Chooses between this machine and a cluster. Of nested fits, only the outermost is parallel."""

import multiprocessing
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Any, Protocol

from dask.system import CPU_COUNT
from joblib.parallel import get_active_backend

from dfeatsel.cluster.execution import inside_task
from dfeatsel.cluster.local import LocalRunner
from dfeatsel.cluster.packing import Batch, RunState


class Runner(Protocol):
    @property
    def n_slots(self) -> int:
        """How many tasks can run at once."""

    def run(self, batch: Batch) -> None:
        """Finish the batch."""

    def close(self) -> None:
        """Cancel what is still running, and free what the workers hold."""


@contextmanager
def open_runner(n_jobs: int | None, run_state: RunState) -> Iterator[Runner]:
    with ExitStack() as stack:
        client = None if inside_task() else _current_client(stack)
        runner: Runner
        if client is None:
            runner = LocalRunner(_local_cores(n_jobs), run_state)
        else:
            from dfeatsel.cluster.remote import RemoteRunner

            runner = RemoteRunner(client, run_state)
        yield stack.enter_context(closing(runner))


def _current_client(stack: ExitStack) -> Any:
    # There is no client unless `distributed` is imported, and importing it is slow.
    if "distributed" not in sys.modules:
        return None
    from distributed import Client, get_worker, worker_client

    with suppress(ValueError):
        get_worker()
        # Inside a Dask task. Giving up its thread lets even a one-thread cluster go on.
        return stack.enter_context(worker_client())
    try:
        client = Client.current()
    except ValueError:
        return None
    if client.status == "closed":
        return None
    if client.asynchronous:
        raise RuntimeError(
            "The current Dask client is asynchronous, and fit blocks. Open a plain Client, or "
            "run the fit as a task with client.submit."
        )
    return client


def _local_cores(n_jobs: int | None) -> int:
    if inside_task() or multiprocessing.current_process().daemon:
        return 1
    if n_jobs is None:
        return 1 if get_active_backend()[0].nesting_level else CPU_COUNT
    return n_jobs if n_jobs > 0 else max(CPU_COUNT + 1 + n_jobs, 1)
