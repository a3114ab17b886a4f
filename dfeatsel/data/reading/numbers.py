"""Numbers as they are written in different countries and programs."""

import re
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from dfeatsel.data.reading.grid import all_match, matching

CURRENCY = r"(?:[A-Z]{0,2}\$|[€£¥₹₩₽]|EUR|USD|GBP|CHF)"
UNIT = r"(?: ?(?:%|°[CF]?|[kmc]?[gm]|m?[ls]|h)| [^\d\s][^\s]*)"


def _pattern(decimal: str, thousands: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands} ']\d{{3}})+"
    if thousands == ",":
        grouped += r"|[1-9]\d?(?:,\d\d)+,\d{3}"  # Lakhs and crores.
    digits = rf"(?:\d+|{grouped})(?:[{decimal}]\d*)?|[{decimal}]\d+"
    return rf"[-+]?(?:(?:{digits})(?:[eE][-+]?\d+)?|(?i:inf|infinity))"


PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def plain_numbers(cells: pa.Array) -> pa.Array | None:
    """Arrow's own fast parsing, or None if any cell has a thousands mark, a unit or a word."""
    for kind in (pa.int64(), pa.float64()):
        try:
            cells[:20].cast(kind)  # A failing cast is slow, so fail on a few.
            return cells.cast(kind)
        except pa.ArrowInvalid:
            continue
    return None


def are_codes(cells: pa.Array, numbers: pa.Array) -> bool:
    """Whether digits would be lost: leading zeros, or more of them than a float holds."""
    if pa.types.is_integer(numbers.type):
        from_zero = cells.filter(pc.starts_with(cells, "0"))
        if (pc.max(pc.binary_length(from_zero)).as_py() or 0) > 1:
            return True
        if not numbers.null_count:
            return False
    return (pc.max(numbers).as_py() or 0) > 2**53 and all_match(cells, r"\d+")


def without_unit(cells: pa.Array) -> tuple[pa.Array, str]:
    """Spell signs and spaces one way, and take off a currency or unit that the column shares."""
    cells = pc.utf8_normalize(cells, "NFKC")  # Full-width digits and unusual spaces.
    for odd, usual in ((r"[\x{2212}\x{2013}]", "-"), (r"\x{2019}", "'"), ("^'", "")):
        cells = pc.replace_substring_regex(cells, odd, usual)
    cells = pc.replace_substring_regex(cells, r'^="(.*)"$', r"\1")
    unit = ""
    for pattern in (
        rf"^([-+(]?)(?P<unit>{CURRENCY}) ?([-+(]?[\d.,].*)$",
        rf"^([^\pL]*\d)(?P<unit> ?{CURRENCY}|{UNIT})(\)?)$",
    ):
        with_unit = cells.filter(pc.match_substring_regex(cells, pattern))
        units = pc.replace_substring_regex(with_unit, pattern, r"\2")
        units = pc.utf8_trim_whitespace(units).unique()
        if len(units) != 1 or 2 * len(with_unit) < len(cells):
            continue
        shared = units[0].as_py()
        # 0.5 beside 50%, or 2 beside "2 plus", is not the same number without its suffix.
        is_currency = re.fullmatch(CURRENCY, shared)
        if is_currency or not matching(cells, r"-?[\d.,]*[1-9][\d.,]*").true_count:
            cells, unit = pc.replace_substring_regex(cells, pattern, r"\1\3"), shared
            break
    # Accountants write a negative amount as (12) or 12-.
    return pc.replace_substring_regex(cells, r"^\(([\d.,' ]+)\)$|^([\d.,' ]+)-$", r"-\1\2"), unit


def fitting(cells: pa.Array, decimal: str) -> pa.Array:
    return matching(cells, PATTERNS[decimal])


def parsed(cells: pa.Array, decimal: str) -> pa.Array:
    """The numbers in cells that all fit this decimal mark."""
    cells = pc.replace_substring_regex(cells, r"^\+|[ ',]" if decimal == "." else r"^\+|[ '.]", "")
    return plain_numbers(pc.replace_substring(cells, ",", "."))


def fractions(percentages: pa.Array) -> pa.Array:
    # In binary, 0.7 / 100 is not 0.007.
    return pa.array([float(Decimal(repr(value)) / 100) for value in percentages.to_pylist()])
