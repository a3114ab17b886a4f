"""Pipeline steps that treat each column on its own.

Fitting them on all columns and slicing the output equals fitting them on each subset, so they
are fitted once per fold.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn import preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

_ONE_TO_ONE = (
    preprocessing.Binarizer,
    preprocessing.MaxAbsScaler,
    preprocessing.MinMaxScaler,
    preprocessing.OrdinalEncoder,
    preprocessing.PowerTransformer,
    preprocessing.RobustScaler,
    preprocessing.StandardScaler,
)


def flat_steps(estimator: Any) -> list[Any]:
    """The steps of a pipeline and of the pipelines in it, without those that pass through."""
    if type(estimator) is Pipeline:
        return [inner for _, step in estimator.steps for inner in flat_steps(step)]
    return [] if estimator is None or estimator == "passthrough" else [estimator]


def are_columnwise(steps: Sequence[Any], allow_branches: bool = True) -> bool:
    """Whether each output column of these steps depends on one input column alone."""
    for position, step in enumerate(steps):
        if type(step) is ColumnTransformer and allow_branches and position == 0:
            branches = [step.remainder, *(branch for _, branch, _ in step.transformers)]
            inner = (flat_steps(branch) for branch in branches if branch != "drop")
            by_content = any(selects_by_content(columns) for _, _, columns in step.transformers)
            if by_content or not all(are_columnwise(each, False) for each in inner):
                return False
        elif type(step) is FunctionTransformer:
            if step.kw_args or not (step.func is None or isinstance(step.func, np.ufunc)):
                return False
        elif type(step) is OneHotEncoder or type(step) is preprocessing.OrdinalEncoder:
            # Lists of categories go by position, which a subset would shift.
            options = step.categories, getattr(step, "drop", None)
            if any(isinstance(option, list | np.ndarray) for option in options):
                return False
        elif type(step) is not SimpleImputer and type(step) not in _ONE_TO_ONE:
            return False
    return True


def selects_by_content(columns: Any) -> bool:
    """Whether the selector is a function of the user's, which may look at several columns."""
    return callable(columns) and not type(columns).__module__.startswith("sklearn.")
