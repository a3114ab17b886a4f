"""Finds columns in which an outlier leaves the other values to the last digits of a prediction."""

import numpy as np
from scipy import sparse

from dfeatsel.core.arrays import Mask
from dfeatsel.data.matrices import as_floats
from dfeatsel.engines.design import Design

_SAMPLE_ROWS = 200
# As a share of the column's range. A normal column gets there with a value 1e7 deviations out.
_TINY_STEP = 1e-9


def dwarfed_columns(design: Design) -> Mask:
    """The columns where nearly all steps between neighbouring values are tiny for the range."""
    parts = [p if sparse.issparse(p) else as_floats(p) for p in (design.train, design.test)]
    ends = [end(axis=0) for part in parts if part.shape[0] for end in (part.min, part.max)]
    ranges = np.ptp(np.vstack([as_floats(end) for end in ends]), axis=0)
    sample = as_floats(parts[0][:: 1 + parts[0].shape[0] // _SAMPLE_ROWS])
    # Without its two ends, where a lone outlier would be.
    steps = np.diff(np.sort(sample, axis=0)[1:-1], axis=0)
    n_steps = (steps > 0).sum(axis=0)
    return (steps > _TINY_STEP * ranges).sum(axis=0) < n_steps / 10
