"""Best subset selection."""

from typing import Any

import pandas as pd

from dfeatsel.core.docstrings import documented
from dfeatsel.core.options import require_count
from dfeatsel.evaluation.context import Context
from dfeatsel.evaluation.evaluator import Evaluator
from dfeatsel.search.exhaustive import Exhaustive
from dfeatsel.selectors.base import SearchSelector


@documented
class ExhaustiveFeatureSelector(SearchSelector):
    """Score every subset by cross-validation.

    It refuses more than ten million subsets, or a billion for least squares and ridge on up to
    62 features.

    Parameters
    ----------
    min_features : int, default=0
        With 0, keeping nothing is one of the candidates.
    max_features : int, optional
        By default all. A group counts as one feature, and fixed features count.
    n_best : int, default=10
        How many subsets `best_subsets_` lists.

    Attributes
    ----------
    result_ : SelectionResult
        The selection and its score. Its `path` has the best subset of each size.
    best_subsets_ : DataFrame
        The best subsets of any size.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import LinearRegression
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> ExhaustiveFeatureSelector(LinearRegression()).fit(X, y).result_.selected
    ['sex', 'bmi', 'bp', 's1', 's2', 's4', 's5']
    """

    def __init__(
        self,
        estimator: Any,
        *,
        min_features: int = 0,
        max_features: int | None = None,
        n_best: int = 10,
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
    def best_subsets_(self) -> pd.DataFrame:
        return self.result_.tables["best_subsets"]

    def _make_search(self, context: Context, evaluator: Evaluator) -> Exhaustive:
        features = context.features
        require_count("min_features", self.min_features, least=0)
        require_count("max_features", self.max_features, optional=True)
        require_count("n_best", self.n_best)
        least = max(self.min_features, len(features.fixed))
        most = min(self.max_features or len(features), len(features))
        if least > most:
            raise ValueError(
                f"No subset is allowed: min_features and fixed_features ask for {least}, and "
                f"max_features and the {len(features)} feature(s) of X allow {most}."
            )
        return Exhaustive(features, evaluator, least, most, self.n_best)
