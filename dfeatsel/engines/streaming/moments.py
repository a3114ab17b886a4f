"""Measures every fold's means and cross-products in one pass over the partitions."""

from functools import partial

import numpy as np

from dfeatsel.core.arrays import Floats
from dfeatsel.core.plans import Plan
from dfeatsel.engines.base import EngineUnsuitable
from dfeatsel.engines.folds import NOT_NUMBERS
from dfeatsel.engines.linear.moments import FoldMoments, Moments, measure
from dfeatsel.engines.streaming.passes import Aggregation, Chunk, Passes


def measure_folds(
    passes: Passes, with_target: bool, weighted: bool
) -> Plan[list[tuple[Moments, Moments]]]:
    """By fold, the training and test moments of the basis columns and the target. Without the
    target, a column of zeros takes its place."""
    fold_moments = FoldMoments(passes.problem.folds, passes.table.n_rows)
    n_bytes = 8 * len(fold_moments.needed) * int(passes.basis.starts[-1] + 2) ** 2
    ask = partial(_measure, fold_moments.needed, with_target, weighted)
    moments = yield from passes.aggregate(
        Aggregation(np.arange(passes.table.n_columns), ask, n_bytes)
    )
    if not all(np.isfinite(each.products.trace()) for each in moments):
        raise EngineUnsuitable(NOT_NUMBERS)
    return fold_moments.by_fold(moments)


def _measure(
    needed: list[tuple[int, str]], with_target: bool, weighted: bool, chunk: Chunk
) -> tuple[Moments, ...]:
    data, vectors = chunk.problem.data, chunk.vectors
    y: Floats = np.zeros(vectors.shape[1])
    if with_target:
        y = np.asarray(data.y[chunk.rows], np.float64)
    given = data.weights[chunk.rows] if weighted and data.weights is not None else None
    moments = []
    for fold, side in needed:
        counts = chunk.counts(fold, side)
        weights = (
            counts * given if given is not None else counts * 1.0 if counts.max() > 1 else None
        )
        moments.append(measure(vectors.T, y, weights, np.flatnonzero(counts)))
    return tuple(moments)
