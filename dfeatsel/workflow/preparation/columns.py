"""Turns a table's columns into the numbers and text that models take."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|key|index|uuid)$|^id[\W_]|^unnamed)|[a-z](Id|ID)$")
# With fewer rows, distinct values are no sign of an identifier.
_FEWEST_FOR_IDENTIFIER = 20
_NEARLY_ALL = 0.95
# So many rows, spread over the table, rule out most columns as identifiers or constants.
_GLANCE_ROWS = 100


@dataclass(frozen=True)
class Encoded:
    # A DataFrame, or `SomeRows` of a Dask one.
    X: Any
    # For each of the user's columns, its columns in X. A date has several, which move as one.
    parts: dict[str, list[str]]

    @property
    def groups(self) -> dict[str, list[str]] | None:
        return {name: parts for name, parts in self.parts.items() if len(parts) > 1} or None

    def only(self, names: list[str]) -> "Encoded":
        parts = {name: self.parts[name] for name in names}
        return Encoded(self.X[[part for each in parts.values() for part in each]], parts)


def is_number(column: pd.Series) -> bool:
    return column.dtype.kind in "biuf"


def is_date(column: pd.Series) -> bool:
    return column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype)


def without_periods(column: Any) -> Any:
    """Each period of a pandas or Dask series as the date on which it starts."""
    return column.dt.start_time if isinstance(column.dtype, pd.PeriodDtype) else column


def of_kinds(frame: pd.DataFrame, kinds: str) -> pd.DataFrame:
    """The columns whose dtype is of one of NumPy's `kinds`."""
    return frame.loc[:, [dtype.kind in kinds for dtype in frame.dtypes]]


def plain(column: pd.Series) -> pd.Series:
    """As finite floats, dates or text. An infinite value becomes a missing one."""
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    if is_number(column):
        values = column.to_numpy(np.float64, na_value=np.nan)
        return pd.Series(np.where(np.isinf(values), np.nan, values), column.index, name=column.name)
    return without_periods(column) if is_date(column) else column.astype("str")


def plain_frame(frame: pd.DataFrame, allow_float32: bool = False) -> tuple[pd.DataFrame, list[str]]:
    """`plain` for every column, the numbers in one block. Also returns those that held infinity."""
    numbers = of_kinds(frame, "biuf")
    is_single = allow_float32 and set(numbers.dtypes) == {np.dtype("float32")}
    values = numbers.to_numpy(np.float32 if is_single else np.float64, na_value=np.nan)
    is_infinite = np.isinf(values)
    infinite = numbers.columns[is_infinite.any(axis=0)].tolist()
    if infinite:
        values = np.where(is_infinite, np.nan, values)
    numbers = pd.DataFrame(values, frame.index, numbers.columns, copy=False)
    others = [plain(frame[name]) for name in frame.columns.difference(numbers.columns, sort=False)]
    return pd.concat([numbers, *others], axis=1)[frame.columns] if others else numbers, infinite


def find_identifiers(frame: pd.DataFrame) -> list[str]:
    """Text that hardly repeats, whole numbers that count the rows, or such under an ID's name."""
    names, glance = _glance(frame)
    has_fractions = (glance != np.floor(glance)) & ~np.isnan(glance)
    ordered = np.sort(glance, axis=0)
    repeats = ordered[1:] == ordered[:-1]
    ruled_out = names[has_fractions.any(axis=0) | (repeats.sum(axis=0) > len(glance) / 3)]
    suspects = frame.columns.difference(ruled_out, sort=False)
    return [name for name in suspects if _is_identifier(plain(frame[name]))]


def find_constants(frame: pd.DataFrame) -> list[str]:
    names, glance = _glance(frame)
    varying = names[np.fmin.reduce(glance) < np.fmax.reduce(glance)]
    suspects = frame.columns.difference(varying, sort=False)
    return [name for name in suspects if frame[name].nunique(dropna=False) < 2]


def _glance(frame: pd.DataFrame) -> tuple[pd.Index, Any]:
    numbers = of_kinds(frame.iloc[:: 1 + len(frame) // _GLANCE_ROWS], "biuf")
    return numbers.columns, numbers.to_numpy(np.float64, na_value=np.nan)


def _is_identifier(column: pd.Series) -> bool:
    values = column.dropna()
    is_named = bool(_ID_NAME.search(str(column.name)))
    if is_number(column):
        spans_rows = len(column) == len(values) == values.max() - values.min() + 1
        if not ((is_named or spans_rows) and (values % 1 == 0).all()):
            return False
    share = _NEARLY_ALL if is_named or not is_number(column) else 1
    fewest = max(share * len(values), _FEWEST_FOR_IDENTIFIER)
    return not is_date(column) and values.nunique() >= fewest


def encode(frame: pd.DataFrame, with_calendar: bool = True) -> Encoded:
    """Dates become days and, `with_calendar`, also the month, the weekday and the hour."""
    parts, derived = {name: [name] for name in frame.columns}, dict[str, pd.Series]()
    dates = of_kinds(frame, "M")
    for name in dates.columns:
        own = {name: days_since_1970(dates[name], dates[name].dt.tz)}
        for unit in ("month", "day_of_week", "hour") if with_calendar else ():
            values = getattr(dates[name].dt, unit).astype(float)
            if values.nunique() > 1 and f"{name} ({unit})" not in parts:
                own[f"{name} ({unit})"] = values
        derived |= own
        parts[name] = [*own]
    if not derived:
        return Encoded(frame, parts)
    joined = pd.concat([frame.drop(columns=dates.columns), pd.DataFrame(derived)], axis=1)
    return Encoded(joined, parts).only([*parts])


def days_since_1970(dates: Any, zone: Any) -> Any:
    # In nanoseconds, the default unit, dates after the year 2262 would overflow.
    return (dates - pd.Timestamp(0, tz=zone).as_unit("s")).dt.total_seconds() / 86_400
