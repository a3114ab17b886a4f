"""What all plots share: axes, colours, and names as plain text."""

import unicodedata
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

import matplotlib
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, RED = "#0072b2", "#e69f00", "#009e73", "#d55e00"
PALETTE = (BLUE, ORANGE, GREEN, RED, "#cc79a7", "#56b4e9", "#6b4c9a", "#333333")
GREY, INK = "#b4bcc4", "#4a5560"
WIDTH, HEIGHT = 6.4, 3.8
LONGEST_NAME = 30


def prepared(ax: Axes | None, height: float = HEIGHT) -> Axes:
    """The caller's axes, or those of a new pyplot figure."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(WIDTH, height), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_axisbelow(True)
    return ax


def height_for(n_rows: int) -> float:
    return max(1.4 + 0.21 * n_rows, 2.2)


def short_names(names: Iterable[object], longest: int = LONGEST_NAME) -> list[str]:
    """One short line each. Names that shortening would make alike get a number."""
    cut = [_shortened(name, longest) for name in names]
    return [
        f"{text} ({cut[: at + 1].count(text)})" if cut.count(text) > 1 else text
        for at, text in enumerate(cut)
    ]


def plain(*texts: str) -> dict[str, Any]:
    """Text properties that show these strings letter for letter."""
    fallbacks = {_family_with(letter) for text in texts for letter in text if not letter.isascii()}
    families = [*matplotlib.rcParams["font.family"], *sorted(filter(None, fallbacks))]
    return {"parse_math": False, "usetex": False, "fontfamily": families}


def label(ax: Axes, title: str, x: str = "", y: str = "") -> None:
    ax.set_title(title, loc="left", fontsize=11, **plain(title))
    ax.set_xlabel(x, **plain(x))
    ax.set_ylabel(y, **plain(y))


def name_rows(ax: Axes, names: Sequence[object], size: float = 9) -> None:
    """Row 0 is at the top."""
    texts = short_names(names)
    ax.set_yticks(range(len(texts)), texts, fontsize=size, **plain(*texts))
    ax.set_ylim(max(len(texts), 1) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)


def name_columns(ax: Axes, names: Sequence[object], size: float = 9, longest: int = 20) -> None:
    texts = short_names(names, longest)
    slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    is_crowded = max(map(len, texts), default=0) * len(texts) > 40
    style = plain(*texts) | (slant if is_crowded else {})
    ax.set_xticks(range(len(texts)), texts, fontsize=size, **style)


def count_along_x(ax: Axes) -> None:
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.grid(axis="y", color="#e6e9ec")


def legend(ax: Axes, handles: Sequence[Any], texts: Sequence[str], outside: bool = False) -> None:
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
    # The texts go in afterwards, because matplotlib may hide one that starts with an underscore.
    box = ax.legend(
        handles,
        [" "] * len(texts),
        fontsize=9,
        **place if outside else {"loc": "best", "edgecolor": "none"},
    )
    for item, text in zip(box.get_texts(), texts, strict=True):
        item.set(text=text, **plain(text))


def series_style(number: int) -> dict[str, Any]:
    lap, at = divmod(number, len(PALETTE))
    return {"color": PALETTE[at], "linestyle": ("-", "--", ":", "-.")[lap % 4]}


def part_of(n_shown: int, n_all: int) -> str:
    return f" (top {n_shown} of {n_all:,})" if n_shown < n_all else ""


def say_empty(ax: Axes, message: str) -> None:
    ax.text(0.5, 0.5, message, ha="center", va="center", color=INK, transform=ax.transAxes)


def _shortened(name: object, longest: int) -> str:
    text = "".join(letter if letter.isprintable() else " " for letter in str(name))
    if any(unicodedata.east_asian_width(letter) in "WF" for letter in text):
        longest = longest * 3 // 5
    # Long names tend to differ at their ends, so the middle goes.
    head = (longest - 1) // 2
    return text if len(text) <= longest else f"{text[:head]}…{text[head + 1 - longest :]}"


@cache
def _family_with(letter: str) -> str | None:
    """An installed font that has a letter which matplotlib's own font lacks."""
    if _has_letter(font_manager.findfont("DejaVu Sans"), letter):
        return None
    upright = (
        font
        for font in sorted(font_manager.fontManager.ttflist, key=lambda font: font.name)
        if (font.style, font.weight) == ("normal", 400) and "Last Resort" not in font.name
    )
    return next((font.name for font in upright if _has_letter(font.fname, letter)), None)


def _has_letter(font_file: str, letter: str) -> bool:
    try:
        return bool(font_manager.get_font(font_file).get_char_index(ord(letter)))
    except (OSError, RuntimeError):
        # matplotlib's list of fonts outlives the files.
        return False
