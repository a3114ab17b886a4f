"""How much each feature matters, and how sure that is."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dfeatsel.core.arrays import Floats, Indices

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_KEYS = ("importances_mean", "importances_std", "importances")


def rank_order(importances: Floats) -> Indices:
    """Positions from most to least important. Rounding never decides: the earlier comes first."""
    finite = np.abs(importances[np.isfinite(importances)])
    order = np.argsort(-importances, kind="stable")
    with np.errstate(invalid="ignore"):
        gaps = -np.diff(importances[order])
    margins = 1e-9 * np.abs(importances[order][1:]) + 1e-14 * finite.max(initial=0)
    ties = np.append(0, np.cumsum(~(gaps <= margins)))[: len(order)]
    return order[np.lexsort((order, ties))]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Importances:
    """Feature importances as plain values. Arrays are in input order, as in scikit-learn.

    Attributes
    ----------
    importances : ndarray of shape (n_features, n_samples)
        One value per fold and repeat, or per bootstrap sample.
    importances_mean, importances_std : ndarray of shape (n_features,)
    features : list
        The names of the columns and groups.
    tables : dict of DataFrame
        "explained_variance" for PCA, and "lasso_path" for the lasso.
    method, scoring, folds, engine, seed
        How it was measured.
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
        return _by_feature(np.nanmean, self.importances)

    @property
    def importances_std(self) -> Floats:
        return _by_feature(np.nanstd, self.importances)

    def __getitem__(self, key: str) -> Floats:
        if key not in _KEYS:
            raise KeyError(key)
        return getattr(self, key)

    def __contains__(self, key: str) -> bool:
        return key in _KEYS

    def keys(self) -> tuple[str, ...]:
        return _KEYS

    def to_frame(self, confidence: float = 0.95) -> pd.DataFrame:
        """One row per feature, the most important first.

        After a bootstrap it has the percentile interval of the importance (`ci_low`, `ci_high`)
        and of the rank (`rank_low`, `rank_high`), and the rank's mean and standard deviation.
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

    def plot(
        self, kind: str = "bar", *, top: int | None = None, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw "bar", "box" or "cumulative"; or the method's "lasso_path" or "explained_variance".

        `top` is how many features are named: by default 25, or 8 on the lasso path.
        """
        from dfeatsel.render.plots.kinds import importance_unit, plot_importances

        table = self.to_frame()
        samples = pd.DataFrame(self.importances[rank_order(self.importances_mean)], table.index)
        unit = importance_unit(self.method, self.scoring)
        return plot_importances(table, samples, self.tables, unit, kind, top, ax)

    @property
    def title(self) -> str:
        unit = f", as {self.scoring} lost" if self.scoring else ""
        return f"Importance by {self.method}{unit}"

    def __repr__(self) -> str:
        return (
            f"{self.title}\n{self.to_frame().to_string(max_rows=30, float_format='{:.4g}'.format)}"
        )

    def _repr_html_(self) -> str:
        from dfeatsel.render.notebook import frame_html

        return frame_html(self.title, self.to_frame())


def _by_feature(statistic: Any, values: Floats, *arguments: Any) -> Floats:
    with warnings.catch_warnings():
        # A feature with no value gives NaN, which says so by itself.
        warnings.simplefilter("ignore", RuntimeWarning)
        return statistic(values, *arguments, axis=1)
