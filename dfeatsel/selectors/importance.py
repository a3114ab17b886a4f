"""Selection from one measurement of importance."""

from typing import Any

import numpy as np

from dfeatsel.core.arrays import Floats, Subset
from dfeatsel.core.docstrings import documented
from dfeatsel.core.options import is_integer, is_number, require
from dfeatsel.core.plans import Plan
from dfeatsel.core.ties import rank_order
from dfeatsel.evaluation.context import Context
from dfeatsel.importance.bound import BoundMeasure
from dfeatsel.importance.names import MEASURES, as_measure
from dfeatsel.search.base import SearchOutcome
from dfeatsel.selectors.base import Selector
from dfeatsel.selectors.reporting import Selection
from dfeatsel.selectors.sizes import share_as_count


@documented
class ImportanceSelector(Selector):
    """Measure once, and keep the most important features.

    A feature must pass each of the three limits that is set. With none, it must be above the
    mean.

    Parameters
    ----------
    method : str or object from `dfeatsel.importance`
        The measure of importance.
    estimator : estimator or pipeline, optional
        For the measures that need a model.
    threshold : float, "mean" or "median", optional
        Keep features whose importance is above it.
    n_features_to_select : int or float, optional
        Keep so many, or this share. Fixed features count.
    cumulative : float, optional
        Keep the fewest that hold this share of all positive importance.
    n_bootstrap : int, default=0
        Decide by the mean over so many resamples.

    Attributes
    ----------
    importances_ : DataFrame
        Each feature's importance, as from `Importances.to_frame`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> ImportanceSelector("mrmr", n_features_to_select=2).fit(X, y).result_.selected
    ['bmi', 's5']
    """

    def __init__(
        self,
        method: Any,
        *,
        estimator: Any = None,
        threshold: float | str | None = None,
        n_features_to_select: float | None = None,
        cumulative: float | None = None,
        n_bootstrap: int = 0,
        scoring: Any = None,
        cv: Any = 5,
        n_jobs: int | None = None,
        feature_groups: Any = None,
        fixed_features: Any = None,
        random_state: Any = None,
        engine: str = "auto",
        checkpoint: Any = None,
        max_rows: int | None = None,
        max_fit_time: float | None = None,
        verbose: bool | int | None = None,
    ) -> None:
        self._store(locals())

    @property
    def importances_(self) -> Any:
        return self.result_.tables["importances"]

    def _select(self, context: Context) -> Plan[Selection]:
        most = self._check_limits(len(context.features), len(context.features.fixed))
        measure = as_measure(self.method)
        if self.n_features_to_select is not None:
            measure = measure.for_top(most)
        bound = BoundMeasure(measure, self.estimator, self.scoring, self.cv)
        found = yield from bound.importances(context, self.n_bootstrap)
        subset = self._choose(found.importances_mean, most, context.features.fixed)
        tables = {"importances": found.to_frame(), **found.tables}
        outcome = SearchOutcome.unscored(subset, "measured once")
        facts = {"engine": found.engine, "folds": found.folds, "scoring": found.scoring or ""}
        return Selection(f"top by {measure.name}", outcome, evaluator=None, tables=tables, **facts)

    def _choose(self, importances: Floats, most: int, fixed: Subset) -> Subset:
        order = rank_order(importances)
        ordered, threshold = importances[order], self.threshold
        passes = ~np.isnan(ordered)
        if threshold is None and self.cumulative is None and self.n_features_to_select is None:
            threshold = "mean"
        if isinstance(threshold, str):
            threshold = getattr(np, threshold)(ordered[passes])
        if threshold is not None:
            passes &= ordered > threshold
        if self.cumulative is not None:
            positive = np.fmax(ordered, 0)
            before = np.cumsum(positive) - positive
            passes &= (before < self.cumulative * positive.sum() * (1 - 1e-12)) & (positive > 0)
        others = [feature for feature in order[passes].tolist() if feature not in fixed]
        return tuple(sorted([*fixed, *others][:most]))

    def _check_limits(self, n_features: int, n_fixed: int) -> int:
        """Return the most features that may be kept."""
        threshold, share, count = self.threshold, self.cumulative, self.n_features_to_select
        is_valid = is_number(threshold) or threshold in (None, "mean", "median")
        require("threshold", threshold, is_valid, "a number, 'mean', 'median' or None")
        is_valid = share is None or (is_number(share) and 0 < share <= 1)
        require("cumulative", share, is_valid, "a share up to 1.0 or None")
        if count is None:
            return n_features
        count, least = share_as_count(count, n_features, n_fixed), max(n_fixed, 1)
        is_valid = is_integer(count) and least <= count <= n_features
        allowed = f"a share up to 1.0, or from {least} to the {n_features} feature(s) of X"
        require("n_features_to_select", count, is_valid, allowed)
        return int(count)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        is_name = isinstance(self.method, str) and self.method in MEASURES
        measure = as_measure(self.method) if is_name else self.method
        tags.target_tags.required = getattr(measure, "needs_target", True)
        return tags
