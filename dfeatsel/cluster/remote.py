"""Runs batches on a `distributed` cluster.

Shared objects enter as tasks, so the scheduler can restore them after any worker's loss. A worker
loads them once and keeps them outside Dask's own store, from which the active memory manager
would drop them between batches. So a task depends on a shared object, and names its worker, only
until every worker has that object. From then on the scheduler places it freely.
"""

import contextlib
import logging
import queue
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError
from functools import partial
from typing import Any, NamedTuple

import dask.config
import numpy as np
from distributed import Client, Future, KilledWorker, get_worker

from dfeatsel.cluster import sandbox, shipping
from dfeatsel.cluster.execution import Reply, run_pickled
from dfeatsel.cluster.packing import Batch, Pack, RunState
from dfeatsel.cluster.workers import Worker, Workers
from dfeatsel.core.errors import ClusterError, OutOfTime, describe
from dfeatsel.core.options import require_count

logger = logging.getLogger("dfeatsel")

# Under the size at which Dask warns of a large graph.
_CHUNK_BYTES = 8 << 20
_SHORTEST_PACK = 0.02
# Tasks in flight beyond two per thread. An adaptive cluster grows by the backlog that it sees.
_BACKLOG = 256
_ABANDONED_SECONDS = 600
_WARN_AFTER_SECONDS = 30


class _TaskArgs(NamedTuple):
    """What a task carries."""

    pickled_calls: bytes
    tokens: list[str]
    # Shared objects that nothing needs any more.
    released: list[str]


class _Submitted(NamedTuple):
    pack: Pack
    args: _TaskArgs
    worker: Worker | None


