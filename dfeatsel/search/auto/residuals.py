"""Finds columns that would explain what a model has left unexplained, without fitting another."""

import numpy as np
from scipy import stats

from dfeatsel.core.arrays import Floats
from dfeatsel.data.binning import Codes
from dfeatsel.search.auto.trees import Rows

# The chance that any column of pure noise passes for a find.
_FALSE_FIND = 0.02


def single_effects(columns: list[Codes], rows: Rows, residuals: Floats) -> Floats:
    """Columns x 2: how surprising each one's residual means are, and the share that they explain.

    The surprise is minus the log of a p-value. Both come from sums by bin, which add up over
    any parts of the rows.
    """
    found = np.zeros((len(columns), 2))
    for errors in _centred(residuals, rows.weights).T:
        weighted = errors * rows.weights
        squares, total = np.square(weighted), weighted @ errors
        tests = np.zeros((len(columns), 2, 3))
        for at, column in enumerate(columns):
            codes = column.values.take(rows.at).astype(np.intp)
            sums = np.array([np.bincount(codes, by) for by in (weighted, squares, rows.weights)])
            sums = sums[:, sums[2] > 0]
            # No bin is credited with less than its share of the noise, however few its rows.
            sums[1] = np.maximum(sums[1], sums[2] * (squares.sum() / sums[2].sum()))
            tests[at, 0] = _chi_squared(sums)
            if not column.is_category:
                # A smooth effect shows sooner in a few wide bins.
                quarters = (4 * (sums[2].cumsum() - sums[2] / 2) / sums[2].sum()).astype(np.intp)
                wide = np.array([np.bincount(quarters, each) for each in sums])
                tests[at, 1] = _chi_squared(wide[:, wide[2] > 0])
        chances = stats.chi2.sf(tests[..., 0], np.maximum(tests[..., 1], 1))
        surprise = -np.log(np.maximum(chances, 1e-300)).min(axis=1)
        found = np.maximum(found, np.c_[surprise, tests[..., 2].max(axis=1) / (total or 1)])
    return found


def is_find(surprise: Floats, n_tests: int) -> Floats:
    return surprise > np.log(2 * n_tests / _FALSE_FIND)


def _centred(residuals: Floats, weights: Floats) -> Floats:
    return residuals - np.average(residuals, 0, weights)


def _chi_squared(sums: Floats) -> tuple[float, int, float]:
    """The statistic, its degrees of freedom, and the sum of squares explained beyond chance."""
    totals, noise, weights = sums
    squares = np.square(totals)
    return (
        (squares / np.maximum(noise, 1e-300)).sum(),
        len(totals) - 1,
        ((squares - noise) / weights).sum(),
    )
