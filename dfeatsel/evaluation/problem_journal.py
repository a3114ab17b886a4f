"""The records in a checkpoint that belong to one problem."""

import warnings
from typing import Any

import sklearn

from dfeatsel.checkpoint.fingerprint import Unhashable, fingerprint
from dfeatsel.checkpoint.journal import Journal
from dfeatsel.core.errors import CheckpointWarning
from dfeatsel.core.version import SCORES_REVISION
from dfeatsel.evaluation.revisions.registry import revisions_of
from dfeatsel.problem.problem import Problem


class ProblemJournal:
    """With no journal, or a problem that cannot be hashed, it keeps and recalls nothing."""

    def __init__(self, journal: Journal | None, problem: Problem) -> None:
        self._journal = journal
        self._key = journal and self.name(
            SCORES_REVISION, sklearn.__version__, problem.identity(), *revisions_of(problem)
        )

    @property
    def is_kept(self) -> bool:
        return self._journal is not None

    def name(self, *what: Any) -> str:
        """A label for records that depend on `what` as well as on the problem."""
        if self._journal is not None:
            try:
                return fingerprint(*what)
            except Unhashable as reason:
                self._journal = None
                warnings.warn(
                    "The checkpoint is not used for this estimator, scorer or measure: a change "
                    f"to it would go unnoticed, because {reason}.",
                    CheckpointWarning,
                    stacklevel=2,
                )
        return ""

    def recall(self, label: str) -> list[Any]:
        return self._journal.recall(f"{self._key} {label}") if self._journal else []

    def append(self, label: str, value: Any, at_once: bool = True) -> None:
        if self._journal is not None:
            self._journal.append(f"{self._key} {label}", value, at_once)
