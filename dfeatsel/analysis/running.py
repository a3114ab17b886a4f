"""Turns the parameters that the analysis functions share into a run."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any, TypeVar

from dfeatsel.core.plans import Plan
from dfeatsel.data.dataset import Dataset
from dfeatsel.evaluation.context import Context, run_algorithm
from dfeatsel.evaluation.coordinator import RunOptions

T = TypeVar("T")


def run_with(given: dict[str, Any], algorithm: Callable[[Context], Plan[T]]) -> T:
    """`given` is the public function's `locals()`. Without an `engine` it refits."""
    data = Dataset(*map(given.get, ("X", "y", "groups", "sample_weight", "fit_params", "times")))
    options = RunOptions(**{field.name: given.get(field.name) for field in fields(RunOptions)})
    groups, engine = given.get("feature_groups"), given.get("engine", "refit")
    return run_algorithm(algorithm, data, options, feature_groups=groups, engine=engine)
