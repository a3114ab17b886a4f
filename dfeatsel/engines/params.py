"""Checks that an engine can reproduce the user's model, and helpers to copy that model."""

import copy
from collections.abc import Collection, Mapping
from numbers import Real
from typing import Any

import numpy as np

from dfeatsel.core.arrays import Floats
from dfeatsel.engines.base import EngineUnsuitable
from dfeatsel.problem.narrowing.column_params import is_list
from dfeatsel.problem.problem import Problem

# In a table of known parameters: every value is allowed.
ANY: Any = object()


def require_params(estimator: Any, known: Mapping[str, Collection[Any]]) -> dict[str, Any]:
    """Return the parameters if each has a value whose effect the engine reproduces."""
    kind, params = type(estimator), estimator.get_params()
    for name, value in params.items():
        allowed = known.get(name, ())
        if allowed is not ANY and (is_list(value) or value not in allowed):
            raise EngineUnsuitable(f"no fast engine knows {kind.__name__}({name}={value!r})")
    if not kind.__module__.startswith("sklearn."):
        return params
    try:
        # `fit` validates parameters before data. An invalid one is left for refit to report.
        kind(**params).fit(np.eye(4)[:, :1], None)
    except ValueError as error:
        if type(error).__name__ == "InvalidParameterError":
            raise EngineUnsuitable(str(error)) from error
    return params


def require_all_classes(problem: Problem) -> None:
    data = problem.data
    for fold in problem.folds if problem.model.classifies else ():
        if not np.bincount(data.codes[fold.train], minlength=len(data.classes)).all():
            raise EngineUnsuitable("a training fold lacks a class")


def capped(params: dict[str, Any], **limits: float) -> dict[str, Any]:
    """New values for those of the parameters that exceed their limits."""
    return {
        name: limit
        for name, limit in limits.items()
        if isinstance(params.get(name), Real) and params[name] > limit
    }


def trial_weights(params: dict[str, Any], classes: Any) -> dict[str, Any]:
    """If `class_weight` is a dict, a new one for just these classes."""
    given = params.get("class_weight")
    if not isinstance(given, dict):
        return {}
    return {"class_weight": {label: given.get(label) or 1 for label in classes.tolist()}}


def as_estimator(problem: Problem, coef: Floats, intercept: Any, **more: Any) -> Any:
    """The user's linear model, as if it had been fitted and had found these coefficients."""
    estimator = copy.copy(problem.model.final)
    vars(estimator).update(coef_=coef, intercept_=intercept, n_features_in_=coef.shape[-1], **more)
    return estimator
