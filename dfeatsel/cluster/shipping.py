"""Pickles jobs and shared objects, and keeps the latter on the workers that received them."""

import io
import pickle
import struct
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

import cloudpickle

from dfeatsel.cluster.allocator import reuse_memory
from dfeatsel.core.shared import SharedObject

_ALIGNMENT = 64
_SWEEP_SECONDS = 2.0


class _Pickler(cloudpickle.Pickler):
    """Writes each shared object other than `root` as its token, and records which it met."""

    def __init__(self, file: io.BytesIO, root: object, **options: Any) -> None:
        super().__init__(file, protocol=5, **options)
        self.root = root
        self.met: dict[str, SharedObject] = {}

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, SharedObject) and obj is not self.root:
            self.met[obj.token] = obj
            return _look_up, (obj.token,)
        return super().reducer_override(obj)


def _dump(value: object, buffers: list[Any] | None = None) -> tuple[bytes, list[SharedObject]]:
    """With `buffers`, arrays go there and are not copied."""
    file = io.BytesIO()
    pickler = _Pickler(file, value, buffer_callback=None if buffers is None else buffers.append)
    try:
        pickler.dump(value)
    except RuntimeError as error:
        if "during iteration" not in str(error):
            raise
        # A job on another thread has just cached an attribute. Each is cached once, so this ends.
        if buffers:
            buffers.clear()
        return _dump(value, buffers)
    return file.getvalue(), list(pickler.met.values())


class Shipper:
    """Pickles calls, and hands each shared object that they need to `send` exactly once."""

    def __init__(self, send: Callable[[str, list[memoryview]], None]) -> None:
        self._send = send
        self._needs: dict[str, list[str]] = {}
        self._alive: WeakValueDictionary[str, SharedObject] = WeakValueDictionary()

    def take_released(self) -> list[str]:
        """The tokens of shared objects that this process has dropped since it was last asked."""
        released = [token for token in self._needs if token not in self._alive]
        for token in released:
            del self._needs[token]
        return released

    def pack(self, calls: list[Callable[[], Any]]) -> tuple[bytes, list[str]]:
        """Return the pickled calls and the tokens they need, in the order to load them."""
        pickled, shared_objects = _dump(calls)
        return pickled, self._ship_all(shared_objects)

    def _ship_all(self, shared_objects: list[SharedObject]) -> list[str]:
        return list(dict.fromkeys(token for each in shared_objects for token in self._ship(each)))

    def _ship(self, shared: SharedObject) -> list[str]:
        if shared.token not in self._needs:
            buffers: list[pickle.PickleBuffer] = []
            pickled, inner = _dump(shared, buffers)
            needs = [*self._ship_all(inner), shared.token]
            self._send(shared.token, _frame([memoryview(pickled), *(b.raw() for b in buffers)]))
            self._needs[shared.token] = needs
            self._alive[shared.token] = shared
        return self._needs[shared.token]


def _frame(parts: list[memoryview]) -> list[memoryview]:
    """Put sizes in front and align each part, so that arrays load from the whole with no copy."""
    header = struct.pack(f"<{len(parts) + 1}Q", len(parts), *map(len, parts))
    padded: Any = ((part, bytes(-len(part) % _ALIGNMENT)) for part in [memoryview(header), *parts])
    return [memoryview(piece) for pair in padded for piece in pair]


def _unframe(whole: memoryview) -> Any:
    (count,) = struct.unpack_from("<Q", whole)
    parts, start = [], 0
    for size in (8 * (count + 1), *struct.unpack_from(f"<{count}Q", whole, 8)):
        parts.append(whole[start : start + size])
        start += size + -size % _ALIGNMENT
    return pickle.loads(parts[1], buffers=parts[2:])


@dataclass
class _Loaded:
    shared: SharedObject
    # Given the seconds since its last use, says whether the run that sent it has ended.
    is_abandoned: Callable[[float], bool]
    last_used: float


_loaded: dict[str, _Loaded] = {}
_loaded_lock = threading.RLock()
_sweeper: threading.Thread | None = None


def is_loaded(token: str) -> bool:
    """Whether this process holds the shared object. Asking counts as using it."""
    entry = _loaded.get(token)
    if entry is not None:
        entry.last_used = time.monotonic()
    return entry is not None


def load_once(token: str, read: Callable[[], Any], is_abandoned: Callable[[float], bool]) -> None:
    """Load a shared object from the bytes that `read` gives, unless this process has it."""
    global _sweeper
    with _loaded_lock:
        if is_loaded(token):
            return
        _loaded[token] = _Loaded(_unframe(memoryview(read())), is_abandoned, time.monotonic())
        reuse_memory(True)
        if _sweeper is None:
            _sweeper = threading.Thread(target=_sweep, name="dfeatsel-sweeper", daemon=True)
            _sweeper.start()


def evict(tokens: Iterable[str]) -> None:
    with _loaded_lock:
        for token in tokens:
            if _loaded.pop(token, None) and not _loaded:
                reuse_memory(False)


def _look_up(token: str) -> SharedObject:
    return _loaded[token].shared


def _sweep() -> None:
    """Free the shared objects of runs that died, or that cannot reach this process."""
    global _sweeper
    while True:
        time.sleep(_SWEEP_SECONDS)
        with _loaded_lock:
            now = time.monotonic()
            evict([t for t, entry in _loaded.items() if entry.is_abandoned(now - entry.last_used)])
            if not _loaded:
                _sweeper = None
                return
