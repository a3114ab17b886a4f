"""Errors and warnings that users can catch."""

import re
from collections.abc import Sequence


class FitError(ValueError, TypeError):
    """The estimator could not be fitted or scored.

    It is both a ValueError and a TypeError because the estimator may have raised either.
    """


class SlowEngineWarning(UserWarning):
    """A fast engine disagreed with the estimator's own fit, so every subset is refitted."""


class CheckpointWarning(UserWarning):
    """The run goes on, but some of its scores cannot be saved in the checkpoint."""


class TooLargeError(ValueError):
    """The work needs more of the table in one place than a worker can hold."""


class ChangedFileError(OSError):
    """A partition of the table no longer holds what it did when the run began."""


class ClusterError(RuntimeError):
    """The Dask cluster cannot run the work, or was lost."""


class OutOfTime(Exception):
    """Thrown into a plan when `max_time` has passed, so that it can return what it has."""


def listed(names: Sequence[object], most: int = 8) -> str:
    """Quote a few names for a message."""
    shown = ", ".join(repr(name) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


def without_credentials(text: str) -> str:
    """Blank the user, password and query of every URL in the text."""
    text = re.sub(r"://\S*@", "://***@", text)
    return re.sub(r"(://[^\s?]*)\?[^\s'\"]*", r"\1?***", text)
