"""Dates and times of day."""

import re

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dfeatsel.data.reading.grid import all_match, matching

CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AaPp][Mm])?"
TIME = rf"(?:(?:T|,? +){CLOCK}(?: ?(?:Z|UTC|GMT|[-+]\d\d(?::?\d\d)?))?)?"
MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
YEAR_FIRST = (
    rf"\d{{4}}(?:-\d\d?-|/\d\d?/|\.\d\d?\.)\d\d?{TIME}"
    rf"|\d{{8}}T\d{{4,6}}Z?|(?:19|20)\d\d-(?:0\d|1[0-2])"
)
DOTTED = rf"(?:\d\d?\.\d\d?\.\d{{4}}|(?:0[1-9]|[1-3]\d)\.(?:0[1-9]|1[0-2])\.\d\d){TIME}"
YEAR_LAST = rf"\d\d?(?:/\d\d?/|-\d\d?-)\d\d(?:\d\d)?{TIME}|{DOTTED}"
NAMED = (
    rf"(?:[A-Z][a-z]+, )?(?:\d\d?[- ]{MONTH},?[- ]\d\d(?:\d\d)?"
    rf"|{MONTH} (?:\d\d?(?:st|nd|rd|th)?,? )?\d{{4}}){TIME}"
)
# The day numbers that spreadsheets give to the years 1954 and 2064.
_FIRST_DAY, _LAST_DAY = 20_000, 60_000


def look_like_dates(cells: pa.Array) -> pa.Array:
    return matching(cells, f"{YEAR_FIRST}|{YEAR_LAST}|{NAMED}")


def parsed_dates(name: str, cells: pa.Array, day_first: bool | None) -> pa.Array:
    """Null where a cell is no date. Times with an offset are given in UTC."""
    cells = pc.if_else(look_like_dates(cells), cells, None)
    year_last = cells.filter(matching(cells, YEAR_LAST))
    if len(year_last):
        if day_first is None:
            day_first = _is_day_first(name, year_last)
        # With the year in front, no parser can swap the day and the month row by row.
        order = r"\3-\2-\1\4" if day_first else r"\3-\1-\2\4"
        start = r"^(\d\d?[-./]\d\d?[-./])"
        cells = pc.replace_substring_regex(cells, start + r"([0-5]\d|6[0-8])(\D.*|)$", r"\120\2\3")
        cells = pc.replace_substring_regex(cells, start + r"(\d\d)(\D.*|)$", r"\119\2\3")
        cells = pc.replace_substring_regex(cells, r"^(\d\d?)[-./](\d\d?)[-./](\d{4})(.*)$", order)
    text = cells.to_pandas()
    dates = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True).dt.as_unit("us")
    rest = dates.isna() & text.notna() & ~text.str.match(r"\d{4}\D(?:1[3-9]|[2-9]\d)")
    if rest.any():
        others = pd.to_datetime(text[rest], format="mixed", errors="coerce", utc=True)
        dates[rest] = others.dt.as_unit("us")
    return pa.array(dates.dt.tz_localize(None))


def numbered_dates(name: str, numbers: pa.Array) -> pa.Array | None:
    """A spreadsheet's day numbers, or ones like 20240213, under a name that says they are dates."""
    if not re.search(r"(?i:(^|[\W_])date(time)?|^timestamp)$|[a-z]Date$|^(?i:date)[\W_]", name):
        return None
    values = numbers.to_pandas()
    known = values.dropna()
    if known.between(_FIRST_DAY, _LAST_DAY).all():
        found = pd.to_datetime(values, unit="D", origin="1899-12-30").dt.round("s")
    elif known.between(1900_0101, 2099_1231).all() and (known % 1 == 0).all():
        digits = values.astype("Int64").astype("str")
        found = pd.to_datetime(digits, format="%Y%m%d", errors="coerce")
    else:
        return None
    return pa.array(found.dt.as_unit("us")) if found.count() == len(known) else None


def _is_day_first(name: str, cells: pa.Array) -> bool:
    parts = cells.to_pandas().str.extract(r"(\d+)\D(\d+)").astype(int)
    days_first, days_second = (parts > 12).sum()
    if days_first or days_second:
        return bool(days_first >= days_second)
    differing = (parts[0] != parts[1]).to_numpy()
    if all_match(cells, DOTTED) or not differing.any():
        return True
    raise ValueError(
        f"in the column {name!r}, {cells[int(differing.argmax())].as_py()!r} may have the day or "
        "the month first. Give --day-first or --month-first."
    )


def hours_of_day(cells: pa.Array) -> pa.Array | None:
    """Hours since midnight, if every cell is a time of day."""
    dotted = all_match(cells, r"([01]\d|2[0-3])\.[0-5]\d\.[0-5]\d") and not all_match(cells, DOTTED)
    if not (dotted or all_match(cells, CLOCK)):
        return None
    text = (pc.replace_substring(cells, ".", ":") if dotted else cells).to_pandas()
    parts = text.str.upper().str.extract(r"(\d+):(\d+):?([\d.]+)? ?([AP])?")
    hours, minutes, seconds = (parts[i].astype(float).fillna(0) for i in range(3))
    hours = hours.where(parts[3].isna(), hours % 12 + 12 * (parts[3] == "P"))
    return pa.array(hours + minutes / 60 + seconds / 3600)
