"""Finds columns that give the target away, alone or as a sum."""

import numpy as np
import pandas as pd

from dfeatsel.core.arrays import Floats
from dfeatsel.core.errors import listed
from dfeatsel.data.numeric import standardised
from dfeatsel.workflow.preparation.columns import is_number
from dfeatsel.workflow.preparation.prepare import Prepared

_FEWEST_ROWS, _MOST_ROWS = 30, 5000
# Shares of the target's variance. Ranks make a quantity easier to explain than classes are.
_ALONE_FOR_CLASSES, _ALONE_FOR_RANKS, _TOGETHER = 0.95, 0.98, 0.9999
_MOST_TERMS = 6


def find_leaks(table: Prepared | None) -> list[list[str]]:
    """Each entry is one column, or a few whose weighted sum is the target."""
    if table is None or len(table.y) < _FEWEST_ROWS:
        return []
    # Shuffled, so that the file's order cannot put like targets side by side.
    sample = table.on_rows(np.random.default_rng(0).permutation(len(table.y))[:_MOST_ROWS])
    X, y = sample.features.X[sample.names], sample.y
    if y.nunique() < 2:
        return []
    target = (y if table.classify else y.rank()).to_numpy(float)
    leaks = [[name] for name in X if _tells_alone(X[name], target, table.classify)]
    numbers = X[[name for name in X if is_number(X[name])]]
    terms = [] if numbers.empty else _exact_sum(numbers, y.to_numpy(float))
    if terms:
        leaks = [terms, *(leak for leak in leaks if leak[0] not in terms)]
    return leaks


def describe_leak(names: list[str]) -> str:
    finding = (
        f"{names[0]!r} alone predicts the target almost perfectly. If it is"
        if len(names) == 1
        else f"a weighted sum of {listed(names)} gives the target almost exactly. If they are"
    )
    return f"Likely leak: {finding} not known at the time of predicting, run again with --drop."


def _tells_alone(column: pd.Series, target: Floats, classify: bool) -> bool:
    """Sorted by a column that determines the target, neighbouring rows have like targets."""
    codes = pd.factorize(column, sort=True)[0]
    ordered = target[np.argsort(codes, kind="stable")]
    if not classify:
        return bool(1 - np.mean(np.diff(ordered) ** 2) / (2 * target.var()) >= _ALONE_FOR_RANKS)
    shares = np.unique(target, return_counts=True)[1] / len(target)
    # Even a perfect column changes class once between each two classes.
    changes = np.count_nonzero(np.diff(ordered)) - (len(shares) - 1)
    return bool(1 - changes / (len(target) * (1 - shares @ shares)) >= _ALONE_FOR_CLASSES)


def _exact_sum(numbers: pd.DataFrame, y: Floats) -> list[str]:
    """Forward least squares, for a few steps."""
    X, target = standardised(numbers.to_numpy(float), None), standardised(y[:, None], None)[:, 0]
    rest, residual, chosen = X.copy(), target, list[int]()
    while residual @ residual > 1 - _TOGETHER:
        lengths = np.einsum("ij,ij->j", rest, rest)
        gains = np.where(lengths > 1e-10, (residual @ rest) ** 2 / np.maximum(lengths, 1e-10), 0)
        if len(chosen) == _MOST_TERMS or not gains.any():
            return []
        chosen.append(int(gains.argmax()))
        direction = rest[:, chosen[-1]] / np.sqrt(lengths[chosen[-1]])
        residual = residual - direction * (direction @ residual)
        rest -= np.outer(direction, direction @ rest)
    weights = np.linalg.lstsq(X[:, chosen], target)[0]
    needed = np.array(chosen)[weights**2 > (1 - _TOGETHER) / _MOST_TERMS]
    return numbers.columns[np.sort(needed)].tolist()
