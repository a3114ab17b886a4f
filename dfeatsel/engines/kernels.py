"""Decides when a compiled kernel is worth loading, so that small jobs never wait for one."""


class Kernel:
    """One per kernel and process. `worth` is the work that takes about as long as loading it."""

    def __init__(self, worth: float) -> None:
        self._owed, self._small = worth, worth / 10

    def repays(self, work: float, done_before: float = 0.0) -> bool:
        """Count work that the kernel could do, unless the whole job so far is small."""
        self._owed -= work if done_before + work > self._small else 0
        return self._owed <= 0
