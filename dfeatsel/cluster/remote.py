"""Runs batches on a `distributed` cluster.

Residents enter as tasks, so the scheduler can restore them after any worker's loss. A worker
loads them once and keeps them outside Dask's own store, from which the active memory manager
would drop them between batches. So a task depends on a resident only until its worker has it.
"""

import contextlib
import queue
import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from distributed import Client, Future, get_worker

from dfeatsel.cluster import shipping
from dfeatsel.cluster.execution import Reply, run_pickled
from dfeatsel.cluster.packing import Batch, Pack

# Under the size at which Dask warns of a large graph.
_CHUNK_BYTES = 8 << 20
_SHORTEST_PACK = 0.02
_ROSTER_SECONDS = 1.0
_ABANDONED_SECONDS = 600


@dataclass
class _Worker:
    address: str
    n_threads: int
    n_tasks: int = 0
    tokens: set[str] = field(default_factory=set)


class _Sent(NamedTuple):
    pack: Pack
    tokens: list[str]
    worker: _Worker | None


class RemoteRunner:
    """Keeps every worker thread busy, with at most two tasks per thread in flight."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._run_id = uuid.uuid4().hex[:12]
        self._n_submitted = 0
        self._shipper = shipping.Shipper(self._upload)
        self._chunks: dict[str, list[Future[Any]]] = {}
        self._workers: dict[str, _Worker] = {}
        self._roster_time = -np.inf
        self._in_flight: dict[Future[Any], _Sent] = {}
        self._finished: queue.SimpleQueue[Future[Any]] = queue.SimpleQueue()

    @property
    def description(self) -> str:
        return f"a Dask cluster with {len(self._workers)} worker(s)"

    def run(self, batch: Batch, batches_to_come: float) -> None:
        while batch.waiting or self._in_flight:
            self._update_roster()
            self._fill(batch)
            futures = self._wait()
            for future, answer in zip(futures, self._client.gather(futures), strict=True):
                self._receive(batch, future, *answer)
            batch.tick()

    def close(self) -> None:
        futures = [*self._in_flight, *(f for chunks in self._chunks.values() for f in chunks)]
        # The error that ended the fit says more than a failure to tidy a cluster that is gone.
        with contextlib.suppress(Exception):
            if futures and self._client.status == "running":
                self._client.cancel(futures)
                self._client.run(shipping.evict, self._shipper.tokens, on_error="ignore")
        self._in_flight.clear()
        self._chunks.clear()

    def _update_roster(self) -> None:
        if time.monotonic() - self._roster_time > _ROSTER_SECONDS:
            self._workers = {
                address: self._workers.get(address) or _Worker(address, n_threads)
                for address, n_threads in self._client.nthreads().items()
            }
            self._roster_time = time.monotonic()
            # Dask never wakes a task whose preferred worker left while no other was there.
            for future, sent in list(self._in_flight.items()):
                if sent.worker and sent.worker.address not in self._workers and not future.done():
                    del self._in_flight[future]
                    future.release()
                    self._submit(sent.pack, self._least_busy())

    def _least_busy(self) -> _Worker | None:
        return min(self._workers.values(), key=lambda w: w.n_tasks / w.n_threads, default=None)

    def _fill(self, batch: Batch) -> None:
        n_slots = sum(worker.n_threads for worker in self._workers.values())
        while batch.waiting:
            # A second task hides the round trip, but near the end it would only wait in line.
            depth = 2 if len(batch.waiting) > n_slots and batch.next_is_timed else 1
            worker = self._least_busy()
            # With no worker yet, a waiting task is what makes an adaptive cluster grow.
            if worker.n_tasks >= depth * worker.n_threads if worker else self._in_flight:
                return
            self._submit(batch.take(max(n_slots, 1), _SHORTEST_PACK), worker)

    def _submit(self, pack: Pack, worker: _Worker | None) -> None:
        pickled_calls, tokens = self._shipper.pack(pack.calls)
        held = worker.tokens if worker else set()
        future = self._client.submit(
            _run_on_worker,
            pickled_calls,
            tokens,
            {token: self._chunks[token] for token in tokens if token not in held},
            key=self._new_key(pack.kind.name),
            workers=[worker.address] if worker else None,
            allow_other_workers=worker is not None,
        )
        if worker:
            worker.n_tasks += 1
        self._in_flight[future] = _Sent(pack, tokens, worker)
        future.add_done_callback(self._finished.put)

    def _wait(self) -> list[Future[Any]]:
        futures = []
        with contextlib.suppress(queue.Empty):
            futures.append(self._finished.get(timeout=0.1))
            while True:
                futures.append(self._finished.get_nowait())
        return [future for future in futures if future in self._in_flight]

    def _receive(
        self, batch: Batch, future: Future[Any], address: str, reply: Reply | None
    ) -> None:
        pack, tokens, chosen = self._in_flight.pop(future)
        future.release()
        if chosen:
            chosen.n_tasks -= 1
        worker = self._workers.setdefault(address, _Worker(address, 1))
        if reply is None:
            # Dask moved the task to a worker that lacks its data: send it again, with the data.
            worker.tokens.clear()
            self._submit(pack, worker)
        else:
            worker.tokens.update(tokens)
            batch.finish(pack, reply)

    def _upload(self, token: str, pieces: list[memoryview]) -> None:
        self._chunks[token] = [
            self._client.submit(bytes, chunk, key=self._new_key("data"))
            for chunk in _chunked(pieces)
        ]

    def _new_key(self, name: str) -> tuple[str, int]:
        self._n_submitted += 1
        return f"dfeatsel-{name}-{self._run_id}", self._n_submitted


def _chunked(pieces: list[memoryview]) -> Iterator[bytes]:
    chunk = bytearray()
    for piece in pieces:
        while len(piece):
            room = _CHUNK_BYTES - len(chunk)
            chunk += piece[:room]
            piece = piece[room:]
            if len(chunk) == _CHUNK_BYTES:
                yield bytes(chunk)
                chunk.clear()
    yield bytes(chunk)


def _run_on_worker(
    pickled_calls: bytes, tokens: list[str], chunks: dict[str, list[bytes]]
) -> tuple[str, Reply | None]:
    address = get_worker().address
    for token in tokens:
        if token in chunks:
            shipping.settle(token, partial(_join, chunks[token]), _is_abandoned)
        elif not shipping.is_here(token):
            return address, None
    return address, run_pickled(pickled_calls)


def _join(chunks: list[bytes]) -> Any:
    return np.concatenate([np.frombuffer(chunk, np.uint8) for chunk in chunks])


def _is_abandoned(idle_seconds: float) -> bool:
    return idle_seconds > _ABANDONED_SECONDS
