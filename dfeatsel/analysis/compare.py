"""Which ranking puts the most useful features first?"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from dfeatsel.core.arrays import Floats
from dfeatsel.core.errors import FitError
from dfeatsel.core.options import require, require_count
from dfeatsel.core.plans import Plan, together
from dfeatsel.data.dataset import Dataset
from dfeatsel.evaluation.context import Context, run_algorithm
from dfeatsel.evaluation.coordinator import RunOptions
from dfeatsel.evaluation.evaluator import Evaluator
from dfeatsel.importance.bound import BoundMeasure
from dfeatsel.importance.names import as_measure
from dfeatsel.results.candidate_scores import STAY
from dfeatsel.results.comparison import Comparison
from dfeatsel.results.importances import rank_order
from dfeatsel.results.selection import standard_error


def compare(
    X: Any,
    y: Any,
    methods: Any,
    *,
    estimator: Any,
    max_features: int = 10,
    scoring: Any = None,
    cv: Any = 5,
    groups: Any = None,
    sample_weight: Any = None,
    fit_params: dict[str, Any] | None = None,
    feature_groups: Any = None,
    random_state: Any = None,
    engine: str = "auto",
    n_jobs: int | None = None,
    checkpoint: Any = None,
    max_rows: int | None = None,
    max_fit_time: float | None = None,
    verbose: bool | int | None = None,
) -> Comparison:
    """Score the estimator on each method's top 1, 2, ... `max_features` features.

    Features are ranked within each training fold, so the scores are honest. `methods` is a list
    of measures, or a dict of them by label. The other parameters are as for `feature_importance`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> compare(X, y, ["pearson", "mrmr"], estimator=Ridge(), max_features=4).to_frame().shape
    (4, 2)
    """
    require_count("max_features", max_features)
    if not isinstance(methods, Mapping):
        listed = [
            as_measure(method) for method in ([methods] if isinstance(methods, str) else methods)
        ]
        names = [measure.name for measure in listed]
        methods = {m.name if names.count(m.name) == 1 else repr(m): m for m in listed}
    require("methods", methods, bool(methods), "one measure or more")
    gauges = [
        BoundMeasure(as_measure(m).for_top(max_features), estimator, scoring, cv)
        for m in methods.values()
    ]

    def run(context: Context) -> Plan[Comparison]:
        outer = context.evaluator(estimator, scoring, cv)
        n_sizes = min(max_features, len(context.features))
        fits = sum(
            bound_measure.measure.count_fits(len(context.features)) + n_sizes
            for bound_measure in gauges
        )
        context.coordinator.expect(fits * len(outer.folds))
        baseline = float((yield from outer.score((), [STAY])).by_fold.mean())
        curves = yield from together(
            _curve(context, outer, bound_measure, fold, n_sizes)
            for bound_measure in gauges
            for fold in outer.folds
        )
        rows = [
            (label, size, by_fold.mean(), standard_error(by_fold))
            for label, block in zip(methods, np.split(np.array(curves), len(gauges)), strict=True)
            for size, by_fold in enumerate(block.T, start=1)
        ]
        scores = pd.DataFrame(rows, columns=["method", "n_features", "mean_score", "std_error"])
        problem = outer.problem
        return Comparison(
            scores, baseline, problem.scorer.name, problem.folds.description, context.seed
        )

    data = Dataset(X, y, groups, sample_weight, fit_params)
    options = RunOptions(
        random_state,
        n_jobs,
        verbose,
        checkpoint=checkpoint,
        max_fit_time=max_fit_time,
        max_rows=max_rows,
    )
    return run_algorithm(run, data, options, feature_groups=feature_groups, engine=engine)


def _curve(
    context: Context, outer: Evaluator, bound_measure: BoundMeasure, fold: int, n_sizes: int
) -> Plan[Floats]:
    everything = tuple(range(len(context.features)))
    reading = yield from bound_measure.measure.read(
        bound_measure.within(context, outer, fold), everything
    )
    order, testing = rank_order(reading.mean).tolist(), outer.on_folds([fold])
    answers = yield from together(
        testing.score(tuple(sorted(order[:size])), [STAY]) for size in range(1, n_sizes + 1)
    )
    if all(answer.causes for answer in answers):
        raise FitError(f"Every subset failed. {answers[0].causes[0]}")
    return np.array([answer.by_fold[0, 0] for answer in answers])
