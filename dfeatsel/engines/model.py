"""The user's estimator, and the arguments that its `fit` gets."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn import clone, config_context, get_config
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline

from dfeatsel.core.arrays import Indices
from dfeatsel.data.matrices import take_columns, take_rows
from dfeatsel.data.seeds import Purpose, derive_seed
from dfeatsel.data.table import Table
from dfeatsel.engines.columnwise import are_columnwise, flat_steps
from dfeatsel.engines.narrowing import Narrowing, names_columns
from dfeatsel.engines.routing import Routes

# Fit parameters about validation data, whose rows are not the table's.
_VALIDATION = ("eval_set", "eval_X", "X_val", "y_val", "_val", "_eval_set")


class Model:
    """Makes the copies of the estimator that are fitted. The user's own is never touched."""

    def __init__(self, estimator: Any, routes: Routes, seed: int) -> None:
        self.template = clone(estimator)
        self.routes = routes
        self.classifies = is_classifier(estimator)
        *self.steps, self.final = flat_steps(self.template) or [self.template]
        self.has_columnwise_steps = routes.weights_only and are_columnwise(self.steps)
        self._seed = seed
        self._names_columns = names_columns(self.template)
        self._config = {**get_config(), "enable_metadata_routing": routes.by_request}

        params = self.template.get_params()
        # Tasks are the unit of parallelism, so each fit gets one thread.
        threaded = [k for k, v in params.items() if _leaf(k) == "n_jobs" and v not in (None, 1)]
        self.template.set_params(**dict.fromkeys(threaded, 1))
        self._unseeded = [k for k, v in params.items() if _leaf(k) == "random_state" and v is None]

    def configured(self, **overrides: Any) -> Any:
        """The caller's scikit-learn settings, for use on any thread or worker."""
        return config_context(**{**self._config, **overrides})

    def for_fold(self, fold: int) -> Any:
        """A copy whose unset seeds are this fold's, the same for all candidates."""
        seed = derive_seed(self._seed, Purpose.ESTIMATOR, fold)
        estimator = clone(self.template)
        return estimator.set_params(**dict.fromkeys(self._unseeded, seed))

    def narrowed(self, estimator: Any, names: list[Any], columns: Indices) -> Any:
        estimator = clone(estimator)
        if self._names_columns:
            Narrowing(names, columns).apply(estimator)
        return estimator

    def first_steps(self) -> Any:
        """A fresh pipeline of the steps before the final one."""
        return Pipeline([(str(at), clone(step)) for at, step in enumerate(self.steps)])

    @cached_property
    def ignores_labels(self) -> bool:
        """Whether the final step gives the same on an array as on a numeric frame, only sooner."""
        simple = (type(None), bool, int, float, str, tuple)
        params = self.final.get_params(deep=False)
        return type(self.final).__module__.startswith("sklearn.") and all(
            isinstance(value, simple) or name == "class_weight" for name, value in params.items()
        )


def cut_params(
    params: Mapping[str, Any], table: Table, rows: Indices, columns: Indices | None = None
) -> dict[str, Any]:
    """Cut per-row parameters to `rows`, and validation sets to `columns`."""
    cut = {}
    for key, value in params.items():
        name = _leaf(key)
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
        if isinstance(X, pd.DataFrame) and isinstance(table.values, pd.DataFrame):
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


def _leaf(key: str) -> str:
    return key.rpartition("__")[2]
