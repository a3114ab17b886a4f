"""Selection by trying to do without each feature."""

from functools import partial
from typing import Any

import pandas as pd

from dfeatsel.core.docstrings import documented
from dfeatsel.core.options import is_number, require, require_count
from dfeatsel.evaluation.context import Context
from dfeatsel.evaluation.evaluator import Evaluator
from dfeatsel.importance.bound import BoundMeasure
from dfeatsel.importance.names import as_measure
from dfeatsel.search.pruning import Pruning
from dfeatsel.selectors.base import SearchSelector


@documented
class PruningSelector(SearchSelector):
    """Try dropping the least important feature, and keep the drop unless the score falls.

    Parameters
    ----------
    method : str or object from `dfeatsel.importance`, default="permutation"
        What decides the order in which features are tried.
    tol : float, optional
        The fall in CV score that one drop may cause. By default a thousandth of what all the
        features add to the score with none.
    rerank : bool, default=False
        Measure again after each drop.
    patience : int, optional
        Stop after so many refused drops. By default every feature is tried.

    Attributes
    ----------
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

    def _make_search(self, context: Context, evaluator: Evaluator) -> Pruning:
        require("tol", self.tol, self.tol is None or is_number(self.tol), "None or a number")
        require_count("patience", self.patience, optional=True)
        n_features, measure = len(context.features), as_measure(self.method)
        bound = BoundMeasure(measure, self.estimator, self.scoring, evaluator.problem.folds)
        measuring = bound.on_all_rows(context)
        sizes = range(n_features, 0, -1) if self.rerank else [n_features]
        bound.expect(context, [measuring], sizes)
        read = partial(measure.read, measuring)
        return Pruning(context.features, read, measure.name, self.tol, self.rerank, self.patience)
