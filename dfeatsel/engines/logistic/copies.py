"""Finds columns that are copies of one another.

Two subsets that differ only in which copy they hold must tie, so that the earlier column is kept.
The solver may reach them from different starts, and so it solves them more precisely than others.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from dfeatsel.core.arrays import Mask
from dfeatsel.data.matrices import Matrix, as_floats


def columns_with_copy(X: Matrix) -> Mask:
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


def revision(by_fold: Sequence[Mask]) -> str:
    """Version 0.1.0's scores of copies did not tie, so its checkpoints must not supply them."""
    return " with copies" if any(each.any() for each in by_fold) else ""
