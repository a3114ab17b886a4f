"""Builds the frame from typed columns, and tells the user what did not fit."""

import numpy as np
import pandas as pd
import pyarrow as pa

from dfeatsel.core.errors import listed
from dfeatsel.data.reading import missing
from dfeatsel.data.reading.grid import Grid, logger
from dfeatsel.data.reading.inference import BadCells, TypeInference
from dfeatsel.data.reading.options import ReadOptions


def typed_frame(names: list[str], body: Grid, options: ReadOptions) -> pd.DataFrame:
    if unknown := [name for name in options.text_columns if name not in names]:
        raise ValueError(f"--text-column names {listed(unknown)}, but it has {listed(names)}.")
    inference = TypeInference(names, body, options)
    columns = {column.name: inference.values(column) for column in inference.columns}
    bad = np.zeros(len(body), dtype=bool)
    for (name, values), cells in zip(columns.items(), body.columns, strict=True):
        if isinstance(values, BadCells):
            _report(name, cells, values, body, options)
            bad |= values.rows
    if bad.all():
        raise ValueError("--skip-bad-rows leaves no rows.")
    if bad.any():
        return typed_frame(names, body.without(np.flatnonzero(bad)), options)
    for log, entries in ((logger.info, inference.notes), (logger.warning, inference.warnings)):
        for what, where in entries.items():
            log("%s: %s.", what, listed(where))
    return _frame(columns, options)


def _report(
    name: str, cells: pa.Array, bad_cells: BadCells, body: Grid, options: ReadOptions
) -> None:
    rows = np.flatnonzero(bad_cells.rows)
    value = cells[int(rows[0])].as_py()
    cause = f"{value!r} in the column {name!r} is not {bad_cells.expected} ({body.places(rows)})"
    if not options.skip_bad_rows:
        raise ValueError(
            f"{cause}. Mend it, or give --missing {value!r} if it means missing, --skip-bad-rows "
            f"to leave such rows out, or --text-column {name!r} if the column holds labels."
            + (" If the table starts further down, give --skip-rows." if rows[0] < 3 else "")
        )
    logger.warning("Skipped %d of %d rows: %s.", len(rows), len(body), cause)


def _frame(columns: dict[str, pa.Array], options: ReadOptions) -> pd.DataFrame:
    frame = pa.table(columns).to_pandas()
    for name, values in columns.items():
        if pa.types.is_boolean(values.type) and values.null_count:
            frame[name] = frame[name].astype("boolean")
    numeric = [name for name, dtype in frame.dtypes.items() if dtype.kind in "iuf"]
    if options.missing:
        frame[numeric] = missing.without_sentinels(frame[numeric], options.missing)
    missing.report_sentinels(frame[numeric])
    return frame
