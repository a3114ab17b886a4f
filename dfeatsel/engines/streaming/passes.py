"""Passes over the partitions. Each computes all the aggregations that are waiting for one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np

from dfeatsel.core.arrays import Floats, Indices
from dfeatsel.core.plans import Job, JobKind, Plan
from dfeatsel.data.matrices import as_slice
from dfeatsel.engines.base import EngineUnsuitable
from dfeatsel.engines.folds import NOT_NUMBERS
from dfeatsel.engines.linear.moments import FoldMoments, Moments, measure
from dfeatsel.engines.streaming.basis import Basis, EncodedRows, Encoding
from dfeatsel.problem.problem import Problem

_CHUNK_CELLS = 1 << 20
# The coordinator holds each job's results until the pass ends.
_MOST_JOBS, _MOST_RESULT_BYTES = 1024, 128 << 20


@dataclass(frozen=True)
class Chunk:
    """Some consecutive rows of a partition. `vectors` is basis columns x rows."""

    problem: Problem
    rows: Any
    basis_columns: Indices
    vectors: Floats

    def counts(self, fold: int, side: str) -> Indices:
        """How often each row occurs among the fold's "train" or "test" rows."""
        count = partial(self.problem.folds[fold].counts, side)
        return self.problem.cached(side, fold, count)[self.rows]

    def where(self, places: Indices) -> "Chunk":
        places = as_slice(places)  # type: ignore[assignment]
        rows = self.rows
        if isinstance(rows, slice):
            rows = np.arange(rows.start, rows.stop)
        return Chunk(self.problem, rows[places], self.basis_columns, self.vectors[:, places])

    def encoded(self, encoding: Encoding) -> EncodedRows:
        return EncodedRows(encoding, self.basis_columns, np.ascontiguousarray(self.vectors))


# Runs on a worker for each chunk, and returns None or a tuple whose parts add up.
OfChunk = Callable[[Chunk], tuple[Any, ...] | None]


@dataclass
class _Aggregation:
    columns: Indices
    of_chunk: OfChunk
    result_bytes: int
    result: Any = None
    is_done: bool = False


class Passes:
    def __init__(self, problem: Problem) -> None:
        self.problem, self.table, self.basis = problem, problem.data.table.lazy, Basis(problem)
        self._waiting: list[_Aggregation] = []

    def moments(self, with_target: bool, weighted: bool) -> Plan[list[tuple[Moments, Moments]]]:
        """By fold, the training and test moments of the basis columns and the target. Without the
        target, a column of zeros takes its place."""
        fold_moments = FoldMoments(self.problem.folds, self.table.n_rows)
        n_bytes = 8 * len(fold_moments.needed) * int(self.basis.starts[-1] + 2) ** 2
        ask = partial(_measure, fold_moments.needed, with_target, weighted)
        moments = yield from self.aggregate(np.arange(self.table.n_columns), ask, n_bytes)
        if not all(np.isfinite(each.products.trace()) for each in moments):
            raise EngineUnsuitable(NOT_NUMBERS)
        return fold_moments.by_fold(moments)

    def aggregate(self, columns: Indices, of_chunk: OfChunk, result_bytes: int) -> Plan[Any]:
        """The sum of `of_chunk` over all chunks of these columns."""
        aggregation = _Aggregation(columns, of_chunk, result_bytes)
        self._waiting.append(aggregation)
        # Pause once, so that plans which run beside this one can join the same pass.
        yield []
        while not aggregation.is_done:
            aggregations, self._waiting = self._waiting, []
            try:
                yield from self._pass(aggregations)
            finally:
                self._waiting += [each for each in aggregations if not each.is_done]
        return aggregation.result

    def _pass(self, aggregations: list[_Aggregation]) -> Plan[None]:
        if not aggregations:
            yield []
            return
        columns = np.unique(np.concatenate([aggregation.columns for aggregation in aggregations]))
        n_bytes = sum(aggregation.result_bytes for aggregation in aggregations)
        n_jobs = np.clip(_MOST_RESULT_BYTES // (n_bytes + 1), 2, _MOST_JOBS)
        numbers = np.arange(len(self.table.partitions))
        of_chunks = [each.of_chunk for each in aggregations]
        read = partial(_read, self.problem, self.basis, columns, of_chunks)
        # No cost is known for a pass, so each is its own kind and its jobs are not packed.
        kind = JobKind("pass", "threads", str(id(aggregations)))
        runs = np.array_split(numbers, min(n_jobs, len(numbers)))
        results = yield [Job(kind, partial(read, run.tolist())) for run in runs]
        for aggregation, parts in zip(aggregations, zip(*results, strict=True), strict=True):
            aggregation.result, aggregation.is_done = reduce(_add, parts), True


def _read(
    problem: Problem, basis: Basis, columns: Indices, of_chunks: list[Any], numbers: Sequence[int]
) -> list[Any]:
    table = problem.data.table.lazy
    basis_columns, totals = basis.layout.columns(columns), [None] * len(of_chunks)
    step = max(_CHUNK_CELLS // max(len(basis_columns), 32), 1)
    for positions, values in table.read(columns, numbers):
        for start in range(0, len(positions), step):
            part = slice(start, start + step)
            vectors = basis.expand(values.iloc[part] if table.is_frame else values[part], columns)
            chunk = Chunk(problem, as_slice(positions[part]), basis_columns, vectors)
            with np.errstate(all="ignore"):
                for at, of_chunk in enumerate(of_chunks):
                    totals[at] = _add(totals[at], of_chunk(chunk))
    return totals


def _add(one: Any, other: Any) -> Any:
    if one is None or other is None:
        return other if one is None else one
    return tuple(a + b for a, b in zip(one, other, strict=True))


def _measure(
    needed: list[tuple[int, str]], with_target: bool, weighted: bool, chunk: Chunk
) -> tuple[Moments, ...]:
    data, vectors = chunk.problem.data, chunk.vectors
    y = np.asarray(data.y[chunk.rows], np.float64) if with_target else np.zeros(vectors.shape[1])
    given = data.weights[chunk.rows] if weighted and data.weights is not None else None
    moments = []
    for fold, side in needed:
        counts = chunk.counts(fold, side)
        repeats = counts * 1.0 if counts.max() > 1 else None
        weights = repeats if given is None else counts * given
        moments.append(measure(vectors.T, y, weights, np.flatnonzero(counts)))
    return tuple(moments)
