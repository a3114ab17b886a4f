"""Plots with one row per feature. Each shows the `top` rows, and says so if there are more."""

from collections.abc import Collection, Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from dfeatsel.render.metrics import Metric
from dfeatsel.render.plots import canvas
from dfeatsel.render.plots.canvas import BLUE, GREY, INK, ORANGE, RED

Kept = Collection[Hashable] | None
_KEPT = {"Selected": BLUE, "Not selected": GREY}
_MOST_TIED = 5


def importances(table: pd.DataFrame, unit: str, kept: Kept, top: int, ax: Axes | None) -> Axes:
    """`table` is sorted, and has `mean`, `std` and perhaps `ci_low` and `ci_high`."""
    shown = table.head(top)
    means = shown["mean"].to_numpy(float)
    finite = means[np.isfinite(means)]
    # A perfect predictor has an infinite test statistic.
    lengths = np.nan_to_num(means, posinf=1.2 * finite.max(initial=0) or 1, neginf=0)
    ax = _bars(shown.index, lengths, _kept_labels(shown.index, kept), _KEPT, ax)
    for row in np.flatnonzero(np.isposinf(means)).tolist():
        ax.text(lengths[row], row, "infinite ", ha="right", va="center", color="white", size=8)
    rows, spread = np.arange(len(shown)), ""
    if "ci_low" in shown:
        ax.hlines(rows, shown["ci_low"], shown["ci_high"], color="black", linewidth=1)
        spread = "\nLines: 95% bootstrap interval"
    elif (shown["std"] > 0).any():
        ax.hlines(rows, means - shown["std"], means + shown["std"], color="black", linewidth=1)
        spread = "\nLines: ± 1 standard deviation"
    canvas.label(ax, "Importance" + canvas.top_of(len(shown), len(table)), unit + spread)
    return ax


def boxes(samples: pd.DataFrame, unit: str, top: int, ax: Axes | None) -> Axes:
    """`samples` is sorted, and has a column per fold, repeat or bootstrap sample."""
    shown = samples.head(top)
    ax = canvas.prepared(ax, canvas.height_for(len(shown)))
    draw_boxes(ax, list(shown.to_numpy(float)))
    _finish_rows(ax, shown.index)
    canvas.label(ax, "Spread of importance" + canvas.top_of(len(shown), len(samples)), unit)
    return ax


def draw_boxes(ax: Axes, samples: Sequence[Any]) -> None:
    ax.boxplot(
        [values[np.isfinite(values)] for values in samples],
        positions=range(len(samples)),
        widths=0.6,
        orientation="horizontal",
        manage_ticks=False,
        patch_artist=True,
        showcaps=False,
        boxprops={"facecolor": (BLUE, 0.35), "edgecolor": BLUE},
        whiskerprops={"color": BLUE},
        medianprops={"color": "black"},
        flierprops={"markersize": 3, "markeredgecolor": BLUE},
    )


def frequencies(
    shares: pd.Series, threshold: float | None, samples: str, top: int, ax: Axes | None
) -> Axes:
    shown = shares[shares > 0].sort_values(ascending=False, kind="stable").head(top)
    kept = None if threshold is None else set(shown.index[shown >= threshold - 1e-12])
    ax = _bars(shown.index, shown, _kept_labels(shown.index, kept), _KEPT, ax)
    x = f"Share of {samples} that picked it"
    if threshold is not None:
        ax.axvline(threshold, color=RED, linestyle="--", linewidth=1)
        x += f"\nDashed: the threshold, {threshold:.0%}"
    ax.set_xlim(0, 1)
    ax.xaxis.set_major_formatter("{x:.0%}")
    canvas.label(ax, "Stability" + canvas.top_of(len(shown), len(shares)), x)
    return ax


def votes(table: pd.DataFrame, kept: Kept, top: int, ax: Axes | None) -> Axes:
    shown = table[table["votes"] > 0].sort_values("votes", ascending=False, kind="stable").head(top)
    ballots = shown.drop(columns="votes")
    ax = canvas.prepared(ax, canvas.height_for(len(shown)) + 0.4)
    rows, voters = np.nonzero(ballots.to_numpy(bool))
    labels = _kept_labels(shown.index, kept)
    ax.scatter(voters, rows, s=70, c=[_KEPT[labels[row]] for row in rows], zorder=2)
    ax.grid(color=canvas.FAINT)
    ax.set_xlim(-0.5, ballots.shape[1] - 0.5)
    canvas.name_rows(ax, shown.index)
    canvas.name_columns(ax, ballots.columns)
    if labels:
        _legend(ax, labels, _KEPT, outside=True)
    else:
        canvas.say_empty(ax, "No feature got a vote")
    canvas.label(ax, "Votes" + canvas.top_of(len(shown), len(table)))
    return ax


