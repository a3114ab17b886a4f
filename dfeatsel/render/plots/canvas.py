"""What all plots share: axes, colours, and names as plain text."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import matplotlib
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from dfeatsel.render.plots.names import LONGEST_NAME, short_names

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, RED = "#0072b2", "#e69f00", "#009e73", "#d55e00"
PALETTE = (BLUE, ORANGE, GREEN, RED, "#cc79a7", "#56b4e9", "#6b4c9a", "#333333")
FAINT, GREY, INK = "#e6e9ec", "#b4bcc4", "#4a5560"
WIDTH, HEIGHT = 6.4, 3.8
# A line with more points is drawn without markers.
MOST_MARKERS = 40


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


def literal_text(*texts: str) -> dict[str, Any]:
    """Text properties that show these strings letter for letter."""
    fallbacks = {_family_with(letter) for text in texts for letter in text if not letter.isascii()}
    families = [*matplotlib.rcParams["font.family"], *sorted(filter(None, fallbacks))]
    return {"parse_math": False, "usetex": False, "fontfamily": families}


def label(ax: Axes, title: str, x: str = "", y: str = "") -> None:
    ax.set_title(title, loc="left", fontsize=11, **literal_text(title))
    ax.set_xlabel(x, **literal_text(x))
    ax.set_ylabel(y, **literal_text(y))


def name_rows(
    ax: Axes, names: Sequence[object], size: float = 9, longest: int = LONGEST_NAME
) -> None:
    """Row 0 is at the top."""
    texts = short_names(names, longest)
    ax.set_yticks(range(len(texts)), texts, fontsize=size, **literal_text(*texts))
    ax.set_ylim(max(len(texts), 1) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)


def name_columns(ax: Axes, names: Sequence[object], size: float = 9, slant: int = 45) -> None:
    texts = short_names(names, 24)
    style = literal_text(*texts)
    if max(map(len, texts), default=0) * len(texts) > 36:
        style |= {"rotation": slant, "ha": "right", "va": "center", "rotation_mode": "anchor"}
    ax.set_xticks(range(len(texts)), texts, fontsize=size, **style)


def count_along_x(ax: Axes) -> None:
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    ax.grid(axis="y", color=FAINT)


def legend(
    ax: Axes,
    handles: Sequence[Any],
    texts: Sequence[str],
    outside: bool = False,
    title: object = None,
) -> None:
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
    # The texts go in afterwards, because matplotlib may hide one that starts with an underscore.
    box = ax.legend(
        handles,
        [" "] * len(texts),
        fontsize=9,
        **place if outside else {"loc": "best", "edgecolor": FAINT},
    )
    for item, text in zip(box.get_texts(), texts, strict=True):
        item.set(text=text, **literal_text(text))
    if title is not None:
        heading = short_names([title], 16)[0]
        box.set_title(heading)
        box.get_title().set(fontsize=9, **literal_text(heading))


def series_style(number: int) -> dict[str, Any]:
    cycle, at = divmod(number, len(PALETTE))
    return {"color": PALETTE[at], "linestyle": ("-", "--", ":", "-.")[cycle % 4]}


def top_of(n_shown: int, n_all: int) -> str:
    return f" (top {n_shown} of {n_all:,})" if n_shown < n_all else ""


def say_empty(ax: Axes, message: str) -> None:
    ax.text(0.5, 0.5, message, ha="center", va="center", color=INK, transform=ax.transAxes)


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
        # matplotlib's cached list may name a font file that has since been removed.
        return False
