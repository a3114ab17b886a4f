"""Picks the engine for a table that no worker can hold."""

from dfeatsel.core.plans import Plan
from dfeatsel.engines.base import FastEngine
from dfeatsel.engines.registry import prepare_fast_engine
from dfeatsel.engines.streaming.learners import DaskLearner
from dfeatsel.engines.streaming.linear import StreamedLeastSquares, StreamedLogistic
from dfeatsel.problem.problem import Problem


def prepare_streaming_engine(problem: Problem) -> Plan[FastEngine]:
    """Raises `EngineUnsuitable` if the estimator can only be fitted on each subset's own columns."""
    if DaskLearner.serves(problem.model.final):
        return (yield from DaskLearner.prepare(problem))
    return (yield from prepare_fast_engine(problem, (StreamedLeastSquares, StreamedLogistic)))
