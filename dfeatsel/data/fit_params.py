"""Cuts the extra arguments of `fit` to some rows and columns."""

from collections.abc import Mapping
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
        if name.endswith(_VALIDATION):
            value = value if columns is None else _cut_validation(name, value, table, columns)
        elif name == "feature_weights" and columns is not None:
            value = np.asarray(value)[columns]
        elif _length(value) == table.n_rows:
            value = take_rows(value, rows)
        cut[key] = value
    return cut


def _cut_validation(name: str, value: Any, table: Table, columns: Indices) -> Any:
    def cut(X: Any) -> Any:
        if isinstance(X, pd.DataFrame) and table.is_frame:
            return X[[table.names[column] for column in columns]]
        return take_columns(X if hasattr(X, "shape") else np.asarray(X), columns)

    if value is None:
        return None
    if name == "eval_set":
        return [(cut(X), y) for X, y in ([value] if isinstance(value, tuple) else value)]
    if name in ("X_val", "eval_X"):
        return tuple(map(cut, value)) if isinstance(value, tuple) else cut(value)
    return value


def _length(value: Any) -> int | None:
    if isinstance(value, list | tuple):
        return len(value)
    return next(iter(getattr(value, "shape", ())), None)


def leaf_name(key: str) -> str:
    return key.rpartition("__")[2]
