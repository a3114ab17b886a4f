"""Listens to the package's log."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from dfeatsel.workflow.wording import Note

logger = logging.getLogger("dfeatsel")


class _Recorder(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.INFO)
        self.notes: list[Note] = []
        self._thread = threading.get_ident()

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread:
            level = "warning" if record.levelno >= logging.WARNING else "info"
            self.notes.append(Note(record.getMessage(), level))


@contextmanager
def logging_to(handler: logging.Handler) -> Iterator[None]:
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


@contextmanager
def reading_notes() -> Iterator[list[Note]]:
    """Collect what the reader logs about a table."""
    recorder = _Recorder()
    with logging_to(recorder):
        yield recorder.notes
