"""Cuts the extra arguments of `fit` to some rows."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from dfeatsel.core.arrays import Indices
from dfeatsel.data.matrices import take_rows
from dfeatsel.data.table import Table

# Parameters that hold validation rows of the table's columns.
VALIDATION_X = ("eval_set", "eval_X", "X_val")
# Endings of parameters that are not about the table's rows, whatever their length.
_NOT_PER_ROW = (
    *("eval_set", "eval_X", "eval_y", "_val"),
    *("feature_name", "feature_weights", "_feature", "_features"),
)
# CatBoost's, which list rows by position.
_ROW_PAIRS = ("pairs", "graph")


def cut_params(params: Mapping[str, Any], table: Table, rows: Indices) -> dict[str, Any]:
    """Cut per-row parameters, and the sizes of a ranker's queries, to `rows`."""
    cut = {}
    for key, value in params.items():
        name = leaf_name(key)
        if _is_query_sizes(name, value, table.n_rows):
            value = _query_sizes(key, _query_of_row(value)[rows])
        elif name in _ROW_PAIRS and np.ndim(value) == 2 and np.shape(value)[1] == 2:
            raise ValueError(
                f"The fit parameter {key} lists rows by position, and cannot be cut to a fold. "
                "Give the ranker labels and group_id instead."
            )
        elif length_of(value) == table.n_rows and not name.endswith(_NOT_PER_ROW):
            value = take_rows(value, rows)
        cut[key] = value
    return cut


def queries_in(params: Mapping[str, Any], n_rows: int) -> Any:
    """Each row's query, if these are the arguments of a ranker. Otherwise None."""
    for key, value in params.items():
        if _is_query_sizes(leaf_name(key), value, n_rows):
            return _query_of_row(value)
        if leaf_name(key) in ("qid", "group_id") and length_of(value) == n_rows:
            return np.asarray(value)
    return None


def _is_query_sizes(name: str, value: Any, n_rows: int) -> bool:
    if name != "group" or length_of(value) in (None, n_rows):
        return False
    sizes = np.asarray(value)
    return sizes.ndim == 1 and sizes.dtype.kind in "iuf" and sizes.sum() == n_rows


def _query_of_row(sizes: Any) -> Indices:
    return np.repeat(np.arange(len(sizes)), np.asarray(sizes, np.intp))


def _query_sizes(key: str, queries: Indices) -> Indices:
    starts = np.flatnonzero(np.diff(queries, prepend=-1))
    if len(starts) > len(np.unique(queries)):
        raise ValueError(
            f"The fit parameter {key} needs each query's rows side by side, and cv shuffles them. "
            "Use a number of folds, or a splitter that takes groups."
        )
    return np.diff(starts, append=len(queries))


def change_validation(
    params: Mapping[str, Any], table: Table, change: Callable[[Any], Any]
) -> dict[str, Any]:
    """Apply `change` to the X of each validation set, with its columns in the table's order."""

    def changed(X: Any) -> Any:
        if isinstance(X, pd.DataFrame) and table.is_frame:
            return change(X[table.names])
        return change(X if hasattr(X, "shape") else np.asarray(X))

    return {
        key: change_validation_set(leaf_name(key), value, changed) for key, value in params.items()
    }


def change_validation_set(name: str, value: Any, change: Callable[[Any], Any]) -> Any:
    """Apply `change` to each X in one parameter, if it is one that holds validation rows."""
    if name not in VALIDATION_X or value is None:
        return value
    if name != "eval_set":
        return tuple(map(change, value)) if isinstance(value, tuple) else change(value)
    sets = value if isinstance(value, list) else [value]
    return [
        (change(each[0]), *each[1:]) if isinstance(each, tuple | list) else change(each)
        for each in sets
    ]


def length_of(value: Any) -> int | None:
    """The number of rows of a list, an array or a frame, and None for anything else."""
    if isinstance(value, list | tuple):
        return len(value)
    return next(iter(getattr(value, "shape", ())), None)


def leaf_name(key: str) -> str:
    return key.rpartition("__")[2]
