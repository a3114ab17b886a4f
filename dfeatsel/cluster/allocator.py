"""Lets a worker reuse freed memory while it holds our data.

Dask's nanny sets MALLOC_TRIM_THRESHOLD_, under which glibc asks the kernel anew for every array
above 128 KB. The page faults nearly double the time of a small fit.
"""

import ctypes
import os
import sys
from contextlib import suppress

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3
# Reuse can hold a few hundred megabytes, which a smaller worker cannot spare.
_AMPLE_BYTES = 3 << 30
_TRIM_BYTES, _MMAP_BYTES = 64 << 20, 32 << 20
# The same thresholds, for the local processes that dfeatsel starts.
REUSE_MEMORY = {
    "MALLOC_TRIM_THRESHOLD_": str(_TRIM_BYTES),
    "MALLOC_MMAP_THRESHOLD_": str(_MMAP_BYTES),
}


def worker_memory_limit() -> int | None:
    """The memory limit of the Dask worker that this task runs on, if any."""
    with suppress(KeyError, ValueError):
        return sys.modules["distributed"].get_worker().memory_manager.memory_limit
    return None


def reuse_memory(is_wanted: bool) -> None:
    """Use the thresholds that glibc settles on by itself, or go back to the nanny's."""
    nanny_threshold = os.environ.get("MALLOC_TRIM_THRESHOLD_")
    if is_wanted and (worker_memory_limit() or _AMPLE_BYTES) < _AMPLE_BYTES:
        return
    if nanny_threshold and sys.platform == "linux" and "MALLOC_MMAP_THRESHOLD_" not in os.environ:
        with suppress(AttributeError, OSError, ValueError):
            mallopt = ctypes.CDLL(None).mallopt
            mallopt(_TRIM_THRESHOLD, _TRIM_BYTES if is_wanted else int(nanny_threshold))
            mallopt(_MMAP_THRESHOLD, _MMAP_BYTES if is_wanted else 128 << 10)
