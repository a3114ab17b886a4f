"""Picks the engine for a problem. A new engine is named here, and nowhere else."""

from dfeatsel.core.plans import Plan
from dfeatsel.engines.base import EngineUnsuitable, FastEngine
from dfeatsel.engines.boosting.engine import Boosting
from dfeatsel.engines.forest.engine import Forest
from dfeatsel.engines.linear.engine import LeastSquares
from dfeatsel.engines.logistic.engine import Logistic
from dfeatsel.engines.naive_bayes import NaiveBayes
from dfeatsel.engines.verification import matches_library
from dfeatsel.problem.problem import Problem

FAST_ENGINES: tuple[type[FastEngine], ...] = (LeastSquares, Logistic, Boosting, Forest, NaiveBayes)


def is_worth_one_fit(problem: Problem) -> bool:
    return all(e.is_worth_one_fit for e in FAST_ENGINES if e.serves(problem.model.final))


def prepare_fast_engine(
    problem: Problem, engines: tuple[type[FastEngine], ...] = FAST_ENGINES
) -> Plan[FastEngine]:
    """Return the engine that can stand in for the estimator, or raise `EngineUnsuitable`."""
    model, y = problem.model, problem.data.y
    engine = next((e for e in engines if e.serves(model.final)), None)
    if engine is None:
        raise EngineUnsuitable(f"no fast engine serves {type(model.final).__name__}")
    if not model.routes.weights_only:
        raise EngineUnsuitable("fit has parameters other than the final step's sample_weight")
    if not model.has_columnwise_steps:
        raise EngineUnsuitable("a pipeline step may mix columns, so it is fitted for each subset")
    if not problem.scorer.sees_only_predictions:
        raise EngineUnsuitable("the scorer is a function that is given the fitted estimator")
    if y is None or y.ndim != 1:
        raise EngineUnsuitable("the target is not one column")
    prepared = yield from engine.prepare(problem)
    # An engine for partitions shares its mathematics with the one for a table in memory.
    if not all(matches_library(e, problem) for e in FAST_ENGINES if e.serves(model.final)):
        raise EngineUnsuitable(
            f"the installed {type(model.final).__name__} and the {engine.name} engine "
            "disagree on a small trial table"
        )
    return prepared
