"""A table that stays in its partitions. Workers load all of it if it fits, or else read parts."""

import threading
from collections.abc import Iterator, Sequence
from typing import Any

import dask.config
import numpy as np
import pandas as pd
from dask.utils import format_bytes, parse_bytes

from dfeatsel.core.arrays import Indices
from dfeatsel.core.errors import TooLargeError
from dfeatsel.core.shared import Cache, SharedObject
from dfeatsel.core.slots import holding
from dfeatsel.data.matrices import Matrix, take_rows
from dfeatsel.data.partitioned.memory import worker_memory
from dfeatsel.data.partitioned.partitions import Partitions
from dfeatsel.data.table import CACHE_BYTES, Table, check_unique_names

# A loaded table needs about this many times its size: its folds, and a fit's own copies.
_ROOM_FACTOR = 6
# What a worker takes once it has imported its libraries.
_IDLE_WORKER_BYTES = 400e6
_loading = threading.Lock()


class LazyTable(Table):
    """A Dask collection as a table. `rows` picks rows from its partitions, in that order."""

    def __init__(
        self, partitions: Partitions, rows: Indices | None = None, limit: int | None = None
    ):
        SharedObject.__init__(self)
        check_unique_names(partitions.names)
        self.partitions, self._rows = partitions, rows
        self.is_frame, self.names = partitions.is_frame, partitions.names
        self.n_rows = int(partitions.offsets[-1]) if rows is None else len(rows)
        self.n_columns = partitions.n_columns
        self.is_numeric = all(column.is_numeric for column in partitions.columns)
        self.dask_text = partitions.dask_text
        self.limit = load_limit() if limit is None else limit
        self.is_streamed = not self.has_room(range(self.n_columns))
        self._order = None if rows is None or (rows[1:] > rows[:-1]).all() else np.argsort(rows)
        # Streaming must keep one fold's target, predictions and a few columns at hand.
        streaming = 20 * self.n_rows + self.limit // 3
        loaded = min(CACHE_BYTES, self.limit) + self.size(range(self.n_columns))
        self._cache = Cache(streaming if self.is_streamed else loaded)
        self._values = None
        # Views share the cache of the table that they are cut from.
        self._whole: LazyTable | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_values": None}

    @property
    def values(self) -> Matrix:
        with holding(_loading):
            if self._values is None:
                self._values = self.load(np.arange(self.n_columns))
        return self._values

    @property
    def placement(self) -> str:  # type: ignore[override]
        return "; the table was " + ("streamed" if self.is_streamed else "loaded on each worker")

    @property
    def local_values(self) -> Matrix:
        return np.empty((self.n_rows, 0))

    def content(self) -> Any:
        return self.partitions.content()

    def take(self, rows: Indices) -> Table:
        return self.view(rows) if self.is_streamed else super().take(rows)

    def stream_for(self, name: str) -> None:
        self.is_streamed = True

    def view(self, rows: Indices) -> "LazyTable":
        """Some rows, which are read from the partitions even if the whole is loaded."""
        part = LazyTable(self.partitions, self.stored_rows(rows), self.limit)
        part._whole = self._whole or self
        return part

    def stored_rows(self, rows: Indices) -> Indices:
        """Where these rows stand in the partitions."""
        return rows if self._rows is None else self._rows[rows]

    @property
    def cache(self) -> Cache:
        return (self._whole or self)._cache

    def size(self, columns: Sequence[int]) -> int:
        return int(self.n_rows * sum(self.partitions.columns[at].bytes_per_row for at in columns))

    def has_room(self, columns: Sequence[int]) -> bool:
        return self.size(columns) <= self.limit

    def refusal(self, what: str, columns: Sequence[int] | None = None) -> TooLargeError:
        size = self.size(range(self.n_columns) if columns is None else columns)
        most_rows = self.n_rows * self.limit // self.size(range(self.n_columns))
        return TooLargeError(
            f"{what} needs {format_bytes(size)} of the table on one worker, which has room for "
            f"{format_bytes(self.limit)}. Set max_rows (at most {most_rows:,}) to work on a "
            "seeded, stratified sample; or use a model that reads partitions: LinearRegression, "
            "Ridge, LogisticRegression, a DaskXGB estimator, or dask-ml's Incremental."
        )

    def load(self, columns: Indices) -> Matrix:
        """All rows of some columns. One column alone is never refused."""
        if len(columns) > 1 and not self.has_room(columns.tolist()):
            raise self.refusal("Loading these columns", columns.tolist())
        pieces = [piece for _, piece in self.read(columns)]
        joined = (
            pd.concat(pieces, ignore_index=(self._whole or self).is_streamed)
            if self.is_frame
            else np.concatenate(pieces)
        )
        return joined if self._order is None else take_rows(joined, np.argsort(self._order))

    def read(
        self, columns: Indices, numbers: Sequence[int] | None = None
    ) -> Iterator[tuple[Indices, Matrix]]:
        """For each partition that has rows of this table: their positions in it, and values."""
        offsets = self.partitions.offsets
        rows = self._rows if self._order is None or self._rows is None else self._rows[self._order]
        for number in range(len(self.partitions)) if numbers is None else numbers:
            bounds = offsets[number : number + 2]
            positions = np.arange(*(bounds if rows is None else rows.searchsorted(bounds)))
            if len(positions):
                piece = self.partitions.load(number, columns)
                piece = piece if rows is None else take_rows(piece, rows[positions] - bounds[0])
                yield positions if self._order is None else self._order[positions], piece


def load_limit() -> int:
    """The size of the largest table that each worker may load."""
    if (configured := dask.config.get("dfeatsel.load-limit", None)) is not None:
        return int(parse_bytes(configured))
    memory = worker_memory()
    return int(max(memory - _IDLE_WORKER_BYTES, memory / 4) // _ROOM_FACTOR)
