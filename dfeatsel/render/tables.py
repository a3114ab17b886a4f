"""A result's tables as text for the report."""

from dataclasses import dataclass

import pandas as pd

from dfeatsel.render.findings import Findings
from dfeatsel.render.metrics import number

MOST_ROWS, MOST_COLUMNS, MOST_NAMES = 1000, 16, 12
_SHOWN_ELSEWHERE = ("holdout", "notes", "run")
_TITLES = {"bound": "Bound on false picks", "fold_ranking": "Ranking by fold"}
_HEADINGS = {"mean_score": "CV score (optimistic)", "n_features": "size"}
_ORDERS = {"frequency": False, "votes": False, "rank": True, "mean_importance": False}


@dataclass(frozen=True)
class TextTable:
    title: str
    headings: list[str]
    is_numeric: list[bool]
    rows: list[list[str]]
    left_out: str


def text_tables(found: Findings) -> list[TextTable]:
    tables = {"score_by_size": _with_changes(found.scored_path)} | found.tables
    tables["failures"] = found.failures
    return [
        _as_text(name, table)
        for name, table in tables.items()
        if len(table) and name not in _SHOWN_ELSEWHERE
    ]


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
