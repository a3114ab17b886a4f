"""How kernels are compiled, and when one is worth loading. Small jobs never wait for one."""

from collections.abc import Callable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])


def compiler(**options: Any) -> Callable[[F], F]:
    """numba's `njit`, with a cache on disk wherever there is a folder to write it to."""
    from numba import njit

    def decorate(function: Any) -> Any:
        try:
            return njit(nogil=True, cache=True, **options)(function)
        except RuntimeError:
            # The install and the home folder are read-only, so each process compiles for itself.
            return njit(nogil=True, **options)(function)

    return decorate


class Kernel:
    """Decides when a process loads a kernel. `worth` is the work that takes as long as loading.

    Work from earlier runs counts too, so that repeated runs get the kernel. Use this only where
    the kernel and the code that it replaces give the same result.
    """

    def __init__(self, worth: float) -> None:
        self._owed, self._small = worth, worth / 10

    def is_small(self, work: float) -> bool:
        """Whether a job is too small to count towards loading the kernel."""
        return work <= self._small

    def repays(self, work: float, done_before: float = 0.0) -> bool:
        """Count this work, and say whether the total now justifies the kernel."""
        self._owed -= 0 if self.is_small(done_before + work) else work
        return self._owed <= 0