class RemoteRunner:
    def __init__(self, client: Client, run_state: RunState) -> None:
        self._client, self._run_state = client, run_state
        self._most_tasks = dask.config.get("dfeatsel.max-tasks", None)
        require_count("dfeatsel.max-tasks", self._most_tasks, optional=True)
        self._workers = Workers(client)
        self._shipper = shipping.Shipper(self._upload)
        self._chunks: dict[str, list[Future[Any]]] = {}
        self._all_tokens: list[str] = []
        self._released: list[str] = []
        self._in_flight: dict[Future[Any], _Submitted] = {}
        self._finished: queue.SimpleQueue[Future[Any]] = queue.SimpleQueue()
        self._n_keys = 0
        self._n_workers_lost = 0
        self._had_workers = time.monotonic()

    @property
    def n_slots(self) -> int:
        with self._connected():
            self._workers.refresh()
        return max(self._workers.n_slots, 1)

    def run(self, batch: Batch) -> None:
        try:
            self._finish(batch)
        except OutOfTime:
            # The answers of a batch that was cut short must not be taken for the next one's.
            for future in list(self._in_flight):
                self._withdraw(future)
            raise

    def _finish(self, batch: Batch) -> None:
        self._released = self._shipper.take_released()
        for token in self._released:
            del self._chunks[token]
        while batch.waiting or self._in_flight:
            with self._connected():
                if self._workers.refresh():
                    self._reclaim_from_lost_workers(batch)
                self._fill(batch)
                futures = self._wait()
                done = [future for future in futures if future.status == "finished"]
                answers = self._gather(done)
            for future, (address, reply) in answers.items():
                self._receive(batch, future, address, reply)
            for future in futures:
                if future in self._in_flight:
                    self._recover(batch, future)
            batch.tick()

    def close(self) -> None:
        futures = [*self._in_flight, *(f for chunks in self._chunks.values() for f in chunks)]
        # The error that ended the fit says more than a failure to clean up a cluster that is gone.
        with contextlib.suppress(Exception):
            if self._all_tokens and self._client.status == "running":
                self._client.cancel(futures)
                self._client.run(
                    _clean_up_worker, self._run_state.run_id, self._all_tokens, on_error="ignore"
                )
        self._in_flight.clear()
        self._chunks.clear()

    @contextlib.contextmanager
    def _connected(self) -> Iterator[None]:
        lost = ClusterError(
            "The connection to the Dask scheduler was lost. With a checkpoint, running again "
            "continues from here."
        )
        if self._client.status != "running":
            raise lost
        try:
            yield
        except Exception as error:
            if isinstance(error, OSError) or self._client.status != "running":
                raise lost from error
            raise

    def _fill(self, batch: Batch) -> None:
        n_slots = max(self._workers.n_slots, 1)
        most = self._most_tasks or 2 * n_slots + _BACKLOG
        free: list[_Submitted] = []
        while batch.waiting and (n_sent := len(self._in_flight) + len(free)) < most:
            # Until one job has been timed, the size of a pack cannot be chosen.
            if not batch.next_is_timed and n_sent >= n_slots and self._workers.workers:
                break
            pack = batch.take(n_slots, _SHORTEST_PACK)
            args = _TaskArgs(*self._shipper.pack(pack.calls), self._released)
            worker = self._workers.least_busy()
            if self._workers.all_hold(args.tokens):
                free.append(_Submitted(pack, args, None))
            elif worker is None or worker.n_tasks < 2 * worker.n_threads:
                self._submit_with_data(pack, args, worker)
            else:
                batch.put_back(pack, first=True)
                break
        if free:
            keys = [self._new_key(sent.pack.kind.name) for sent in free]
            futures = self._client.map(
                _run_on_worker, [_Opaque(sent.args) for sent in free], key=keys
            )
            for future, sent in zip(futures, free, strict=True):
                self._track(future, sent)

    def _submit_with_data(self, pack: Pack, args: _TaskArgs, worker: Worker | None) -> None:
        held = worker.tokens if worker else set()
        placing = {}
        if worker:
            worker.n_tasks += 1
            # `allow_other_workers` would also lift the caller's own `dask.annotate` limits.
            is_loose = not self._workers.is_restricted
            placing = {"workers": [worker.address], "allow_other_workers": is_loose}
        chunks = {token: self._chunks[token] for token in args.tokens if token not in held}
        key = self._new_key(pack.kind.name)
        future = self._client.submit(_run_on_worker, _Opaque(args), chunks, key=key, **placing)
        self._track(future, _Submitted(pack, args, worker))

    def _track(self, future: Future[Any], sent: _Submitted) -> None:
        self._in_flight[future] = sent
        future.add_done_callback(self._finished.put)

    def _wait(self) -> list[Future[Any]]:
        futures = []
        with contextlib.suppress(queue.Empty):
            futures.append(self._finished.get(timeout=0.1))
            while True:
                futures.append(self._finished.get_nowait())
        return [future for future in futures if future in self._in_flight]

    def _gather(self, futures: list[Future[Any]]) -> dict[Future[Any], Any]:
        # A result that is lost with its worker before it is fetched may fail when done again.
        with contextlib.suppress(KilledWorker, CancelledError):
            return dict(zip(futures, self._client.gather(futures), strict=True))
        return {}

    def _receive(
        self, batch: Batch, future: Future[Any], address: str, reply: Reply | None
    ) -> None:
        pack, args, _ = self._withdraw(future)
        worker = self._workers.workers.get(address)
        if reply is None:
            # The worker is new, or dropped the data after being idle.
            self._workers.note_missing_data(address)
            batch.put_back(pack, first=True)
        else:
            if worker is not None:
                worker.tokens.update(args.tokens)
            batch.finish(pack, reply)

    def _recover(self, batch: Batch, future: Future[Any]) -> None:
        if future.cancelled():
            with self._connected():
                time.sleep(0.5)
                self._client.nthreads()
            raise ClusterError(
                "The tasks were cancelled on the cluster, as by a restart. With a checkpoint, "
                "running again continues from here."
            )
        error = future.exception() if future.status == "error" else None
        if error is not None and not isinstance(error, KilledWorker):
            future.result()
        was_isolating = self._run_state.isolates
        batch.put_back(self._withdraw(future).pack, killed_worker=error is not None)
        if error is not None:
            logger.warning("Fits now run in processes of their own, after %s", describe(error))
            self._restart_after_crash(batch, withdraw_all=not was_isolating)

    def _restart_after_crash(self, batch: Batch, withdraw_all: bool) -> None:
        """Take back the tasks in flight, which may crash too. Upload the data again if Dask
        has marked its tasks as failed."""
        for future in list(self._in_flight) if withdraw_all else ():
            batch.put_back(self._withdraw(future).pack)
        if any(chunk.status == "error" for chunks in self._chunks.values() for chunk in chunks):
            self._shipper = shipping.Shipper(self._upload)

    def _reclaim_from_lost_workers(self, batch: Batch) -> None:
        """Dask never reschedules a task whose named worker left while no other was there."""
        gone = {
            future: sent.worker.address
            for future, sent in self._in_flight.items()
            if sent.worker
            and sent.worker.address not in self._workers.workers
            and not future.done()
        }
        # Dask does not count a lost worker against a task that is taken back, so count here.
        self._n_workers_lost += bool(gone)
        for future in gone:
            batch.put_back(self._withdraw(future).pack, killed_worker=self._n_workers_lost > 2)
        if self._workers.workers:
            self._had_workers = time.monotonic()
        elif time.monotonic() - self._had_workers > _WARN_AFTER_SECONDS:
            self._had_workers = np.inf
            logger.warning("Waiting: the cluster has no worker that can take dfeatsel's tasks.")

    def _withdraw(self, future: Future[Any]) -> _Submitted:
        sent = self._in_flight.pop(future)
        future.release()
        if sent.worker:
            sent.worker.n_tasks -= 1
        return sent

    def _upload(self, token: str, pieces: list[memoryview]) -> None:
        self._all_tokens.append(token)
        self._chunks[token] = [
            self._client.submit(np.asarray, chunk, key=self._new_key("data"))
            for chunk in _chunked(pieces)
        ]

    def _new_key(self, name: str) -> tuple[str, int]:
        """The dashboard shows "dfeatsel-" and the name."""
        self._n_keys += 1
        return f"dfeatsel-{name}-{self._run_state.run_id}", self._n_keys


