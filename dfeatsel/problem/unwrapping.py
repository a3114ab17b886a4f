"""Finds the learners in a fitted pipeline or wrapper, and maps their columns to features."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.pipeline import Pipeline

from dfeatsel.core.arrays import Indices, Mask
from dfeatsel.data.matrices import Matrix, take_columns, with_shuffled
from dfeatsel.problem.fitted import FittedModel

NO_FEATURE = -1

# The fitted models inside a wrapper, which all get its input as it is. By the name of a class of
# scikit-learn or dask-ml, so that none has to be imported.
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
        # A label that never varies gets a stand-in, which has learnt nothing.
        lambda wrapper: [
            None if type(member).__name__ == "_ConstantPredictor" else member
            for member in wrapper.estimators_
        ],
    ),
}


@dataclass(frozen=True)
class FinalStep:
    estimator: Any
    # Its training input, and the feature behind each column.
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
            X, owners = _probe(first, X, owners)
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


def _transformed(steps: list[Any], X: Matrix) -> Matrix:
    for step in steps:
        if step is not None and step != "passthrough":
            X = step.transform(X)
    return X


def _probe(steps: list[Any], X: Matrix, owners: Indices) -> tuple[Matrix, Indices]:
    """Transform X, and find where each output column comes from by moving rows of the inputs.

    This needs no names, so it follows any step that reorders, drops or encodes columns. Each
    probe moves the features that have one bit set or clear, so there are few.
    """
    output = _transformed(steps, X.copy())
    features, codes = np.unique(owners, return_inverse=True)
    next_row = np.roll(np.arange(X.shape[0]), 1)

    def follows(columns: Mask) -> Mask:
        moved = with_shuffled(X, np.flatnonzero(columns), next_row)
        return _differs(output, _transformed(steps, moved))

    found = np.zeros(output.shape[1], np.intp)
    varies = np.zeros(output.shape[1], bool)
    for bit in range(max(len(features) - 1, 1).bit_length()):
        is_set = (codes >> bit) & 1 == 1
        with_set, with_clear = follows(is_set), follows(~is_set)
        if (with_set & with_clear).any():
            raise ValueError(
                "A step of the pipeline mixes columns, so the model's own importances do not "
                "belong to any one of them. Use the 'permutation' or 'drop_column' measure."
            )
        found += with_set << bit
        varies |= with_set | with_clear
    return output, np.where(varies, features[np.minimum(found, len(features) - 1)], NO_FEATURE)


def _differs(one: Matrix, other: Matrix) -> Mask:
    if sparse.issparse(one):
        return np.asarray(abs(one - other).sum(axis=0)).ravel() > 0
    one, other = (
        pd.DataFrame(one).reset_index(drop=True),
        pd.DataFrame(other).reset_index(drop=True),
    )
    return ((one != other) & ~(one.isna() & other.isna())).any().to_numpy(bool)
