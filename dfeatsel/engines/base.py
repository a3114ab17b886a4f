"""The contract of a fast engine."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self

from dfeatsel.core.arrays import Subset
from dfeatsel.core.plans import Plan
from dfeatsel.problem.fitted import FittedModel
from dfeatsel.problem.problem import Problem
from dfeatsel.results.candidate_scores import CandidateScores


class EngineUnsuitable(Exception):
    """This engine cannot stand in for the estimator. The message says why."""


class FastEngine(ABC):
    """Gives the scores that `Refit` would, sooner. Places it leaves open are refitted."""

    name: ClassVar[str]
    # Exact classes only: a subclass may fit something else.
    estimators: ClassVar[tuple[type, ...]] = ()
    # Whether it is so much faster than fitting that nothing is gained by racing.
    is_cheap: ClassVar[bool] = True
    # Whether it is worth preparing for one subset alone.
    is_worth_one_fit: ClassVar[bool] = True
    # How far its scores may be from the library's.
    tolerance: ClassVar[float] = 1e-8
    # Added to the label of its scores in a checkpoint, where an earlier release got them wrong.
    revision = ""

    @classmethod
    def serves(cls, estimator: Any) -> bool:
        return type(estimator) in cls.estimators

    @classmethod
    @abstractmethod
    def prepare(cls, problem: Problem) -> Plan[Self]:
        """Do the work that all subsets share, or raise `EngineUnsuitable`."""

    @classmethod
    def trial_params(cls, params: dict[str, Any], classes: Any) -> dict[str, Any]:
        """The parameters to change so that the model suits the small table of `verification`,
        which has only these classes. All others stay as the user set them."""
        return {}

    def begin_trial(self, compiled: bool) -> None:  # noqa: B027
        """Use the kernel that copies the library's work, or do not, however small the table."""

    @abstractmethod
    def fill(self, step_scores: CandidateScores) -> Plan[None]: ...

    def fit_ahead(self, subset: Subset, folds: Sequence[int]) -> Plan[None]:
        """Do the work for `fitter` that takes more than one job."""
        yield from ()

    def fitter(
        self, subset: Subset, fold: int
    ) -> Callable[[], tuple[FittedModel, Any] | None] | None:
        """A shortcut to the fitted estimator, to call on a worker. It also returns a hint for
        `note_fit`, or None in place of both if the estimator must be fitted after all."""
        return None

    def note_fit(self, fold: int, hint: Any) -> None:  # noqa: B027
        """Take the hint from a fold's latest `fitter`."""

    def risky_subsets(self) -> list[Subset]:
        """Subsets on which the estimator's own solver is the most likely to stop short."""
        return []

    def spot_check(self, subsets: Sequence[Subset]) -> Plan[None]:
        """Compare with the estimator's own fits, and raise `EngineUnsuitable` if they differ."""
        yield from ()


def results_or_raise(reports: list[Any]) -> list[Any]:
    """Jobs report a reason as text in place of a result; raise the first."""
    for report in reports:
        if isinstance(report, str):
            raise EngineUnsuitable(report)
    return reports
