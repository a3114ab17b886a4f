"""A table together with what is known about each of its rows."""

import copy
import warnings
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
from scipy import sparse
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.multiclass import type_of_target

from dfeatsel.core.arrays import Floats, Indices
from dfeatsel.core.errors import listed
from dfeatsel.core.shared import SharedObject
from dfeatsel.data.fit_params import cut_params, length_of, queries_in
from dfeatsel.data.matrices import NUMBER_KINDS, holds_partitions, is_lazy
from dfeatsel.data.splitting import as_times
from dfeatsel.data.table import Table

_MOST_CLASSES = 20
_TIMES = ("datetime64", "datetime", "date", "timedelta64", "timedelta", "time", "period")


class Dataset(SharedObject):
    """The arguments of `fit`, checked. Everything pairs with the table by position."""

    def __init__(
        self,
        X: Any,
        y: Any = None,
        groups: Any = None,
        sample_weight: Any = None,
        params: Mapping[str, Any] | None = None,
        times: Any = None,
    ) -> None:
        super().__init__()
        given = {"y": y, "groups": groups, "sample_weight": sample_weight}
        params = dict(params or {}) | ({} if times is None else {"times": times})
        self.table, (y, groups, sample_weight), params = _paired(X, given, params)
        self.y: Any = None if y is None else self._checked_target(y)
        self.groups: Any = None if groups is None else self._per_row(groups, "groups")
        self.params = dict(params)
        self.weights = None if sample_weight is None else self._checked_weights(sample_weight)
        times = self.params.pop("times", None)
        self.times: Any = None if times is None else self._per_row(as_times(times), "times")
        if self.groups is None:
            self.groups = queries_in(self.params, self.table.n_rows)
        # Added to a result's description, such as to say that the rows are a sample.
        self.remark = ""
        # The row positions given to each `take` since the user's dataset, for checkpoint keys.
        self.lineage: tuple[Indices, ...] = ()
        if self.groups is not None and pd.isna(self.groups).any():
            raise ValueError("groups contains missing values. Give every row a group.")

    def take(self, rows: Indices) -> "Dataset":
        part = copy.copy(self)
        SharedObject.__init__(part)
        vars(part).pop("_coded_target", None)
        part.table = self.table.take(rows)
        part.y, part.groups, part.weights, part.times = (
            None if values is None else values[rows]
            for values in (self.y, self.groups, self.weights, self.times)
        )
        part.params = cut_params(self.params, self.table, rows)
        part.lineage = (*self.lineage, rows)
        return part

    def content(self) -> tuple[Any, ...]:
        """The table and the target, for a checkpoint to hash."""
        return self.table.content(), self.y

    def looks_like_classes(self) -> bool:
        """Whether the target is text, or a few whole numbers that repeat."""
        if self.y is None or self.y.ndim != 1:
            return False
        if self.y.dtype.kind not in "iuf":
            return True
        if len(np.unique(self.y[:1000])) > _MOST_CLASSES:
            return False
        is_few = len(self.classes) <= max(min(_MOST_CLASSES, len(self.y) // 5), 2)
        return is_few and bool((self.classes == self.classes.round()).all())

    @property
    def classes(self) -> Any:
        """The distinct labels of a one-column target, sorted."""
        return self._coded_target[0]

    @property
    def codes(self) -> Indices:
        """Each row's position in `classes`."""
        return self._coded_target[1]

    def check_classes(self) -> None:
        """Refuse a target that a classifier cannot learn."""
        is_plain = self.y is not None and self.y.ndim == 1 and self.y.dtype.kind in "biu"
        kind = "" if is_plain else type_of_target(self.y, input_name="y", raise_unknown=True)
        if kind.startswith("continuous"):
            raise ValueError(
                "Unknown label type: y is continuous, but the estimator is a classifier. "
                "Use a regressor, or give class labels."
            )
        if self.y.ndim == 1 and len(self.classes) < 2:
            raise ValueError(
                f"y has only one class, {self.classes.tolist()[0]!r}. Classification needs two."
            )
        is_text = self.y.ndim == 1 and self.y.dtype.kind in "OUS"
        if is_text and len(self.classes) > max(0.9 * len(self.y), _MOST_CLASSES):
            raise ValueError(
                f"y is text, and nearly every row has its own: {listed(self.classes.tolist(), 3)}. "
                "If it holds numbers, convert them first, as with pandas.to_numeric."
            )

    @cached_property
    def _coded_target(self) -> tuple[Any, Indices]:
        codes, classes = pd.factorize(self.y, sort=True)
        return classes, codes.astype(np.int32)

    def _per_row(self, values: Any, name: str) -> Any:
        array = np.asarray(values.toarray() if sparse.issparse(values) else values)
        if array.ndim == 0 or len(array) != self.table.n_rows:
            raise ValueError(
                f"X and {name} have inconsistent numbers of samples: X has {self.table.n_rows} "
                f"rows and {name} has length {len(np.atleast_1d(array))}."
            )
        # A view, so that the caller's own array stays writable.
        array = array[:, 0] if array.shape[1:] == (1,) else array.view()
        array.flags.writeable = False
        return array

    def _checked_target(self, y: Any) -> Any:
        target = self._per_row(y, "y")
        if isinstance(y, np.ndarray) and y.ndim > target.ndim:
            message = "A column-vector y was passed when a 1d array was expected."
            warnings.warn(message, DataConversionWarning, stacklevel=4)
        if target.dtype.kind == "c":
            raise ValueError("Complex data not supported: y holds complex numbers.")
        missing = pd.isna(target)
        if missing.any():
            raise ValueError(
                f"y contains NaN: {missing.sum()} missing value(s), the first at position "
                f"{np.nonzero(missing)[0][0]}. Drop those rows from X and y."
            )
        kind = infer_dtype(target.ravel())
        if kind in _TIMES:
            raise ValueError(
                "y holds dates or durations. Give it as numbers in the unit that you want, such "
                "as y.dt.total_seconds(), or as text if its values are classes."
            )
        if target.dtype.kind == "O" and kind in NUMBER_KINDS:
            target = target.astype(np.int64 if kind == "integer" else np.float64)
        if target.dtype.kind == "f" and np.isinf(target).any():
            raise ValueError("y contains infinity. Drop those rows from X and y.")
        return target

    def _checked_weights(self, sample_weight: Any) -> Floats:
        n_rows, n_weights = self.table.n_rows, length_of(sample_weight)
        queries = None if n_weights == n_rows else queries_in(self.params, n_rows)
        if queries is not None and n_weights == len(pd.unique(queries.ravel())):
            raise ValueError(
                f"sample_weight has one value for each of the {n_weights} queries, and dfeatsel "
                f"takes one for each of the {n_rows} rows. Leave the weights out, or use "
                "LGBMRanker, which takes them per row."
            )
        weights = np.asarray(self._per_row(sample_weight, "sample_weight"), np.float64)
        if weights.ndim != 1:
            raise ValueError(f"sample_weight must be 1-D, got shape {weights.shape}.")
        if not (np.isfinite(weights).all() and weights.min() >= 0):
            raise ValueError("sample_weight must hold finite numbers that are not negative.")
        if not weights.any():
            raise ValueError("sample_weight is all zero. At least one weight must be positive.")
        return weights


def _paired(
    X: Any, given: dict[str, Any], params: dict[str, Any]
) -> tuple[Table, list[Any], dict[str, Any]]:
    """The table, and the other arguments in memory and in the order of its rows."""
    if not (is_lazy(X) or any(map(holds_partitions, [*given.values(), *params.values()]))):
        return Table(X), [*given.values()], params
    # Imported here, because it loads dask.dataframe.
    from dfeatsel.data.partitioned.pairing import pair

    table, found = pair(X, [*given.items(), *params.items()])
    return table, found[: len(given)], dict(zip(params, found[len(given) :], strict=True))
