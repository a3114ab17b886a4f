"""The report's lists of columns: those to keep, and those to drop with the reason."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass

import pandas as pd

from dfeatsel.render.metrics import Metric, rounded
from dfeatsel.render.view import SelectionView

_MEANINGS = {
    "replaced": "A kept column, shown after the arrow, carries much the same information.",
    "adds too little": "These help a little, but too little to earn a place.",
    "adds nothing": (
        "On the rows that the search used, none of these was seen to help beside the kept "
        "columns. Many together may still help."
    ),
    "drifts": "Their link to the target changes over time, so it does not hold for later rows.",
    "fits groups only": "These tell the known groups apart, which does not help with new groups.",
    "identifier": "These name a row and say nothing about new rows.",
    "constant": "Every row has the same value.",
    "ranked low": (
        "These ranked below the kept columns and missed the cut, as when a size is asked for. "
        "They may still help."
    ),
    "ranked low when time ran out": "The search had not finished with these. They may still help.",
    "unclear": "The evidence for these was too weak to decide.",
    "dropped": "These were left out on request.",
    "group column": "It says which rows belong together, and is not used to predict.",
    "time column": "It puts the rows in order, and is not used to predict.",
    "weight column": "It says how much each row counts, and is not used to predict.",
}
_WHY_KEPT = {"always kept": "kept on request", "fills the size": "kept only to fill the size"}
# A kept column with less than this share of the largest importance is explained to the reader.
_NEGLIGIBLE = 0.005


@dataclass(frozen=True)
class KeptColumn:
    name: Hashable
    # The importance in words, and as a share of the largest. Empty and 0 if it was not measured.
    importance: str = ""
    share: float = 0.0
    # Stands in place of the bar of a column with no importance.
    why_kept: str = ""

    @property
    def seems_unused(self) -> bool:
        return bool(self.importance) and self.share < _NEGLIGIBLE


@dataclass(frozen=True)
class DroppedColumns:
    reason: str
    meaning: str
    # Each column, with the kept column that stands in for it, if any.
    stand_ins: list[tuple[Hashable, Hashable | None]]


def later_importances(view: SelectionView) -> pd.Series | None:
    """The permutation importances that a study measures on the columns it selected."""
    table = view.tables.get("importances")
    if table is None or view.measure or set(table.index) != set(view.selected):
        return None
    return table["mean"].sort_values(ascending=False, kind="stable")


def kept_columns(view: SelectionView) -> list[KeptColumn]:
    importances = later_importances(view)
    if importances is None:
        return [KeptColumn(name) for name in view.selected]
    largest, reasons, kept = importances.max(), _reasons(view), []
    for name, value in importances.items():
        if value > 0:
            kept.append(KeptColumn(name, rounded(value), value / largest))
        elif pd.isna(value):
            kept.append(KeptColumn(name))
        else:
            why = _WHY_KEPT.get(
                reasons.get(name, ""), "chosen by the search; no effect in these rows"
            )
            kept.append(KeptColumn(name, "none", why_kept=why))
    return kept


def padding(view: SelectionView) -> list[Hashable]:
    """The columns that were kept only because a size was asked for."""
    return [name for name, reason in _reasons(view).items() if reason == "fills the size"]


def _reasons(view: SelectionView) -> dict[Hashable, str]:
    return view.tables["reasons"]["reason"].to_dict() if "reasons" in view.tables else {}


def importance_caption(view: SelectionView) -> str:
    """What the kept columns' bars mean, and why they may disagree with the search."""
    if later_importances(view) is None:
        return ""
    rows = " in the held-out rows" if "holdout" in view.tables else ""
    caption = (
        f"A bar shows how much worse the {Metric(view.scoring).name} gets when that column's "
        f"values are shuffled{rows}. It does not show that the column causes the outcome."
    )
    if any(column.seems_unused for column in kept_columns(view)):
        caption += (
            " A kept column has no bar if other kept columns make up for it, or if it matters "
            "too little to show in these rows."
        )
    return caption


def dropped_columns(view: SelectionView) -> list[DroppedColumns]:
    """By reason, the rarest first, so that a few set aside are not lost below thousands."""
    unexplained = {"reason": "not selected", "stand_in": None}
    index = pd.Index(view.columns, tupleize_cols=False)
    reasons = view.tables.get("reasons", pd.DataFrame(unexplained, index))
    kept, by_reason = set(view.selected), defaultdict(list)
    for name, reason, stand_in in reasons[["reason", "stand_in"]].itertuples(name=None):
        if name not in kept:
            by_reason[str(reason)].append((name, None if pd.isna(stand_in) is True else stand_in))
    return [
        DroppedColumns(reason[:1].upper() + reason[1:], _MEANINGS.get(reason, ""), stand_ins)
        for reason, stand_ins in sorted(by_reason.items(), key=lambda pair: len(pair[1]))
    ]
