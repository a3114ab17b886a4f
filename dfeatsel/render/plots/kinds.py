"""Which plots a result has. To add one, draw it and name it in `KINDS`."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd
from matplotlib.axes import Axes

from dfeatsel.core.options import require_choice, require_count
from dfeatsel.render.metrics import Metric
from dfeatsel.render.plots import bars, curves
from dfeatsel.render.plots.size_curve import size_curve
from dfeatsel.render.view import SelectionView

TOP_ROWS, TOP_LINES = 25, 8


@dataclass(frozen=True)
class PlotKind:
    table: str
    # Takes the view, that table, how many features to name, and the axes.
    draw: Callable[[SelectionView, pd.DataFrame, int, Axes | None], Axes]
    # For the report, which words the captions of the size curve itself.
    caption: str = ""
    top: int = TOP_ROWS
    has_rows: bool = True


def importance_unit(method: str, scoring: str | None) -> str:
    if not scoring:
        return method
    metric = Metric(scoring)
    return f"{method}: {'rise' if metric.is_error else 'fall'} in {metric.name}"


def _importances(view: SelectionView, table: pd.DataFrame, top: int, ax: Axes | None) -> Axes:
    measure = view.measure
    # Only these measures are in the metric's units, though any result may have a metric.
    is_in_scores = not measure or measure.endswith(("permutation", "drop_column"))
    unit = importance_unit(measure or "Importance", view.scoring if is_in_scores else None)
    return bars.importances(table, unit, view.kept_among(table.index), top, ax)


def _frequencies(view: SelectionView, table: pd.DataFrame, top: int, ax: Axes | None) -> Axes:
    threshold = float(view.tables["bound"]["threshold"].iloc[0])
    return bars.frequencies(table["frequency"], threshold, "half-samples", top, ax)


# A result's default plot is the first here that it has.
KINDS = {
    "curve": PlotKind("curve", lambda view, table, top, ax: size_curve(view, ax), has_rows=False),
    "path": PlotKind(
        "path",
        lambda view, table, top, ax: curves.score_path(
            table, view.n_selected, view.score, view.baseline_score, view.scoring, ax
        ),
        has_rows=False,
    ),
    "votes": PlotKind(
        "votes",
        lambda view, table, top, ax: bars.votes(table, view.kept_among(table.index), top, ax),
        "A dot means that the method below picked the column on the left.",
    ),
    "stability": PlotKind(
        "frequencies",
        _frequencies,
        "The selection was repeated on random halves of the rows. A column that is picked "
        "nearly every time is unlikely to owe its place to luck.",
    ),
    "decisions": PlotKind(
        "decisions",
        lambda view, table, top, ax: bars.decisions(table, top, ax),
        "A confirmed column beat shuffled copies of the columns more often than luck explains. "
        "A bar shows how much the model used the column while it learned.",
    ),
    "importance": PlotKind(
        "importances",
        _importances,
        "A longer bar means that the column matters more by this measure. It does not show that "
        "the column causes the outcome.",
    ),
    "steps": PlotKind(
        "steps",
        lambda view, table, top, ax: bars.steps(table, top, ax),
        "The columns in the order in which they were added or dropped. The evidence is "
        "overstated, because each step took the most striking of many candidates.",
    ),
    "ranking": PlotKind(
        "ranking",
        lambda view, table, top, ax: bars.ranking(table["rank"], top, ax),
        "The least useful columns were removed in turn. Those with the shortest bars lasted "
        "longest.",
    ),
    "score_changes": PlotKind(
        "score_changes",
        lambda view, table, top, ax: bars.score_changes(table, view.scoring, top, ax),
        "What happened to the score when each column was taken out. A bar to the left means "
        "that predictions got worse.",
    ),
    "cumulative": PlotKind(
        "importances",
        lambda view, table, top, ax: curves.cumulative_importance(table["mean"], ax),
        "How much of the total importance the most important columns hold between them.",
        has_rows=False,
    ),
    "lasso_path": PlotKind(
        "lasso_path",
        lambda view, table, top, ax: curves.lasso_path(table, top, ax),
        "Columns enter the model as the penalty on using them weakens. Earlier is stronger.",
        top=TOP_LINES,
        has_rows=False,
    ),
    "explained_variance": PlotKind(
        "explained_variance",
        lambda view, table, top, ax: curves.explained_variance(table, ax),
        "How much of the table's variation each principal component holds. The target plays "
        "no part in this.",
        has_rows=False,
    ),
}


def sources(view: SelectionView) -> dict[str, pd.DataFrame]:
    """The table behind each kind of plot that the result has."""
    tables = view.tables | ({"path": view.scored_path} if len(view.scored_path) else {})
    if view.curve.empty:
        tables.pop("curve", None)
    return {name: tables[kind.table] for name, kind in KINDS.items() if kind.table in tables}


def plot_selection(view: SelectionView, kind: str | None, top: int | None, ax: Axes | None) -> Axes:
    tables = sources(view)
    if not tables:
        raise ValueError(f"This result of {view.method} has no scores or tables to plot.")
    kind = next(iter(tables)) if kind is None else kind
    require_choice("For this result, kind", kind, *tables)
    require_count("top", top, optional=True)
    return KINDS[kind].draw(view, tables[kind], top or KINDS[kind].top, ax)


def plot_importances(
    table: pd.DataFrame,
    samples: pd.DataFrame,
    extras: dict[str, pd.DataFrame],
    unit: str,
    kind: str,
    top: int | None,
    ax: Axes | None,
) -> Axes:
    require_choice("For this result, kind", kind, "bar", "box", "cumulative", *extras)
    require_count("top", top, optional=True)
    if kind == "box" and samples.shape[1] < 2:
        raise ValueError("A box plot needs several values per feature. Set n_bootstrap for them.")
    drawings: dict[str, Callable[[], Axes]] = {
        "bar": lambda: bars.importances(table, unit, None, top or TOP_ROWS, ax),
        "box": lambda: bars.boxes(samples, unit, top or TOP_ROWS, ax),
        "cumulative": lambda: curves.cumulative_importance(table["mean"], ax),
        "lasso_path": lambda: curves.lasso_path(extras[kind], top or TOP_LINES, ax),
        "explained_variance": lambda: curves.explained_variance(extras[kind], ax),
    }
    return drawings[kind]()
