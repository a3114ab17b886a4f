"""Prepares a folder, a glob or a large file without bringing its features to this process."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from dfeatsel.core.errors import listed
from dfeatsel.data.partitioned.partitions import SomeRows
from dfeatsel.data.partitioned.sources import open_partitioned
from dfeatsel.workflow.preparation.columns import (
    Encoded,
    days_since_1970,
    is_date,
    is_identifier,
    is_number,
    plain,
)
from dfeatsel.workflow.preparation.prepare import Prepared, prepare, refuse_huge_numbers
from dfeatsel.workflow.settings import FileSettings, Settings
from dfeatsel.workflow.wording import require_known

_PREVIEW_ROWS = 5000
_POSITION = "\0position"


def open_table(file: FileSettings) -> Any:
    given = file.model_dump(include={*FileSettings.model_fields} - {"path"}, exclude_defaults=True)
    if given:
        raise ValueError(
            f"The reading options {listed([*given])} serve single files. A folder, a glob or a "
            "file above 256 MB must be Parquet, or plain CSV in UTF-8 with a header."
        )
    return open_partitioned(file.path)


def prepare_partitioned(settings: Settings) -> Prepared:
    """Rows are chosen and ordered by the columns that have a role, and columns by a preview."""
    data, frame = settings.data, open_table(settings.data)
    require_known(
        [*data.roles, *data.drop, *data.keep], [*frame.columns], "The table has no column"
    )
    roles = frame[[*dict.fromkeys(data.roles)]].compute().reset_index(drop=True)
    share = min(_PREVIEW_ROWS / max(len(roles), 1), 1.0)
    preview = frame.sample(frac=share, random_state=0).compute().reset_index(drop=True)

    names = [name for name in frame.columns if name not in (*data.roles, *data.drop)]
    unfit = [
        name for name in names if name not in data.keep and is_identifier(plain(preview[name]))
    ]
    names = [name for name in names if name not in unfit]
    if not names:
        raise ValueError("No column is left to choose from.")
    _refuse_numbers_as_text(preview[names])
    refuse_huge_numbers((plain(preview[name]) for name in names), settings)
    X = _as_features(frame[names], preview)

    placed = data.model_copy(update={"drop": [], "keep": [_POSITION]})
    table = prepare(
        roles.assign(**{_POSITION: np.arange(len(roles))}),
        settings.model_copy(update={"data": placed}),
    )
    features = Encoded(
        SomeRows(X, table.features.X[_POSITION].to_numpy(np.intp)), {name: [name] for name in names}
    )
    notes = [
        f"Set aside as row identifiers or free text (--keep overrides this): {listed(unfit, 30)}."
    ] * bool(unfit)
    table = replace(table, features=features, notes=[*table.notes, *notes])
    # A preview may hold too few rows of a class, and then only the search for leaks is lost.
    with suppress(ValueError):
        return replace(table, preview=prepare(preview, settings))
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
        name: days_since_1970(frame[name], preview[name].dt.tz)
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
