"""Finds columns with an outlier so large that the other values look almost equal beside it.

Predictions for the other rows then differ only in their last digits. An AUC depends on those
digits, which only a refit reproduces.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from dfeatsel.core.arrays import Mask
from dfeatsel.data.matrices import as_floats
from dfeatsel.engines.linear.moments import Moments
from dfeatsel.problem.fold_data import FoldData

_SAMPLE_ROWS = 200
# As a share of the column's range. A normal column needs a value 1e7 deviations out to get there.
_TINY_STEP = 1e-9
# Between the variances of training and test rows: a million times the standard deviation.
_HUGE_RATIO = 1e12


def columns_by_values(fold_data: FoldData) -> Mask:
    """The columns where nearly all steps between neighbouring values are tiny for the range."""
    parts = [p if sparse.issparse(p) else as_floats(p) for p in (fold_data.train, fold_data.test)]
    ends: Any = [end(axis=0) for part in parts if part.shape[0] for end in (part.min, part.max)]
    ends = np.vstack([as_floats(end) for end in ends])
    ranges, in_training = np.ptp(ends, axis=0), ends[1] - ends[0]
    sample = as_floats(parts[0][:: 1 + parts[0].shape[0] // _SAMPLE_ROWS])
    # The smallest and largest values are left out, since a lone outlier would be one of them.
    steps = np.diff(np.sort(sample, axis=0)[1:-1], axis=0)
    are_tiny = (steps > _TINY_STEP * ranges).sum(axis=0) < (steps > 0).sum(axis=0) / 10
    # The sample may show no step at all of a column that is nearly constant.
    return are_tiny | ((in_training > 0) & (in_training < 100 * _TINY_STEP * ranges))


def columns_by_moments(train: Moments, test: Moments) -> Mask:
    """For a streamed table: the columns with such an outlier in either training or test rows."""
    variances = train.products.diagonal() / train.weight
    in_test = (test.about(train.mean).diagonal() > _HUGE_RATIO * variances) & (variances > 0)
    test_squares = test.products.diagonal()
    in_train = (variances * test.weight > _HUGE_RATIO * test_squares) & (test_squares > 0)
    return (in_test | in_train)[:-1]


def revision(by_fold: Sequence[Mask]) -> str:
    """Version 0.1.0 scored such columns wrongly, so its checkpoints must not supply scores."""
    return " with outliers" if any(each.any() for each in by_fold) else ""
