"""Picks the engine for a table that no worker can hold."""

from dfeatsel.core.plans import Plan
from dfeatsel.engines.chooser import prepare_fast_engine
from dfeatsel.engines.fast import FastEngine
from dfeatsel.engines.problem import Problem
from dfeatsel.streaming.learners import DaskLearner
from dfeatsel.streaming.linear import StreamedLeastSquares, StreamedLogistic


def prepare_streaming_engine(problem: Problem) -> Plan[FastEngine]:
    """Raises `Unsuitable` if the estimator can only be fitted on each subset's own columns."""
    if DaskLearner.serves(problem.model.final):
        return (yield from DaskLearner.prepare(problem))
    return (yield from prepare_fast_engine(problem, (StreamedLeastSquares, StreamedLogistic)))