class _Opaque:
    """Keeps Dask from searching a task's arguments for futures."""

    def __init__(self, args: _TaskArgs) -> None:
        self.args = args


def _chunked(pieces: list[memoryview]) -> Iterator[Any]:
    """As arrays, which Dask passes on with fewer copies than bytes."""
    parts, room = [], _CHUNK_BYTES
    for piece in pieces:
        while len(piece):
            parts.append(np.frombuffer(piece[:room], np.uint8))
            piece, room = piece[room:], room - len(parts[-1])
            if not room:
                yield parts[0] if len(parts) == 1 else np.concatenate(parts)
                parts, room = [], _CHUNK_BYTES
    if parts:
        yield np.concatenate(parts)


def _run_on_worker(
    opaque: _Opaque, chunks: dict[str, list[Any]] | None = None
) -> tuple[str, Reply | None]:
    """Return the worker's address, and the reply or None if it lacks a shared object."""
    address, args = get_worker().address, opaque.args
    shipping.evict(args.released)
    for token in args.tokens:
        if chunks and token in chunks:
            shipping.load_once(token, partial(_join, chunks[token]), _is_abandoned)
        elif not shipping.is_loaded(token):
            return address, None
    return address, run_pickled(args.pickled_calls)


def _clean_up_worker(run_id: str, tokens: list[str]) -> None:
    shipping.evict(tokens)
    sandbox.kill_children(run_id)


def _join(chunks: list[Any]) -> Any:
    return np.concatenate(chunks)


def _is_abandoned(idle_seconds: float) -> bool:
    return idle_seconds > _ABANDONED_SECONDS
