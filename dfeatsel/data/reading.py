"""Reads a table from a file."""

from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True)
class ReadOptions:
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    skip_rows: int | None = None
    header: bool | None = None
    missing: tuple[str, ...] = ()
    sheet: str | None = None
    day_first: bool | None = None
    text_columns: tuple[str, ...] = ()
    skip_bad_rows: bool | None = None


def read_table(path: str, options: ReadOptions = ReadOptions()) -> pd.DataFrame:  # noqa: B008
    if str(path).lower().endswith((".parquet", ".pq")):
        return pd.read_parquet(path)
    frame = pd.read_csv(
        path,
        low_memory=False,
        sep=options.separator or ",",
        decimal=options.decimal or ".",
        encoding=options.encoding,
        skiprows=options.skip_rows,
        header=None if options.header is False else 0,
        na_values=list(options.missing),
        dtype=dict.fromkeys(options.text_columns, "str"),
    )
    return frame.rename(columns=lambda name: str(name).strip())
