"""Which of a result's notes a reader must see first, and which belong to the technical part."""

import re
from dataclasses import dataclass

from dfeatsel.render.view import SelectionView

# A note without a level has its advice in its own text: an option in brackets, and all that
# follows the first sentence.
_ADVICE = re.compile(r" \(--[^)]*\)|(?<=\.) [A-Z].*", re.DOTALL)
_STOPS = {
    "max_time": "Time ran out before the search ended. This is the best answer until then.",
    "interrupted": "The search was interrupted. This is the best answer until then.",
}


@dataclass(frozen=True)
class Notes:
    warnings: list[str]
    # Notes without a level. Any may be a warning, so they stay in sight, in a neutral style.
    unrated: list[str]
    technical: list[str]


def sorted_notes(view: SelectionView) -> Notes:
    notes = Notes([], [], [])
    table = view.tables.get("notes")
    for row in [] if table is None else table.to_dict("records"):
        note, level = str(row["note"]), row.get("level")
        plain = note if level else _ADVICE.sub("", note)
        in_full = f"{note} {row.get('advice') or ''}".strip()
        if level != "info":
            (notes.warnings if level == "warning" else notes.unrated).append(plain)
        if level == "info" or plain != in_full:
            notes.technical.append(in_full)
    # A study's own notes already say what went wrong.
    if table is None or "level" not in table or view.stop_reason == "interrupted":
        notes.warnings.extend(text for stop, text in _STOPS.items() if stop in view.stop_reason)
        if len(view.failures):
            notes.warnings.append("Some sets of columns could not be scored: see Failures below.")
    return notes
