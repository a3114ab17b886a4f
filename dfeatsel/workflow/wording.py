"""Messages for people, and users' own text made safe to show."""

import difflib
import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from dfeatsel.core.errors import listed, without_credentials

# Terminal controls other than the line feed, and the marks that reorder a line.
_CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# Low enough for one wrong letter in a name of two.
_SIMILAR = 0.5


class Note(NamedTuple):
    """Something that the user should know about a run."""

    note: str
    level: str = "info"
    # What to do about it. It names options, so a report for others can leave it out.
    advice: str = ""

    def __str__(self) -> str:
        return f"{self.note} {self.advice}".rstrip()


def for_terminal(text: str) -> str:
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], without_credentials(text))


def on_one_line(name: object) -> str:
    return str(name).replace("\n", "\\n")


def is_formula(cell: object) -> bool:
    """Whether a spreadsheet might run the cell."""
    return isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))


def for_spreadsheet(cell: object) -> object:
    return f"'{cell}" if is_formula(cell) else cell


def suggestion(word: str, known: Collection[str]) -> str:
    by_folded = {name.casefold(): name for name in known}
    if close := difflib.get_close_matches(word.casefold(), by_folded, n=1, cutoff=_SIMILAR):
        return f"Did you mean {by_folded[close[0]]!r}?"
    return f"There are {listed([*known], 30)}."


def require_known(words: Iterable[str], known: Collection[str], complaint: str) -> None:
    for word in words:
        if word not in known:
            raise ValueError(f"{complaint} {word!r}. {suggestion(word, known)}")
