"""Finds the models that treat Dask's text dtype (which 0.1.0 gave them) unlike pandas' own."""

from types import FunctionType
from typing import Any

import pandas as pd
from sklearn.compose import make_column_selector

from dfeatsel.data.matrices import with_pandas_text
from dfeatsel.problem.problem import Problem

# Their estimators treat both types alike, or fail on Dask's, and failures are not stored.
_LIBRARIES = {"sklearn", "xgboost", "lightgbm", "catboost", "imblearn", "dask_ml", "dfeatsel"}


def tells_text_types_apart(problem: Problem) -> bool:
    text = problem.data.table.dask_text
    return text is not None and _tells_apart(problem.model.template, text)


def _tells_apart(part: Any, text: pd.DataFrame) -> bool:
    if isinstance(part, make_column_selector):
        return bool(part(text) != part(with_pandas_text(text)))
    if isinstance(part, list | tuple):
        return any(_tells_apart(each, text) for each in part)
    if hasattr(part, "get_params") and not isinstance(part, type):
        params = [*part.get_params(deep=False).values()]
        return _is_users_own(type(part)) or _tells_apart(params, text)
    return isinstance(part, FunctionType) and _is_users_own(part)


def _is_users_own(code: Any) -> bool:
    return (code.__module__ or "").partition(".")[0] not in _LIBRARIES
