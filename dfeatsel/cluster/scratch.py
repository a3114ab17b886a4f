"""Temporary folders that outlive a killed process only until the next run."""

import os
import shutil
import tempfile
import weakref
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path

import locket

_PREFIX = "dfeatsel-"
# The owner holds a lock on the first file, which the system frees however the owner ends. The
# second appears once the lock is held, so that a folder that is still being made is left alone.
_LOCK, _LOCKED = "lock", "locked"


class ScratchFolder:
    """A folder that only this user can read. It is deleted on `close`, or with this object."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix=_PREFIX))
        stack = ExitStack()
        stack.callback(shutil.rmtree, self.path, ignore_errors=True)
        self.close = weakref.finalize(self, stack.close)
        # Some network file systems have no locks.
        with suppress(OSError):
            stack.enter_context(locket.lock_file(self.path / _LOCK))
            (self.path / _LOCKED).touch()


@cache
def remove_abandoned_folders() -> None:
    """Delete this user's folders whose process is gone. It looks once in each process."""
    for marker in [*Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/{_LOCKED}")]:
        folder = marker.parent
        with suppress(OSError, locket.LockError):
            if not hasattr(os, "getuid") or folder.lstat().st_uid == os.getuid():
                with locket.lock_file(folder / _LOCK, timeout=0, retry_period=0):
                    pass
                shutil.rmtree(folder)
