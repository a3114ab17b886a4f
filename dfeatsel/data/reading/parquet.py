"""Reads Parquet, and treats its text columns as those of any other file."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from dfeatsel.core.errors import listed
from dfeatsel.data.reading.frame import typed_frame
from dfeatsel.data.reading.grid import Grid, logger, stripped
from dfeatsel.data.reading.layout import unique_names
from dfeatsel.data.reading.options import ReadOptions

TEXT = pa.large_string()


def read_parquet(content: bytes, options: ReadOptions) -> pd.DataFrame:
    try:
        # Spark's INT96 timestamps would be read as nanoseconds, which wrap after the year 2262.
        source = pa.BufferReader(content)
        table = pyarrow.parquet.ParquetFile(source, coerce_int96_timestamp_unit="us").read()
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"the Parquet file is damaged or cut short ({error}).") from None
    if not len(table):
        raise ValueError("it has no rows.")
    unusable = [field.name for field in table.schema if _is_unusable(field.type)]
    if unusable:
        logger.warning("Left out %s: lists, records and bytes are not features.", listed(unusable))
    # pandas and Dask store an index that has no name under these.
    indexes = [n for n in table.column_names if n.startswith(("__index_level_", "__null_dask_"))]
    table = table.drop_columns(unusable + indexes)
    names = unique_names([name.strip() for name in table.column_names])
    columns = [
        _plain(column.combine_chunks(), name in options.text_columns)
        for name, column in zip(names, table.columns, strict=True)
    ]
    body = Grid(columns, np.arange(len(table)) + 1, np.full(len(table), len(names)))
    return typed_frame(names, body, options)


def _is_unusable(kind: pa.DataType) -> bool:
    return (
        pa.types.is_nested(kind)
        or isinstance(kind, pa.BaseExtensionType)
        or kind in (pa.binary(), pa.large_binary())
        or pa.types.is_fixed_size_binary(kind)
    )


def _plain(column: pa.Array, as_text: bool) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    kind = column.type
    if pa.types.is_duration(kind):
        column = pa.array(column.to_pandas() / pd.Timedelta(hours=1))
    elif pa.types.is_date(kind) or pa.types.is_timestamp(kind):
        column = column.cast(pa.timestamp("us"), safe=False)
    kind = column.type
    has_type = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)
    if (has_type or pa.types.is_timestamp(kind)) and not as_text:
        return column
    return stripped(column.cast(TEXT).fill_null(""))
