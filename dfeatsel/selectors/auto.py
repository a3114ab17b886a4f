"""The default method: the fewest features that keep the score."""

import math
from typing import Any

import pandas as pd

from dfeatsel.core.docstrings import documented
from dfeatsel.core.options import is_number, require, require_choice
from dfeatsel.core.plans import Plan
from dfeatsel.data.dataset import Dataset
from dfeatsel.data.features import Features
from dfeatsel.evaluation.context import Context
from dfeatsel.evaluation.evaluator import Evaluator
from dfeatsel.scoring import metrics
from dfeatsel.scoring.scorer import classifies
from dfeatsel.search.auto import result_tables
from dfeatsel.search.auto.estimators import BoostedTreesClassifier, BoostedTreesRegressor
from dfeatsel.search.auto.goal import Goal
from dfeatsel.search.auto.search import AutoSearch
from dfeatsel.search.auto.survey import plan_folds, read_contents, useless_features
from dfeatsel.search.auto.trials import SCREENING_ROWS
from dfeatsel.search.base import SearchOutcome
from dfeatsel.selectors.base import Selector
from dfeatsel.selectors.reporting import Selection, by_feature
from dfeatsel.selectors.sizes import size_range

_FEWEST_ROWS = 10


@documented
class AutoSelector(Selector):
    """Find the smallest set of features whose held-out score is within `max_loss` of the best.

    Boosted trees drop features in rounds. They take numbers, text, categories of any size, dates
    and missing values as they are. Every split respects groups and time order, and keeps repeated
    rows together. Nothing is selected unless some set clearly beats no features.

    Parameters
    ----------
    estimator : estimator or pipeline, optional
        The model that decides the size and has the last word. By default the trees do.
    max_loss : float, optional
        The largest drop in score to accept for a smaller set, in the metric's units. By default
        0.5% of what the best set gains over no features, with allowance for noise.
    n_features_to_select : int, float or (min, max), optional
        The best set of this count or share, or bounds on the size.
    task : "classification" or "regression", optional
        By default it follows from the estimator, the metric or the target.
    scoring : str or callable, optional
        By default the estimator's own score, and for the trees R2 or the log loss.
    cv : int, splitter or iterable of (train, test), optional
        By default four shuffled folds, of which only two are used above 10,000 rows. With `times`
        in `fit`, or a splitter such as `TimeSeriesSplit`, the later folds in time order decide.
    gap : int, str or timedelta, default=0
        With `times`, the rows or the time left unused between training and scoring.

    Attributes
    ----------
    max_loss_ : float
        The `max_loss` that was used.
    reasons_ : DataFrame
        By feature: why it was kept or dropped and, for a copy, the feature that stands in for it.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(2000, n_features=50, random_state=0)
    >>> AutoSelector(random_state=0).fit(X, y).result_.selected
    ['x0', 'x1', 'x2', 'x3', 'x4']
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        max_loss: float | None = None,
        n_features_to_select: Any = None,
        task: str | None = None,
        scoring: Any = None,
        cv: Any = None,
        gap: Any = 0,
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
    def max_loss_(self) -> float:
        return float(self.result_.tables["auto"].loc["max_loss", "value"])

    @property
    def reasons_(self) -> pd.DataFrame:
        return self.result_.tables["reasons"]

    def _select(self, context: Context) -> Plan[Selection]:
        data, features = context.data, context.features
        goal, classify = self._goal(features), self._classifies(data)
        contents = yield from read_contents(data.table)
        useless = useless_features(contents, features)
        if len(useless) == len(features):
            raise ValueError("No column of X varies, so there is nothing to choose from.")
        # A size that is asked for may need copies and constants to fill it.
        useless = {} if len(features) - len(useless) < goal.min_size else useless
        candidates = tuple(feature for feature in range(len(features)) if feature not in useless)
        folds, facts = plan_folds(
            data, contents.row_keys(), self.cv, self.gap, classify, context.seed
        )
        model = BoostedTreesClassifier() if classify else BoostedTreesRegressor()
        own, scoring = None, self.scoring
        if self.estimator is not None:
            own, scoring = context.evaluator(self.estimator, scoring, folds), None
        elif data.params:
            raise ValueError(f"fit got {[*data.params]}, and there is no estimator to take them.")
        trees = context.evaluator(model, scoring or ("neg_log_loss" if classify else "r2"), folds)
        context.coordinator.expect(len(folds) * (8 + 2 * len(candidates).bit_length()))
        search = AutoSearch(goal, facts, trees, own)

        def selection(outcome: SearchOutcome) -> Selection:
            return _selection(context, search, outcome, own, trees, useless)

        def publish() -> None:
            context.publish(lambda: selection(search.outcome("still running")).as_result(context))

        return selection((yield from search.run(candidates, publish)))

    def _goal(self, features: Features) -> Goal:
        max_loss, wanted = self.max_loss, self.n_features_to_select
        is_valid = max_loss is None or (is_number(max_loss) and 0 <= max_loss < math.inf)
        require("max_loss", max_loss, is_valid, "None or a number from 0 up")
        if isinstance(wanted, str) and wanted == "best" and max_loss is None:
            max_loss = 0.0
        return Goal(
            *size_range("auto" if wanted is None else wanted, features), features.fixed, max_loss
        )

    def _classifies(self, data: Dataset) -> bool:
        """Also refuses a table or a target that the search cannot work on."""
        require_choice("task", self.task, None, "classification", "regression")
        if data.table.is_streamed:
            raise data.table.lazy.refusal("AutoSelector")
        if data.y.ndim != 1:
            raise ValueError(f"AutoSelector takes one target, and y has {data.y.shape[1]} columns.")
        if data.table.n_rows < _FEWEST_ROWS:
            raise ValueError(
                f"X has too few rows, n_samples={data.table.n_rows}. AutoSelector needs at least "
                f"{_FEWEST_ROWS} to hold some out."
            )
        is_text = data.y.dtype.kind not in "biuf"
        if self.estimator is not None:
            classify = classifies(self.estimator)
        elif self.task is not None:
            classify = self.task == "classification"
        elif isinstance(self.scoring, str) and not is_text:
            classify = not (self.scoring in metrics.REGRESSION or _names_an_error(self.scoring))
        else:
            classify = data.looks_like_classes()
        if classify:
            data.check_classes()
        elif is_text:
            raise ValueError(f"Regression needs numbers, and y holds text such as {data.y[0]!r}.")
        elif data.y.min() == data.y.max():
            raise ValueError(
                f"y is constant: every row has {data.y[0]}, so there is nothing to predict."
            )
        return classify

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def _names_an_error(scoring: str) -> bool:
    """Whether it is one of scikit-learn's other metrics for numbers."""
    return scoring.endswith(("_error", "_deviance", "_variance", "_error_score"))


def _selection(
    context: Context,
    search: AutoSearch,
    outcome: SearchOutcome,
    own: Evaluator | None,
    trees: Evaluator,
    useless: dict[int, int | None],
) -> Selection:
    problem = trees.problem
    found = {
        "reasons": by_feature(
            context, **result_tables.reasons(search, outcome, context.features, useless)
        ),
        "curve": result_tables.curve(search, outcome),
        "auto": result_tables.facts_of(search, outcome, context.data.table.n_rows),
    }
    method, n_rows = "auto", max(fold.n_train for fold in problem.folds)
    for stage in ("screening", "final"):
        if n_rows > SCREENING_ROWS and (used := found["auto"]["value"][f"{stage} rows"]) < n_rows:
            method += f", {stage} fits on {used:,.0f} of {n_rows:,} training rows"
    folds = problem.folds.description
    if search.left_out:
        found["folds_left_out"] = pd.Series(search.left_out, name="cause").to_frame()
        folds += f", without {len(search.left_out)} that the metric cannot score"
    engine = {} if own else {"engine": "LightGBM", "engine_reason": "the default trees"}
    return Selection(
        method,
        outcome,
        own or trees,
        tables=found,
        history=search.history,
        folds=folds,
        **engine,
    )
