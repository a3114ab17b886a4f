"""Appends records and reads them back. Each run writes files of its own and changes no others."""

import contextlib
import os
import threading
import time
import warnings
from typing import Any

from dfeatsel.checkpoint import records
from dfeatsel.checkpoint.folder import Folder
from dfeatsel.core.errors import CheckpointWarning, without_credentials
from dfeatsel.results.storage import BEST_SO_FAR

_FLUSH_SECONDS = 1.0
# A new file now and then shows `prune_checkpoint` that a long run is alive.
_SEGMENT_SECONDS = 3600


class Journal:
    """The records about one table, which `scope` identifies."""

    def __init__(self, folder: Folder, scope: str) -> None:
        self._folder, self._scope = folder, scope
        self._known: dict[str, list[Any]] = {}
        for content in folder.read_segments(scope):
            for key, value in records.decode(content):
                self._known.setdefault(key, []).append(value)
        self._unwritten: list[bytes] = []
        self._result: bytes | None = None
        self._file: int | None = None
        self._opened = 0.0
        self._has_warned = False
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._flusher = threading.Thread(target=self._keep_flushing, daemon=True)
        self.append("started", time.time())
        self._flusher.start()

    def recall(self, key: str) -> list[Any]:
        """What earlier runs recorded under the key."""
        return self._known.get(key, [])

    def append(self, key: str, value: Any, at_once: bool = True) -> None:
        """Record a value. Without `at_once`, or on an object store, it is written in a second."""
        with self._lock:
            self._unwritten.append(records.encode(key, value))
            if at_once and self._folder.can_append and not self._has_warned:
                self._warn_on_error(self._append_to_file)

    def publish(self, result: bytes) -> None:
        """Replace the best result so far."""
        self._result = result

    def close(self) -> None:
        self._closing.set()
        self._flusher.join()
        self._close_file()

    def _keep_flushing(self) -> None:
        is_last = False
        while not is_last:
            is_last = self._closing.wait(_FLUSH_SECONDS)
            self._warn_on_error(self._flush, is_last)

    def _flush(self, is_last: bool) -> None:
        if self._folder.can_append:
            with self._lock:
                self._append_to_file()
                file = None if is_last or self._file is None else os.dup(self._file)
            if file is not None:
                with os.fdopen(file, "ab") as duplicate:
                    os.fsync(duplicate)
        elif n_records := len(self._unwritten):
            content = b"".join(self._unwritten[:n_records])
            self._folder.fs.pipe_file(self._folder.new_segment(self._scope), content)
            del self._unwritten[:n_records]
        result, self._result = self._result, None
        if result is not None:
            self._folder.replace(BEST_SO_FAR, result)

    def _append_to_file(self) -> None:
        if not self._unwritten:
            return
        if self._file is None or time.monotonic() - self._opened > _SEGMENT_SECONDS:
            self._close_file()
            flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND | getattr(os, "O_BINARY", 0)
            self._file = os.open(self._folder.new_segment(self._scope), flags, 0o666)
            self._opened = time.monotonic()
        content = memoryview(b"".join(self._unwritten))
        while content:
            content = content[os.write(self._file, content) :]
        self._unwritten.clear()

    def _close_file(self) -> None:
        file, self._file = self._file, None
        if file is not None:
            with contextlib.suppress(OSError):
                os.close(file)

    def _warn_on_error(self, write: Any, *arguments: Any) -> None:
        """A full disk should not end a long run. Records wait, and are tried again each second."""
        try:
            write(*arguments)
        except Exception as error:
            if not self._has_warned:
                self._has_warned = True
                warnings.warn(
                    f"Cannot write to the checkpoint {self._folder.name}: "
                    f"{without_credentials(str(error))}. The run goes on and keeps trying; what "
                    "was written before is intact.",
                    CheckpointWarning,
                    stacklevel=2,
                )
