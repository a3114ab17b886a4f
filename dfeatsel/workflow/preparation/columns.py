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
    return column.dtype.kind == "M"


def plain(column: pd.Series) -> pd.Series:
    """As finite floats, dates or text, with gaps where there is no value."""
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    if is_number(column):
        values = column.to_numpy(np.float64, na_value=np.nan)
        return pd.Series(np.where(np.isinf(values), np.nan, values), column.index, name=column.name)
    return column if is_date(column) else column.astype("str")


def is_identifier(column: pd.Series) -> bool:
    """Text that hardly repeats, whole numbers that count the rows, or such under an ID's name."""
    # Counting distinct values is slow, and the first rows rule out most columns.
    if is_number(column) and (column.to_numpy()[:100] % 1 > 0).any():
        return False
    values = column.dropna()
    n_distinct = values.nunique()
    if is_date(column) or n_distinct < max(_NEARLY_ALL * len(values), _FEWEST_FOR_IDENTIFIER):
        return False
    if not is_number(column):
        return True
    if not (values % 1 == 0).all():
        return False
    counts_rows = n_distinct == len(column) == values.max() - values.min() + 1
    return bool(counts_rows or _ID_NAME.search(str(column.name)))


def never_varies(column: pd.Series) -> bool:
    first_differ = is_number(column) and np.ptp(column.to_numpy()[:100]) > 0
    return not first_differ and column.nunique(dropna=False) < 2


def encode(columns: dict[str, pd.Series]) -> Encoded:
    encoded, parts = dict[str, pd.Series](), {}
    for name, column in columns.items():
        own = _date_parts(name, column, taken=columns) if is_date(column) else {name: column}
        encoded |= own
        parts[name] = [*own]
    return Encoded(pd.DataFrame(encoded), parts)


def days_since_1970(dates: Any, zone: Any) -> Any:
    # In nanoseconds, the default unit, dates after the year 2262 would overflow.
    return (dates - pd.Timestamp(0, tz=zone).as_unit("s")).dt.total_seconds() / 86_400


def _date_parts(name: str, dates: pd.Series, taken: dict[str, pd.Series]) -> dict[str, pd.Series]:
    parts = {name: days_since_1970(dates, dates.dt.tz)}
    for unit in ("month", "day_of_week", "hour"):
        values = getattr(dates.dt, unit).astype(float)
        if values.nunique() > 1 and f"{name} ({unit})" not in taken:
            parts[f"{name} ({unit})"] = values
    return parts
