"""Finds the learners in a fitted pipeline or wrapper, and maps their columns to features."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.pipeline import Pipeline

from dfeatsel.core.arrays import Indices
from dfeatsel.data.matrices import Matrix, take_columns
from dfeatsel.problem.fitted import FittedModel
from dfeatsel.problem.tracing import probe

# How to get the fitted models out of each wrapper that hands them its input unchanged. The keys
# are names of classes of scikit-learn and dask-ml, so that none has to be imported.
_MEMBERS: dict[str, Callable[[Any], list[Any]]] = {
    "TransformedTargetRegressor": lambda wrapper: [wrapper.regressor_],
    "CalibratedClassifierCV": lambda wrapper: [
        calibrated.estimator for calibrated in wrapper.calibrated_classifiers_
    ],
    **dict.fromkeys(("FrozenEstimator", "ParallelPostFit"), lambda wrapper: [wrapper.estimator]),
    **dict.fromkeys(
        (
            *("FixedThresholdClassifier", "TunedThresholdClassifierCV", "RANSACRegressor"),
            *("SelfTrainingClassifier", "Incremental"),
        ),
        lambda wrapper: [wrapper.estimator_],
    ),
    **dict.fromkeys(
        (
            *("MultiOutputClassifier", "MultiOutputRegressor", "OneVsRestClassifier"),
            *("OneVsOneClassifier", "OutputCodeClassifier"),
            *("BaggingClassifier", "BaggingRegressor"),
        ),
        # For a label that never varies, scikit-learn stores a constant predictor.
        lambda wrapper: [
            None if type(member).__name__ == "_ConstantPredictor" else member
            for member in wrapper.estimators_
        ],
    ),
}


@dataclass(frozen=True)
class FinalStep:
    estimator: Any
    # Its training input, and the number of the feature that each column comes from.
    X: Matrix
    owners: Indices


def final_steps(fitted: FittedModel, into_ensembles: bool = True) -> list[FinalStep]:
    """The learners in the fitted model: one, or one for each output, class, fold or bag."""
    return [*_learners(FinalStep(fitted.estimator, fitted.train(), fitted.owners), into_ensembles)]


def is_wrapper(estimator: Any) -> bool:
    return _members_getter(estimator) is not None


def _members_getter(estimator: Any) -> Callable[[Any], list[Any]] | None:
    for kind in type(estimator).__mro__:
        if kind.__module__.startswith(("sklearn.", "dask_ml.")) and kind.__name__ in _MEMBERS:
            return _MEMBERS[kind.__name__]
    return None


def _learners(step: FinalStep, into_ensembles: bool) -> Iterator[FinalStep]:
    inner = _one_level_in(step)
    if not inner or (len(inner) > 1 and not into_ensembles):
        yield step
    else:
        for each in inner:
            yield from _learners(each, into_ensembles)


def _one_level_in(step: FinalStep) -> list[FinalStep]:
    estimator, X, owners = step.estimator, step.X, step.owners
    if isinstance(estimator, Pipeline):
        # imbalanced-learn's samplers act only in fitting, and change no column.
        first = [each for _, each in estimator.steps[:-1] if not hasattr(each, "fit_resample")]
        if first and X is not None:
            X, owners = probe(first, X, owners)
        return [FinalStep(estimator[-1], X, owners)]
    if hasattr(estimator, "best_estimator_"):
        return [replace(step, estimator=estimator.best_estimator_)]
    getter = _members_getter(estimator)
    # A subclass may have importances of its own.
    if getter is None or hasattr(type(estimator), "feature_importances_"):
        return []
    if hasattr(estimator, "estimators_features_"):
        bags = zip(getter(estimator), estimator.estimators_features_, strict=True)
        values = X if sparse.issparse(X) else np.asarray(X)
        return [FinalStep(member, take_columns(values, at), owners[at]) for member, at in bags]
    return [replace(step, estimator=member) for member in getter(estimator) if member is not None]
