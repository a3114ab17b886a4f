"""How rankings compare, and what a selection earns on rows that it never saw."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dfeatsel.core.arrays import Floats
from dfeatsel.core.docstrings import documented
from dfeatsel.core.options import require_count
from dfeatsel.results.selection import standard_error

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What `compare` returns: the held-out score of each method's top features.

    Attributes
    ----------
    scores : DataFrame
        One row per method and size: `method`, `n_features`, `mean_score`, `std_error`.
    baseline_score : float
        The score with no features.
    scoring, folds : str
        The metric, and how the rows were split.
    seed : int
        The root seed. Pass it as `random_state` to repeat the run.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import LinearRegression
    >>> from dfeatsel import compare
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> found = compare(X, y, ["pearson"], estimator=LinearRegression(), max_features=2)
    >>> found.scores["mean_score"].round(2).tolist()
    [0.32, 0.44]
    """

    scores: pd.DataFrame
    baseline_score: float
    scoring: str
    folds: str
    seed: int

    def to_frame(self) -> pd.DataFrame:
        """The mean scores as a table.

        Returns
        -------
        DataFrame
            A row per size and a column per method.
        """
        table = self.scores.pivot(index="n_features", columns="method", values="mean_score")
        return table[self.scores["method"].unique()]

    @documented
    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw each method's score against the number of features.

        Returns
        -------
        Axes
            The plot.
        """
        from dfeatsel.render.plots.curves import comparison

        return comparison(self.scores, self.baseline_score, self.scoring, ax)

    @property
    def title(self) -> str:
        """A heading for its table."""
        return f"Held-out {self.scoring} of each method's top features"

    def __repr__(self) -> str:
        return f"{self.title}\n{self.to_frame().to_string(float_format='{:.4g}'.format)}"

    def _repr_html_(self) -> str:
        from dfeatsel.render.notebook import frame_html

        return frame_html(self.title, self.to_frame())


@dataclass(frozen=True, eq=False, repr=False)
class NestedScore:
    """What `nested_score` returns: scores on rows that neither selection nor fitting saw.

    Attributes
    ----------
    scores : ndarray of shape (n_folds,)
        The score of each fold.
    picks : DataFrame of bool
        Whether each column of X was selected, with a column per fold.
    baseline_score : float
        The score with no features.
    scoring, folds : str
        The metric, and how the rows were split.
    seed : int
        The root seed. Pass it as `random_state` to repeat the run.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import LinearRegression
    >>> from dfeatsel import RFE, nested_score
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> found = nested_score(RFE(LinearRegression(), n_features_to_select=2), X, y, cv=3)
    >>> found.picks.sum().tolist()
    [2, 2, 2]
    """

    scores: Floats
    picks: pd.DataFrame
    baseline_score: float
    scoring: str
    folds: str
    seed: int

    @property
    def mean(self) -> float:
        """The mean score over the folds."""
        return float(self.scores.mean())

    @property
    def std_error(self) -> float:
        """The standard error of that mean."""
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

    @documented
    def plot(self, *, top: int | None = None, ax: "Axes | None" = None) -> "Axes":
        """Draw the share of folds that picked each column.

        Parameters
        ----------
        top : int, optional
            How many columns are shown. By default 25.

        Returns
        -------
        Axes
            The plot.
        """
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
