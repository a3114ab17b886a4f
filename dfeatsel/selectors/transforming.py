"""`transform`, which keeps a frame in its own library and a Dask collection lazy."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import assert_all_finite
from sklearn.utils.validation import check_is_fitted

from dfeatsel.core.arrays import Mask
from dfeatsel.core.docstrings import documented
from dfeatsel.core.errors import listed
from dfeatsel.data.matrices import is_lazy, is_numeric, take_columns
from dfeatsel.data.table import as_matrix, check_unique_names


class KeepsColumns(SelectorMixin, BaseEstimator):
    def transform(self, X: Any) -> Any:
        own = getattr(self, "_sklearn_output_config", {})
        output = own.get("transform") or get_config()["transform_output"]
        # `set_output` would take another library's frame through NumPy, and lose its dtypes.
        return self._keep_selected(X, as_pandas=output not in ("default", _library(X)))

    def _keep_selected(self, X: Any, as_pandas: bool = False) -> Any:
        """`transform`, whatever `set_output` says. `as_pandas` converts polars and Arrow."""
        check_is_fitted(self)
        is_arrow_like = _library(X) in ("polars", "pyarrow") and hasattr(X, "columns")
        is_arrow_like &= not as_pandas
        values = X if is_lazy(X) or is_arrow_like else as_matrix(X, min_rows=0)
        is_frame = hasattr(values, "columns")
        if is_frame and self._fitted_on_frame:
            names = self.result_.selected
            labels = pd.Index(_names(values)) if is_arrow_like else values.columns
            if missing := [name for name in names if name not in labels]:
                raise ValueError(f"X lacks the selected column(s) {listed(missing)}.")
            check_unique_names(labels[labels.isin(names)].tolist())
            if is_arrow_like:
                return _at_positions(values, [labels.get_loc(name) for name in names])
            return values.loc[:, names] if isinstance(values, pd.DataFrame) else values[names]
        if values.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {values.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        positions = np.flatnonzero(self.support_)
        if is_arrow_like:
            return _at_positions(values, positions.tolist())
        if is_lazy(values):
            return values.iloc[:, positions.tolist()] if is_frame else values[:, positions]
        if self._refuses_missing and not is_frame and is_numeric(values):
            assert_all_finite(values, input_name="X")
        return take_columns(values, positions)

    def _get_support_mask(self) -> Mask:
        check_is_fitted(self)
        return self.support_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "support_")


def _library(X: Any) -> str:
    return type(X).__module__.partition(".")[0]


def _names(frame: Any) -> list[str]:
    return frame.columns if _library(frame) == "polars" else frame.column_names


def _at_positions(frame: Any, positions: list[Any]) -> Any:
    """Not by name, because polars takes names such as "*" for patterns."""
    return frame[:, positions] if _library(frame) == "polars" else frame.select(positions)


class StaysLazy:
    """Comes before `KeepsColumns`, because `set_output` wraps that class's `transform` in a call
    that would compute a Dask collection."""

    @documented
    def transform(self: Any, X: Any) -> Any:
        """Keep the selected columns. Those of a DataFrame are found by name.

        Returns
        -------
        table
            Of the same kind as X. A Dask collection stays lazy.
        """
        return self._keep_selected(X) if is_lazy(X) else KeepsColumns.transform(self, X)

    @documented
    def fit_transform(self: Any, X: Any, y: Any = None, **fit_params: Any) -> Any:
        """Fit, and keep the selected columns.

        Returns
        -------
        table
            As from `transform`.
        """
        return self.fit(X, y, **fit_params).transform(X)
