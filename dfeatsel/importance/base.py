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
    # More to say of each feature, such as a p-value, from the first fold.
    columns: dict[str, Floats] = field(default_factory=dict)
    # Anything else, as dicts of equally long columns. Integer keys are positions in the subset.
    tables: dict[str, dict[Any, Any]] = field(default_factory=dict)
    # The test score on each fold, where it came for free.
    scores: Floats | None = None
    engine: str | None = None

    @property
    def mean(self) -> Floats:
        known = ~np.isnan(self.values)
        with np.errstate(invalid="ignore"):
            return np.where(known, self.values, 0).sum(axis=1) / known.sum(axis=1)


class Measure(ABC):
    """A frozen dataclass of options. It learns from the training rows of each fold."""

    name: ClassVar[str]
    needs_estimator: ClassVar[bool] = False
    needs_target: ClassVar[bool] = True
    # Whether it scores on each fold's test rows, and so needs real folds.
    holds_out: ClassVar[bool] = False

    @abstractmethod
    def read(self, evaluator: Evaluator, subset: Subset) -> Plan[Measurement]: ...

    @property
    def minds_duplicates(self) -> bool:
        """Whether repeated rows would fool it, so that resamples must not repeat any."""
        return False

    def for_top(self, n_features: int) -> Self:
        """The same measure, told that only the order of so many features matters."""
        return self

    def count_fits(self, n_features: int) -> int:
        """The work per fold, for the progress bar."""
        return 1


class TrainingRows:
    """A fold's training rows as numbers, without those of weight zero."""

    def __init__(self, problem: Problem, fold: int) -> None:
        self.problem, self.fold = problem, fold
        data, rows = problem.data, problem.folds[fold].train
        self.rows: Indices = rows if data.weights is None else rows[data.weights[rows] > 0]
        weights = None if data.weights is None else data.weights[self.rows]
        # With mean 1, so that tests count rows.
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
    # Whether it is a few sums, over which sparse columns stay sparse.
    is_sums: ClassVar[bool] = False
    _CELLS_PER_JOB: ClassVar[int] = 2 << 20

    @abstractmethod
    def compute(self, rows: TrainingRows, subset: Subset) -> dict[str, Any]:
        """Return "importance", other columns by feature, and optionally "tables"."""

    def adds_up(self, problem: Problem) -> bool:
        """Whether means and cross-products are all that it needs."""
        return False

    def read(self, evaluator: Evaluator, subset: Subset) -> Plan[Measurement]:
        problem = evaluator.problem
        width = self._features_per_job(problem.data.table) if self.is_univariate else len(subset)
        blocks = [subset[start : start + width] for start in range(0, len(subset), width)]
        places = [(fold, at) for fold in evaluator.folds for at in range(len(blocks))]
        kind = JobKind(self.name, "either", problem.timing_key)
        rows: list[Any] = [None] * len(problem.folds)
        if not self.is_univariate:
            rows = yield from stand_ins(evaluator, self, self.adds_up(problem))
        jobs = [
            Job(
                kind,
                partial(self._on_fold, problem, fold, blocks[at], rows[fold]),
                len(blocks[at]),
                at == 0,
            )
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
        if table.is_streamed:
            return 1
        if not self.is_sums:
            return max(self._CELLS_PER_JOB // table.n_rows, 1)
        # Each job has work to do on the target too, which would outweigh a few columns.
        return max(int(5 * self._CELLS_PER_JOB / (1 + table.n_rows * table.density)), 1)

    def _on_fold(self, problem: Problem, fold: int, subset: Subset, rows: Any) -> dict[str, Any]:
        return self.compute(rows or TrainingRows(problem, fold), subset)


def stand_ins(evaluator: Evaluator, measure: Measure, adds_up: bool) -> Plan[list[Any]]:
    """By fold: compressed rows for a streamed table, and None for one that workers hold."""
    problem = evaluator.problem
    table = problem.data.table.lazy
    if not table.is_streamed:
        return [None] * len(problem.folds)
    what = f"the {measure.name!r} measure, with this target and these options,"
    if not adds_up:
        raise table.refusal(what.capitalize())
    return (yield from evaluator.compressed(what))
