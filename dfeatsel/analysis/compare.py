"""Which ranking puts the most useful features first?"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from dfeatsel.analysis.running import run_with
from dfeatsel.core.arrays import Floats
from dfeatsel.core.docstrings import documented
from dfeatsel.core.errors import FitError
from dfeatsel.core.options import require, require_count
from dfeatsel.core.plans import Plan, together
from dfeatsel.core.ties import rank_order
from dfeatsel.evaluation.context import Context
from dfeatsel.evaluation.evaluator import Evaluator
from dfeatsel.importance.bound import BoundMeasure
from dfeatsel.importance.names import as_measure
from dfeatsel.results.candidate_scores import STAY
from dfeatsel.results.comparison import Comparison
from dfeatsel.results.selection import standard_error


@documented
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
    times: Any = None,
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

    Features are ranked within each training fold, so the scores are not optimistic.

    Parameters
    ----------
    methods : list or dict of measures
        Names, or objects from `dfeatsel.importance`. A dict's keys label them.
    max_features : int, default=10
        The largest number of features to score.

    Returns
    -------
    Comparison
        The held-out score by method and number of features.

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
        listed = [*map(as_measure, [methods] if isinstance(methods, str) else methods)]
        names = [measure.name for measure in listed]
        methods = {m.name if names.count(m.name) == 1 else repr(m): m for m in listed}
    require("methods", methods, bool(methods), "one measure or more")
    measures = [
        BoundMeasure(as_measure(m).for_top(max_features), estimator, scoring, cv)
        for m in methods.values()
    ]

    def run(context: Context) -> Plan[Comparison]:
        outer = context.evaluator(estimator, scoring, cv)
        n_sizes = min(max_features, len(context.features))
        fits = sum(bound.measure.count_fits(len(context.features)) + n_sizes for bound in measures)
        context.coordinator.expect(fits * len(outer.folds))
        baseline = float((yield from outer.score((), [STAY])).by_fold.mean())
        curves = yield from together(
            _curve(context, outer, bound, fold, n_sizes)
            for bound in measures
            for fold in outer.folds
        )
        rows = [
            (label, size, by_fold.mean(), standard_error(by_fold))
            for label, block in zip(methods, np.split(np.array(curves), len(measures)), strict=True)
            for size, by_fold in enumerate(block.T, start=1)
        ]
        scores = pd.DataFrame(rows, columns=["method", "n_features", "mean_score", "std_error"])
        metric, folds = outer.problem.scorer.name, outer.problem.folds.description
        return Comparison(scores, baseline, metric, folds, context.seed)

    return run_with(locals(), run)


def _curve(
    context: Context, outer: Evaluator, bound: BoundMeasure, fold: int, n_sizes: int
) -> Plan[Floats]:
    everything = tuple(range(len(context.features)))
    measurement = yield from bound.measure.read(bound.within(context, outer, fold), everything)
    order, testing = rank_order(measurement.mean).tolist(), outer.on_folds([fold])
    answers = yield from together(
        testing.score(tuple(sorted(order[:size])), [STAY]) for size in range(1, n_sizes + 1)
    )
    if all(answer.causes for answer in answers):
        raise FitError(f"Every subset failed. {answers[0].causes[0]}")
    return np.array([answer.by_fold[0, 0] for answer in answers])
