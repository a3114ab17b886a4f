"""The cross-validated score of one given set of columns."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

from dfeatsel.core.arrays import Floats
from dfeatsel.core.docstrings import documented
from dfeatsel.core.errors import FitError
from dfeatsel.core.plans import Plan
from dfeatsel.data.dataset import Dataset
from dfeatsel.evaluation.context import Context, run_algorithm
from dfeatsel.evaluation.coordinator import RunOptions
from dfeatsel.results.candidate_scores import STAY


@dataclass(frozen=True)
class SubsetScore:
    """The score in each fold, with the columns and with no features."""

    by_fold: Floats
    baseline_by_fold: Floats

    @property
    def score(self) -> float:
        return float(self.by_fold.mean())

    @property
    def baseline_score(self) -> float:
        return float(self.baseline_by_fold.mean())


@documented
def score_subset(
    estimator: Any,
    X: Any,
    y: Any,
    features: Iterable[Hashable] | None = None,
    *,
    scoring: Any = None,
    cv: Any = 5,
    groups: Any = None,
    sample_weight: Any = None,
    times: Any = None,
    fit_params: dict[str, Any] | None = None,
    feature_groups: Any = None,
    engine: str = "auto",
    **options: Any,
) -> SubsetScore:
    """Cross-validate the estimator on some columns of X, and on none.

    Parameters
    ----------
    features : list, optional
        The columns or groups to fit on. By default all.
    **options : dict
        The fields of `RunOptions`, such as `random_state` and `n_jobs`.

    Returns
    -------
    SubsetScore
        If the columns have no score in some fold, `FitError` is raised with the cause.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import LinearRegression
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> round(score_subset(LinearRegression(), X, y, ["bmi", "s5"]).score, 2)
    0.44
    """

    def run(context: Context) -> Plan[SubsetScore]:
        everything = tuple(range(len(context.features)))
        subset = everything if features is None else context.features.fixed
        evaluator = context.evaluator(estimator, scoring, cv)
        context.coordinator.expect(2 * len(evaluator.folds))
        yield from evaluator.check_memory(len(subset))
        baseline = yield from evaluator.score((), [STAY])
        scores = yield from evaluator.score(subset, [STAY])
        if scores.causes:
            raise FitError(scores.causes[0])
        yield from evaluator.confirm(subset)
        return SubsetScore(scores.by_fold[0], baseline.by_fold[0])

    data = Dataset(X, y, groups, sample_weight, fit_params, times)
    more = {"feature_groups": feature_groups, "fixed_features": features, "engine": engine}
    return run_algorithm(run, data, RunOptions(**options), **more)
