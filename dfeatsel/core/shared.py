"""Objects that reach each worker once, and the cache that lives beside them."""

import threading
import uuid
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeVar
from weakref import WeakValueDictionary

from dfeatsel.core.slots import holding

T = TypeVar("T")


class SharedObject:
    """An immutable object that jobs refer to by its token instead of carrying a copy."""

    def __init__(self) -> None:
        self.token = uuid.uuid4().hex


class _Entry(NamedTuple):
    value: Any
    version: Any
    size: int


class Cache:
    """Keeps recently used values up to a number of bytes. It arrives empty when pickled."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._entries: OrderedDict[Hashable, _Entry] = OrderedDict()
        self._held = 0
        self._lock = threading.Lock()
        self._builders: dict[tuple[str, Hashable], threading.Lock] = {}
        self._owners: WeakValueDictionary[str, SharedObject] = WeakValueDictionary()

    def __reduce__(self) -> tuple[Any, ...]:
        return Cache, (self._limit,)

    def get(
        self, owner: SharedObject, name: Hashable, build: Callable[[], T], version: Any = None
    ) -> T:
        """Return the owner's value of this name, replacing one of another version. Of several
        threads that miss, only one builds it."""
        key = owner.token, name
        with self._lock:
            builder = self._builders.setdefault(key, threading.Lock())
        with holding(builder):
            with self._lock:
                if key in self._entries and self._entries[key].version == version:
                    self._entries.move_to_end(key)
                    return self._entries[key].value
                self._drop(key)
                self._watch(owner)
            value = build()
            with self._lock:
                self._entries[key] = _Entry(value, version, size_in_bytes(value))
                self._held += self._entries[key].size
                while self._held > self._limit and len(self._entries) > 1:
                    self._drop(next(iter(self._entries)))
            return value

    def _watch(self, owner: SharedObject) -> None:
        """Drop the values of owners that were deleted, so the next resample reuses the memory."""
        if owner.token not in self._owners:
            self._owners[owner.token] = owner
            for key in [key for key in self._builders if key[0] not in self._owners]:
                self._drop(key)
                del self._builders[key]

    def _drop(self, key: Hashable) -> None:
        if key in self._entries:
            self._held -= self._entries.pop(key).size


def size_in_bytes(value: Any) -> int:
    """Roughly, for a DataFrame, a sparse matrix, or anything that has `nbytes`."""
    if hasattr(value, "memory_usage"):
        return 8 * value.size
    return 12 * value.nnz if hasattr(value, "nnz") else getattr(value, "nbytes", 0)
