"""The tie rule: values that differ only by rounding are equal, and the earlier one comes first."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dfeatsel.core.arrays import Floats, Indices


@dataclass(frozen=True)
class Tolerance:
    """Compares values of which higher is better. NaN is a failure, and is the worst of all."""

    relative: float
    # What counts as rounding near zero, where a relative tolerance allows nothing.
    absolute: float

    def margin(self, value: Any) -> Any:
        return self.relative * abs(value) + self.absolute

    def beats(self, value: float, other: float) -> bool:
        return not np.isnan(value) and not value <= other + self.margin(other)

    def best(self, values: Floats) -> list[int]:
        """The positions of the values that tie for the highest. Empty if all are NaN."""
        top = np.fmax.reduce(values)
        return np.flatnonzero(values >= top - self.margin(top)).tolist()

    def order(self, values: Floats) -> Indices:
        """Positions from the highest value to the lowest."""
        order = np.argsort(-values, kind="stable")
        with np.errstate(invalid="ignore"):
            is_tied = -np.diff(values[order]) <= self.margin(values[order][1:])
        ranks = np.append(0, np.cumsum(~is_tied))[: len(order)]
        return order[np.lexsort((order, ranks))]


def rank_order(values: Floats) -> Indices:
    """Positions from highest to lowest, for importances and for lists of leading scores.

    Coefficients and estimated scores carry more rounding than the scores that a search steps by,
    so the tolerance is ten times as wide as that of `search.choice.TieRule`.
    """
    largest = np.abs(values[np.isfinite(values)]).max(initial=0)
    return Tolerance(1e-9, 1e-14 * largest).order(values)
