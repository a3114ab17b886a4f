"""Prepares a Dask frame, a folder or a large file without bringing its features to this process."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from dfeatsel.core.errors import TooLargeError, listed
from dfeatsel.data.partitioned.graphs import Graph
from dfeatsel.data.partitioned.lazy_table import load_limit as load_limit
from dfeatsel.data.partitioned.partitions import SomeRows
from dfeatsel.data.partitioned.sources import open_partitioned
from dfeatsel.data.reading import ReadOptions
from dfeatsel.workflow.estimators import ModelChoice
from dfeatsel.workflow.preparation.columns import (
    Encoded,
    days_since_1970,
    find_identifiers,
    is_date,
    is_number,
    plain_frame,
    without_periods,
)
from dfeatsel.workflow.preparation.prepare import (
    Prepared,
    input_columns,
    prepare,
    refuse_huge_numbers,
    set_aside,
)
from dfeatsel.workflow.settings import READING_KEYS, FileSettings, Settings
from dfeatsel.workflow.wording import Note, require_known

_PREVIEW_ROWS = 5000
_POSITION = "\0position"
_BYTES_PER_CELL = 8
# A Dask frame up to this size is prepared in this process, as a file of that size is.
_SMALL_BYTES = 256 << 20


def open_table(file: FileSettings, frame: Any = None) -> Any:
    """The Dask frame of the files, unless the user gave a `frame`."""
    if given := [k for k in READING_KEYS if getattr(file.reading, k) != getattr(ReadOptions(), k)]:
        raise ValueError(
            f"The reading options {listed(given)} serve single files. A folder, a glob or a "
            "file above 256 MB must be Parquet, or plain CSV in UTF-8 with a header."
        )
    if frame is None:
        return open_partitioned(file.path)
    # Rows are known by position, and a shuffle may order them differently each time that it runs.
    return frame.persist() if Graph.of(frame).shuffles else frame


def is_small(frame: Any) -> bool:
    return bool(
        len(frame) * len(frame.columns) * _BYTES_PER_CELL <= min(_SMALL_BYTES, load_limit())
    )


def too_large_for_auto(n_rows: int, most_rows: int) -> TooLargeError:
    return TooLargeError(
        f"The table is too large for the method auto, which needs it in each worker's memory: "
        f"about {most_rows:,} of its {n_rows:,} rows would fit. Select on a sample with "
        f"--max-rows {most_rows}, or on all rows with --method forward and --model ridge "
        "(for classes, --model logistic), which read one partition at a time."
    )


def prepare_partitioned(frame: Any, settings: Settings, model: ModelChoice) -> Prepared:
    """Rows are chosen and ordered by the columns that have a role, and columns by a preview."""
    data, notes = settings.data, list[Note]()
    require_known(
        [*data.roles, *data.drop, *data.keep], [*frame.columns], "The table has no column"
    )
    inputs = input_columns([*frame.columns], data)
    names = [name for name, reason in inputs.items() if reason is None]
    if settings.is_auto and names:
        most_rows, n_rows = load_limit() // (len(names) * _BYTES_PER_CELL), len(frame)
        if min(n_rows, data.max_rows or n_rows) > most_rows:
            # With room to spare, since whole groups are drawn and text takes more than a number.
            raise too_large_for_auto(n_rows, most_rows * 3 // 4)
    roles = frame[[*dict.fromkeys(data.roles)]].compute().reset_index(drop=True)
    share = min(_PREVIEW_ROWS / max(len(roles), 1), 1.0)
    preview = frame.sample(frac=share, random_state=0).compute().reset_index(drop=True)

    inputs |= set_aside([], find_identifiers(preview[names]), data, model, notes)
    names = [name for name in names if inputs[name] is None]
    if not names:
        raise ValueError("No column is left to choose from.")
    _refuse_numbers_as_text(preview[names])
    refuse_huge_numbers([plain_frame(preview[names])[0]], model)
    X = _as_features(frame[names], preview)

    placed = data.model_copy(update={"drop": [], "keep": [_POSITION]})
    table = prepare(
        roles.assign(**{_POSITION: np.arange(len(roles), dtype=float)}),
        settings.model_copy(update={"data": placed}),
        model,
    )
    features = Encoded(
        SomeRows(X, table.features.X[_POSITION].to_numpy(np.intp)), {name: [name] for name in names}
    )
    table = replace(table, features=features, inputs=inputs, notes=[*table.notes, *notes])
    # A preview may hold too few rows of a class. Then only leaks and stand-ins are not looked for.
    with suppress(ValueError):
        return replace(table, preview=prepare(preview, settings, model))
    return table


def write_partitions(folder: Path, frame: Any) -> None:
    """Parquet files, in a folder that appears only once they are all there."""
    if folder.exists():
        raise ValueError(f"{folder} exists. Partitions are written as Parquet into a new folder.")
    with TemporaryDirectory(prefix=".", dir=folder.parent) as temporary:
        frame.to_parquet(Path(temporary) / "table", write_index=False)
        (Path(temporary) / "table").rename(folder)


def _as_features(frame: Any, preview: pd.DataFrame) -> Any:
    """Column by column, so that Dask can still read one of them alone."""
    dates = {
        name: days_since_1970(without_periods(frame[name]), without_periods(preview[name]).dt.tz)
        for name in frame.columns
        if is_date(preview[name])
    }
    frame = frame.assign(**dates) if dates else frame
    kinds = {
        name: "float64" if is_number(preview[name]) or name in dates else "category"
        for name in frame.columns
    }
    return frame.astype({name: kind for name, kind in kinds.items() if frame.dtypes[name] != kind})


def _refuse_numbers_as_text(preview: pd.DataFrame) -> None:
    for name, column in preview.select_dtypes(["object", "string"]).items():
        distinct = pd.Series(column.dropna().unique()).astype("str")
        is_numeral = distinct.str.fullmatch(r"\s*[-+]?(0|[1-9][\d.,' ]*|0[.,]\d+)\s*")
        if is_numeral.mean() > 0.8 and len(distinct) > 20:
            raise ValueError(
                f"The column {name!r} holds numbers as text, such as "
                f"{distinct[is_numeral].iloc[0]!r}, and would be taken for categories. Store it "
                "as numbers, or leave it out with --drop."
            )
