"""Scores a block of linear models on a fold's test rows, from sums over partitions."""

from functools import partial
from typing import Any

import numpy as np

from dfeatsel.core.arrays import Floats, Indices
from dfeatsel.core.plans import Plan
from dfeatsel.engines.base import EngineUnsuitable
from dfeatsel.engines.blocks import Block, linear_outputs, score_block
from dfeatsel.engines.linear.moments import Moments
from dfeatsel.engines.streaming.basis import Encoding
from dfeatsel.engines.streaming.passes import Chunk, Passes
from dfeatsel.problem.problem import Problem
from dfeatsel.scoring.metrics import FROM_SQUARED_ERROR, TrueValues
from dfeatsel.scoring.predictions import (
    LogitPredictions,
    ProbabilityPredictions,
    RegressionPredictions,
)

# Up to this many test rows, predictions are gathered and any scorer of predictions works.
_MOST_GATHERED = 20_000
# Metrics that are a weighted mean over rows, and those that are computed from a histogram.
_MEANS = ("accuracy", "neg_log_loss", "neg_brier_score", "neg_mean_absolute_error")
_RANKS = ("roc_auc", "average_precision")
_BINS = 4096


def check_metric(problem: Problem) -> None:
    scorer = problem.scorer
    adds_up = scorer.metric is not None and not scorer.name.startswith("roc_auc_ovr")
    if not adds_up and max(len(fold.test) for fold in problem.folds) > _MOST_GATHERED:
        raise EngineUnsuitable(f"{scorer.name} does not add up over partitions")


def score(
    passes: Passes, fold: int, encoding: Encoding, test: Moments, block: Block, linear: Any
) -> Plan[Floats]:
    """`linear` holds the offsets and coefficients that `linear_outputs` takes, and `test`
    the moments of the fold's encoded test rows."""
    problem, name = passes.problem, passes.problem.scorer.name
    unsolved = np.isnan(linear[1]).any(axis=(1, 2))
    linear = [np.nan_to_num(part) for part in linear]

    def ask(summarise: Any, n_cells: int) -> Plan[Any]:
        on_test = partial(_on_test_rows, fold, encoding, block, linear, summarise)
        return passes.aggregate(encoding.sources_of(block), on_test, 8 * n_cells * len(block))

    rows = problem.folds[fold].test
    if len(rows) <= _MOST_GATHERED:
        (pieces,) = yield from ask(_gathered, 0)
        seen, outputs = (np.concatenate(part, axis=-1) for part in zip(*pieces, strict=True))
        order = seen.argsort()
        outputs = outputs[..., order[seen.searchsorted(rows, sorter=order)]]
        scores = score_block(problem, fold, _predictions(problem, outputs))
    elif name in _MEANS or name in FROM_SQUARED_ERROR:
        total, weight = yield from ask(_summed, 1)
        scores = total / weight
        if name in FROM_SQUARED_ERROR:
            scores = FROM_SQUARED_ERROR[name](scores, problem.holdout(fold).truth.variance)  # type: ignore[union-attr]
    else:
        n_classes = len(problem.data.classes)
        n_bins = _BINS if name in _RANKS else n_classes
        spread = _centre_and_spread(test, block, linear) if name in _RANKS else None
        (tables,) = yield from ask(partial(_tabulated, spread, n_bins), n_bins * n_classes)
        scores = np.array([_from_table(problem, table) for table in tables])
    return np.where(unsolved, np.nan, scores)


def _on_test_rows(
    fold: int, encoding: Encoding, block: Block, linear: Any, summarise: Any, chunk: Chunk
) -> tuple[Any, ...] | None:
    counts = chunk.counts(fold, "test")
    if not counts.any():
        return None
    tested = chunk.where(np.flatnonzero(counts))
    outputs = linear_outputs(tested.encoded(encoding), block, *linear)
    given = chunk.problem.model.routes.score.get("sample_weight")
    weights = counts[counts > 0] * (1.0 if given is None else np.asarray(given)[tested.rows])
    return summarise(chunk.problem, tested.rows, weights, outputs)


def _predictions(problem: Problem, outputs: Floats) -> Any:
    if problem.model.classifies:
        return LogitPredictions(outputs)
    return RegressionPredictions(outputs[:, 0])


def _gathered(problem: Problem, rows: Indices, weights: Floats, outputs: Floats) -> tuple[Any]:
    return ([(rows, outputs)],)


def _summed(problem: Problem, rows: Indices, weights: Floats, outputs: Floats) -> Any:
    data, scorer = problem.data, problem.scorer
    if scorer.name in FROM_SQUARED_ERROR:
        return np.square(outputs[:, 0] - data.y[rows]) @ weights, weights.sum()
    if not weights.any():
        return None
    y, n_classes = (data.codes, len(data.classes)) if problem.model.classifies else (data.y, None)
    truth = TrueValues(y[rows], weights, n_classes)
    return scorer.metric(_predictions(problem, outputs), truth) * weights.sum(), weights.sum()  # type: ignore[misc]


def _centre_and_spread(test: Moments, block: Block, linear: Any) -> Floats:
    """Each candidate's mean and standard deviation of the log-odds, which place its bins."""
    facts = []
    for at, (offset, coefs) in enumerate(zip(linear[0][:, 0], linear[1][:, 0], strict=True)):
        columns = np.append(block.base, block.extra[at])
        variance = coefs @ test.products[np.ix_(columns, columns)] @ coefs / test.weight
        facts.append((offset + coefs @ test.mean[columns], np.sqrt(max(variance, 1e-300))))
    return np.array(facts)


def _tabulated(
    spread: Any, n_bins: int, problem: Problem, rows: Indices, weights: Floats, outputs: Floats
) -> tuple[Floats]:
    """Candidates x true class x (predicted class, or bin of the log-odds)."""
    if spread is None:
        bins = LogitPredictions(outputs).predictions
    else:
        # An S-curve with long tails, so that outlying values keep their order too.
        standard = (outputs[:, 0] - spread[:, :1]) / spread[:, 1:]
        bins = ((standard / (1.5 + np.abs(standard)) + 1) * (n_bins / 2 - 1e-6)).astype(np.intp)
    n_classes, cells = len(problem.data.classes), problem.data.codes[rows] * n_bins
    tables = [np.bincount(cells + each, weights, n_classes * n_bins) for each in bins]
    return (np.reshape(tables, (len(bins), n_classes, n_bins)),)


def _from_table(problem: Problem, table: Floats) -> float:
    """The score from a table of `_tabulated`. Each cell counts as one row of that weight."""
    actual, bins = np.nonzero(table)
    truth = TrueValues(actual, table[actual, bins], len(table))
    if not truth.is_regular:
        return np.nan
    is_ranked = problem.scorer.name in _RANKS
    one_hot = (bins == np.arange(len(table))[:, None]) * 1.0
    predictions = ProbabilityPredictions(one_hot[None], bins[None] * 1.0 if is_ranked else None)
    return float(problem.scorer.metric(predictions, truth)[0])  # type: ignore[misc]
