"""A result's tables as text for the report."""

from dataclasses import dataclass

import pandas as pd

from dfeatsel.render.metrics import Metric, number, rounded
from dfeatsel.render.view import SelectionView

MOST_ROWS, MOST_COLUMNS, MOST_NAMES = 1000, 16, 12
# The notes repeat what the last three hold.
_SHOWN_ELSEWHERE = ("holdout", "notes", "reasons", "run", "verdict", "changes", "degraded", "leaks")
_TITLES = {
    "auto": "Limit and rows used",
    "bound": "Bound on false picks",
    "curve": "Score by stage and size",
    "fold_ranking": "Ranking by fold",
}
_HEADINGS = {"mean_score": "CV score", "n_features": "size"}
_ORDERS = {"frequency": False, "votes": False, "rank": True, "mean_importance": False}


@dataclass(frozen=True)
class TextTable:
    title: str
    headings: list[str]
    is_numeric: list[bool]
    rows: list[list[str]]
    left_out: str


def text_tables(view: SelectionView) -> list[TextTable]:
    tables = {"score_by_size": _with_changes(view.scored_path)} | view.tables
    tables["failures"] = view.failures
    return [
        _as_text(name, table)
        for name, table in tables.items()
        if len(table) and name not in _SHOWN_ELSEWHERE
    ]


def other_sizes(view: SelectionView) -> TextTable:
    """What each size scored, and which columns to add or remove to get it."""
    metric, chosen = Metric(view.scoring), tuple(view.selected)
    rows = []
    for step in view.scored_path.sort_values("n_features").itertuples():
        changes = {
            "Add": _without(step.features, chosen),
            "Remove": _without(chosen, step.features),
        }
        how = " ".join(f"{verb} {_cell(names)}." for verb, names in changes.items() if names)
        gain = step.mean_score - view.score
        change = f"{rounded(abs(gain))} {'better' if gain > 0 else 'worse'}" if how and gain else ""
        rows.append(
            [f"{step.n_features:,}", metric.shown(step.mean_score), change, how or "Chosen"]
        )
    headings = [f"{view.unit.capitalize()}s", metric.title, "Change", "From the chosen set"]
    left_out = f"Showing the {MOST_ROWS:,} smallest sizes." if len(rows) > MOST_ROWS else ""
    title = "What a smaller or larger set would give"
    return TextTable(title, headings, [True, True, True, False], rows[:MOST_ROWS], left_out)


def _with_changes(path: pd.DataFrame) -> pd.DataFrame:
    """Each subset as its change from the one before, which stays short in a wide table."""
    path = path.sort_values("n_features")
    before = [(), *path["features"]][: len(path)]
    pairs = list(zip(before, path["features"], strict=True))
    changes = {"added": [_without(new, old) for old, new in pairs]}
    if any(removed := [_without(old, new) for old, new in pairs]):
        changes["removed"] = removed
    return path.drop(columns="features").assign(**changes)


def _without(names: tuple[object, ...], others: tuple[object, ...]) -> tuple[object, ...]:
    unwanted = set(others)
    return tuple(name for name in names if name not in unwanted)


def _as_text(name: str, table: pd.DataFrame) -> TextTable:
    # These two have the user's names as headings, which must not be reworded.
    has_own_headings = name not in ("votes", "lasso_path")
    if name != "lasso_path" and (key := next((k for k in _ORDERS if k in table.columns[-1:]), "")):
        table = table.sort_values(key, ascending=_ORDERS[key], kind="stable")
    shown = table.iloc[:MOST_ROWS, :MOST_COLUMNS]
    left_out = ""
    if shown.shape != table.shape:
        left_out = (
            f"Showing {len(shown):,} of {len(table):,} rows and {shown.shape[1]} of "
            f"{table.shape[1]:,} columns. The saved result has them all."
        )
    if shown.index.name is not None:
        shown = shown.reset_index(allow_duplicates=True)
    headings = [str(heading) for heading in shown.columns]
    if has_own_headings:
        headings = [_HEADINGS.get(heading, heading.replace("_", " ")) for heading in headings]
    return TextTable(
        _TITLES.get(name, name.replace("_", " ").capitalize()),
        headings,
        [dtype.kind in "iuf" for dtype in shown.dtypes],
        [[_cell(value) for value in row] for row in shown.itertuples(index=False, name=None)],
        left_out,
    )


def _cell(value: object) -> str:
    if isinstance(value, tuple):
        more = f" and {len(value) - MOST_NAMES} more" if len(value) > MOST_NAMES else ""
        return ", ".join(map(str, value[:MOST_NAMES])) + more
    if pd.api.types.is_bool(value):
        return "yes" if value else "no"
    if pd.isna(value) is True:
        return ""
    return number(value) if isinstance(value, float) else str(value)
