"""Turns SIGTERM into an orderly exit, which flushes the checkpoint and frees the workers."""

import logging
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


def _exit(number: int, frame: object) -> None:
    logging.getLogger("dfeatsel").error(
        "Stopped by SIGTERM. With a checkpoint, running again continues from here."
    )
    raise SystemExit(128 + number)


@contextmanager
def orderly_termination() -> Iterator[None]:
    """Does nothing where the program has a handler of its own."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, _exit)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
