"""The user's table, checked once and never changed."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

from dfeatsel.core.arrays import Indices
from dfeatsel.core.errors import TooLargeError, listed
from dfeatsel.core.shared import Cache, SharedObject, size_in_bytes
from dfeatsel.data.matrices import Matrix, as_floats, is_numeric, take_columns, take_rows

CACHE_BYTES = 256 << 20
T = TypeVar("T")


class Table(SharedObject):
    """A DataFrame, array or sparse matrix, with a cache for what workers derive from it."""

    # Whether no worker can hold it, so that it is read by partition and has no `values`.
    is_streamed = False
    is_sparse = False
    # The share of cells that are stored.
    density = 1.0
    # Added to a result's description, to say how workers read a Dask collection.
    placement = ""
    # An empty frame of the columns that have Dask's string dtype, which are loaded as pandas'.
    dask_text: pd.DataFrame | None = None

    def __init__(self, X: Any) -> None:
        super().__init__()
        self._values = as_matrix(X)
        self.n_rows, self.n_columns = self.values.shape
        self.is_frame = isinstance(self._values, pd.DataFrame)
        self.is_sparse = sparse.issparse(self._values)
        if self.is_sparse:
            self.density = self._values.nnz / (self.n_rows * self.n_columns)
        self.names = column_names(self._values)
        if not (self.n_rows and self.n_columns):
            raise ValueError(f"X is empty: it has {self.n_rows} rows and {self.n_columns} columns.")
        if self.is_frame:
            check_unique_names(self.names)
        self._cache = Cache(CACHE_BYTES + size_in_bytes(self.values))

    @property
    def values(self) -> Matrix:
        return self._values

    @property
    def local_values(self) -> Matrix:
        """What the coordinator may look at: the values, or no columns if workers load them."""
        return self.values

    @property
    def lazy(self) -> Any:
        """The table as a `LazyTable`, for the engines that read it by partition."""
        return self

    def has_room(self, columns: Sequence[int]) -> bool:
        """Whether a worker can hold all rows of these columns."""
        return True

    def refusal(self, what: str, columns: Sequence[int] | None = None) -> TooLargeError:
        """The error for work that needs more of the table than a worker can hold."""
        return TooLargeError(f"{what} needs more of the table than one worker has room for.")

    def require_in_memory(self, what: str) -> None:
        """Refuse work that needs the whole table on one worker, if the table is streamed."""
        if self.is_streamed:
            raise self.refusal(what)

    def stream_for(self, name: str) -> None:
        """Read the table by partition from now on, for an estimator that learns that way."""
        raise ValueError(f"{name} needs a Dask collection, a folder or a glob.")

    def columns_at_once(self, wanted: int) -> int:
        """How many columns one job may load."""
        return 1 if self.is_streamed else max(wanted, 1)

    def load(self, columns: Indices) -> Matrix:
        """All rows of some columns."""
        return take_columns(self.values, columns)

    def content(self) -> Any:
        """For a checkpoint to hash."""
        return self.values

    def take(self, rows: Indices) -> "Table":
        return TableRows(self, rows)

    @property
    def cache(self) -> Cache:
        return self._cache

    def cached(self, key: Hashable, build: Callable[[], T], version: Any = None) -> T:
        return self.cache.get(self, key, build, version)

    @cached_property
    def is_numeric(self) -> bool:
        return is_numeric(self.values)

    @property
    def numbers(self) -> Matrix:
        """A numeric table without its labels: an array or a sparse matrix."""
        if not isinstance(self.values, pd.DataFrame):
            return self.values
        return self.cached("numbers", lambda: _frame_as_array(self.values))

    def position(self, column: Any, option: str) -> int:
        """Find a column that `option` gives by name or, failing that, by position."""
        if isinstance(column, Hashable) and column in self._positions:
            return self._positions[column]
        if isinstance(column, int | np.integer) and 0 <= column < self.n_columns:
            return int(column)
        raise ValueError(
            f"{option} names {column!r}, which is not a column of X. "
            f"The columns are {listed(self.names)}."
        )

    @cached_property
    def _positions(self) -> dict[Hashable, int]:
        return {name: position for position, name in enumerate(self.names)}


class TableRows(Table):
    """Some rows of a table. Workers copy them out as needed, into the whole table's cache."""

    def __init__(self, whole: Table, rows: Indices) -> None:
        SharedObject.__init__(self)
        self._whole, self._rows = whole, rows
        self.n_rows, self.n_columns, self.names = len(rows), whole.n_columns, whole.names
        self.is_frame, self.is_sparse = whole.is_frame, whole.is_sparse
        self.is_numeric, self.density = whole.is_numeric, whole.density
        self.dask_text = whole.dask_text

    @property
    def local_values(self) -> Matrix:
        return take_rows(self._whole.local_values, self._rows)

    @property
    def values(self) -> Matrix:
        return self.cached("values", lambda: take_rows(self._whole.values, self._rows))

    @property
    def cache(self) -> Cache:
        return self._whole.cache


def as_matrix(X: Any, min_rows: int = 1) -> Matrix:
    """Leave frames as they are, and turn anything else into a 2-D array or sparse matrix."""
    if isinstance(X, pd.DataFrame):
        return X
    if hasattr(X, "to_pandas") and hasattr(X, "columns"):
        return _as_pandas(X)
    if np.ma.is_masked(X):
        X = X.astype(float).filled(np.nan)
    values = check_array(
        X,
        accept_sparse=["csr", "csc"],
        dtype=None,
        ensure_all_finite=False,
        ensure_min_samples=min_rows,
    )
    if isinstance(X, list | tuple) and not sparse.issparse(values) and values.dtype.kind in "US":
        # NumPy would turn the numbers beside text into text too.
        return np.array(X, dtype=object)
    return values


def _as_pandas(X: Any) -> pd.DataFrame:
    """Nulls in text become None, as scikit-learn reads them: to an imputer, None is not NaN."""
    frame = X.to_pandas()
    for at, (_, column) in enumerate(frame.items()):
        if isinstance(column.dtype, pd.StringDtype) and column.hasnans:
            cells = column.to_numpy(object, na_value=None)
            frame.isetitem(at, pd.Series(cells, frame.index, object))
    return frame


def column_names(X: Any) -> list[Hashable]:
    return X.columns.tolist() if hasattr(X, "columns") else [f"x{at}" for at in range(X.shape[1])]


def check_unique_names(names: list[Hashable]) -> None:
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise ValueError(
            f"X has duplicate column names: {listed(repeated)}. Give each column its own name."
        )


def _frame_as_array(frame: pd.DataFrame) -> Matrix:
    return frame.to_numpy() if set(frame.dtypes) == {np.dtype("float32")} else as_floats(frame)
