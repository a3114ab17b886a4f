"""Fast, exact feature selection on Dask."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from dfeatsel.core.errors import FitError as FitError
    from dfeatsel.core.errors import SlowEngineWarning as SlowEngineWarning
    from dfeatsel.results.selection import SelectionResult as SelectionResult
    from dfeatsel.results.storage import load_result as load_result
    from dfeatsel.selectors.sequential import (
        SequentialFeatureSelector as SequentialFeatureSelector,
    )

# Loaded on first use, so that `dfeatsel --help` does not wait for scikit-learn.
_HOMES = {
    "FitError": "core.errors",
    "SelectionResult": "results.selection",
    "SequentialFeatureSelector": "selectors.sequential",
    "SlowEngineWarning": "core.errors",
    "load_result": "results.storage",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'dfeatsel' has no attribute {name!r}")
    return getattr(import_module(f"dfeatsel.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
