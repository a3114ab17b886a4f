"""What a measure of importance is."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from dfeatsel.core.arrays import Floats, Indices, Subset
from dfeatsel.core.plans import Job, JobKind, Plan
from dfeatsel.data.numeric import Columns, Numeric
from dfeatsel.data.table import Table
from dfeatsel.evaluation.evaluator import Evaluator
from dfeatsel.problem.problem import Problem


@dataclass(frozen=True)
class Measurement:
    """A measure's answer for the features of one subset. Higher is more important."""

    # Features x (folds x repeats).
    values: Floats
    # Further statistics by feature, such as p-values, from the first fold.
    columns: dict[str, Floats] = field(default_factory=dict)
    # Anything else, as dicts of equally long columns. Integer keys are positions in the subset.
    tables: dict[str, dict[Any, Any]] = field(default_factory=dict)
    # The test score on each fold, if measuring gave it at no extra cost.
    scores: Floats | None = None
    engine: str | None = None

    @property
    def mean(self) -> Floats:
        known = ~np.isnan(self.values)
        with np.errstate(invalid="ignore"):
            return np.where(known, self.values, 0).sum(axis=1) / known.sum(axis=1)


class Measure(ABC):
    """The base class of all measures.

    A measure is a frozen dataclass of its options, and learns from the training rows of each
    fold. docs/architecture.md shows how to write one.
    """

    name: ClassVar[str]
    needs_estimator: ClassVar[bool] = False
    needs_target: ClassVar[bool] = True
    # Whether it scores on each fold's test rows, and so needs real folds.
    holds_out: ClassVar[bool] = False

    @abstractmethod
    def read(self, evaluator: Evaluator, subset: Subset) -> Plan[Measurement]:
        """Measure each feature of the subset, on each of the evaluator's folds."""

    @property
    def needs_distinct_rows(self) -> bool:
        """Whether repeated rows bias it, so that resamples must be drawn without replacement."""
        return False

    def for_top(self, n_features: int) -> Self:
        """The same measure, for a caller that needs only the top `n_features` in order."""
        return self

    def count_fits(self, n_features: int) -> int:
        """The work per fold, for the progress bar."""
        return 1

    @property
    def _description(self) -> str:
        return f"the {self.name!r} measure, with this target and these options,"


class TrainingRows:
    """A fold's training rows as numbers, without those of weight zero."""

    def __init__(self, problem: Problem, fold: int) -> None:
        self.problem, self.fold = problem, fold
        data, rows = problem.data, problem.folds[fold].train
        self.rows: Indices = rows if data.weights is None else rows[data.weights[rows] > 0]
        weights = None if data.weights is None else data.weights[self.rows]
        # Scaled to mean 1, so that a test's sample size is the number of rows.
        self.weights = None if weights is None else weights / weights.mean()
        if data.y is not None and data.y.ndim != 1:
            raise ValueError(f"This measure needs y to be one column, got shape {data.y.shape}.")

    def take(self, subset: Subset, dummies: bool = True) -> Columns:
        problem = self.problem
        return Numeric.columns_of(problem.data.table, problem.features, subset, self.rows, dummies)

    def target(self, as_classes: bool) -> Floats:
        """Rows x 1 of numbers, or rows x classes of 0 and 1."""
        data = self.problem.data
        if not as_classes:
            return np.asarray(data.y[self.rows], np.float64)[:, None]
        return (data.codes[self.rows] == np.arange(len(data.classes))[:, None]).T.astype(float)


class Filter(Measure):
    """A measure that is a function of the training rows, with no estimator."""

    # Whether each feature's value is independent of the other features.
    is_univariate: ClassVar[bool] = False
    # Whether it takes only a few sums per column, so that sparse columns can stay sparse.
    uses_only_sums: ClassVar[bool] = False
    _CELLS_PER_JOB: ClassVar[int] = 2 << 20

    @abstractmethod
    def compute(self, rows: TrainingRows, subset: Subset) -> dict[str, Any]:
        """Return "importance", other columns by feature, and optionally "tables"."""

    def needs_only_moments(self, problem: Problem) -> bool:
        """Whether means and cross-products suffice, which a streamed table can give."""
        return False

    def read(self, evaluator: Evaluator, subset: Subset) -> Plan[Measurement]:
        problem = evaluator.problem
        width = self._features_per_job(problem.data.table) if self.is_univariate else len(subset)
        blocks = [subset[start : start + width] for start in range(0, len(subset), width)]
        places = [(fold, at) for fold in evaluator.folds for at in range(len(blocks))]
        kind = JobKind(self.name, "either", problem.timing_key)
        rows: list[Any] = [None] * len(problem.folds)
        if not self.is_univariate:
            adds_up = self.needs_only_moments(problem)
            rows = yield from evaluator.compressed(self._description, adds_up)
        compute = partial(self._on_fold, problem)
        jobs = [
            Job(kind, partial(compute, fold, blocks[at], rows[fold]), len(blocks[at]), at == 0)
            for fold, at in places
        ]
        answers = yield from evaluator.compute((self, blocks, problem.seed), jobs, places)
        values = np.concatenate([answer["importance"] for answer in answers])
        first = answers[: len(blocks)]
        extras = [name for name in first[0] if name not in ("importance", "tables")]
        return Measurement(
            values.reshape(len(evaluator.folds), -1).T,
            {name: np.concatenate([answer[name] for answer in first]) for name in extras},
            {name: dict(pairs) for name, pairs in first[0].get("tables", {}).items()},
            engine="direct",
        )

    def _features_per_job(self, table: Table) -> int:
        if not self.uses_only_sums:
            return table.columns_at_once(self._CELLS_PER_JOB // table.n_rows)
        # Each job also prepares the target, which would cost more than summing a few columns.
        n_stored = 1 + table.n_rows * table.density
        return table.columns_at_once(int(5 * self._CELLS_PER_JOB / n_stored))

    def _on_fold(self, problem: Problem, fold: int, subset: Subset, rows: Any) -> dict[str, Any]:
        found = self.compute(rows or TrainingRows(problem, fold), subset)
        if (n_found := np.size(found["importance"])) != len(subset):
            raise ValueError(
                f"{type(self).__name__}.compute returned {n_found} importances for "
                f"{len(subset)} features."
            )
        return found
