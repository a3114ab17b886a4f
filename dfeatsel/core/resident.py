"""Objects that reach each worker once, and the cache that lives beside them."""

import threading
import uuid
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")


class Resident:
    """An immutable object that jobs refer to by its token instead of carrying a copy."""

    def __init__(self) -> None:
        self.token = uuid.uuid4().hex


class Cache:
    """Keeps recently used values up to a number of bytes. It arrives empty when pickled."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._entries: OrderedDict[Hashable, Any] = OrderedDict()
        self._held = 0
        self._lock = threading.Lock()
        self._builders: dict[Hashable, threading.Lock] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Cache, (self._limit,)

    def get(self, key: Hashable, build: Callable[[], T]) -> T:
        """Return the value for `key`. Of several threads that miss, only one builds it."""
        with self._lock:
            builder = self._builders.setdefault(key, threading.Lock())
        with builder:
            with self._lock:
                if key in self._entries:
                    self._entries.move_to_end(key)
                    return self._entries[key]
            value = build()
            with self._lock:
                self._entries[key] = value
                self._held += _size(value)
                while self._held > self._limit and len(self._entries) > 1:
                    self._held -= _size(self._entries.popitem(last=False)[1])
            return value


def _size(value: object) -> int:
    return getattr(value, "nbytes", 0)
