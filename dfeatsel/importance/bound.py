"""Binds a measure to the rows that it may learn from."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from dfeatsel.core.options import require_count
from dfeatsel.core.plans import Plan, together
from dfeatsel.data.resamples import make_resamples
from dfeatsel.evaluation.context import Context
from dfeatsel.evaluation.evaluator import Evaluator
from dfeatsel.importance.base import Measure, Measurement
from dfeatsel.problem.cloning import estimators_in
from dfeatsel.results.importances import Importances
from dfeatsel.scoring.scorer import classifies


@dataclass(frozen=True)
class BoundMeasure:
    """A measure, with the estimator, the metric and the folds that it may need."""

    measure: Measure
    estimator: Any = None
    scoring: Any = None
    cv: Any = 5

    def __post_init__(self) -> None:
        if self.measure.needs_estimator and self.estimator is None:
            raise ValueError(f"The {self.measure.name!r} measure needs a model: pass estimator=.")

    def on_all_rows(self, context: Context) -> Evaluator:
        """Cross-validation if the measure holds rows out, and otherwise one fit to every row."""
        return self._evaluator(context, self.cv if self.measure.holds_out else context.all_rows)

    def within(self, context: Context, outer: Evaluator, fold: int) -> Evaluator:
        """An evaluator that cannot see the test rows of one of `outer`'s folds."""
        rows = outer.problem.folds[fold]
        if not self.measure.holds_out:
            return outer.on_folds([fold])
        training = context.on_rows(rows.train) if rows.holds_out else context
        return self._evaluator(training, self.for_other_rows().cv)

    def for_other_rows(self) -> "BoundMeasure":
        """Splits given as row positions do not apply to other rows, so use five folds there."""
        can_split = self.cv is None or np.isscalar(self.cv) or hasattr(self.cv, "split")
        return self if can_split and not hasattr(self.cv, "test_fold") else replace(self, cv=5)

    def expect(self, context: Context, evaluators: list[Evaluator], sizes: Iterable[int]) -> None:
        """Tell the progress bar that each evaluator will measure a subset of each size."""
        n_folds = sum(len(evaluator.folds) for evaluator in evaluators)
        context.coordinator.expect(n_folds * sum(map(self.measure.count_fits, sizes)))

    def importances(self, context: Context, n_bootstrap: int = 0) -> Plan[Importances]:
        """Measure every feature."""
        require_count("n_bootstrap", n_bootstrap, least=0)
        measure, everything = self.measure, tuple(range(len(context.features)))
        evaluators = []
        # A filter's p-values and tables describe the whole table, not a resample.
        if not (n_bootstrap and measure.needs_estimator):
            evaluators.append(self.on_all_rows(context))
        if n_bootstrap:
            model = evaluators[0].problem.model if evaluators else None
            stratifies = model.classifies if model else classifies(self.estimator)
            has_neighbours = measure.needs_estimator and _uses_neighbours(self.estimator)
            repeats = not (measure.needs_distinct_rows or has_neighbours)
            resamples = make_resamples(
                context.data, stratifies, context.seed, n_bootstrap, repeats, measure.holds_out
            )
            evaluators.insert(0, self._evaluator(context, resamples))
        self.expect(context, evaluators, [len(everything)])
        found = yield from together(measure.read(each, everything) for each in evaluators)
        return as_importances(measure, context, evaluators[0], found[0], found[-1], n_bootstrap)

    def _evaluator(self, context: Context, cv: Any) -> Evaluator:
        measure = self.measure
        if measure.needs_estimator:
            return context.evaluator(self.estimator, self.scoring, cv)
        if measure.needs_target and context.data.y is None:
            raise ValueError(
                f"The {measure.name!r} measure requires y to be passed, but it is None."
            )
        # A filter takes from the estimator only whether the target is a class.
        if self.estimator is not None:
            return context.without_estimator(cv, classifies(self.estimator))
        return context.without_estimator(cv, None if measure.needs_target else False)


def _uses_neighbours(estimator: Any) -> bool:
    modules = (type(part).__module__ for part in estimators_in(estimator))
    return any(module.startswith("sklearn.neighbors") for module in modules)


def as_importances(
    measure: Measure,
    context: Context,
    evaluator: Evaluator,
    measurement: Measurement,
    details: Measurement,
    n_bootstrap: int = 0,
) -> Importances:
    """The importances come from `measurement`, and p-values and tables from `details`."""
    names, values = context.features.names, measurement.values
    if n_bootstrap:
        values = values.reshape(len(names), n_bootstrap, -1).mean(axis=2)
        # A resample with no score, for lack of a rare class, says nothing of any feature.
        values = values[:, ~np.isnan(values).all(axis=0)]
    tables = {title: _as_frame(table, names) for title, table in details.tables.items()}
    return Importances(
        method=measure.name,
        features=names,
        importances=values,
        is_bootstrap=bool(n_bootstrap),
        columns=details.columns,
        tables=tables,
        scoring=evaluator.problem.scorer.name if measure.holds_out else None,
        folds=evaluator.problem.folds.description + context.data.remark,
        engine=measurement.engine or evaluator.score_cache.engine_name,
        seed=context.seed,
        n_computed=context.evaluation_counts.computed,
        n_reused=context.evaluation_counts.reused,
    )


def _as_frame(table: dict[Any, Any], names: list[Any]) -> pd.DataFrame:
    """The first column is the index."""
    frame = pd.DataFrame(table).set_index(next(iter(table)))
    labels = [key if isinstance(key, str) else names[key] for key in frame.columns]
    return frame.set_axis(pd.Index(labels, tupleize_cols=False), axis=1)
