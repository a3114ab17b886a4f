"""Finds columns that give the target away, alone or as a sum."""

import numpy as np
import pandas as pd

from dfeatsel.core.arrays import Floats, Indices
from dfeatsel.core.errors import listed
from dfeatsel.data.numeric import standardised
from dfeatsel.engines.linear.forward import ForwardLeastSquares
from dfeatsel.workflow.preparation.columns import of_kinds
from dfeatsel.workflow.preparation.prepare import Prepared
from dfeatsel.workflow.wording import Note

SAMPLE_ROWS = 5000
_FEWEST_ROWS = 30
# Shares of the target's variance. Ranks make a quantity easier to explain than classes are.
_ALONE_FOR_CLASSES, _ALONE_FOR_RANKS, _TOGETHER = 0.95, 0.98, 0.9999
_MOST_TERMS = 6
# On so many rows, of each class, a leak still explains this share. That rules out most columns.
_SCREENING_ROWS, _SUSPECT = 400, 0.3


def find_leaks(sample: Prepared | None) -> list[list[str]]:
    """Each entry is one column, or a few whose weighted sum is the target."""
    if sample is None or len(sample.y) < _FEWEST_ROWS or sample.y.nunique() < 2:
        return []
    X, y, classify = sample.features.X, sample.y, sample.classify
    target = (y if classify else y.rank()).to_numpy(float)
    units = np.arange(len(y)) if sample.groups is None else pd.factorize(sample.groups)[0]
    numbers = of_kinds(X, "f")
    few = (y.groupby(y if classify else np.zeros(len(y))).cumcount() < _SCREENING_ROWS).to_numpy()
    screened = _explained(numbers.to_numpy()[few], target[few], units[few], classify)
    suspects = X.columns.difference(numbers.columns[screened < _SUSPECT], sort=False)
    least = _ALONE_FOR_CLASSES if classify else _ALONE_FOR_RANKS
    leaks = []
    for name in suspects:
        codes = pd.factorize(X[name], sort=True)[0]
        if _explained(codes[:, None], target, units, classify)[0] >= least:
            leaks += [[name]] * (not _follows_time(X[name], sample.times))
    terms = [] if numbers.empty else _exact_sum(numbers, y.to_numpy(float))
    if terms:
        leaks = [terms, *(leak for leak in leaks if leak[0] not in terms)]
    return leaks


def describe_leak(names: list[str]) -> Note:
    if len(names) == 1:
        finding, they = f"{names[0]!r} alone predicts the target almost perfectly", "it is"
    else:
        finding = f"a weighted sum of {listed(names)} gives the target almost exactly"
        they = "they are"
    advice = f"If {they} not known at the time of predicting, run again with --drop."
    return Note(f"Likely leak: {finding}.", "warning", advice)


def _explained(values: Floats, target: Floats, units: Indices, classify: bool) -> Floats:
    """Sorted by a column that determines the target, neighbouring rows have like targets.

    Neighbours from one group do not count, since they are alike whatever the column.
    """
    order = np.argsort(values.T, kind="stable")
    steps, counts = np.diff(target[order]), np.diff(units[order]) != 0
    if classify:
        shares = np.unique(target, return_counts=True)[1] / len(target)
        # Even a perfect column changes class once between each two classes.
        found, by_chance = (counts & (steps != 0)).sum(1) - len(shares) + 1, 1 - shares @ shares
    else:
        found, by_chance = (counts * steps**2).sum(1), 2 * target.var()
    n_pairs = counts.sum(1)
    with np.errstate(all="ignore"):
        return np.where(n_pairs + 1 >= _FEWEST_ROWS, 1 - found / (n_pairs * by_chance), np.nan)


def _follows_time(column: pd.Series, times: pd.Series | None) -> bool:
    """In a series, neighbours in time have like targets. That is no leak."""
    if times is None:
        return False
    in_order = pd.DataFrame({"time": times.array, "value": column.array}).dropna()
    by_time = in_order.groupby("time")["value"].min()
    return by_time.is_monotonic_increasing or by_time.is_monotonic_decreasing


def _exact_sum(numbers: pd.DataFrame, y: Floats) -> list[str]:
    X, target = standardised(numbers.to_numpy(float), None), standardised(y[:, None], None)[:, 0]
    fits, chosen, unexplained = ForwardLeastSquares(np.vstack([target, X.T])), np.empty(0, int), 1.0
    while unexplained > 1 - _TOGETHER:
        if len(chosen) == _MOST_TERMS:
            return []
        by_column, _ = fits.add_each(chosen, np.arange(X.shape[1]))
        chosen, unexplained = np.append(chosen, by_column.argmin()), by_column.min()
    weights = np.linalg.lstsq(X[:, chosen], target)[0]
    return numbers.columns[np.sort(chosen[weights**2 > (1 - _TOGETHER) / _MOST_TERMS])].tolist()
