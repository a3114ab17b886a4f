"""Long names made short enough for a plot, and still told apart."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable

LONGEST_NAME = 30


def short_names(names: Iterable[object], longest: int = LONGEST_NAME) -> list[str]:
    """One line each. Names lose their middle, unless that is where they differ."""
    texts = ["".join(c if c.isprintable() else " " for c in str(name)) for name in names]
    # Names that would look the same without their middle are cut around their first difference.
    alike = defaultdict(list)
    for text in dict.fromkeys(texts):
        alike[_without_middle(text, _room(text, longest))].append(text)
    short: dict[str, str] = {}
    for cut, similar in alike.items():
        places = enumerate(zip(*similar, strict=False))
        first_difference = next(
            (at for at, each in places if len(set(each)) > 1), min(map(len, similar))
        )
        cuts = [_around(text, first_difference, _room(text, longest)) for text in similar]
        if len(set(cuts)) < len(cuts):
            cuts = [f"{each} ({number})" for number, each in enumerate(cuts, 1)]
        short |= dict(zip(similar, cuts if len(similar) > 1 else [cut], strict=True))
    return [short[text] for text in texts]


def _room(text: str, longest: int) -> int:
    has_wide_letters = any(unicodedata.east_asian_width(letter) in "WF" for letter in text)
    return longest * 3 // 5 if has_wide_letters else longest


def _without_middle(text: str, room: int) -> str:
    head = (room - 1) // 2
    return text if len(text) <= room else f"{text[:head]}…{text[head + 1 - room :]}"


def _around(text: str, place: int, room: int) -> str:
    head = room // 3
    width = room - head - 2
    start = max(place - width // 2, head)
    rest = text[start:]
    return f"{text[:head]}…{rest[:width]}" + "…" * (len(rest) > width)
