"""Finds columns that would explain what a model has left unexplained, without fitting another."""

import numpy as np
from scipy import stats

from dfeatsel.core.arrays import Floats, Indices, Mask
from dfeatsel.data.binning import Codes
from dfeatsel.search.auto.trees import WeightedRows

# How many columns of pure noise may pass for significant in one search.
FALSE_FINDS = 0.01
# A smooth effect shows sooner in a few wide bins than in a column's own.
_WIDE_BINS = (3, 8)


def single_effects(columns: list[Codes], rows: WeightedRows, residuals: Floats) -> Floats:
    """Columns x 2: minus the log of a p-value, and the share of the residuals explained.

    Both come from sums of the residuals by bin, which add up over any parts of the rows.
    """
    found = np.zeros((len(columns), 2))
    for errors in (residuals - np.average(residuals, 0, rows.weights)).T:
        weighted = errors * rows.weights
        squares, total = np.square(weighted), weighted @ errors
        tests = np.zeros((len(columns), 1 + len(_WIDE_BINS), 3))
        for at, column in enumerate(columns):
            codes = column.values.take(rows.at).astype(np.intp)
            sums = np.array([np.bincount(codes, by) for by in (weighted, squares, rows.weights)])
            sums = sums[:, sums[2] > 0]
            # No bin is credited with less than its share of the noise, however few its rows.
            sums[1] = np.maximum(sums[1], sums[2] * (squares.sum() / sums[2].sum()))
            tests[at] = _chi_squared(sums)
            for number, n_bins in enumerate(() if column.is_category else _WIDE_BINS):
                starts = np.flatnonzero(np.diff(_wide_bins(sums[2], n_bins), prepend=-1))
                tests[at, number] = _chi_squared(np.add.reduceat(sums, starts, axis=1))
        chances = stats.chi2.sf(tests[..., 0], np.maximum(tests[..., 1], 1))
        neg_log_p = -np.log(np.maximum(chances, 1e-300)).min(axis=1)
        found = np.maximum(found, np.c_[neg_log_p, tests[..., 2].max(axis=1) / (total or 1)])
    return found


def without_effects_of(columns: list[Codes], rows: WeightedRows, residuals: Floats) -> Floats:
    """Take out what the model's own columns still explain, since boosting stops short.

    A near-copy of one of them would otherwise pass for a find.
    """
    residuals = residuals.copy()
    for column in columns:
        if not column.is_category:
            codes = column.values.take(rows.at).astype(np.intp)
            bins = _wide_bins(np.bincount(codes, rows.weights), _WIDE_BINS[-1])[codes]
            weights = np.maximum(np.bincount(bins, rows.weights), 1e-300)
            for errors in residuals.T:
                errors -= (np.bincount(bins, errors * rows.weights) / weights)[bins]
    return residuals


def is_significant(neg_log_p: Floats, n_false: float = FALSE_FINDS) -> Mask:
    """Which tests pass, if about `n_false` of them may do so on pure noise."""
    return neg_log_p > np.log(2 * len(neg_log_p) / n_false)


def _wide_bins(weights: Floats, n_bins: int) -> Indices:
    """For bins with these weights, the wide bin that each falls in."""
    return (n_bins * (weights.cumsum() - weights / 2) / weights.sum()).astype(np.intp)


def _chi_squared(sums: Floats) -> tuple[float, int, float]:
    """The statistic, its degrees of freedom, and the sum of squares explained beyond chance."""
    totals, noise, weights = sums
    squares = np.square(totals)
    statistic = (squares / np.maximum(noise, 1e-300)).sum()
    return statistic, len(totals) - 1, ((squares - noise) / weights).sum()
