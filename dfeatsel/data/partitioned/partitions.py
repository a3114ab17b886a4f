"""A Dask DataFrame or array whose partitions any worker can load by itself."""

from dataclasses import dataclass, replace
from typing import Any

import dask
import numpy as np
import pandas as pd
import pyarrow
import xxhash
from dask.dataframe.utils import make_meta

from dfeatsel.core.arrays import Floats, Indices
from dfeatsel.core.errors import ChangedFileError, listed
from dfeatsel.core.shared import Cache, SharedObject
from dfeatsel.data.matrices import Matrix, is_dask_text, take_columns, with_pandas_text
from dfeatsel.data.partitioned.graphs import Graph
from dfeatsel.data.table import column_names

_MOST_LEVELS = 1000
# Few task graphs are cached, because each holds the metadata of every file.
_MOST_GRAPHS = 2


@dataclass(frozen=True)
class ColumnSummary:
    """What one pass tells about a column."""

    has_missing: bool
    # A typical value of a column of numbers.
    centre: float
    # The distinct values of any other column, unless they are too many.
    levels: list[Any] | None
    is_numeric: bool
    bytes_per_row: float
    is_boolean: bool = False


@dataclass(frozen=True)
class SomeRows:
    """Rows of a Dask DataFrame by position, which Dask itself has no way to say."""

    frame: Any
    rows: Indices

    @property
    def iloc(self) -> "SomeRows":
        return self

    def __getitem__(self, key: Any) -> "SomeRows":
        """A list takes columns, and an array takes rows."""
        if isinstance(key, list):
            return SomeRows(self.frame[key], self.rows)
        return SomeRows(self.frame, self.rows[key])

    def __dask_graph__(self) -> Any:
        return self.frame.__dask_graph__()


class Partitions(SharedObject):
    """Reads the table once, for its shape and a hash of each column of each partition.

    Every later load is checked against those, so a file that changes is an error.
    """

    @classmethod
    def surveyed(cls, X: Any, graph: Graph, along: Any) -> tuple["Partitions", Any]:
        """The delayed values in `along` are computed in the same pass, and returned too."""
        if graph.has_shared_tasks and not graph.shuffles:
            # Each partition needs all the others, so compute them once.
            X = X.persist()
            graph = Graph.of(X)
        surveys, along = dask.compute([*map(dask.delayed(_survey), graph.parts)], along)
        return cls(X, graph, surveys), along

    def __init__(self, X: Any, graph: Graph, surveys: list["_Survey"]) -> None:
        super().__init__()
        self.is_frame = hasattr(X, "columns")
        self._meta: Any = make_meta(X) if self.is_frame else None
        # A shuffled table is read from the partitions that were kept, and never shuffled again.
        self._kept = graph.parts if graph.shuffles else None
        self._collection: Any = None if self._kept else X if self.is_frame else X.rechunk({1: -1})
        self.n_columns = X.shape[1]
        self.names: list[Any] = column_names(X)
        self._graphs = Cache(_MOST_GRAPHS)
        self.offsets: Indices = np.cumsum([0, *(survey.n_rows for survey in surveys)])
        self.hashes = np.array([survey.hashes for survey in surveys], np.uint64)
        filled = [survey for survey in surveys if survey.n_rows]
        if not filled or not self.n_columns:
            raise ValueError(
                f"X is empty: it has {self.offsets[-1]} rows and {self.n_columns} columns."
            )
        self.columns = [
            _merged([survey.columns[at] for survey in filled]) for at in range(self.n_columns)
        ]
        text = sorted({at for survey in filled for at in survey.text})
        self.dask_text = make_meta(X).iloc[:, text] if text else None
        self._categories = {
            at: _common([s.categories[at] for s in filled]) for at in filled[0].categories
        }

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def content(self) -> tuple[Any, ...]:
        return self.names, self.offsets, self.hashes, list(self._categories.values())

    def empty(self, columns: Indices) -> pd.DataFrame:
        """A frame's columns with no rows."""
        return self._with_categories(self._meta.iloc[:, columns], columns)

    def load(self, number: int, columns: Indices) -> Matrix:
        """Some columns of one partition, with the same categories as in every other."""
        graph = self._graph(columns)
        try:
            part = graph.compute(number)
        except Exception as error:
            raise ChangedFileError(
                f"Partition {number} of X could be read at the start, and now cannot. Was a file "
                f"rewritten or deleted? {type(error).__name__}: {error}"
            ) from error
        hashes = np.array([_hash(column) for column in _columns(part)], np.uint64)
        changed = hashes != self.hashes[number, columns]
        if (len(part) and changed.any()) or len(part) != np.diff(self.offsets)[number]:
            raise ChangedFileError(
                f"Partition {number} of X has changed since the run began, in "
                f"{listed([self.names[at] for at in columns[changed]])}. Was a file rewritten, "
                "or does the table come from a random step with no seed?"
            )
        _release_arrow_memory()
        return self._with_categories(part, columns)

    def _with_categories(self, part: Matrix, columns: Indices) -> Matrix:
        for at, column in enumerate(columns.tolist()):
            if column in self._categories:
                part = part.copy(deep=False)
                part.isetitem(at, part.iloc[:, at].cat.set_categories(self._categories[column]))
        return with_pandas_text(part)

    def _graph(self, columns: Indices) -> Graph:
        def build() -> Graph:
            X, is_whole = self._collection, len(columns) == self.n_columns
            if self._kept:
                take = dask.delayed(take_columns)
                return Graph.of_parts([p if is_whole else take(p, columns) for p in self._kept])
            if not is_whole:
                X = X[[self.names[at] for at in columns]] if self.is_frame else X[:, columns]
            return Graph.of(X)

        return self._graphs.get(self, columns.tobytes(), build)


