"""Pipeline steps that treat each column on its own.

Fitting them on all columns and slicing the output equals fitting them on each subset, so they
are fitted once per fold.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn import preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

from dfeatsel.core.arrays import Indices, Mask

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
    for position, step in enumerate(steps):
        if type(step) is ColumnTransformer and allow_branches and position == 0:
            branches = [step.remainder, *(branch for _, branch, _ in step.transformers)]
            inner = (flat_steps(branch) for branch in branches if branch != "drop")
            by_content = any(_selects_by_content(columns) for _, _, columns in step.transformers)
            if by_content or not all(are_columnwise(each, False) for each in inner):
                return False
        elif type(step) is FunctionTransformer:
            if step.kw_args or not (step.func is None or isinstance(step.func, np.ufunc)):
                return False
        elif type(step) is OneHotEncoder or type(step) is preprocessing.OrdinalEncoder:
            # Lists of categories go by position, which a subset would shift.
            if any(isinstance(getattr(step, n, None), list | np.ndarray) for n in _LISTS):
                return False
        elif type(step) is not SimpleImputer and type(step) not in _ONE_TO_ONE:
            return False
    return True


_LISTS = ("categories", "drop")


def _selects_by_content(columns: Any) -> bool:
    """Whether the selector is a function of the user's, which may look at several columns."""
    return callable(columns) and not type(columns).__module__.startswith("sklearn.")


@dataclass(frozen=True)
class Origins:
    """For each output column: the input column it came from, and whether it is stored sparsely."""

    column: Indices
    is_sparse: Mask

    def __getitem__(self, positions: Any) -> "Origins":
        return Origins(self.column[positions], self.is_sparse[positions])


def trace(fitted_steps: Sequence[Any], origins: Origins, X: Any = None) -> Origins:
    """Follow columns through fitted column-wise steps. `X` is the first step's input."""
    for step in fitted_steps:
        if type(step) is ColumnTransformer:
            origins = _trace_branches(step, origins, X)
        elif type(step) is OneHotEncoder:
            column = np.repeat(origins.column, _dummy_counts(step))
            origins = Origins(column, np.full(len(column), step.sparse_output))
        elif type(step) is SimpleImputer:
            kept = np.flatnonzero(step.keep_empty_features | ~pd.isna(step.statistics_))
            flagged = step.indicator_.features_ if step.add_indicator else kept[:0]
            origins = origins[np.concatenate([kept, flagged])]
    return origins


def _trace_branches(fitted: Any, origins: Origins, X: Any) -> Origins:
    parts = []
    labels = getattr(X, "columns", None)
    numbers = pd.Series(np.arange(X.shape[1]), labels)
    for name, branch, columns in fitted.transformers_:
        output = fitted.output_indices_[name]
        if output.stop > output.start:
            ends = [columns.start, columns.stop] if isinstance(columns, slice) else columns
            by_name = any(isinstance(end, str) for end in np.atleast_1d(np.array(ends, object)))
            key = columns if isinstance(columns, slice) else np.atleast_1d(columns).tolist()
            positions = (numbers.loc if by_name else numbers.iloc)[key].to_numpy()
            parts.append(trace(flat_steps(branch), origins[positions]))
    return Origins(
        np.concatenate([origins.column[:0], *(part.column for part in parts)]),
        np.concatenate([origins.is_sparse[:0], *(part.is_sparse for part in parts)]),
    )


def _dummy_counts(encoder: Any) -> list[int]:
    n_inputs = len(encoder.categories_)
    rare = getattr(encoder, "infrequent_categories_", [None] * n_inputs)
    dropped = [None] * n_inputs if encoder.drop_idx_ is None else encoder.drop_idx_
    return [
        len(categories) - (0 if merged is None else len(merged) - 1) - (drop is not None)
        for categories, merged, drop in zip(encoder.categories_, rare, dropped, strict=True)
    ]
