"""A Dask DataFrame or array whose partitions any worker can load by itself."""

import threading
from dataclasses import dataclass, replace
from typing import Any

import dask
import numpy as np
import pandas as pd
import pyarrow
import xxhash
from dask.dataframe.utils import make_meta
from dask.local import convert_legacy_graph
from dask.task_spec import TaskRef

from dfeatsel.core.arrays import Floats, Indices
from dfeatsel.core.errors import ChangedFileError, listed
from dfeatsel.core.resident import Cache, Resident
from dfeatsel.data.matrices import Matrix

_MOST_LEVELS = 1000
# Each holds the metadata of every file.
_MOST_GRAPHS = 2
_optimising = threading.Lock()


@dataclass(frozen=True)
class Column:
    """What one pass tells about a column."""

    has_gaps: bool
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


class Partitions(Resident):
    """Reads the table once, for its shape and a hash of each column of each partition.

    Every later load is checked against those, so a file that changes is an error.
    """

    def __init__(self, X: Any, along: list[Any]) -> None:
        """The Dask collections in `along` are computed in the same pass, into `computed`."""
        super().__init__()
        if X.ndim != 2:
            raise ValueError(f"X must have rows and columns, got a {X.ndim}-D Dask collection.")
        self.is_frame = hasattr(X, "columns")
        self._collection = X if self.is_frame else X.rechunk({1: -1})
        self.n_columns = X.shape[1]
        self.names: list[Any] = (
            list(X.columns) if self.is_frame else [f"x{at}" for at in range(X.shape[1])]
        )
        self._graphs = Cache(_MOST_GRAPHS)
        everything = np.arange(self.n_columns)
        if self._is_entangled(self._graph(everything)):
            # After a shuffle each partition needs all the others, so compute them once.
            self._collection, self._graphs = self._collection.persist(), Cache(_MOST_GRAPHS)
        surveys = [dask.delayed(_survey)(part) for part in self._graph(everything).parts]
        columns = [[dask.delayed(np.asarray)(part) for part in _delayed(each)] for each in along]
        surveys, columns = dask.compute(surveys, columns)
        self.computed = [np.concatenate([p for p in parts if len(p)] or parts) for parts in columns]
        self.offsets: Indices = np.cumsum([0, *(survey.n_rows for survey in surveys)])
        self.hashes = np.array([survey.hashes for survey in surveys], np.uint64)
        filled = [survey for survey in surveys if survey.n_rows]
        if not filled or not self.n_columns:
            raise ValueError(
                f"X is empty: it has {self.offsets[-1]} rows and {self.n_columns} columns."
            )
        self.columns = [_merged([survey.columns[at] for survey in filled]) for at in everything]
        self._categories = {
            at: _common([s.categories[at] for s in filled]) for at in filled[0].categories
        }

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def content(self) -> tuple[Any, ...]:
        return self.names, self.offsets, self.hashes, list(self._categories.values())

    def empty(self, columns: Indices) -> pd.DataFrame:
        """A frame's columns with no rows."""
        return self._with_categories(make_meta(self._collection).iloc[:, columns], columns)

    def load(self, number: int, columns: Indices) -> Matrix:
        """Some columns of one partition, with the same categories as in every other."""
        graph = self._graph(columns)
        try:
            if graph.has_futures:
                part = graph.parts[number].compute()
            else:
                key = graph.parts[number].key
                part = dask.get(_needed(graph.tasks, key), key)
        except Exception as error:
            raise ChangedFileError(
                f"Partition {number} of X could be read at the start, and now cannot. Was a file "
                f"rewritten or deleted? {type(error).__name__}: {error}"
            ) from error
        changed = (
            np.array([_hash(column) for column in _columns(part)], np.uint64)
            != self.hashes[number, columns]
        )
        if (len(part) and changed.any()) or len(part) != np.diff(self.offsets)[number]:
            raise ChangedFileError(
                f"Partition {number} of X has changed since the run began, in "
                f"{listed([self.names[at] for at in columns[changed]])}. Was a file rewritten?"
            )
        _release_arrow_memory()
        return self._with_categories(part, columns)

    def _with_categories(self, part: Matrix, columns: Indices) -> Matrix:
        for at, column in enumerate(columns.tolist()):
            if column in self._categories:
                part = part.copy(deep=False)
                part.isetitem(at, part.iloc[:, at].cat.set_categories(self._categories[column]))
        return part

    def _graph(self, columns: Indices) -> "_Graph":
        def build() -> _Graph:
            X, names = self._collection, [self.names[at] for at in columns]
            parts = _delayed(
                X
                if len(columns) == self.n_columns
                else X[names]
                if self.is_frame
                else X[:, columns]
            )
            tasks = convert_legacy_graph(dict(parts[0].__dask_graph__()))
            has_futures = any(_is_remote(key, tasks) for key in tasks)
            return _Graph(parts, tasks, has_futures)

        return self._graphs.get(self, columns.tobytes(), build)

    @staticmethod
    def _is_entangled(graph: "_Graph") -> bool:
        share = len(graph.tasks) / len(graph.parts)
        return len(_needed(graph.tasks, graph.parts[-1].key)) > 2 * share + 2


