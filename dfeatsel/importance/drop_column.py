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
    """The held-out score that is lost when the model is fitted again without the feature."""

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
