"""Rows in two dimensions, as dots or as densities."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from scipy.ndimage import gaussian_filter

from dfeatsel.render.metrics import number
from dfeatsel.render.plots import canvas
from dfeatsel.render.plots.names import short_names
from dfeatsel.render.plots.variables import Classes, dot_style

_GRID = 160
_ENCLOSED = (0.9, 0.5)


def scatter(points: Any, target: pd.Series | None, has_classes: bool, ax: Axes) -> None:
    x, y = points.T
    style = dot_style(len(points))
    if target is None:
        ax.scatter(x, y, color=canvas.BLUE, **style)
    elif has_classes:
        classes = Classes.of(target)
        # Rare classes go on top, where common ones cannot hide them.
        order = np.argsort(-np.bincount(classes.codes)[classes.codes], kind="stable")
        colours = classes.colours
        ax.scatter(x[order], y[order], c=[colours[code] for code in classes.codes[order]], **style)
        _legend(ax, classes, target)
    else:
        dots = ax.scatter(x, y, c=target.to_numpy(float), cmap="viridis", **style)
        name = short_names([target.name])[0]
        ax.figure.colorbar(dots, ax=ax).set_label(name, **canvas.literal_text(name))


def density(points: Any, target: pd.Series | None, has_classes: bool, ax: Axes) -> None:
    """Outlines around half and nine tenths of each class. A numeric target is cut in thirds."""
    if target is None:
        classes = Classes(np.zeros(len(points), int), [""])
    else:
        classes = Classes.of(target) if has_classes else _thirds(target)
        _legend(ax, classes, target)
    # Far outliers would squeeze all other rows into a few cells.
    low, high = np.quantile(points, [0.005, 0.995], axis=0)
    span = np.where(high > low, high - low, 1)
    edges = np.linspace(low - 0.2 * span, high + 0.2 * span, _GRID + 1).T
    centres = (edges[:, 1:] + edges[:, :-1]) / 2
    for part, colour in zip(classes.split(points), classes.colours, strict=True):
        heights = _smoothed(part, edges)
        if heights.any():
            levels = _levels(heights)
            for level in levels:
                ax.contourf(*centres, heights.T, [level, np.inf], colors=[colour], alpha=0.2)
            ax.contour(*centres, heights.T, levels, colors=[colour], linewidths=1)


def _smoothed(points: Any, edges: Any) -> Any:
    counts = np.histogram2d(points[:, 0], points[:, 1], bins=[*edges])[0]
    # Scott's rule, on a spread that outliers do not inflate.
    spread = np.subtract(*np.quantile(points, [0.84, 0.16], axis=0)) / 2
    cells = spread * len(points) ** (-1 / 6) / (edges[:, 1] - edges[:, 0])
    return gaussian_filter(counts, cells.clip(1.5, _GRID / 22), mode="constant")


def _levels(heights: Any) -> Any:
    falling = np.sort(heights, axis=None)[::-1]
    return np.unique(falling[np.searchsorted(np.cumsum(falling) / falling.sum(), _ENCLOSED)])


def _thirds(target: pd.Series) -> Classes:
    values = target.to_numpy(float)
    cuts = np.quantile(values, [1 / 3, 2 / 3])
    codes = np.unique(np.searchsorted(cuts, values), return_inverse=True)[1]
    parts = (values[codes == code] for code in range(codes.max() + 1))
    return Classes(codes, [f"{number(part.min())} to {number(part.max())}" for part in parts])


def _legend(ax: Axes, classes: Classes, target: pd.Series) -> None:
    patches = [Patch(color=colour) for colour in classes.colours]
    canvas.legend(ax, patches, short_names(classes.names, 20), True, target.name)
