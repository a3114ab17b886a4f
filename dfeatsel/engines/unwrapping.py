"""Looks through a fitted pipeline to its final step, and maps that step's columns to features."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.pipeline import Pipeline

from dfeatsel.core.arrays import Indices, Mask
from dfeatsel.data.matrices import Matrix, with_shuffled
from dfeatsel.engines.fitted import Fitted

NO_FEATURE = -1


@dataclass(frozen=True)
class FinalStep:
    estimator: Any
    # Its training input, and the feature behind each column.
    X: Matrix
    owners: Indices


def final_step(fitted: Fitted) -> FinalStep:
    estimator, X, owners = fitted.estimator, fitted.train(), fitted.owners
    while isinstance(estimator, Pipeline) or hasattr(estimator, "best_estimator_"):
        if not isinstance(estimator, Pipeline):
            estimator = estimator.best_estimator_
            continue
        if len(estimator) > 1 and X is not None:
            X, owners = _probe(estimator[:-1], X, owners)
        estimator = estimator[-1]
    return FinalStep(estimator, X, owners)


def _probe(steps: Any, X: Matrix, owners: Indices) -> tuple[Matrix, Indices]:
    """Transform X, and find where each output column comes from by moving rows of the inputs.

    This needs no names, so it follows any step that reorders, drops or encodes columns. Each
    probe moves the features that have one bit set or clear, so there are few.
    """
    output = steps.transform(X.copy())
    features, codes = np.unique(owners, return_inverse=True)
    next_row = np.roll(np.arange(X.shape[0]), 1)

    def follows(columns: Mask) -> Mask:
        moved = with_shuffled(X, np.flatnonzero(columns), next_row)
        return _differs(output, steps.transform(moved))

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
