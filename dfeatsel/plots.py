"""Plots of a table itself. Results draw themselves, with their `plot` method."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dfeatsel.analysis.embed import require_in_memory, target_series
from dfeatsel.analysis.importance import feature_importance
from dfeatsel.core.docstrings import documented
from dfeatsel.core.options import require, require_choice, require_count
from dfeatsel.core.ties import rank_order
from dfeatsel.data.dataset import Dataset
from dfeatsel.data.features import Features
from dfeatsel.data.matrices import as_floats
from dfeatsel.data.numeric import Numeric, ranked, standardised
from dfeatsel.data.table import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@documented
def plot_correlation(
    X: Any, method: str = "spearman", *, top: int | None = 30, ax: "Axes | None" = None
) -> "Axes":
    """Draw the correlations between columns, with similar columns side by side.

    Parameters
    ----------
    X : DataFrame, array or sparse matrix
        Columns of more than two categories have no correlation, and are left out. A missing
        value counts as its column's mean, which weakens that column's correlations.
    method : "spearman" or "pearson", default="spearman"
        The correlation of ranks, or of the values themselves.
    top : int or None, default=30
        If there are more columns, show those most correlated with another. None shows all,
        without names if there are over 50.

    Returns
    -------
    Axes
        The heat map.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> ax = plot_correlation(load_wine(as_frame=True).data, top=5)
    >>> len(ax.get_yticklabels())
    5
    """
    from dfeatsel.render.plots.correlation import heat_map

    require_choice("method", method, "spearman", "pearson")
    require_count("top", top, least=2, optional=True)
    require_in_memory(X)
    table = Table(X)
    numeric = Numeric.of(table)
    usable = np.flatnonzero(numeric.n_levels <= 2).tolist()
    if len(usable) < 2:
        raise ValueError(f"Correlation needs two numeric columns, and X has {len(usable)}.")
    columns = Numeric.columns_of(table, Features(table), usable, np.arange(table.n_rows), False)
    values = as_floats(columns.values)
    standard = standardised(ranked(values, None) if method == "spearman" else values, None)
    matrix = standard.T @ standard
    shown = rank_order(np.abs(matrix - np.diag(matrix.diagonal())).max(axis=1))[:top]
    shown.sort()
    names = pd.Index([table.names[usable[at]] for at in shown], tupleize_cols=False)
    remarks = []
    if len(shown) < len(usable):
        remarks.append(f"The {len(shown)} most correlated of {len(usable):,} columns")
    if n_left_out := table.n_columns - len(usable):
        remarks.append(f"Columns of categories left out: {n_left_out:,}")
    frame = pd.DataFrame(matrix[np.ix_(shown, shown)], names, names)
    return heat_map(frame, method.capitalize(), "\n".join(remarks), ax)


@documented
def plot_against_target(
    X: Any, y: Any, columns: Any = None, *, top: int = 6, ax: Any = None
) -> Any:
    """Draw columns against the target, one panel each.

    Parameters
    ----------
    X : DataFrame, array or sparse matrix
        The table, in memory.
    columns : name or list of names, optional
        The columns to draw. By default the strongest by the F test.
    top : int, default=6
        How many columns to draw, if neither `columns` nor `ax` says.
    ax : Axes or array of Axes, optional
        One for each column. By default they are drawn in a new figure.

    Returns
    -------
    Axes or array of Axes
        One Axes if `columns` is one name or `ax` is one Axes.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> len(plot_against_target(*load_wine(return_X_y=True, as_frame=True), top=2))
    2
    """
    from dfeatsel.render.plots import relations

    require_count("top", top)
    require_in_memory(X)
    data = Dataset(X, y)
    target, table = target_series(data, y), data.table
    is_one_name = isinstance(columns, Hashable) and columns in table.names
    if columns is None:
        strengths = feature_importance(X, y, "f_test", verbose=False).importances_mean
        positions = rank_order(strengths)[: top if ax is None else np.size(ax)].tolist()
    else:
        is_one_name = is_one_name or np.isscalar(columns)
        positions = [table.position(c, "columns") for c in ([columns] if is_one_name else columns)]
        require("columns", columns, bool(positions), "at least one column")
    axes = relations.panels(len(positions)) if ax is None else np.ravel(ax)
    if len(axes) < len(positions):
        raise ValueError(f"ax holds {len(axes)} axes for {len(positions)} columns. Give one each.")
    for position, panel in zip(positions, axes, strict=False):
        relations.against_target(_column(table, position), target, data.looks_like_classes(), panel)
    return axes[0] if is_one_name or (ax is not None and np.ndim(ax) == 0) else axes


def _column(table: Table, position: int) -> pd.Series:
    values = table.values
    if isinstance(values, pd.DataFrame):
        return values.iloc[:, position].infer_objects()
    column = values[:, [position]]
    cells = as_floats(column) if table.is_numeric else column
    return pd.Series(cells[:, 0], name=table.names[position]).infer_objects()
