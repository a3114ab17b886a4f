"""Logs, errors and exit codes. Standard output carries the answer and nothing else."""

import logging
import os
import sys
import traceback
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from enum import IntEnum
from typing import IO, TYPE_CHECKING, Any

import click

from dfeatsel.core.errors import ClusterError, describe
from dfeatsel.workflow.logs import logger, logging_to
from dfeatsel.workflow.wording import for_terminal

if TYPE_CHECKING:
    from dfeatsel.workflow.spelling import Interface


class Exit(IntEnum):
    FAILED = 1
    INVALID = 2
    DEGRADED = 3
    NO_CLUSTER = 4
    INTERRUPTED = 130


class _StandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        label = "Warning: " if record.levelno == logging.WARNING else ""
        click.echo(for_terminal(label + record.getMessage()), err=True)


@contextmanager
def reserving_standard_output() -> Iterator[IO[str] | None]:
    """Give the only stream that leads to standard output. All else that is printed, by a model's
    native code and by worker processes too, goes to standard error.

    That lasts until the process ends, because a fit that ran out of time may print on.
    """
    stream = sys.stdout
    with ExitStack() as stack:
        # Leave the descriptors alone if a caller is capturing the output, or there is none.
        if stream is sys.__stdout__ and stream is not None and sys.__stderr__ is not None:
            stream.flush()
            # Python takes an unset locale for ASCII, in which many names cannot be shown.
            encoding = "utf-8" if stream.encoding == "ascii" else stream.encoding
            duplicate = os.fdopen(os.dup(1), "w", encoding=encoding, errors="backslashreplace")
            stream = stack.enter_context(duplicate)
            os.dup2(2, 1)
        stack.enter_context(redirect_stdout(sys.stderr))
        yield stream


@contextmanager
def reporting(quiet: bool, interface: "Interface") -> Iterator[None]:
    """Log to standard error, and turn any failure into a message and an exit code."""
    seen = set()

    def show_once(message: Warning | str, *_: Any, **__: Any) -> None:
        if str(message) not in seen:
            seen.add(str(message))
            logger.warning("%s", message)

    handler = _StandardError(logging.WARNING if quiet else logging.INFO)
    with logging_to(handler), warnings.catch_warnings():
        warnings.showwarning = show_once
        try:
            yield
        except (click.ClickException, click.exceptions.Exit, BrokenPipeError):
            raise
        except KeyboardInterrupt:
            logger.error("Interrupted. With an output folder, running again continues from here.")
            raise click.exceptions.Exit(Exit.INTERRUPTED) from None
        except Exception as error:
            if os.environ.get("DFEATSEL_DEBUG"):
                logger.error("%s", traceback.format_exc())
            code, message = _explain(error, interface)
            logger.error("Error: %s", message)
            raise click.exceptions.Exit(code) from None


def _explain(error: Exception, interface: "Interface") -> tuple[Exit, str]:
    from dfeatsel.evaluation.limits import MaxTimeError
    from dfeatsel.workflow.settings import InvalidSettings
    from dfeatsel.workflow.spelling import respelled

    codes = {
        InvalidSettings: Exit.INVALID,
        MaxTimeError: Exit.DEGRADED,
        ClusterError: Exit.NO_CLUSTER,
        ValueError: Exit.FAILED,
        OSError: Exit.FAILED,
        ImportError: Exit.FAILED,
    }
    for kind, code in codes.items():
        if isinstance(error, kind):
            return code, respelled(str(error), interface)
    return Exit.FAILED, f"{describe(error)}\nSet DFEATSEL_DEBUG=1 to see where this happened."
