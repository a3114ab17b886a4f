"""Refit without each feature."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from dfeatsel.core.arrays import Subset
from dfeatsel.core.errors import FitError
from dfeatsel.core.plans import Plan
from dfeatsel.evaluation.evaluator import Evaluator
from dfeatsel.importance.base import Measure, Measurement
from dfeatsel.results.candidate_scores import STAY


@dataclass(frozen=True)
class DropColumn(Measure):
    """The held-out score that is lost when the model is fitted again without the feature.

    It costs a fit per feature and fold. Two copies of a column both score zero.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from dfeatsel import feature_importance
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> found = feature_importance(X, y, DropColumn(), estimator=Ridge())
    >>> found.to_frame().index[:2].tolist()
    ['bmi', 's5']
    """

    name: ClassVar[str] = "drop_column"
    needs_estimator: ClassVar[bool] = True
    holds_out: ClassVar[bool] = True

    def count_fits(self, n_features: int) -> int:
        return n_features + 1

    def read(self, evaluator: Evaluator, subset: Subset) -> Plan[Measurement]:
        yield from evaluator.check_memory(len(subset))
        scores = yield from evaluator.score(subset, [STAY, *subset])
        failed = np.isnan(scores.by_fold[0])
        if failed.all() or (failed.any() and not evaluator.problem.folds.are_resamples):
            raise FitError(f"The model with all the features has no score. {scores.causes[0]}")
        return Measurement(scores.by_fold[0] - scores.by_fold[1:])
