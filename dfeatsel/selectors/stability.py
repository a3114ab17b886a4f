"""Stability selection."""

from typing import Any

import numpy as np
import pandas as pd

from dfeatsel.core.docstrings import documented
from dfeatsel.core.errors import OutOfTime
from dfeatsel.core.options import is_number, require, require_count
from dfeatsel.core.plans import Plan, together
from dfeatsel.data.features import Features
from dfeatsel.data.resamples import SamplingUnits
from dfeatsel.data.seeds import Purpose, derive_seed, generator
from dfeatsel.evaluation.context import Context
from dfeatsel.search.base import SearchOutcome
from dfeatsel.selectors.base import Selector
from dfeatsel.selectors.nesting import require_selector, support_of
from dfeatsel.selectors.reporting import Selection, by_feature


@documented
class StabilitySelector(Selector):
    """Run a selector on many halves of the rows, and keep the features that it usually picks.

    Halves come in complementary pairs. They keep the class shares, and `groups` stay whole.
    With `times`, they are made of whole blocks of time.

    Parameters
    ----------
    selector : selector
        One of dfeatsel's or scikit-learn's. The fewer features it picks, the tighter the bound.
    n_resamples : int, default=50
        The number of halves. An odd number is rounded up.
    threshold : float, default=0.75
        Keep features picked at least this often.

    Attributes
    ----------
    frequencies_ : Series
        By column, the share of halves on which it was picked.
    false_pick_bound_ : float
        A bound on the expected number of selected features that are noise:
        q^2 / ((2 * threshold - 1) * p), where the selector picks q of p on average. It assumes
        that noise features are alike, and is infinite for a threshold of 0.5 or less.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from dfeatsel import ImportanceSelector
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> top = ImportanceSelector("pearson", n_features_to_select=2)
    >>> StabilitySelector(top, n_resamples=10, random_state=0).fit(X, y).result_.selected
    ['bmi', 's5']
    """

    def __init__(
        self,
        selector: Any,
        *,
        n_resamples: int = 50,
        threshold: float = 0.75,
        n_jobs: int | None = None,
        random_state: Any = None,
        checkpoint: Any = None,
        max_rows: int | None = None,
        max_time: float | None = None,
        max_fit_time: float | None = None,
        verbose: bool | int | None = None,
    ) -> None:
        self._store(locals())

    @property
    def frequencies_(self) -> pd.Series:
        return self.result_.tables["frequencies"]["frequency"]

    @property
    def false_pick_bound_(self) -> float:
        return float(self.result_.tables["bound"]["false_picks"].fillna(np.inf).iloc[0])

    def _select(self, context: Context) -> Plan[Selection]:
        require_selector("selector", self.selector)
        require_count("n_resamples", self.n_resamples, least=2)
        is_valid = is_number(self.threshold) and 0 < self.threshold <= 1
        require("threshold", self.threshold, is_valid, "a share up to 1.0")
        units = SamplingUnits(context.data, context.data.looks_like_classes(), in_blocks=True)
        pairs = range(-(-self.n_resamples // 2))
        # Run enough pairs at once to keep the workers busy, but few enough to fit their caches.
        step, supports, reason = max(context.coordinator.n_slots // 2, 4), [], "all halves done"
        for first in pairs[::step]:
            batch = [self._pair(context, units, number) for number in pairs[first : first + step]]
            finished = [pair for pair in (yield from together(batch)) if pair is not None]
            supports += [support for pair in finished for support in pair]
            if len(finished) < len(batch):
                reason = "max_time"
                break
        if not supports:
            raise OutOfTime
        frequencies = np.mean(supports, axis=0)
        chosen = tuple(np.flatnonzero(frequencies >= self.threshold - 1e-12).tolist())
        tables = {
            "frequencies": by_feature(context, frequency=frequencies),
            "bound": self._bound(context, frequencies),
        }
        method = f"stability of {type(self.selector).__name__}"
        folds = f"{len(supports)} half-samples"
        outcome = SearchOutcome.unscored(chosen, reason)
        return Selection(method, outcome, tables=tables, folds=folds, engine="the selector's")

    def _pair(self, context: Context, units: SamplingUnits, number: int) -> Plan[Any]:
        """The columns picked on two complementary halves, or None if time ran out."""
        is_drawn = units.share(generator(context.seed, Purpose.RESAMPLE, number), 0.5)
        halves = [context.on_rows(np.flatnonzero(is_drawn == side)) for side in (0, 1)]
        seed = derive_seed(context.seed, Purpose.RESAMPLE, number)
        try:
            answers = yield from together(support_of(self.selector, half, seed) for half in halves)
        except OutOfTime:
            return None
        # A half that used up the selector's own max_time counts, since that is how it selects.
        if context.deadline.has_passed and not all(done for _, done in answers):
            return None
        return [support for support, _ in answers]

    def _bound(self, context: Context, by_column: Any) -> pd.DataFrame:
        groups = getattr(self.selector, "feature_groups", None)
        fixed = getattr(self.selector, "fixed_features", None)
        features = Features(context.data.table, groups, fixed)
        free = [each[0] for at, each in enumerate(features.members) if at not in features.fixed]
        q, margin = by_column[free].sum(), 2 * self.threshold - 1
        bound = q**2 / (margin * max(len(free), 1)) if margin > 0 else np.nan
        return pd.DataFrame({"threshold": [self.threshold], "mean_picks": q, "false_picks": bound})
