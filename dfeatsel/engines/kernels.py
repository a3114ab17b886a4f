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
    """One per kernel and process. `worth` is the work that takes about as long as loading it.

    It counts the work of earlier jobs too, so it is only for kernels that repeat the library's
    own sums in the same order, and not for one that steers a solver.
    """

    def __init__(self, worth: float) -> None:
        self._owed, self._small = worth, worth / 10

    def repays(self, work: float, done_before: float = 0.0) -> bool:
        """Count work that the kernel could do, unless the whole job so far is small."""
        self._owed -= work if done_before + work > self._small else 0
        return self._owed <= 0
