"""Tries an engine against the installed library, on a small made-up table.

An engine repeats what one release of a library does, and a later release may do something else.
So before it serves, it and `Refit` score the same subsets with a small copy of the user's model.
"""

import logging
import warnings
from contextlib import suppress
from functools import partial
from inspect import isfunction
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.utils import get_tags

from dfeatsel.core.arrays import Floats
from dfeatsel.core.plans import Plan, T
from dfeatsel.data.dataset import Dataset
from dfeatsel.data.features import Features
from dfeatsel.engines import refit
from dfeatsel.engines.base import EngineUnsuitable, FastEngine
from dfeatsel.problem.fitted import FittedModel
from dfeatsel.problem.problem import Problem
from dfeatsel.results.candidate_scores import CandidateScores
from dfeatsel.scoring.metrics import ANY_CLASSES, TWO_CLASSES, TrueValues
from dfeatsel.scoring.predictions import Predictions, ProbabilityPredictions

_MOST_CLASSES = 3
_N_DISTINCT_ROWS, _N_TEST_ROWS = 50, 40
_BASE, _MOVES = (0, 1, 2, 3), np.arange(5)
# The moves that are compared: dropping the strongest feature, a weaker one, and adding one.
_COMPARED = (0, 2, 4)
_verdicts: dict[tuple[Any, ...], bool] = {}


def matches_library(engine: type[FastEngine], problem: Problem, compiled: bool = False) -> bool:
    """Whether the engine gives the library's answers for a model like the problem's. If the trial
    raises an exception, the logger "dfeatsel" shows it at the level DEBUG."""
    kind, own = type(problem.model.final), problem.model.final.get_params(deep=False)
    classes = problem.data.classes[:_MOST_CLASSES] if problem.model.classifies else None
    changes = {"random_state": 0, "verbose": 0, **engine.trial_params(own, classes)}
    params = {name: changes.get(name, value) for name, value in own.items()}
    is_weighted = problem.model.routes.fit_weights is not None
    # Methods are part of the key, because some packages speed a library up by replacing them.
    methods = [each for base in kind.__mro__ for each in vars(base).values() if isfunction(each)]
    key = engine, kind, compiled, is_weighted, repr(params), repr(classes), *methods
    if key not in _verdicts:
        with warnings.catch_warnings(), config_context(enable_metadata_routing=False):
            warnings.simplefilter("ignore")
            try:
                _verdicts[key] = _passes(engine, kind(**params), classes, is_weighted, compiled)
            except Exception:
                logging.getLogger("dfeatsel").debug("An engine's trial failed.", exc_info=True)
                # A changed library may fail in any way. If the model is at fault, refit says how.
                return False
    return _verdicts[key]


def _passes(
    engine: type[FastEngine], estimator: Any, classes: Any, is_weighted: bool, compiled: bool
) -> bool:
    made_up = partial(_made_up_problem, estimator, classes, is_weighted)
    if get_tags(estimator).input_tags.allow_nan:
        # An engine need not accept the missing values that its estimator does.
        with suppress(EngineUnsuitable):
            return _agrees(engine, made_up(has_missing=True), compiled)
    return _agrees(engine, made_up(has_missing=False), compiled)


def _made_up_problem(estimator: Any, classes: Any, is_weighted: bool, has_missing: bool) -> Problem:
    """Has what engines take shortcuts on: equal rows, few values, and weak and strong features."""
    rng, n_rows = np.random.default_rng(0), _N_DISTINCT_ROWS + _N_TEST_ROWS
    X = rng.integers(9, size=(n_rows, len(_MOVES))) * 1.0
    y = X @ [4, 3, 2, 1, 2] + rng.integers(30, size=n_rows)
    if classes is not None:
        y = classes[y.argsort(kind="stable").argsort() * len(classes) // n_rows]
    if has_missing:
        X[::7, 1] = np.nan
    rows = np.arange(n_rows)
    rows = rows.repeat(np.where(rows < _N_TEST_ROWS, 1, rng.integers(1, 6, n_rows)))
    weights = rng.uniform(0.2, 3, len(rows)) if is_weighted else None
    data = Dataset(X[rows], y[rows], None, weights, {})
    test, train = np.split(np.arange(len(rows)), [_N_TEST_ROWS])
    of_classes = "neg_log_loss" if hasattr(estimator, "predict_proba") else "accuracy"
    scoring = "r2" if classes is None else of_classes
    trial = Problem(data, Features(data.table, None, None), estimator, scoring, [(train, test)], 0)
    if classes is not None and hasattr(estimator, "predict_proba"):
        trial.scorer.metric = _every_output
    return trial


def _every_output(block: Predictions, truth: TrueValues) -> Floats:
    """A sum of metrics that read all that a user's may: probabilities, classes and decisions."""
    total = sum(ANY_CLASSES[name](block, truth) for name in ("neg_log_loss", "accuracy"))
    if truth.n_classes == 2:
        # Rounded, because a library's matrix product may split the tie between equal rows.
        decisions = np.asarray(block.decisions, float).round(6)
        total += TWO_CLASSES["roc_auc"](
            ProbabilityPredictions(block.probabilities, decisions), truth
        )
    return np.asarray(total)


def _agrees(kind: type[FastEngine], trial: Problem, compiled: bool) -> bool:
    engine, step = _run_here(kind.prepare(trial)), CandidateScores(_BASE, _MOVES, [0])
    engine.begin_trial(compiled)
    _run_here(engine.fill(step))
    refitted = [refit.fit(trial, step.subset(row), 0) for row in _COMPARED]
    ours = step.scores[_COMPARED, 0]
    theirs = np.array([fitted.score() for fitted in refitted], float)
    if fitter := engine.fitter(step.subset(_COMPARED[-1]), 0):
        if (shortcut := fitter()) is None:
            return False
        ours = np.append(ours, _readings(shortcut[0]))
        theirs = np.append(theirs, _readings(refitted[-1]))
    return np.allclose(ours, theirs, rtol=kind.tolerance, atol=kind.tolerance)


def _readings(fitted: FittedModel) -> Floats:
    """The importances and the score, which is all that searches read from a fitted model."""
    name = "coef_" if hasattr(fitted.estimator, "coef_") else "feature_importances_"
    return np.append(getattr(fitted.estimator, name, ()), float(fitted.score()))


def _run_here(plan: Plan[T]) -> T:
    """Run a plan's jobs on this thread, outside the progress bar and the checkpoint."""
    results: Any = None
    while True:
        try:
            jobs = plan.send(results)
        except StopIteration as finished:
            return finished.value
        results = [job.call() for job in jobs]
        for job, result in zip(jobs, results, strict=True):
            if job.then is not None:
                job.then(result)
