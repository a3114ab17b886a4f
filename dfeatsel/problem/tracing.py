"""Finds the input column that each output column of some fitted steps comes from.

`trace` reads the answer off the steps that `columnwise` knows, with no pass over the data.
`probe` finds it for any steps, by transforming the data several times.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder

from dfeatsel.core.arrays import Indices, Mask
from dfeatsel.data.matrices import Matrix, with_shuffled
from dfeatsel.problem.columnwise import flat_steps

# What `probe` gives for an output column that is constant.
NO_FEATURE = -1


def is_by_name(chosen: Any) -> bool:
    """Whether a ColumnTransformer's choice of columns holds names, not positions or a mask."""
    items = [chosen.start, chosen.stop] if isinstance(chosen, slice) else chosen
    return any(isinstance(item, str) for item in np.atleast_1d(np.array(items, object)))


def chosen_positions(chosen: Any, names: Any) -> list[int]:
    """The positions among `names` that a ColumnTransformer's choice of columns stands for."""
    if chosen is None or not (isinstance(chosen, slice) or np.size(chosen)):
        return []
    key = chosen if isinstance(chosen, slice) else np.atleast_1d(chosen)
    numbers = np.arange(len(names))
    if not is_by_name(chosen):
        return numbers[key].tolist()
    index = names if isinstance(names, pd.Index) else pd.Index(names, object)
    return pd.Series(numbers, index).loc[key].tolist()


@dataclass(frozen=True)
class Origins:
    """For each output column: the input column it came from, and whether it is stored sparsely."""

    column: Indices
    is_sparse: Mask

    def __getitem__(self, positions: Any) -> "Origins":
        return Origins(self.column[positions], self.is_sparse[positions])


def trace(fitted_steps: Sequence[Any], X: Matrix, origins: Origins | None = None) -> Origins:
    """Follow columns through fitted column-wise steps. `X` is the first step's input."""
    if origins is None:
        origins = Origins(np.arange(X.shape[1]), np.full(X.shape[1], sparse.issparse(X)))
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


def used_branches(fitted: ColumnTransformer) -> list[tuple[list[Any], Any]]:
    """The steps and the choice of columns of each branch that puts out any column."""
    spans = fitted.output_indices_
    return [
        (flat_steps(branch), chosen)
        for name, branch, chosen in fitted.transformers_
        if spans[name].stop > spans[name].start
    ]


def _trace_branches(fitted: ColumnTransformer, origins: Origins, X: Matrix) -> Origins:
    parts, names = [origins[:0]], getattr(X, "columns", range(X.shape[1]))
    for steps, chosen in used_branches(fitted):
        parts.append(trace(steps, X, origins[chosen_positions(chosen, names)]))
    columns, are_sparse = zip(*((part.column, part.is_sparse) for part in parts), strict=True)
    return Origins(np.concatenate(columns), np.concatenate(are_sparse))


def _dummy_counts(encoder: Any) -> list[int]:
    n_inputs = len(encoder.categories_)
    rare = getattr(encoder, "infrequent_categories_", [None] * n_inputs)
    dropped = [None] * n_inputs if encoder.drop_idx_ is None else encoder.drop_idx_
    return [
        len(categories) - (0 if merged is None else len(merged) - 1) - (drop is not None)
        for categories, merged, drop in zip(encoder.categories_, rare, dropped, strict=True)
    ]


def _transformed(steps: list[Any], X: Matrix) -> Matrix:
    for step in steps:
        if step is not None and step != "passthrough":
            X = step.transform(X)
    return X


def probe(steps: list[Any], X: Matrix, owners: Indices) -> tuple[Matrix, Indices]:
    """Transform X, and find where each output column comes from by moving rows of the inputs.

    `owners` gives each input column's feature, and the result each output column's. For each bit
    of the feature numbers, the features with that bit set are moved, and then the others. The
    outputs that change reveal the bit, so a thousand features take twenty transforms.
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
    one, other = (pd.DataFrame(each).reset_index(drop=True) for each in (one, other))
    return ((one != other) & ~(one.isna() & other.isna())).any().to_numpy(bool)
