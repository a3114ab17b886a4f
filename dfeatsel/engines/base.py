"""The contract of a fast engine.

A search asks for the scores of candidates: one base subset, changed by one move each. A score that
is still missing is open. An engine fills in what it can, and the rest is refitted.

Methods that return a `Plan` run on the coordinator. They yield lists of jobs for the workers, and
are sent the results.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self

from dfeatsel.core.arrays import Subset
from dfeatsel.core.plans import Plan
from dfeatsel.problem.fitted import FittedModel
from dfeatsel.problem.problem import Problem
from dfeatsel.results.candidate_scores import CandidateScores

# A fitted model, and a hint for `note_fit`.
HintedFit = tuple[FittedModel, Any]
# Runs on a worker. None asks for a refit.
Fitter = Callable[[], HintedFit | None]


class EngineUnsuitable(Exception):
    """This engine cannot replace refitting. The message becomes the result's `engine_reason`."""


class FastEngine(ABC):
    """Gives the scores that `Refit` would, sooner.

    A subclass sets `name` and `estimators`, and writes `prepare` and `fill`. The rest is optional.
    Once it is listed in `__init__.pyi`, `verification` checks it against the installed library.
    """

    name: ClassVar[str]
    # Exact classes only: a subclass may fit something else.
    estimators: ClassVar[tuple[type, ...]] = ()
    # Whether it is so much faster than fitting that `race=True` would gain nothing.
    is_cheap: ClassVar[bool] = True
    # Whether `prepare` pays off when only one subset is fitted.
    is_worth_one_fit: ClassVar[bool] = True
    # How far its scores may be from the library's.
    tolerance: ClassVar[float] = 1e-8
    # Change this after fixing wrong scores, so that checkpoints do not reuse them.
    revision = ""

    @classmethod
    def serves(cls, estimator: Any) -> bool:
        return type(estimator) in cls.estimators

    @classmethod
    @abstractmethod
    def prepare(cls, problem: Problem) -> Plan[Self]:
        """Do the work that all subsets share, or raise `EngineUnsuitable`."""

    @abstractmethod
    def fill(self, step: CandidateScores) -> Plan[None]:
        """Enter the open scores. Any that are skipped, or entered as NaN, are refitted."""

    @classmethod
    def trial_params(cls, params: dict[str, Any], classes: Any) -> dict[str, Any]:
        """The parameters to change so that the model suits the small table of `verification`,
        which has only these classes. All others stay as the user set them."""
        return {}

    def begin_trial(self, compiled: bool) -> None:  # noqa: B027
        """Force the compiled kernel on or off, so that `verification` can check both ways."""

    def fitter(self, subset: Subset, fold: int) -> Fitter | None:
        """A faster way to a fitted estimator, for methods such as RFE that read the model."""
        return None

    def fit_ahead(self, subset: Subset, folds: Sequence[int]) -> Plan[None]:
        """Called before `fitter`, for a fit that takes more than one job."""
        yield from ()

    def note_fit(self, fold: int, hint: Any) -> None:  # noqa: B027
        """Receive the hint from a fold's latest `fitter`, such as a warm start for the next."""

    def risky_subsets(self) -> list[Subset]:
        """Subsets on which the estimator's own solver is the most likely not to converge."""
        return []

    def spot_check(self, subsets: Sequence[Subset]) -> Plan[None]:
        """Compare with the estimator's own fits, and raise `EngineUnsuitable` if they differ."""
        yield from ()


def results_or_raise(results: list[Any]) -> list[Any]:
    """A job that finds the engine unsuitable returns the reason as text. Raise the first."""
    for result in results:
        if isinstance(result, str):
            raise EngineUnsuitable(result)
    return results
