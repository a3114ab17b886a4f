"""The curve of score against size, on which a reader sees what another size would give."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from dfeatsel.render.metrics import Metric, counted
from dfeatsel.render.plots import canvas
from dfeatsel.render.plots.canvas import BLUE, GREEN, INK, RED
from dfeatsel.render.view import SelectionView

# Beyond this size a linear axis would squeeze the small sets, which matter most, into a corner.
_LARGEST_ON_LINEAR_AXIS = 40
# The stages are scored differently, so each has a line of its own.
_STAGES: dict[str, tuple[str, dict[str, Any]]] = {
    "final": ("Best set of each size", {"color": BLUE, "zorder": 3}),
    "screening": (
        "First, rough screening",
        {"color": "#8a949e", "linestyle": "--", "mfc": "white"},
    ),
}


def size_curve(view: SelectionView, ax: Axes | None) -> Axes:
    """Errors are drawn as positive numbers, as the verdict gives them."""
    ax, metric = canvas.prepared(ax), Metric(view.scoring)
    # The score with no features is often so low that it would flatten the rest.
    curve = view.curve[view.curve["n_features"] > 0]
    legend: dict[str, Any] = {}
    if math.isfinite(view.score):
        label = f"Chosen: {counted(view.n_selected, view.unit)}, {metric.shown(view.score)}"
        point = [view.n_selected], [metric.sign * view.score]
        (legend[label],) = ax.plot(*point, "o", color=RED, markersize=9, zorder=4)
        ax.axvline(view.n_selected, color=RED, linewidth=0.8, linestyle=":")
    for stage, (label, style) in _STAGES.items():
        points = curve.loc[curve["stage"] == stage, ["n_features", "mean_score", "std_error"]]
        sizes, scores, errors = points.to_numpy(float).T
        if len(sizes):
            scores, marker = metric.sign * scores, "o" if len(sizes) <= canvas.MOST_MARKERS else ""
            (legend[label],) = ax.plot(sizes, scores, marker=marker, markersize=4, **style)
            if stage == "final":
                ax.vlines(sizes, scores - errors, scores + errors, color=BLUE, alpha=0.3)
    if view.band is not None:
        edges = metric.sign * np.array(view.band)
        legend["Within the limit of the best"] = ax.axhspan(*edges, color=GREEN, alpha=0.25)
    low, high = ax.get_ylim()
    if low <= (baseline := metric.sign * view.baseline_score) <= high:
        legend[f"No {view.unit}s"] = ax.axhline(baseline, color=INK, linewidth=1, linestyle=":")
    canvas.legend(ax, [*legend.values()], [*legend])
    canvas.count_along_x(ax)
    x = f"Number of {view.unit}s"
    if (largest := curve["n_features"].max()) > _LARGEST_ON_LINEAR_AXIS:
        _use_log_axis(ax, int(largest))
        x += " (log scale)"
    title = f"Search score by number of {view.unit}s"
    canvas.label(ax, title, x, f"{metric.title} ({metric.direction})")
    return ax


def _use_log_axis(ax: Axes, largest: int) -> None:
    # Unlike a plain log axis, this one has a place for a selection of nothing.
    ax.set_xscale("symlog", linthresh=1, linscale=0.3)
    steps = (1, 2, 5) if largest < 500 else (1, 3) if largest < 3000 else (1,)
    ticks = [step * 10**power for power in range(len(str(largest))) for step in steps]
    ax.set_xticks([tick for tick in ticks if tick <= largest])
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.xaxis.set_minor_locator(NullLocator())
    ax.autoscale(axis="x")
