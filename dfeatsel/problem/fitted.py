"""An estimator fitted on one fold, together with the data in the form that it takes."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from dfeatsel.core.arrays import Indices
from dfeatsel.core.shared import SharedObject
from dfeatsel.data.matrices import Matrix
from dfeatsel.problem.fold_data import FoldData
from dfeatsel.problem.problem import Problem

# The method of `Problem` that gives the estimator's input.
Source = Literal["as_given", "encoded", "of_columns", "without_columns"]


@dataclass(frozen=True)
class FittedModel:
    """`estimator` is the user's whole estimator or, behind column-wise steps, the final step."""

    problem: Problem
    fold: int
    estimator: Any
    source: Source
    columns: Indices

    @classmethod
    def as_given(cls, problem: Problem, fold: int) -> "FittedModel":
        """The model that the user has fitted already."""
        model = problem.model
        fold_data = problem.encoded(fold) if model.steps and problem.encodes_once else None
        if fold_data is None:
            everything = problem.features.columns(range(len(problem.features)))
            return cls(problem, fold, model.template, "as_given", everything)
        everything = fold_data.layout.columns(range(len(problem.features)))
        return cls(problem, fold, model.final, "encoded", everything)

    @property
    def fold_data(self) -> FoldData:
        if self.source == "of_columns":
            return self.problem.of_columns(self.fold, self.columns)
        return getattr(self.problem, self.source)(self.fold)

    @property
    def owners(self) -> Indices:
        """The feature that each of the estimator's input columns belongs to."""
        return self.fold_data.layout.feature_of_column[self.columns]

    def score(self, X: Any = None) -> float | str:
        """The score on the fold's test rows or on `X` in their place, or why it has none."""
        return self.problem.score(self.estimator, self.test() if X is None else X, self.fold)

    def train(self) -> Matrix:
        fold_data = self.fold_data
        return fold_data.take(fold_data.train, self.columns)

    def test(self) -> Matrix:
        fold_data = self.fold_data
        return fold_data.take(fold_data.test, self.columns)


class PortableFit(SharedObject):
    """A `FittedModel` without its data, to hand from the worker that fitted it to the others."""

    def __init__(self, fitted: FittedModel) -> None:
        super().__init__()
        # Every worker has the user's own model already.
        estimator = None if fitted.problem.model.is_fitted else fitted.estimator
        self._shell = replace(fitted, problem=None, estimator=estimator)  # type: ignore[arg-type]

    def attach(self, problem: Problem) -> FittedModel:
        shell, model = self._shell, problem.model
        own = model.final if shell.source == "encoded" else model.template
        estimator = own if model.is_fitted else shell.estimator
        return replace(shell, problem=problem, estimator=estimator)
