"""Finds columns in which an outlier leaves the other values to the last digits of a prediction."""

from typing import Any

import numpy as np
from scipy import sparse

from dfeatsel.core.arrays import Mask
from dfeatsel.data.matrices import as_floats
from dfeatsel.problem.fold_data import FoldData

_SAMPLE_ROWS = 200
# As a share of the column's range. A normal column gets there with a value 1e7 deviations out.
_TINY_STEP = 1e-9


def dwarfed_columns(fold_data: FoldData) -> Mask:
    """The columns where nearly all steps between neighbouring values are tiny for the range."""
    parts = [p if sparse.issparse(p) else as_floats(p) for p in (fold_data.train, fold_data.test)]
    ends: Any = [end(axis=0) for part in parts if part.shape[0] for end in (part.min, part.max)]
    ends = np.vstack([as_floats(end) for end in ends])
    ranges, in_training = np.ptp(ends, axis=0), ends[1] - ends[0]
    sample = as_floats(parts[0][:: 1 + parts[0].shape[0] // _SAMPLE_ROWS])
    # Without its two ends, where a lone outlier would be.
    steps = np.diff(np.sort(sample, axis=0)[1:-1], axis=0)
    are_tiny = (steps > _TINY_STEP * ranges).sum(axis=0) < (steps > 0).sum(axis=0) / 10
    # The sample may show no step at all of a column that is nearly constant.
    return are_tiny | ((in_training > 0) & (in_training < 100 * _TINY_STEP * ranges))
