"""Recursive elimination: measure, drop the least important, repeat."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from dfeatsel.core.arrays import Floats, Indices, Subset
from dfeatsel.core.plans import Plan
from dfeatsel.core.ties import rank_order
from dfeatsel.importance.base import Measurement

# Gives the importances of a subset's features.
MeasureSubset = Callable[[Subset], Plan[Measurement]]


def most_important_first(subset: Subset, importances: Floats, fixed: Subset) -> list[int]:
    """Fixed features come first, and then those whose importance is NaN: dropping them failed."""
    order = [subset[at] for at in rank_order(np.nan_to_num(importances, nan=np.inf, posinf=np.inf))]
    return [*fixed, *(feature for feature in order if feature not in fixed)]


@dataclass
class Elimination:
    """Its lists grow as it runs, so they hold the completed steps if time runs out."""

    # The sizes to pass through, starting with the number of features.
    sizes: Sequence[int]
    fixed: Subset = ()
    subsets: list[Subset] = field(default_factory=list)
    # Each measured subset's test score, if the fit that measured it gave one, and otherwise NaN.
    scores: list[float] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.subsets.append(tuple(range(self.sizes[0])))

    def run(self, measure: MeasureSubset) -> Plan[None]:
        for size in self.sizes[1:]:
            subset = self.subsets[-1]
            measured = yield from measure(subset)
            self.scores.append(np.nan if measured.scores is None else float(measured.scores[0]))
            kept = most_important_first(subset, measured.mean, self.fixed)[:size]
            self.subsets.append(tuple(sorted(kept)))

    def ranking(self, n_steps: int) -> Indices:
        """By feature after so many steps: 1 if kept, 2 if dropped last, and so on."""
        ranks = np.full(self.sizes[0], n_steps + 2)
        for subset in self.subsets[: n_steps + 1]:
            ranks[list(subset)] -= 1
        return ranks
