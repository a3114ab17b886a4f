"""How rankings compare, and what a selection earns on rows that it never saw."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dfeatsel.core.arrays import Floats
from dfeatsel.core.options import require_count
from dfeatsel.results.selection import standard_error

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The held-out score of each method's top features.

    Attributes
    ----------
    scores : DataFrame
        One row per method and size: `method`, `n_features`, `mean_score`, `std_error`.
    baseline_score : float
        The score with no features.
    """

    scores: pd.DataFrame
    baseline_score: float
    scoring: str
    folds: str
    seed: int

    def to_frame(self) -> pd.DataFrame:
        """Mean scores, with a row per size and a column per method."""
        table = self.scores.pivot(index="n_features", columns="method", values="mean_score")
        return table[self.scores["method"].unique()]

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw each method's score against the number of features."""
        from dfeatsel.render.plots.curves import comparison

        return comparison(self.scores, self.baseline_score, self.scoring, ax)

    @property
    def title(self) -> str:
        return f"Held-out {self.scoring} of each method's top features"

    def __repr__(self) -> str:
        return f"{self.title}\n{self.to_frame().to_string(float_format='{:.4g}'.format)}"

    def _repr_html_(self) -> str:
        from dfeatsel.render.notebook import frame_html

        return frame_html(self.title, self.to_frame())


@dataclass(frozen=True, eq=False, repr=False)
class NestedScore:
    """Selection and fitting are repeated in each training fold, so these scores are honest.

    Attributes
    ----------
    scores : ndarray
        By fold.
    picks : DataFrame of bool
        Columns of X by folds.
    baseline_score : float
        The score with no features.
    """

    scores: Floats
    picks: pd.DataFrame
    baseline_score: float
    scoring: str
    folds: str
    seed: int

    @property
    def mean(self) -> float:
        return float(self.scores.mean())

    @property
    def std_error(self) -> float:
        return standard_error(self.scores)

    @property
    def selected(self) -> list[list[Hashable]]:
        """The columns picked in each fold."""
        return [self.picks.index[picked].tolist() for _, picked in self.picks.items()]

    @property
    def frequencies(self) -> pd.Series:
        """The share of folds that picked each column, the most frequent first."""
        return self.picks.mean(axis=1).sort_values(ascending=False, kind="stable")

    @property
    def stability(self) -> float:
        """1 if all folds pick the same columns, and near 0 if they agree no more than chance."""
        share = self.picks.to_numpy().mean()
        spread = self.picks.var(axis=1, ddof=1).mean()
        return 1.0 if share in (0, 1) else float(1 - spread / (share * (1 - share)))

    def plot(self, *, top: int | None = None, ax: "Axes | None" = None) -> "Axes":
        """Draw the share of folds that picked each of the `top` columns, by default 25."""
        from dfeatsel.render.plots.bars import frequencies
        from dfeatsel.render.plots.kinds import TOP_ROWS

        require_count("top", top, optional=True)
        return frequencies(self.frequencies, None, "folds", top or TOP_ROWS, ax)

    def __repr__(self) -> str:
        return (
            f"{self.scoring} on rows that the selection never saw: {self.mean:.4g} "
            f"± {self.std_error:.2g} (no features: {self.baseline_score:.4g})\n"
            f"Columns picked per fold: {np.asarray(self.picks.sum()).tolist()}, "
            f"stability {self.stability:.2f}"
        )
