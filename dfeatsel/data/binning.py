"""Any column as small whole numbers, which is all that a tree needs to know about it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from dfeatsel.core.arrays import Floats, Indices
from dfeatsel.data.matrices import NUMBER_KINDS, Matrix, by_column, take_columns

N_BINS = 63
MISSING = 0
# Quantiles that crowd towards both ends, so that a rare extreme value gets a bin of its own.
_LEVELS = (1 - np.cos(np.pi * np.arange(1, N_BINS) / N_BINS)) / 2
_ROWS_FOR_EDGES = 20_000
_CALENDAR = ("month", "day_of_week", "hour")


class Codes(NamedTuple):
    """A column's bin or category in each row. 0 is a missing value."""

    values: Indices
    n_codes: int
    is_category: bool = False


def each_column(X: Matrix, columns: Indices) -> Iterator[Any]:
    """Columns as floats where they hold numbers, and otherwise as a Series."""
    part = take_columns(X, columns)
    if isinstance(part, pd.DataFrame) and not all(dtype.kind in "biuf" for dtype in part.dtypes):
        yield from (_plain(column) for _, column in part.items())
    elif isinstance(part, pd.DataFrame):
        yield from by_column(part.to_numpy(np.float64, na_value=np.nan)).T
    elif sparse.issparse(part):
        yield from part.astype(np.float64).toarray(order="F").T
    elif part.dtype.kind in "biuf":
        yield from part.astype(np.float64, order="F").T
    else:
        yield from (_plain(pd.Series(column)) for column in part.T)


def _plain(column: pd.Series) -> Any:
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    kind = pd.api.types.infer_dtype(column) if column.dtype == object else None
    if column.dtype.kind in "biuf" or kind in (*NUMBER_KINDS, "boolean"):
        return column.to_numpy(np.float64, na_value=np.nan)
    if column.dtype.kind == "m" or kind == "timedelta":
        return pd.to_timedelta(column).dt.total_seconds().to_numpy()
    if kind in ("date", "datetime"):
        return pd.to_datetime(column, utc=True)
    return column


class ColumnBinner:
    """Bins numbers by quantile, numbers categories, and splits a date into calendar parts."""

    def __init__(self, column: Any) -> None:
        self._levels: pd.Index | None = None
        if isinstance(column, pd.Series) and column.dtype.kind != "M":
            # Sorted, so that neither the order of the rows nor the dtype changes the codes.
            self._levels = levels_of(column)[1].dropna().unique().sort_values()
        else:
            self._edges = [_edges(part) for part in _number_parts(column)]

    def codes(self, column: Any) -> list[Codes]:
        if self._levels is None:
            return list(map(binned, _number_parts(column), self._edges))
        found, labels = levels_of(pd.Series(column))
        known = np.append(self._levels.get_indexer(labels) + 1, MISSING)
        n_codes = len(self._levels) + 1
        return [Codes(known.astype(np.min_scalar_type(n_codes))[found], n_codes, True)]


def levels_of(column: pd.Series) -> tuple[Indices, pd.Index]:
    """Each row's position among the labels, or -1 if it is missing, and the labels as text."""
    try:
        found, labels = pd.factorize(column)
    except TypeError as error:
        raise TypeError(
            f"The column {column.name!r} holds values such as lists or dicts. Each argument must "
            "be a string, a number or a date: leave the column out, or turn it into those."
        ) from error
    return found, pd.Index([str(label) for label in labels.tolist()], dtype=object)


def binned(values: Floats, edges: Floats | None = None) -> Codes:
    edges = _edges(values) if edges is None else edges
    # Counting the edges below is several times faster than a binary search, which mispredicts.
    codes = np.ones(len(values), np.uint8)
    if len(edges) < 16 or len(values) > 3000:
        for edge in edges.tolist():
            codes += (values > edge).view(np.uint8)
    else:
        codes += edges.searchsorted(values).astype(np.uint8)
    codes[np.isnan(values)] = MISSING
    return Codes(codes, len(edges) + 2)


def _edges(values: Floats) -> Floats:
    """A value belongs to the first bin whose edge it does not exceed."""
    drawn = np.sort(values[:: 1 + len(values) // _ROWS_FOR_EDGES])
    drawn = drawn[: drawn.searchsorted(np.nan)]
    if not len(drawn):
        return np.empty(0)
    distinct = drawn[np.append(drawn[1:] != drawn[:-1], True)]
    if len(distinct) >= N_BINS:
        return np.unique(drawn[(_LEVELS * len(drawn)).astype(int)])
    # The last edge parts the values that were not drawn from the largest that was.
    return distinct if len(values) >= _ROWS_FOR_EDGES else distinct[:-1]


def _number_parts(column: Any) -> list[Floats]:
    if not isinstance(column, pd.Series):
        return [column]
    calendar = (getattr(column.dt, unit).to_numpy(float, na_value=np.nan) for unit in _CALENDAR)
    return [seconds(column), *calendar]


def seconds(dates: pd.Series) -> Floats:
    """Since 1970."""
    start = pd.Timestamp(0, tz=dates.dt.tz).as_unit(dates.dt.unit)
    return (dates - start).dt.total_seconds().to_numpy(float, na_value=np.nan)
