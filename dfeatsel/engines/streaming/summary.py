"""Each fold's moments, from one pass."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from dfeatsel.core.arrays import Floats
from dfeatsel.core.plans import Plan
from dfeatsel.engines.base import EngineUnsuitable
from dfeatsel.engines.folds import NOT_NUMBERS
from dfeatsel.engines.linear.moments import Moments, all_but_each, measure
from dfeatsel.engines.streaming.passes import Chunk, Passes, Question


@dataclass(frozen=True)
class Summary:
    """Of the basis and the target, by fold."""

    train: list[Moments]
    test: list[Moments]


def summarise(passes: Passes, target: str, weighted: bool) -> Plan[Summary]:
    """`target` is "numbers", or "none" for a column of zeros in its place."""
    folds = passes.problem.folds
    tiles = folds.tiling(passes.table.n_rows)
    others = sorted({*range(len(folds))} - {*tiles})
    sides = [*((fold, False) for fold in range(len(folds))), *((fold, True) for fold in others)]
    n_bytes = 8 * len(sides) * int(passes.basis.starts[-1] + 2) ** 2
    ask = partial(_measure, sides, target, weighted)
    moments = yield from passes.answer(Question(np.arange(passes.table.n_columns), ask, n_bytes))
    if not all(np.isfinite(each.products.trace()) for each in moments):
        raise EngineUnsuitable(NOT_NUMBERS)
    train = dict(zip(others, moments[len(folds) :], strict=True))
    if tiles:
        train.update(zip(tiles, all_but_each([moments[at] for at in tiles]), strict=True))
    return Summary([train[at] for at in range(len(folds))], list(moments[: len(folds)]))


def _measure(
    sides: list[tuple[int, bool]], target: str, weighted: bool, chunk: Chunk
) -> tuple[Moments, ...]:
    data, vectors = chunk.problem.data, chunk.vectors
    y: Floats = np.zeros(vectors.shape[1])
    if target == "numbers":
        y = np.asarray(data.y[chunk.rows], np.float64)
    given = data.weights[chunk.rows] if weighted and data.weights is not None else None
    moments = []
    for fold, is_train in sides:
        counts = chunk.train_counts(fold) if is_train else chunk.test_counts(fold)
        weights = (
            counts * given if given is not None else counts * 1.0 if counts.max() > 1 else None
        )
        moments.append(measure(vectors.T, y, weights, np.flatnonzero(counts)))
    return tuple(moments)