@dataclass(frozen=True)
class _Survey:
    n_rows: int
    hashes: list[int]
    columns: list[ColumnSummary]
    categories: dict[int, pd.Index]
    # The columns that have Dask's string dtype.
    text: list[int]


def _release_arrow_memory() -> None:
    """Arrow would keep three times a partition's size, which Dask counts against the worker."""
    pyarrow.default_memory_pool().release_unused()


def _columns(part: Matrix) -> list[Any]:
    """Arrays where the type is NumPy's own, since a Series for each costs more than its hash."""
    if isinstance(part, pd.DataFrame):
        if set(part.dtypes) != {np.dtype(float)}:
            return [column for _, column in part.items()]
        part = part.to_numpy()
    return list(np.asfortranarray(part).T)


def _hash(column: Any) -> int:
    if not (isinstance(column.dtype, np.dtype) and column.dtype.kind in "biufmM"):
        column = pd.util.hash_pandas_object(pd.Series(column), index=False)
    return xxhash.xxh3_64_intdigest(np.ascontiguousarray(column).view(np.uint8).data)


def _survey(part: Matrix) -> _Survey:
    columns = _columns(part)
    categories = {
        at: column.cat.categories
        for at, column in enumerate(columns)
        if isinstance(column.dtype, pd.CategoricalDtype)
    }
    text = [at for at, column in enumerate(columns) if is_dask_text(column.dtype)]
    _release_arrow_memory()
    return _Survey(len(part), [*map(_hash, columns)], [*map(_describe, columns)], categories, text)


def _describe(values: Any) -> ColumnSummary:
    if values.dtype.kind in "biuf":
        is_series = isinstance(values, pd.Series)
        numbers: Floats = values.to_numpy(np.float64, na_value=np.nan) if is_series else values
        has_missing = bool(np.isnan(numbers.min(initial=0)))
        numbers = numbers[~np.isnan(numbers)] if has_missing else numbers
        sample = np.sort(numbers[:: 1 + len(numbers) // 15])
        centre = float(sample[len(sample) // 2]) if len(sample) else np.nan
        return ColumnSummary(has_missing, centre, None, True, 8, values.dtype.kind == "b")
    column = pd.Series(values, copy=False)
    has_missing = bool(column.hasnans)
    levels = column.dropna().unique()
    size = max(column.memory_usage(index=False, deep=True) / max(len(column), 1), 8)
    few_levels = list(levels) if len(levels) <= _MOST_LEVELS else None
    return ColumnSummary(has_missing, np.nan, few_levels, False, size)


def _merged(parts: list[ColumnSummary]) -> ColumnSummary:
    centre = next((part.centre for part in parts if not np.isnan(part.centre)), 0.0)
    levels: list[Any] | None = None
    if all(part.levels is not None for part in parts):
        levels = sorted({level for part in parts for level in part.levels or ()}, key=str)
        levels = levels if len(levels) <= _MOST_LEVELS else None
    return replace(
        parts[0],
        has_missing=any(part.has_missing for part in parts),
        centre=centre,
        levels=levels,
        is_numeric=all(part.is_numeric for part in parts),
        bytes_per_row=max(part.bytes_per_row for part in parts),
    )


def _common(categories: list[pd.Index]) -> pd.Index:
    """The order that the partitions agree on, or else sorted, however they are cut."""
    if all(each.equals(categories[0]) for each in categories):
        return categories[0]
    return categories[0].append(categories[1:]).unique().sort_values()