@dataclass(frozen=True)
class _Graph:
    parts: list[Any]
    tasks: dict[Any, Any]
    has_futures: bool
    # Its cache counts graphs.
    nbytes = 1


def _delayed(collection: Any) -> list[Any]:
    if not hasattr(collection, "divisions"):
        whole_rows = (
            collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
            if collection.ndim > 1
            else collection
        )
        return whole_rows.to_delayed().ravel().tolist()
    # Tuning would join partitions when few columns are read, and so move their bounds.
    with _optimising, dask.config.set({"optimization.tune.active": False}):
        return list(collection.to_delayed())


def _is_remote(key: Any, tasks: dict[Any, Any]) -> bool:
    """Whether the task stands for a result that a cluster holds."""
    task = tasks[key]
    return (
        isinstance(task, TaskRef)
        or key in task.dependencies
        or not task.dependencies <= tasks.keys()
    )


def _needed(tasks: dict[Any, Any], key: Any) -> dict[Any, Any]:
    needed, waiting = {}, [key]
    while waiting:
        key = waiting.pop()
        if key in tasks and key not in needed:
            needed[key] = tasks[key]
            waiting.extend(getattr(tasks[key], "dependencies", ()))
    return needed


@dataclass(frozen=True)
class _Survey:
    n_rows: int
    hashes: list[int]
    columns: list[Column]
    categories: dict[int, pd.Index]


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
    _release_arrow_memory()
    return _Survey(len(part), [*map(_hash, columns)], [*map(_describe, columns)], categories)


def _describe(values: Any) -> Column:
    if values.dtype.kind in "biuf":
        is_series = isinstance(values, pd.Series)
        numbers: Floats = values.to_numpy(np.float64, na_value=np.nan) if is_series else values
        has_gaps = bool(np.isnan(numbers.min(initial=0)))
        numbers = numbers[~np.isnan(numbers)] if has_gaps else numbers
        sample = np.sort(numbers[:: 1 + len(numbers) // 15])
        centre = float(sample[len(sample) // 2]) if len(sample) else np.nan
        return Column(has_gaps, centre, None, True, 8, values.dtype.kind == "b")
    column = pd.Series(values, copy=False)
    has_gaps = bool(column.hasnans)
    levels = column.dropna().unique()
    size = max(column.memory_usage(index=False, deep=True) / max(len(column), 1), 8)
    return Column(
        has_gaps, np.nan, list(levels) if len(levels) <= _MOST_LEVELS else None, False, size
    )


def _merged(parts: list[Column]) -> Column:
    centre = next((part.centre for part in parts if not np.isnan(part.centre)), 0.0)
    levels: list[Any] | None = None
    if all(part.levels is not None for part in parts):
        levels = sorted({level for part in parts for level in part.levels or ()}, key=str)
        levels = levels if len(levels) <= _MOST_LEVELS else None
    return replace(
        parts[0],
        has_gaps=any(part.has_gaps for part in parts),
        centre=centre,
        levels=levels,
        is_numeric=all(part.is_numeric for part in parts),
        bytes_per_row=max(part.bytes_per_row for part in parts),
    )


def _common(categories: list[pd.Index]) -> pd.Index:
    """The order that the partitions agree on, or else a sorted one, whatever their bounds."""
    if all(each.equals(categories[0]) for each in categories):
        return categories[0]
    return categories[0].append(categories[1:]).unique().sort_values()
