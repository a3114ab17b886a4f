"""The score that a selection earns on rows that it never saw."""

from typing import Any

import numpy as np

from dfeatsel.analysis.running import run_with
from dfeatsel.core.arrays import Mask
from dfeatsel.core.docstrings import documented
from dfeatsel.core.errors import FitError
from dfeatsel.core.plans import Plan, together
from dfeatsel.evaluation.context import Context
from dfeatsel.evaluation.evaluator import Evaluator
from dfeatsel.results.candidate_scores import STAY
from dfeatsel.results.comparison import NestedScore
from dfeatsel.selectors.nesting import require_selector, support_of
from dfeatsel.selectors.reporting import by_feature


@documented
def nested_score(
    selector: Any,
    X: Any,
    y: Any,
    *,
    cv: Any = 5,
    estimator: Any = None,
    scoring: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    times: Any = None,
    fit_params: dict[str, Any] | None = None,
    random_state: Any = None,
    n_jobs: int | None = None,
    checkpoint: Any = None,
    max_rows: int | None = None,
    max_fit_time: float | None = None,
    verbose: bool | int | None = None,
) -> NestedScore:
    """Select and fit on each training fold, and score on its test rows.

    A search's own best score is optimistic, because the search chose by it. This one is not.

    Parameters
    ----------
    selector : selector
        One of dfeatsel's or scikit-learn's. It is never changed.
    estimator : estimator or pipeline, optional
        The model that is scored on the selected columns. By default the selector's own.
    scoring : str or callable, optional
        A scikit-learn metric or scorer. By default the selector's own.

    Returns
    -------
    NestedScore
        The score and the selected columns of each fold.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import LinearRegression
    >>> from dfeatsel import SequentialFeatureSelector
    >>> selector = SequentialFeatureSelector(LinearRegression(), n_features_to_select=2)
    >>> round(nested_score(selector, *load_diabetes(return_X_y=True)).mean, 2)
    0.44
    """
    require_selector("selector", selector)
    own = getattr(selector, "selector", selector)
    estimator = getattr(own, "estimator", None) if estimator is None else estimator
    scoring = getattr(own, "scoring", None) if scoring is None else scoring
    if estimator is None:
        raise ValueError(f"{type(selector).__name__} has no model to score with: pass estimator=.")

    def run(context: Context) -> Plan[NestedScore]:
        outer = context.evaluator(estimator, scoring, cv)
        baseline = float((yield from outer.score((), [STAY])).by_fold.mean())
        answers = yield from together(_in_fold(selector, context, outer, f) for f in outer.folds)
        picks = by_feature(context, **{f"fold {at}": pair[0] for at, pair in enumerate(answers)})
        scores, problem = np.array([score for _, score in answers]), outer.problem
        facts = problem.scorer.name, problem.folds.description, context.seed
        return NestedScore(scores, picks, baseline, *facts)

    return run_with(locals(), run)


def _in_fold(
    selector: Any, context: Context, outer: Evaluator, fold: int
) -> Plan[tuple[Mask, float]]:
    training = context.on_rows(outer.problem.folds[fold].train)
    support, _ = yield from support_of(selector, training, context.seed)
    subset = tuple(np.flatnonzero(support).tolist())
    answer = yield from outer.on_folds([fold]).score(subset, [STAY])
    if answer.causes:
        raise FitError(f"The selected columns have no score. {answer.causes[0]}")
    return support, float(answer.by_fold[0, 0])
