"""Opens a folder, a glob or one large file as a Dask DataFrame, which the workers read."""

from typing import Any

import fsspec
from dask.utils import natural_sort_key
from fsspec.compression import compr

from dfeatsel.core.errors import listed, without_credentials

_PARQUET = (".parquet", ".pq", ".parq")
_TEXT = {".csv": ",", ".tsv": "\t"}
_COMPRESSED = ("", ".gz", ".bz2", ".xz", ".zst")
# A single file above this size is also read in partitions.
_LARGE_BYTES = 256 << 20


def is_partitioned(location: str) -> bool:
    fs, path = fsspec.core.url_to_fs(location)
    if fs.isfile(path):
        return path.lower().endswith((*_PARQUET, *_TEXT)) and fs.size(path) > _LARGE_BYTES
    return fs.isdir(path) or "*" in path


def open_partitioned(location: str) -> Any:
    """The files are listed once, here, so one that appears later is not read."""
    import dask.dataframe as dd

    fs, path = fsspec.core.url_to_fs(location)
    fs.invalidate_cache()
    found = fs.find(path) if fs.exists(path) else fs.glob(path)
    visible = [file for file in found if not _is_hidden(file.removeprefix(path.rstrip("/")))]
    files = sorted(visible, key=natural_sort_key)
    kinds = {_kind(file) for file in files}
    if len(kinds) != 1 or None in kinds:
        raise ValueError(
            f"{without_credentials(location)} must hold Parquet files alone or CSV files alone, "
            f"and it holds {listed([file.rpartition('/')[2] for file in files]) or 'nothing'}. "
            "A glob such as folder/*.parquet can pick them out."
        )
    (kind,) = kinds
    if kind in _PARQUET:
        return dd.read_parquet(files, filesystem=fs, blocksize="64MiB", **_for_int96(fs, files[0]))
    is_compressed = not files[0].lower().endswith(kind)
    if any(file.lower().endswith(".zst") for file in files) and "zstd" not in compr:
        raise ValueError(
            f"{without_credentials(location)} holds .zst files. To read them as one table, "
            "install backports.zstd here and on every worker."
        )
    urls = [fs.unstrip_protocol(file) for file in files]
    # Each block guesses its own types, so integers are read as floats in case of a later NaN.
    options = {"sep": _TEXT[kind], "assume_missing": True, "storage_options": fs.storage_options}
    return dd.read_csv(urls, blocksize=None if is_compressed else "32MiB", **options)


def _is_hidden(relative_path: str) -> bool:
    """Writers leave markers and unfinished parts under such names."""
    return any(name.startswith(("_", ".")) for name in relative_path.split("/")[-2:])


def _for_int96(fs: Any, file: str) -> dict[str, Any]:
    """Options that read Spark's timestamps as microseconds. Nanoseconds wrap after 2262."""
    from pyarrow import dataset, parquet

    with fs.open(file) as opened:
        if all(column.physical_type != "INT96" for column in parquet.ParquetFile(opened).schema):
            return {}
    microseconds = dataset.ParquetFileFormat(coerce_int96_timestamp_unit="us")
    # Dask's workers use the given format only if the partitioning is spelled out too.
    return {"dataset": {"format": microseconds, "partitioning": {"flavor": "hive"}}}


def _kind(file: str) -> Any:
    if file.lower().endswith(_PARQUET):
        return _PARQUET[0]
    kinds = {kind + suffix: kind for kind in _TEXT for suffix in _COMPRESSED}
    return next((kind for ending, kind in kinds.items() if file.lower().endswith(ending)), None)
