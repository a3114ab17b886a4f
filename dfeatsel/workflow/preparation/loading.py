"""From a file, or any kind of table in memory, to a pandas frame with text names."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from dfeatsel.data.reading import ReadOptions, read_table
from dfeatsel.data.reading.frame import typed_frame
from dfeatsel.data.reading.grid import Grid, stripped
from dfeatsel.data.reading.missing import report_sentinels
from dfeatsel.data.table import check_unique_names
from dfeatsel.workflow.preparation.columns import is_date, of_kinds, without_periods
from dfeatsel.workflow.settings import DataSettings, FileSettings


def load_table(file: FileSettings) -> pd.DataFrame:
    return read_table(file.path, file.reading).rename(columns=str)


def is_polars_lazy(table: Any) -> bool:
    return type(table).__name__ == "LazyFrame"


def column_names(table: Any) -> list[Any]:
    """Of a pandas, polars, Arrow or Dask table."""
    if is_polars_lazy(table):
        return list(table.collect_schema().names())
    if not hasattr(table, "columns"):
        raise TypeError(
            "data must be a pandas, polars, Arrow or Dask table with named columns, or a path, "
            f"not {type(table).__name__}."
        )
    return list(
        table.column_names if isinstance(table, pa.Table | pa.RecordBatch) else table.columns
    )


def matching_names(wanted: list[str], inputs: list[str], names: list[str]) -> list[str]:
    """What a table with these `names` calls the `wanted` among a study's `inputs`.

    Reading a file strips the spaces around its names, and a frame keeps them. So they are
    ignored, unless they alone tell two columns apart. A name with no match is left as it is.
    """
    known, counts = {*names}, Counter(name.strip() for name in inputs)
    counts.update(name.strip() for name in names)
    unambiguous = {name.strip(): name for name in names if counts[name.strip()] <= 2}
    return [name if name in known else unambiguous.get(name.strip(), name) for name in wanted]


def with_text_names(table: Any) -> Any:
    """A pandas or Dask frame that shares the table's values."""
    names = [str(name) for name in column_names(table)]
    check_unique_names([*names])
    table = table.collect() if is_polars_lazy(table) else table
    frame = table.to_pandas() if hasattr(table, "to_pandas") else table.copy(deep=False)
    if list(frame.columns) != names:
        frame.columns = names
    return frame


def typed(frame: pd.DataFrame, data: DataSettings, only_roles: bool) -> pd.DataFrame:
    """Find the numbers and dates in a frame's text, as the reader does in a file's."""
    if levels := [name for name in frame.index.names if name in data.roles and name not in frame]:
        frame = frame.reset_index(levels)
    is_text = [pd.api.types.is_string_dtype(dtype) for dtype in frame.dtypes]
    names = [name for name in frame.columns[is_text] if name in data.roles or not only_roles]
    if data.reading != ReadOptions():
        # The options may concern any column, and may leave rows out.
        return _typed(frame, data.reading)
    if frame.empty:
        return frame
    others = frame.drop(columns=names)
    if names:
        found = _typed(frame[names], data.reading).set_axis(frame.index)
        frame = pd.concat([others, found], axis=1)[frame.columns]
    report_sentinels(of_kinds(others, "iuf"))
    return frame


def _typed(frame: pd.DataFrame, options: ReadOptions) -> pd.DataFrame:
    columns = [
        pa.array(without_periods(column))
        if (column.dtype.kind in "biuf" or is_date(column)) and name not in options.text_columns
        else stripped(pa.array(column.astype("str").to_numpy(na_value=""), pa.large_string()))
        for name, column in frame.items()
    ]
    body = Grid(columns, np.arange(len(frame)) + 1, np.full(len(frame), len(columns)))
    return typed_frame([*frame.columns], body, options)
