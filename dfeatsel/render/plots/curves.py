"""Plots along a number of features, a step or a penalty."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from dfeatsel.render.metrics import Metric, counted, number
from dfeatsel.render.plots import canvas
from dfeatsel.render.plots.canvas import BLUE, GREY, INK, RED
from dfeatsel.render.plots.names import short_names


def score_path(
    path: pd.DataFrame, chosen: int, score: float, baseline: float, scoring: str, ax: Axes | None
) -> Axes:
    ax = canvas.prepared(ax)
    # The score with no features is often so low that it would flatten the rest.
    some = path[path["n_features"] > 0] if chosen else path
    handles = [_banded_line(ax, some, color=BLUE)]
    texts = ["Mean over folds ± 1 standard error"]
    ax.axvline(chosen, color=RED, linewidth=0.8, linestyle=":")
    handles += ax.plot([chosen], [score], "o", color=RED, markersize=8)
    texts.append(f"Selected: {counted(chosen, 'feature')}, {number(score)}")
    _add_baseline(ax, baseline, handles, texts)
    canvas.legend(ax, handles, texts)
    canvas.count_along_x(ax)
    title = "Cross-validated score (optimistic: the search chose by it)"
    canvas.label(ax, title, "Number of features", Metric(scoring).signed_name)
    return ax


def comparison(scores: pd.DataFrame, baseline: float, scoring: str, ax: Axes | None) -> Axes:
    ax = canvas.prepared(ax)
    methods = scores["method"].unique()
    handles = [
        _banded_line(ax, scores[scores["method"] == method], 0.1, **canvas.series_style(at))
        for at, method in enumerate(methods)
    ]
    texts = short_names(methods, 24)
    _add_baseline(ax, baseline, handles, texts)
    canvas.legend(ax, handles, texts, outside=True)
    canvas.count_along_x(ax)
    title = "Held-out score of each method's top features"
    canvas.label(ax, title, "Number of features", f"{Metric(scoring).signed_name} ± 1 std. error")
    return ax


def cumulative_importance(means: pd.Series, ax: Axes | None) -> Axes:
    ax = canvas.prepared(ax)
    values = np.sort(np.nan_to_num(means.to_numpy(float), posinf=0).clip(0))[::-1]
    if values.any():
        _running_share(ax, values / values.sum(), "feature")
    else:
        canvas.say_empty(ax, "No feature has a positive importance")
    canvas.label(ax, "Cumulative importance", "Number of features", "Share of positive importance")
    return ax


def explained_variance(table: pd.DataFrame, ax: Axes | None) -> Axes:
    ax = canvas.prepared(ax)
    shares = table["share"].to_numpy(float)
    ax.bar(np.arange(1, len(shares) + 1), shares, color=GREY)
    _running_share(ax, shares, "component")
    canvas.label(ax, "Explained variance, each and in total", "Component", "Share of variance")
    return ax


def lasso_path(table: pd.DataFrame, top: int, ax: Axes | None) -> Axes:
    """The table's index is the penalty, and each column is a feature's coefficient size."""
    ax = canvas.prepared(ax)
    table = table.sort_index(ascending=False)
    alphas, sizes = table.index.to_numpy(float), table.to_numpy(float)
    entries = (sizes != 0).argmax(axis=0)
    order = np.lexsort((-sizes[entries, np.arange(len(entries))], entries))
    named, others = order[:top], order[top:]
    rest = ax.plot(alphas, sizes[:, others], color=GREY, linewidth=0.6) if len(others) else []
    handles = [
        ax.plot(alphas, sizes[:, column], **canvas.series_style(at))[0]
        for at, column in enumerate(named)
    ]
    if handles:
        texts = short_names(table.columns[named], 24) + [f"{len(rest)} more"] * bool(rest)
        canvas.legend(ax, handles + rest[:1], texts, outside=True)
        ax.set_xscale("log")
        ax.xaxis.set_inverted(True)
    else:
        canvas.say_empty(ax, "No feature entered")
    x = "Penalty, from strong to weak"
    canvas.label(ax, "Lasso path, in order of entry", x, "Size of the standardised coefficient")
    return ax


def _banded_line(ax: Axes, scores: pd.DataFrame, opacity: float = 0.18, **style: Any) -> Any:
    scores = scores.sort_values("n_features")
    sizes, means, errors = scores[["n_features", "mean_score", "std_error"]].to_numpy(float).T
    band = sizes, means - errors, means + errors
    ax.fill_between(*band, color=style["color"], alpha=opacity, linewidth=0)
    marker = "o" if len(sizes) <= canvas.MOST_MARKERS else ""
    return ax.plot(sizes, means, marker=marker, markersize=3.5, **style)[0]


def _add_baseline(ax: Axes, baseline: float, handles: list[Any], texts: list[str]) -> None:
    if not np.isfinite(baseline):
        return
    low, high = ax.get_ylim()
    if baseline >= low - (high - low) / 2:
        handles.append(ax.axhline(baseline, color=INK, linewidth=1, linestyle="--"))
        texts.append(f"No features: {number(baseline)}")
    else:
        handles += ax.plot([], [], linestyle="")
        texts.append(f"No features: {number(baseline)}\n(below the plot)")


def _running_share(ax: Axes, shares: Any, unit: str, goal: float = 0.95) -> None:
    totals = np.cumsum(shares)
    marker = "o" if len(shares) <= canvas.MOST_MARKERS else ""
    ax.plot(np.arange(1, len(totals) + 1), totals, color=BLUE, marker=marker, markersize=3.5)
    if totals[-1] >= goal:
        count = int((totals >= goal).argmax()) + 1
        dot = ax.plot([count], [totals[count - 1]], "o", color=RED, markersize=8)
        canvas.legend(ax, dot, [f"{goal:.0%} with {counted(count, unit)}"])
    ax.set_ylim(0, 1.05)
    ax.yaxis.set_major_formatter("{x:.0%}")
    canvas.count_along_x(ax)
