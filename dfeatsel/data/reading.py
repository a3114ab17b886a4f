"""Reads a table from a file."""

from pathlib import Path

import pandas as pd


def read_table(path: str) -> pd.DataFrame:
    if not Path(path).exists():
        raise FileNotFoundError(f"There is no file {path}.")
    if Path(path).suffix.lower() in (".parquet", ".pq"):
        return pd.read_parquet(path)
    return pd.read_csv(path, low_memory=False)
