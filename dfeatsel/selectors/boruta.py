"""All-relevant selection against shuffled shadows."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

from dfeatsel.core.docstrings import documented
from dfeatsel.core.options import require_count, require_fraction
from dfeatsel.core.plans import Plan
from dfeatsel.data.folds import runs_forward
from dfeatsel.evaluation.context import Context
from dfeatsel.importance.bound import BoundMeasure
from dfeatsel.importance.names import as_measure
from dfeatsel.search.base import SearchOutcome
from dfeatsel.search.boruta.iteration import BorutaIteration
from dfeatsel.search.boruta.search import Boruta
from dfeatsel.selectors.base import Selector
from dfeatsel.selectors.reporting import Selection, by_feature


@documented
class BorutaSelector(Selector):
    """Find every feature that carries information, including those that repeat one another.

    Each iteration adds shadows, which are shuffled copies of the features, and notes the features
    that are more important than the best shadow. A binomial test then confirms or rejects them.

    With `groups` or `times` in `fit`, a feature that is alike within groups or moves slowly must
    also beat shadows that do the same. With time order, it must still work in the latest 35% of
    the rows. Of repeated rows, each iteration sees one.

    Parameters
    ----------
    estimator : estimator or pipeline, optional
        By default a small forest of extremely randomised trees, which takes missing values and
        categories of any size. It sees about 10,000 rows at most in each iteration. For any
        model, a rare class is kept while others are thinned, and extreme targets are rescaled.
    method : str or object from `dfeatsel.importance`, default="model"
        The measure of importance.
    alpha : float, default=0.05
        The significance level of the tests.
    max_iter : int, default=100
        The most iterations. Features still undecided then are tentative, and are not selected.
    cv : int or splitter, default=3
        The folds of a measure that holds rows out, such as "permutation". `TimeSplit` or
        `TimeSeriesSplit` also says that the rows are in time order, whatever the measure.

    Attributes
    ----------
    confirmed_, tentative_, rejected_ : list
        The names of the features with each decision.
    decisions_ : DataFrame
        By feature: the decision, its hits and trials, and its mean importance.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(200, 5))
    >>> BorutaSelector(max_iter=16, random_state=0, n_jobs=1).fit(X, X[:, 0] + X[:, 1]).confirmed_
    ['x0', 'x1']
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        method: Any = "model",
        alpha: float = 0.05,
        max_iter: int = 100,
        scoring: Any = None,
        cv: Any = 3,
        n_jobs: int | None = None,
        feature_groups: Any = None,
        fixed_features: Any = None,
        random_state: Any = None,
        engine: str = "auto",
        checkpoint: Any = None,
        max_rows: int | None = None,
        max_time: float | None = None,
        max_fit_time: float | None = None,
        verbose: bool | int | None = None,
    ) -> None:
        self._store(locals())

    @property
    def decisions_(self) -> pd.DataFrame:
        return self.result_.tables["decisions"]

    confirmed_ = property(lambda self: self._decided("confirmed"))
    tentative_ = property(lambda self: self._decided("tentative"))
    rejected_ = property(lambda self: self._decided("rejected"))

    def _decided(self, decision: str) -> list[Any]:
        return self.decisions_.index[self.decisions_["decision"] == decision].tolist()

    def _select(self, context: Context) -> Plan[Selection]:
        require_fraction("alpha", self.alpha)
        require_count("max_iter", self.max_iter)
        estimator, features = self.estimator, context.features
        if estimator is None:
            estimator = _default_forest(context.data.looks_like_classes(), len(features))
        measure = as_measure(self.method)
        bound = BoundMeasure(measure, estimator, self.scoring, self.cv).for_other_rows()
        evaluator = context.evaluator(estimator, self.scoring, context.all_rows)
        search = Boruta(len(features), features.fixed, self.alpha, self.max_iter)
        iteration = BorutaIteration(bound, self.estimator is None, self.engine)
        is_ordered = context.data.times is not None or runs_forward(self.cv)
        reason = yield from search.run(evaluator, iteration, is_ordered)
        unconfirmed = np.where(search.rejected, "rejected", "tentative")
        words = np.where(search.confirmed, "confirmed", unconfirmed)
        means = search.totals / np.maximum(search.trials, 1)
        decisions = by_feature(
            context, decision=words, hits=search.hits, trials=search.trials, mean_importance=means
        )
        outcome = SearchOutcome.unscored(tuple(np.flatnonzero(search.confirmed).tolist()), reason)
        method = f"Boruta by {measure.name}{search.remark}"
        return Selection(method, outcome, tables={"decisions": decisions}, engine="refit")


def _default_forest(classify: bool, n_features: int) -> Any:
    # Many tries per split find interactions, and random cuts favour no kind of column.
    options: dict[str, Any] = {"n_estimators": 24, "max_depth": 10, "min_samples_leaf": 3}
    options["max_features"] = 0.6 if n_features <= 50 else 0.3
    return (ExtraTreesClassifier if classify else ExtraTreesRegressor)(**options)
