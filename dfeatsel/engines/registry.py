"""Picks the engine for each problem. A new fast engine takes one line in `__init__.pyi`.

A streamed table is one that no worker can hold. Callers need not know which kind they have.
"""

from typing import Any

from dfeatsel import engines
from dfeatsel.core.arrays import Subset
from dfeatsel.core.plans import Plan
from dfeatsel.engines import refit
from dfeatsel.engines.base import EngineUnsuitable, FastEngine
from dfeatsel.engines.permutation.linear import linear_engine
from dfeatsel.engines.permutation.shufflers import Shuffler
from dfeatsel.engines.permutation.trees import tree_engine
from dfeatsel.engines.streaming.compressed import compress
from dfeatsel.engines.streaming.fitted import StreamedFit, StreamedShuffler
from dfeatsel.engines.streaming.learners import DaskLearner
from dfeatsel.engines.streaming.linear import StreamedLeastSquares, StreamedLogistic
from dfeatsel.engines.verification import matches_library
from dfeatsel.problem.fitted import FittedModel
from dfeatsel.problem.problem import Problem

# In each list, the first engine that serves the model is taken.
FAST_ENGINES: list[type[FastEngine]] = [getattr(engines, name) for name in vars(engines)["__all__"]]
STREAMING_ENGINES: list[type[FastEngine]] = [DaskLearner, StreamedLeastSquares, StreamedLogistic]
PERMUTATION_ENGINES = [linear_engine, tree_engine]


def prepare_fast_engine(problem: Problem) -> Plan[FastEngine]:
    """Return the engine that can replace refitting, or raise `EngineUnsuitable`."""
    model, y, engine = problem.model, problem.data.y, _engine_for(problem)
    if engine is None:
        raise EngineUnsuitable(f"no fast engine serves {model.name}")
    if engine is DaskLearner:
        # It fits the user's own estimator, so there is nothing to check.
        return (yield from engine.prepare(problem))
    if not model.routes.weights_only:
        raise EngineUnsuitable("fit has parameters other than the final step's sample_weight")
    if not model.has_columnwise_steps:
        raise EngineUnsuitable("a pipeline step may mix columns, so it is fitted for each subset")
    if not problem.scorer.sees_only_predictions:
        raise EngineUnsuitable("the scorer needs the fitted estimator, not just its predictions")
    if y is None or y.ndim != 1:
        raise EngineUnsuitable("the target is not one column")
    prepared = yield from engine.prepare(problem)
    # A streaming engine is checked through the in-memory engine whose solver it shares.
    if not all(matches_library(e, problem) for e in FAST_ENGINES if e.serves(model.final)):
        raise EngineUnsuitable(
            f"the installed {model.name} and the {engine.name} engine "
            "disagree on a small trial table"
        )
    return prepared


def is_worth_one_fit(problem: Problem) -> bool:
    """Whether to prepare the engine even if only one subset may be fitted."""
    engine = _engine_for(problem)
    return engine is None or engine.is_worth_one_fit


def can_refit(problem: Problem) -> bool:
    """False for an estimator that learns from Dask collections, which needs its engine."""
    return _engine_for(problem) is not DaskLearner


def reason_for_engine(problem: Problem) -> str:
    """Why a fast engine was used, for `engine_reason`."""
    if problem.data.table.is_streamed:
        return "it reads one partition at a time"
    return f"it gives the same scores as {problem.model.name}, sooner"


def fitted_model(problem: Problem, subset: Subset, fold: int, whole: bool = False) -> FittedModel:
    """The user's estimator, fitted on the fold unless it came fitted. Raises `FitError`."""
    if problem.model.is_fitted and problem.data.table.is_streamed:
        columns = problem.features.columns(subset)
        return StreamedFit(problem, fold, problem.model.template, "as_given", columns)
    return refit.fit_or_raise(problem, subset, fold, whole)


def shuffler_for(
    fitted: FittedModel, n_shuffles: int, baseline: float | None = None
) -> Shuffler | StreamedShuffler:
    """What scores the model with one feature shuffled. `n_shuffles` is the work ahead, and 0
    rules out the fast engines. `baseline` is the unshuffled score, if it is known."""
    if isinstance(fitted, StreamedFit):
        return StreamedShuffler(fitted, baseline)
    return Shuffler(fitted, n_shuffles, baseline, PERMUTATION_ENGINES)


def compressed_rows(problem: Problem, what: str, adds_up: bool = True) -> Plan[list[Any]]:
    """By fold: `CompressedRows` for a streamed table, and None for one that workers can hold.

    `what` names the work for an error message. `adds_up` says that it needs only means and
    cross-products. Other work is refused on a streamed table.
    """
    if not problem.data.table.is_streamed:
        return [None] * len(problem.folds)
    if not adds_up:
        raise problem.data.table.lazy.refusal(what.capitalize())
    return (yield from compress(problem, what))


def _engine_for(problem: Problem) -> type[FastEngine] | None:
    listed = STREAMING_ENGINES if problem.data.table.is_streamed else FAST_ENGINES
    return next((engine for engine in listed if engine.serves(problem.model.final)), None)