def decisions(table: pd.DataFrame, top: int, ax: Axes | None) -> Axes:
    colours = {"Confirmed": BLUE, "Tentative": ORANGE, "Rejected": GREY}
    labels = table["decision"].str.capitalize()
    places = labels.map([*colours].index).to_numpy(int)
    order = np.lexsort((-table["mean_importance"].to_numpy(float), places))[:top]
    shown = table.iloc[order]
    ax = _bars(shown.index, shown["mean_importance"], labels.iloc[order].tolist(), colours, ax)
    title = "Boruta's decisions" + canvas.top_of(len(shown), len(table))
    canvas.label(ax, title, "Mean importance")
    return ax


def ranking(ranks: pd.Series, top: int, ax: Axes | None) -> Axes:
    """Many features of one rank share a row, since their equal bars would hide the order."""
    rows: list[tuple[object, int, int]] = []
    for rank, tied in ranks.groupby(ranks):
        if len(tied) > _MOST_TIED:
            name = f"{len(tied):,} {'selected' if rank == 1 else 'dropped together'}"
            rows.append((name, rank, len(tied)))
        else:
            rows += [(feature, rank, 1) for feature in tied.index]
    names, lengths, counts = zip(*rows[:top], strict=True)
    labels = ["Selected" if rank == 1 else "Not selected" for rank in lengths]
    ax = _bars(names, lengths, labels, _KEPT, ax)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    title = "Order of elimination" + canvas.top_of(sum(counts), len(ranks))
    canvas.label(ax, title, "Rank: 1 is kept, and higher went earlier")
    return ax


def score_changes(table: pd.DataFrame, scoring: str, top: int, ax: Axes | None) -> Axes:
    shown = table.sort_values("score_change", kind="stable").head(top)
    labels = _kept_labels(shown.index, set(shown.index[~shown["dropped"].astype(bool)]))
    ax = _bars(shown.index, shown["score_change"], labels, _KEPT, ax)
    title = "Effect of each drop" + canvas.top_of(len(shown), len(table))
    canvas.label(ax, title, f"Change in cross-validated {Metric(scoring).signed_name}")
    return ax


def steps(table: pd.DataFrame, top: int, ax: Axes | None) -> Axes:
    shown = table.head(top)
    strength = -np.log10(shown["p_value"].to_numpy(float).clip(1e-300))
    labels = ["Added" if action == "add" else "Dropped" for action in shown["action"]]
    names = [f"{at}. {name}" for at, name in enumerate(shown.index, 1)]
    ax = _bars(names, strength, labels, {"Added": BLUE, "Dropped": ORANGE}, ax)
    more = f" (first {len(shown)} of {len(table)})" if len(shown) < len(table) else ""
    canvas.label(ax, f"Steps{more}", "Evidence, as -log10 of the p-value (optimistic)")
    return ax


def _bars(
    names: Any, lengths: Any, labels: list[str], colours: dict[str, str], ax: Axes | None
) -> Axes:
    ax = canvas.prepared(ax, canvas.height_for(len(names)))
    if labels:
        lengths = np.asarray(lengths, float)
        ax.barh(range(len(names)), lengths, 0.72, color=[colours[label] for label in labels])
        _legend(ax, labels, colours)
    else:
        canvas.say_empty(ax, "No feature to show")
    _finish_rows(ax, names)
    return ax


def _finish_rows(ax: Axes, names: Any) -> None:
    ax.axvline(0, color=INK, linewidth=0.8)
    ax.spines["left"].set_visible(False)
    ax.grid(axis="x", color=canvas.FAINT)
    ax.locator_params(axis="x", nbins=5)
    canvas.name_rows(ax, names)


def _kept_labels(names: Any, kept: Kept) -> list[str]:
    return ["Selected" if kept is None or name in kept else "Not selected" for name in names]


def _legend(ax: Axes, labels: list[str], colours: dict[str, str], outside: bool = False) -> None:
    """Bars that all have the first colour need no legend."""
    used = [label for label in colours if label in labels]
    if used != [*colours][:1]:
        canvas.legend(ax, [Patch(color=colours[label]) for label in used], used, outside)
