"""Checks that the estimator's own iterative solver reaches the optimum that an engine finds."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from dfeatsel.core.arrays import Subset
from dfeatsel.core.errors import listed
from dfeatsel.core.plans import Job, JobKind, Plan
from dfeatsel.engines import refit
from dfeatsel.engines.base import results_or_raise
from dfeatsel.engines.blocks import Block, score_block
from dfeatsel.engines.folds import FoldSummary
from dfeatsel.problem.fold_data import Layout
from dfeatsel.problem.problem import Problem
from dfeatsel.scoring.predictions import FittedPredictions, Predictions

# The fold that is checked.
FOLD = 0
# Mean difference in predicted probability, or in units of the target's standard deviation.
_PREDICTION_TOLERANCE = 0.002
# Relative to the score, or absolute for scores below 1. Two test rows' worth is allowed on top.
_SCORE_TOLERANCE = 0.002


def extreme_subsets(summary: FoldSummary) -> list[Subset]:
    """Subsets of the features of largest and smallest magnitude, on which iterative solvers
    converge worst. None if all columns are well scaled."""
    used = np.flatnonzero(summary.magnitudes)
    by_magnitude = used[np.argsort(summary.magnitudes[used], kind="stable")]
    if not len(used) or 0.01 < summary.magnitudes[used].min() <= summary.magnitudes.max() < 10:
        return []
    features = list(dict.fromkeys(summary.layout.feature_of_column[by_magnitude].tolist()))
    smallest, largest = features[:1], features[-1:]
    choices = smallest, largest, smallest + largest, features[:5] + features[-5:]
    return list(dict.fromkeys(tuple(sorted(set(choice))) for choice in choices))


def spot_check(
    problem: Problem,
    layout: Layout,
    subsets: Sequence[Subset],
    predict: Callable[[Block], Predictions | None],
) -> Plan[None]:
    """Fit the estimator on each subset, and raise `EngineUnsuitable` if it differs from the
    engine. `predict` runs on a worker, and gives the engine's predictions for the first fold."""
    kind = JobKind("spot-check", "threads", problem.timing_key)
    jobs = [
        Job(kind, partial(_compare, problem, subset, block, predict))
        for subset in subsets
        if (block := Block.of(subset, layout)) is not None
    ]
    results_or_raise((yield jobs))


def _compare(
    problem: Problem, subset: Subset, block: Block, predict: Callable[[Block], Predictions | None]
) -> str | None:
    exact = predict(block)
    if exact is None:
        return None
    fitted = refit.fit_or_raise(problem, subset, FOLD)
    own = FittedPredictions(fitted.estimator, fitted.test(), problem.scorer.classes)
    y = problem.holdout(FOLD).y
    if problem.model.classifies:
        difference = np.abs(own.probabilities - exact.probabilities).sum(axis=1).mean() / 2
        spread = exact.probabilities.std(axis=2).sum() / 2
    else:
        unit, spread = np.std(problem.data.y) or 1, 0.0
        difference = np.abs(own.predictions - exact.predictions).mean() / unit
    own_score = fitted.score()
    best_score = score_block(problem, FOLD, exact)[0]
    if isinstance(own_score, str):
        return None
    allowed = (_SCORE_TOLERANCE + 2 / len(y)) * max(abs(own_score), 1)
    # Two categories with nearly equal predictions may swap ranks, which makes an AUC jump.
    allowed *= 5 if difference < spread / 20 else 1
    if difference <= _PREDICTION_TOLERANCE and not abs(own_score - best_score) > allowed:
        return None
    return (
        f"{problem.model.name} stops short of its optimum on "
        f"[{listed(problem.features.labels(subset))}]: it scores {own_score:.4g} against "
        f"{best_score:.4g}, and its predictions are off by {difference:.2g} on average"
    )
