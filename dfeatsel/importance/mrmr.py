"""Minimum redundancy, maximum relevance."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from dfeatsel.core.arrays import Floats, Subset
from dfeatsel.core.options import require_choice, require_count
from dfeatsel.core.plans import Job, JobKind, Plan
from dfeatsel.core.ties import Tolerance
from dfeatsel.data.matrices import as_floats
from dfeatsel.data.numeric import orthonormal, ranked, standardised
from dfeatsel.evaluation.evaluator import Evaluator
from dfeatsel.importance.association import FTest, Pearson, Spearman
from dfeatsel.importance.base import Measure, Measurement, TrainingRows
from dfeatsel.importance.chi2 import Chi2
from dfeatsel.importance.mutual_info import MutualInfo
from dfeatsel.problem.problem import Problem

_RELEVANCES = {kind.name: kind for kind in (FTest, Pearson, Spearman, MutualInfo, Chi2)}
# Keeps a chance correlation near zero from blowing up the quotient.
_LEAST_CORRELATION = 0.001


@dataclass(frozen=True)
class MRMR(Measure):
    """Minimum redundancy, maximum relevance.

    Features are picked one by one, each relevant to the target and unlike those picked so far.
    The importance is the place in that order, from 1 for the first down toward 0.

    Parameters
    ----------
    relevance : "f_test", "pearson", "spearman", "mutual_info" or "chi2", default="f_test"
        How a feature's relation to the target is measured.
    redundancy : "pearson" or "spearman", default="pearson"
        The correlation that is averaged over the features picked so far.
    form : "quotient" or "difference", default="quotient"
        Whether relevance is divided by redundancy, or reduced by it.
    n_features : int, default=500
        After so many picks, the rest follow by their score at that point.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from dfeatsel import feature_importance
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> feature_importance(X, y, MRMR()).to_frame().index[:3].tolist()
    ['bmi', 's5', 'bp']
    """

    relevance: str = "f_test"
    redundancy: str = "pearson"
    form: str = "quotient"
    n_features: int = 500
    name: ClassVar[str] = "mrmr"

    def __post_init__(self) -> None:
        require_choice("relevance", self.relevance, *_RELEVANCES)
        require_choice("redundancy", self.redundancy, "pearson", "spearman")
        require_choice("form", self.form, "quotient", "difference")
        require_count("n_features", self.n_features)

    @property
    def needs_distinct_rows(self) -> bool:
        return _RELEVANCES[self.relevance]().needs_distinct_rows

    def for_top(self, n_features: int) -> Self:
        return replace(self, n_features=max(n_features, 1))

    def read(self, evaluator: Evaluator, subset: Subset) -> Plan[Measurement]:
        problem, folds = evaluator.problem, evaluator.folds
        rows = yield from evaluator.compressed(self._description, self.redundancy == "pearson")
        relevance = (yield from _RELEVANCES[self.relevance]().read(evaluator, subset)).values
        kind = JobKind(self.name, "threads", problem.timing_key)
        jobs = [
            Job(kind, partial(self._order, problem, fold, subset, relevance[:, at], rows[fold]))
            for at, fold in enumerate(folds)
        ]
        values = yield from evaluator.compute((self, subset, problem.seed), jobs, folds)
        return Measurement(np.array(values).T, {"relevance": relevance[:, 0]}, engine="direct")

    def _order(
        self, problem: Problem, fold: int, subset: Subset, relevance: Floats, rows: Any
    ) -> Floats:
        rows = rows or TrainingRows(problem, fold)
        columns = rows.take(subset)
        values = as_floats(columns.values)
        is_ranked = self.redundancy == "spearman"
        values = standardised(ranked(values, rows.weights) if is_ranked else values, rows.weights)
        for feature in np.flatnonzero(np.diff(columns.bounds) > 1).tolist():
            block = values[:, columns.of(feature)]
            basis = orthonormal(block)
            block[:] = np.pad(basis, ((0, 0), (0, block.shape[1] - basis.shape[1])))
        dimensions = columns.sum_by_feature(np.asarray(values.any(axis=0), int))

        # Constant features are never picked. Only the picked features' correlations are needed.
        is_left = dimensions > 0
        order: list[int] = []
        scores, redundancy = relevance, np.zeros(len(subset))
        while is_left.any() and len(order) < self.n_features:
            pick = Tolerance(1e-10, 0.0).best(np.where(is_left, scores, -np.inf))[0]
            is_left[pick] = False
            order.append(pick)
            cosines = values.T @ values[:, columns.of(pick)]
            shared = columns.sum_by_feature(np.square(cosines).sum(axis=1))
            correlation = np.sqrt(shared / np.clip(dimensions, 1, dimensions[pick]))
            redundancy += np.maximum(correlation, _LEAST_CORRELATION)
            mean = redundancy / len(order)
            scores = relevance / mean if self.form == "quotient" else relevance - mean
            # A copy of a picked feature adds nothing, however relevant it is.
            is_copy = (correlation > 1 - 1e-9) & (dimensions <= dimensions[pick])
            relevance = np.where(is_copy, 0, relevance)
            scores = np.where(relevance > 0, scores, -1 - mean)
        rest = np.flatnonzero(is_left)
        order += rest[np.argsort(-scores[rest], kind="stable")].tolist()
        importance = np.zeros(len(subset))
        importance[order] = 1 - np.arange(len(order)) / len(subset)
        return importance
