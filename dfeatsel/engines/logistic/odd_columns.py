"""Finds the columns on which the solver's usual precision is not enough.

Beside a huge outlier, predictions for the other rows differ only in their last digits. An AUC
depends on those digits, which only a refit reproduces.

Two subsets that differ only in which copy of a column they hold must tie, so that the earlier
column is kept. The solver may reach them from different starts, so it solves them more precisely.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from dfeatsel.core.arrays import Mask
from dfeatsel.data.matrices import Matrix, as_floats
from dfeatsel.engines.linear.moments import Moments
from dfeatsel.problem.fold_data import FoldData

_SAMPLE_ROWS = 200
# As a share of the column's range. A normal column needs a value 1e7 deviations out to get there.
_TINY_STEP = 1e-9
# Between the variances of training and test rows: a million times the standard deviation.
_HUGE_RATIO = 1e12


def outliers_by_values(design: FoldData) -> Mask:
    """The columns where nearly all steps between neighbouring values are tiny for the range."""
    parts = [p if sparse.issparse(p) else as_floats(p) for p in (design.train, design.test)]
    ends: Any = [end(axis=0) for part in parts if part.shape[0] for end in (part.min, part.max)]
    ends = np.vstack([as_floats(end) for end in ends])
    ranges, in_training = np.ptp(ends, axis=0), ends[1] - ends[0]
    sample = as_floats(parts[0][:: 1 + parts[0].shape[0] // _SAMPLE_ROWS])
    # The smallest and largest values are left out, since a lone outlier would be one of them.
    steps = np.diff(np.sort(sample, axis=0)[1:-1], axis=0)
    are_tiny = (steps > _TINY_STEP * ranges).sum(axis=0) < (steps > 0).sum(axis=0) / 10
    # The sample may show no step at all of a column that is nearly constant.
    return are_tiny | ((in_training > 0) & (in_training < 100 * _TINY_STEP * ranges))


def outliers_by_moments(train: Moments, test: Moments) -> Mask:
    """For a streamed table: the columns with such an outlier in either training or test rows."""
    variances = train.products.diagonal() / train.weight
    in_test = (test.about(train.mean).diagonal() > _HUGE_RATIO * variances) & (variances > 0)
    test_squares = test.products.diagonal()
    in_train = (variances * test.weight > _HUGE_RATIO * test_squares) & (test_squares > 0)
    return (in_test | in_train)[:-1]


def copies(X: Matrix) -> Mask:
    """Compares a random weighted sum of each column. Columns of zeros change no model, and do
    not count."""
    weights = np.random.default_rng(0).standard_normal(X.shape[0])
    sums = weights @ (X if sparse.issparse(X) else as_floats(X))
    order = sums.argsort()
    # A matrix product may round equal columns differently.
    equals_next = np.diff(sums[order]) < 1e-11 * np.abs(sums[order][1:])
    has_copy = np.zeros(len(sums), bool)
    has_copy[order[:-1][equals_next]] = has_copy[order[1:][equals_next]] = True
    return has_copy


def revision(has_outlier: Sequence[Mask], has_copy: Sequence[Mask]) -> str:
    """Version 0.1.0 scored such columns wrongly, so its checkpoints must not supply scores."""
    kinds = {" with outliers": has_outlier, " with copies": has_copy}
    return "".join(name for name, by_fold in kinds.items() if any(map(np.any, by_fold)))
