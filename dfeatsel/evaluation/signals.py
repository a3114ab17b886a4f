"""Turns Ctrl-C and SIGTERM into an orderly exit, which saves the run and frees the workers."""

import logging
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_DEFAULTS: dict[int, Any] = {
    signal.SIGTERM: signal.SIG_DFL,
    signal.SIGINT: signal.default_int_handler,
}


class Signals:
    """Raises `KeyboardInterrupt` or `SystemExit`, at a moment that the run can recover from."""

    def __init__(self) -> None:
        # While this is set, a first signal waits for `release`. A second never waits.
        self.are_held = False
        self._waiting: int | None = None

    @contextmanager
    def handled(self) -> Iterator[None]:
        """Leaves alone a signal for which the program has a handler of its own."""
        is_main = threading.current_thread() is threading.main_thread()
        ours = [n for n, default in _DEFAULTS.items() if is_main and signal.getsignal(n) == default]
        for number in ours:
            signal.signal(number, self._receive)
        try:
            yield
        finally:
            for number in ours:
                signal.signal(number, _DEFAULTS[number])
            self.release()

    def release(self) -> None:
        self.are_held = False
        if self._waiting is not None:
            self._receive(self._waiting)

    def _receive(self, number: int, frame: object = None) -> None:
        if self.are_held and self._waiting is None:
            self._waiting = number
            return
        self._waiting = None
        if number == signal.SIGINT:
            raise KeyboardInterrupt
        logging.getLogger("dfeatsel").error(
            "Stopped by SIGTERM. With a checkpoint, running again continues from here."
        )
        raise SystemExit(128 + number)
