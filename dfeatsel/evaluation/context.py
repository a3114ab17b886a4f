"""What an algorithm is given: the data, a seed, and evaluators for any estimator."""

import copy
import threading
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from sklearn.dummy import DummyClassifier, DummyRegressor

from dfeatsel.core.arrays import Indices
from dfeatsel.core.errors import SlowEngineWarning
from dfeatsel.core.options import require_choice
from dfeatsel.core.plans import Plan, T
from dfeatsel.data.dataset import Dataset
from dfeatsel.data.features import Features
from dfeatsel.data.folds import NO_FOLDS, Folds
from dfeatsel.data.resamples import sample
from dfeatsel.evaluation.coordinator import Coordinator, RunOptions
from dfeatsel.evaluation.evaluator import Evaluator
from dfeatsel.evaluation.score_cache import EngineRejected, EvaluationCounts
from dfeatsel.problem.model import GuessedClassifier, learns_from_dask
from dfeatsel.problem.problem import Problem
from dfeatsel.results.selection import SelectionResult
from dfeatsel.results.storage import as_json


class Context:
    """One for each selector in a run. `evaluator` gives access to scores and fitted models."""

    def __init__(
        self,
        coordinator: Coordinator,
        data: Dataset,
        seed: int,
        feature_groups: Any = None,
        fixed_features: Any = None,
        engine: str = "auto",
        on_error: str = "raise",
    ) -> None:
        require_choice("engine", engine, "auto", "refit")
        require_choice("on_error", on_error, "raise", "skip")
        self.coordinator, self.data, self.seed = coordinator, data, seed
        self.features = Features(data.table, feature_groups, fixed_features)
        self.evaluation_counts = EvaluationCounts()
        self.deadline = coordinator.deadline
        # Inner selectors with a `max_time` of their own take turns to hold this. Copies share it.
        self.turn = threading.Lock()
        # Only the outermost selector writes its result to the checkpoint.
        self.publishes = False
        self._why_refit = "engine='refit' was asked for" if engine == "refit" else None
        self._skip_errors = on_error == "skip"

    def evaluator(
        self, estimator: Any, scoring: Any, cv: Any, and_all_rows: bool = False
    ) -> Evaluator:
        """`and_all_rows` adds a last fold that trains on every row."""
        if learns_from_dask(estimator):
            self.data.table.stream_for(type(estimator).__name__)
        problem = Problem(self.data, self.features, estimator, scoring, cv, self.seed, and_all_rows)
        score_cache = self.coordinator.score_cache(problem, self._why_refit, self._skip_errors)
        return Evaluator(score_cache, self.evaluation_counts, self.coordinator)

    def without_estimator(self, cv: Any = None, classifies: bool | None = False) -> Evaluator:
        """For a method that fits no estimator, but runs jobs and keeps them in the checkpoint.

        `cv` is by default one fold of all rows. `classifies` says whether the target is a class,
        and None guesses that from its values.
        """
        # Checkpoint keys hash an estimator, and these are the ones that stand for none.
        if classifies is None and self.data.looks_like_classes():
            placeholder = GuessedClassifier()
        else:
            placeholder = DummyClassifier() if classifies else DummyRegressor()
        return self.evaluator(placeholder, None, self.all_rows if cv is None else cv)

    @property
    def all_rows(self) -> Folds:
        """A `cv` of one fold, which trains on every row."""
        return NO_FOLDS.and_all_rows(self.data.table.n_rows)

    def publish(self, result: Callable[[], SelectionResult], is_final: bool = False) -> None:
        """Let others read the best result so far from the checkpoint."""
        if self.publishes:
            self.coordinator.publish(lambda: as_json(replace(result(), history=[])), is_final)

    def on_rows(self, rows: Indices) -> "Context":
        """A copy for an algorithm that must not see the other rows."""
        narrowed = copy.copy(self)
        narrowed.data = self.data.take(rows)
        return narrowed

    def skipping_errors(self) -> "Context":
        lenient = copy.copy(self)
        lenient._skip_errors = True
        return lenient

    def run(self, algorithm: Callable[["Context"], Plan[T]]) -> Plan[T]:
        """Run the algorithm. If a fast engine fails a spot check, run it again by refitting."""
        try:
            return (yield from algorithm(self))
        except EngineRejected as rejection:
            self._why_refit = str(rejection)
        self.evaluation_counts = EvaluationCounts()
        warnings.warn(
            f"{self._why_refit}. So every subset is refitted, which is much slower. Scaling the "
            "columns, as with StandardScaler in a pipeline, usually fixes both model and speed.",
            SlowEngineWarning,
            stacklevel=2,
        )
        return (yield from algorithm(self))


def run_algorithm(
    algorithm: Callable[[Context], Plan[T]], data: Dataset, options: RunOptions, **more: Any
) -> T:
    """Run an algorithm to its end. `more` are further arguments of its `Context`."""
    coordinator = Coordinator(options)

    def make_plan(seed: int) -> Plan[T]:
        context = Context(coordinator, sample(data, options.max_rows, seed), seed, **more)
        return context.run(algorithm)

    return coordinator.run(data, make_plan)
