"""Best subset selection."""

from typing import Any

import pandas as pd

from dfeatsel.core.options import require_count
from dfeatsel.core.plans import Plan
from dfeatsel.evaluation.context import Context
from dfeatsel.results.selection import SelectionResult, standard_error
from dfeatsel.search.exhaustive import Exhaustive, refuse_too_many
from dfeatsel.selectors.base import Selector
from dfeatsel.selectors.reporting import make_result, publisher


class ExhaustiveFeatureSelector(Selector):
    """Score every subset by cross-validation.

    It refuses more than ten million subsets, or a billion for least squares and ridge on up to
    62 features.

    Parameters
    ----------
    estimator : estimator or pipeline
    min_features : int, default=0
        With 0, keeping nothing is one of the candidates.
    max_features : int, optional
        By default all. A group counts as one feature, and fixed features count.
    n_best : int, default=10
        How many subsets `best_subsets_` lists.

    The other parameters are as for `SequentialFeatureSelector`.

    Attributes
    ----------
    result_ : SelectionResult
        Its `path` has the best subset of each size.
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

    def _select(self, context: Context) -> Plan[SelectionResult]:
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
        refuse_too_many(len(features), len(features.fixed), least, most)
        evaluator = context.evaluator(self.estimator, self.scoring, self.cv)
        search = Exhaustive(evaluator, features.fixed, least, most, self.n_best)
        outcome = yield from search.run(publisher(context, "best subset", evaluator))
        yield from evaluator.confirm(outcome.chosen.subset)
        rows = [
            (len(c.subset), tuple(features.labels(c.subset)), c.score, standard_error(c.by_fold))
            for c in search.leaders[: self.n_best]
        ]
        best = pd.DataFrame(rows, columns=["n_features", "features", "mean_score", "std_error"])
        return make_result(
            context, "best subset", outcome, evaluator, tables={"best_subsets": best}
        )
