"""One feature against the target, for each mix of numbers and categories."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from dfeatsel.render.plots import canvas
from dfeatsel.render.plots.bars import draw_boxes
from dfeatsel.render.plots.names import short_names
from dfeatsel.render.plots.variables import Classes, dot_style

_FEW_VALUES, _MOST_ROWS, _N_BINS = 5, 10, 12


def panels(count: int) -> Any:
    """A flat array of axes in a new figure, two to a row."""
    from matplotlib import pyplot

    n_columns, n_rows = min(count, 2), -(-count // 2)
    size = (9.0, 2.6 * n_rows) if count > 1 else (canvas.WIDTH, canvas.HEIGHT)
    figure = pyplot.figure(figsize=size, layout="constrained")
    return np.array([figure.add_subplot(n_rows, n_columns, at + 1) for at in range(count)])


def against_target(feature: pd.Series, target: pd.Series, has_classes: bool, ax: Axes) -> None:
    canvas.prepared(ax)
    name, target_name = (short_names([side.name], 40)[0] for side in (feature, target))
    # A box says nothing about a column of a few distinct numbers.
    if feature.dtype.kind not in "iufmM" or feature.nunique() <= _FEW_VALUES:
        if has_classes:
            _class_shares(Classes.of(feature, _MOST_ROWS), target, ax)
        else:
            _boxes_by_class(Classes.of(feature, _MOST_ROWS), target.to_numpy(float), ax)
        canvas.label(ax, name, "Share of rows" if has_classes else target_name)
        return
    values = _as_floats(feature)
    if has_classes:
        _boxes_by_class(Classes.of(target, _MOST_ROWS), values, ax)
    else:
        _trend(values, target.to_numpy(float), ax)
    if feature.dtype.kind == "M":
        locator = dates.AutoDateLocator(minticks=2, maxticks=6)
        ax.xaxis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator))
    n_missing = int((~np.isfinite(values)).sum())
    remarks = ["Seconds"] * (feature.dtype.kind == "m")
    remarks += [f"Not shown: {n_missing:,} missing"] * bool(n_missing)
    canvas.label(ax, name, ". ".join(remarks), target_name)


def _as_floats(feature: pd.Series) -> Any:
    if feature.dtype.kind == "M":
        return dates.date2num(feature.dt.tz_localize(None).to_numpy("datetime64[us]"))
    numbers = feature.dt.total_seconds() if feature.dtype.kind == "m" else feature
    return numbers.to_numpy(float, na_value=np.nan)


def _boxes_by_class(classes: Classes, values: Any, ax: Axes) -> None:
    draw_boxes(ax, classes.split(values))
    canvas.name_rows(ax, classes.names, longest=18)


def _class_shares(levels: Classes, target: pd.Series, ax: Axes) -> None:
    classes = Classes.of(target, _MOST_ROWS)
    counts = np.zeros((len(levels.names), len(classes.names)))
    np.add.at(counts, (levels.codes, classes.codes), 1)
    shares = counts / counts.sum(axis=1, keepdims=True)
    starts = np.cumsum(shares, axis=1) - shares
    for code, colour in enumerate(classes.colours):
        ax.barh(range(len(shares)), shares[:, code], 0.72, starts[:, code], color=colour)
    ax.set_xlim(0, 1)
    ax.xaxis.set_major_formatter("{x:.0%}")
    canvas.name_rows(ax, levels.names, longest=18)
    patches = [Patch(color=colour) for colour in classes.colours]
    canvas.legend(ax, patches, short_names(classes.names, 12), True, target.name)


def _trend(values: Any, target: Any, ax: Axes) -> None:
    """The rows, and a line through the target's mean in bins that hold equally many."""
    known = np.isfinite(values)
    values, target = values[known], target[known]
    ax.scatter(values, target, color=canvas.GREY, **dot_style(len(values)))
    if known.any():
        cuts = np.quantile(values, np.linspace(0, 1, _N_BINS + 1)[1:-1])
        bins = values if len(np.unique(values)) <= _N_BINS else np.searchsorted(cuts, values)
        means = pd.DataFrame({"x": values, "y": target}).groupby(bins).mean()
        ax.plot(means["x"], means["y"], color=canvas.BLUE, marker="o", markersize=3.5)
