"""Reads the table that the settings name."""

from typing import Any

import pandas as pd

from dfeatsel.data.reading import ReadOptions, read_table
from dfeatsel.workflow.settings import FileSettings


def load_table(file: FileSettings) -> pd.DataFrame:
    given = file.model_dump(include={*FileSettings.model_fields} - {"path"}, exclude_none=True)
    options: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value for name, value in given.items()
    }
    return read_table(file.path, ReadOptions(**options)).rename(columns=str)
