"""Stepwise selection by a statistical criterion."""

from typing import Any

import pandas as pd

from dfeatsel.core.docstrings import documented
from dfeatsel.core.options import is_number, require, require_choice
from dfeatsel.core.plans import Plan
from dfeatsel.evaluation.context import Context
from dfeatsel.search.base import SearchOutcome, feature_index
from dfeatsel.search.stepwise import Stepwise
from dfeatsel.selectors.base import Selector
from dfeatsel.selectors.reporting import Selection


@documented
class StepwiseSelector(Selector):
    """Add and drop features of a linear or logistic regression, starting from none.

    A category's dummies, and the columns of a group, are tested together. A missing number counts
    as the column's mean. The p-values take no account of the search that chose them.

    Parameters
    ----------
    criterion : "pvalue", "aic" or "bic"
        P-values are those of the F test or, for the binomial family, the likelihood ratio test.
    p_enter, p_remove : float
        Add a feature below the first, and drop one above the second.
    family : "auto", "gaussian" or "binomial"
        "auto" is binomial if y has two values.

    Attributes
    ----------
    steps_ : DataFrame
        For each step: the feature, the action, its test, and the AIC and BIC after it.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> StepwiseSelector(criterion="bic").fit(X, y).steps_.index[:3].tolist()
    ['bmi', 's5', 'bp']
    """

    def __init__(
        self,
        *,
        criterion: str = "pvalue",
        p_enter: float = 0.01,
        p_remove: float = 0.05,
        family: str = "auto",
        n_jobs: int | None = None,
        feature_groups: Any = None,
        fixed_features: Any = None,
        random_state: Any = None,
        checkpoint: Any = None,
        max_rows: int | None = None,
        max_time: float | None = None,
        verbose: bool | int | None = None,
    ) -> None:
        self._store(locals())

    @property
    def steps_(self) -> pd.DataFrame:
        return self.result_.tables["steps"]

    def _select(self, context: Context) -> Plan[Selection]:
        require_choice("criterion", self.criterion, "pvalue", "aic", "bic")
        require_choice("family", self.family, "auto", "gaussian", "binomial")
        for name, value in (("p_enter", self.p_enter), ("p_remove", self.p_remove)):
            require(name, value, is_number(value) and 0 < value <= 1, "a probability")
        require("p_remove", self.p_remove, self.p_remove >= self.p_enter, "at least p_enter")
        data = context.data
        n_values = len(data.classes) if data.y.ndim == 1 else 0
        binomial = self.family == "binomial" or (self.family == "auto" and n_values == 2)
        is_numeric = data.y.dtype.kind in "biuf"
        if n_values != 2 if binomial else not (is_numeric and n_values):
            raise ValueError(
                f"Unknown label type for StepwiseSelector: y must be one column of numbers, or of "
                f"two classes for family='binomial', and it has {n_values} distinct {data.y.dtype} "
                "values. For more classes, use SequentialFeatureSelector."
            )
        evaluator = context.without_estimator()
        search = Stepwise(evaluator, binomial, self.criterion, self.p_enter, self.p_remove)
        reason = yield from search.run(context.features.fixed)
        index = feature_index(context.features, (feature for feature, _ in search.steps))
        columns = ["action", "statistic", "p_value", "aic", "bic"]
        steps = pd.DataFrame([figures for _, figures in search.steps], index, columns)
        method = f"stepwise by {self.criterion}, {'binomial' if binomial else 'gaussian'}"
        outcome = SearchOutcome.unscored(search.path[-1], reason, search.path)
        return Selection(method, outcome, tables={"steps": steps})
