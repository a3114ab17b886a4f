"""Cuts the extra arguments of `fit` to some rows and columns."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from dfeatsel.core.arrays import Indices
from dfeatsel.data.matrices import take_columns, take_rows
from dfeatsel.data.table import Table

# Endings of parameters about validation data, whose rows are not the table's.
_VALIDATION = ("eval_set", "eval_X", "eval_y", "_val")


def cut_params(
    params: Mapping[str, Any], table: Table, rows: Indices, columns: Indices | None = None
) -> dict[str, Any]:
    """Cut per-row parameters to `rows`, and validation sets to `columns`."""
    cut = {}
    for key, value in params.items():
        name = leaf_name(key)
        if name == "feature_weights" and columns is not None:
            value = np.asarray(value)[columns]
        elif _length(value) == table.n_rows and not name.endswith(_VALIDATION):
            value = take_rows(value, rows)
        cut[key] = value
    return (
        cut
        if columns is None
        else change_validation(cut, table, lambda X: take_columns(X, columns))
    )


def change_validation(
    params: Mapping[str, Any], table: Table, change: Callable[[Any], Any]
) -> dict[str, Any]:
    """Apply `change` to the X of each validation set, with its columns in the table's order."""

    def changed(X: Any) -> Any:
        if isinstance(X, pd.DataFrame) and table.is_frame:
            return change(X[table.names])
        return change(X if hasattr(X, "shape") else np.asarray(X))

    found = dict(params)
    for key, value in params.items():
        if leaf_name(key) == "eval_set" and value is not None:
            found[key] = [
                (changed(X), y) for X, y in ([value] if isinstance(value, tuple) else value)
            ]
        elif leaf_name(key) in ("X_val", "eval_X") and value is not None:
            found[key] = tuple(map(changed, value)) if isinstance(value, tuple) else changed(value)
    return found


def _length(value: Any) -> int | None:
    if isinstance(value, list | tuple):
        return len(value)
    return next(iter(getattr(value, "shape", ())), None)


def leaf_name(key: str) -> str:
    return key.rpartition("__")[2]
