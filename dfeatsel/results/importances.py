"""How much each feature matters, and how sure that is."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dfeatsel.core.arrays import Floats
from dfeatsel.core.docstrings import documented
from dfeatsel.core.ties import rank_order

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_KEYS = ("importances_mean", "importances_std", "importances")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Importances:
    """Feature importances as plain values. Arrays are in input order, as in scikit-learn.

    Attributes
    ----------
    importances : ndarray of shape (n_features, n_samples)
        One value per fold and repeat, or per bootstrap sample.
    features : list
        The names of the columns and groups.
    is_bootstrap : bool
        Whether the values come from resamples.
    columns : dict of ndarray
        Further statistics by feature, such as "p_value". `to_frame` shows them.
    tables : dict of DataFrame
        "explained_variance" for PCA, and "lasso_path" for the lasso.
    method, engine : str
        The measure, and how it was computed.
    scoring, folds : str
        The metric, and how the rows were split.
    seed : int
        The root seed. Pass it as `random_state` to repeat the run.
    n_computed, n_reused : int
        Evaluations done in this run, and taken from a checkpoint.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from dfeatsel import feature_importance
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> found = feature_importance(X, y, "pearson", n_bootstrap=20, random_state=0)
    >>> found.importances.shape
    (10, 20)
    >>> found.to_frame().columns[:4].tolist()
    ['mean', 'std', 'ci_low', 'ci_high']
    """

    method: str
    features: list[Hashable]
    importances: Floats
    is_bootstrap: bool = False
    columns: dict[str, Floats] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    scoring: str | None
    folds: str
    engine: str
    seed: int
    n_computed: int
    n_reused: int

    @property
    def importances_mean(self) -> Floats:
        """Each feature's mean importance."""
        return _by_feature(np.nanmean, self.importances)

    @property
    def importances_std(self) -> Floats:
        """The standard deviation of each feature's importances."""
        return _by_feature(np.nanstd, self.importances)

    def __getitem__(self, key: str) -> Floats:
        if key not in _KEYS:
            raise KeyError(key)
        return getattr(self, key)

    def __contains__(self, key: str) -> bool:
        return key in _KEYS

    def keys(self) -> tuple[str, ...]:
        """Lets it be read by key, as scikit-learn's result is.

        Returns
        -------
        tuple of str
            The names that `result[name]` takes.
        """
        return _KEYS

    def to_frame(self, confidence: float = 0.95) -> pd.DataFrame:
        """The importances as a table, the most important feature first.

        Parameters
        ----------
        confidence : float, default=0.95
            The level of the intervals, after a bootstrap.

        Returns
        -------
        DataFrame
            `mean`, `std` and the measure's further statistics. After a bootstrap, also the
            percentile interval of the importance (`ci_low`, `ci_high`) and of the rank
            (`rank_low`, `rank_high`), and `rank_mean` and `rank_std`.
        """
        columns: dict[str, Any] = {"mean": self.importances_mean, "std": self.importances_std}
        if self.is_bootstrap:
            tails = [(1 - confidence) / 2, (1 + confidence) / 2]
            ranks = pd.DataFrame(self.importances).rank(ascending=False).to_numpy()
            for prefix, values in (("ci", self.importances), ("rank", ranks)):
                low, high = _by_feature(np.nanquantile, values, tails)
                columns |= {f"{prefix}_low": low, f"{prefix}_high": high}
            columns["rank_mean"] = _by_feature(np.nanmean, ranks)
            columns["rank_std"] = _by_feature(np.nanstd, ranks)
        order = rank_order(columns["mean"])
        index = pd.Index([self.features[at] for at in order], name="feature", tupleize_cols=False)
        return pd.DataFrame({k: v[order] for k, v in (columns | self.columns).items()}, index)

    @documented
    def plot(
        self, kind: str = "bar", *, top: int | None = None, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw the importances.

        Parameters
        ----------
        kind : str, default="bar"
            "bar", "box" or "cumulative"; or the measure's "lasso_path" or "explained_variance".
        top : int, optional
            How many features are named. By default 25, or 8 on the lasso path.

        Returns
        -------
        Axes
            The plot.
        """
        from dfeatsel.render.plots.kinds import importance_unit, plot_importances

        table = self.to_frame()
        samples = pd.DataFrame(self.importances[rank_order(self.importances_mean)], table.index)
        unit = importance_unit(self.method, self.scoring)
        return plot_importances(table, samples, self.tables, unit, kind, top, ax)

    @property
    def title(self) -> str:
        """A heading for its table."""
        unit = f", as {self.scoring} lost" if self.scoring else ""
        return f"Importance by {self.method}{unit}"

    def __repr__(self) -> str:
        table = self.to_frame().to_string(max_rows=30, float_format="{:.4g}".format)
        return f"{self.title}\n{table}"

    def _repr_html_(self) -> str:
        from dfeatsel.render.notebook import frame_html

        return frame_html(self.title, self.to_frame())


def _by_feature(statistic: Any, values: Floats, *arguments: Any) -> Floats:
    with warnings.catch_warnings():
        # A feature with no value gives NaN, which says so by itself.
        warnings.simplefilter("ignore", RuntimeWarning)
        return statistic(values, *arguments, axis=1)
