"""Selection by trying to do without each feature."""

from functools import partial
from typing import Any

import pandas as pd

from dfeatsel.core.options import is_number, require, require_count
from dfeatsel.core.plans import Plan
from dfeatsel.evaluation.context import Context
from dfeatsel.importance.bound import BoundMeasure
from dfeatsel.importance.names import as_measure
from dfeatsel.results.selection import SelectionResult
from dfeatsel.search.pruning import Pruning
from dfeatsel.selectors.base import Selector
from dfeatsel.selectors.reporting import feature_index, make_result


class PruningSelector(Selector):
    """Try dropping the least important feature, and keep the drop unless the score falls.

    Parameters
    ----------
    estimator : estimator or pipeline
    method : str or object from `dfeatsel.importance`, default="permutation"
        What decides the order in which features are tried.
    tol : float, optional
        The fall in CV score that one drop may cause. By default a thousandth of what all the
        features add to the score with none.
    rerank : bool, default=False
        Measure again after each drop.
    patience : int, optional
        Stop after so many refused drops. By default every feature is tried.

    The other parameters are as for `SequentialFeatureSelector`.

    Attributes
    ----------
    result_ : SelectionResult
    score_changes_ : DataFrame
        For each feature tried, in order: the change in score without it, and if it was dropped.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import LinearRegression
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> selector = PruningSelector(LinearRegression(), method="model", tol=0.02).fit(X, y)
    >>> selector.result_.selected
    ['bmi', 'bp', 's5']
    """

    def __init__(
        self,
        estimator: Any,
        *,
        method: Any = "permutation",
        tol: float | None = None,
        rerank: bool = False,
        patience: int | None = None,
        scoring: Any = None,
        cv: Any = 5,
        n_jobs: int | None = None,
        feature_groups: Any = None,
        fixed_features: Any = None,
        random_state: Any = None,
        engine: str = "auto",
        checkpoint: Any = None,
        max_rows: int | None = None,
        max_time: float | None = None,
        max_fit_time: float | None = None,
        on_error: str = "raise",
        verbose: bool | int | None = None,
    ) -> None:
        self._store(locals())

    @property
    def score_changes_(self) -> pd.DataFrame:
        return self.result_.tables["score_changes"]

    def _select(self, context: Context) -> Plan[SelectionResult]:
        require("tol", self.tol, self.tol is None or is_number(self.tol), "None or a number")
        require_count("patience", self.patience, optional=True)
        n_features, measure = len(context.features), as_measure(self.method)
        evaluator = context.evaluator(self.estimator, self.scoring, self.cv)
        bound_measure = BoundMeasure(measure, self.estimator, self.scoring, evaluator.problem.folds)
        reader = bound_measure.on_all_rows(context)
        sizes = range(n_features, 0, -1) if self.rerank else [n_features]
        n_fits = len(reader.folds) * sum(map(measure.count_fits, sizes))
        context.coordinator.expect(n_fits + len(evaluator.folds) * (n_features + 2))
        search = Pruning(n_features, context.features.fixed, self.tol, self.rerank, self.patience)
        outcome = yield from search.run(evaluator.score, partial(measure.read, reader))
        yield from evaluator.confirm(outcome.chosen.subset)
        index = feature_index(context, search.tried)
        changes = pd.DataFrame([*search.tried.values()], index, ["score_change", "dropped"])
        method = f"pruning by {measure.name}"
        return make_result(context, method, outcome, evaluator, tables={"score_changes": changes})
