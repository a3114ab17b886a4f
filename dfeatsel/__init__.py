"""Fast, exact feature selection on Dask."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dfeatsel.core.version import __version__ as __version__

if TYPE_CHECKING:
    from dfeatsel.analysis.compare import compare as compare
    from dfeatsel.analysis.embed import embed as embed
    from dfeatsel.analysis.importance import feature_importance as feature_importance
    from dfeatsel.analysis.importance import permutation_importance as permutation_importance
    from dfeatsel.analysis.nested import nested_score as nested_score
    from dfeatsel.checkpoint.folder import prune_checkpoint as prune_checkpoint
    from dfeatsel.core.errors import ChangedFileError as ChangedFileError
    from dfeatsel.core.errors import CheckpointWarning as CheckpointWarning
    from dfeatsel.core.errors import ClusterError as ClusterError
    from dfeatsel.core.errors import FitError as FitError
    from dfeatsel.core.errors import SlowEngineWarning as SlowEngineWarning
    from dfeatsel.core.errors import TooLargeError as TooLargeError
    from dfeatsel.plots import plot_against_target as plot_against_target
    from dfeatsel.plots import plot_correlation as plot_correlation
    from dfeatsel.results.importances import Importances as Importances
    from dfeatsel.results.selection import SelectionResult as SelectionResult
    from dfeatsel.results.storage import load_result as load_result
    from dfeatsel.selectors.boruta import BorutaSelector as BorutaSelector
    from dfeatsel.selectors.consensus import ConsensusSelector as ConsensusSelector
    from dfeatsel.selectors.exhaustive import ExhaustiveFeatureSelector as ExhaustiveFeatureSelector
    from dfeatsel.selectors.importance import ImportanceSelector as ImportanceSelector
    from dfeatsel.selectors.pruning import PruningSelector as PruningSelector
    from dfeatsel.selectors.rfe import RFE as RFE
    from dfeatsel.selectors.rfe import RFECV as RFECV
    from dfeatsel.selectors.sequential import SequentialFeatureSelector as SequentialFeatureSelector
    from dfeatsel.selectors.stability import StabilitySelector as StabilitySelector
    from dfeatsel.selectors.stepwise import StepwiseSelector as StepwiseSelector

# Loaded on first use, so that `dfeatsel --help` does not wait for scikit-learn.
_HOMES = {
    "BorutaSelector": "selectors.boruta",
    "CheckpointWarning": "core.errors",
    "ClusterError": "core.errors",
    "ConsensusSelector": "selectors.consensus",
    "ExhaustiveFeatureSelector": "selectors.exhaustive",
    "FitError": "core.errors",
    "ImportanceSelector": "selectors.importance",
    "Importances": "results.importances",
    "PruningSelector": "selectors.pruning",
    "RFE": "selectors.rfe",
    "RFECV": "selectors.rfe",
    "SelectionResult": "results.selection",
    "SequentialFeatureSelector": "selectors.sequential",
    "SlowEngineWarning": "core.errors",
    "StabilitySelector": "selectors.stability",
    "StepwiseSelector": "selectors.stepwise",
    "TooLargeError": "core.errors",
    "ChangedFileError": "core.errors",
    "compare": "analysis.compare",
    "embed": "analysis.embed",
    "feature_importance": "analysis.importance",
    "load_result": "results.storage",
    "nested_score": "analysis.nested",
    "permutation_importance": "analysis.importance",
    "plot_against_target": "plots",
    "plot_correlation": "plots",
    "prune_checkpoint": "checkpoint.folder",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'dfeatsel' has no attribute {name!r}")
    return getattr(import_module(f"dfeatsel.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
