"""Opens a file and hands it to the reader of its format."""

import io
import lzma
import os
import zipfile
import zlib
from pathlib import PurePosixPath

import fsspec
import pandas as pd
import pyarrow as pa
from fsspec.utils import infer_compression

from dfeatsel.core.errors import describe, listed, without_credentials
from dfeatsel.data.reading.delimited import split_text
from dfeatsel.data.reading.frame import typed_frame
from dfeatsel.data.reading.layout import find_table
from dfeatsel.data.reading.options import ReadOptions
from dfeatsel.data.reading.parquet import read_parquet
from dfeatsel.data.reading.workbook import read_sheet

ZIP, OLD_EXCEL, PARQUET = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1"
WORKBOOK_PARTS = {"[Content_Types].xml", "META-INF/manifest.xml"}
DEFAULT_OPTIONS = ReadOptions()


def read_table(
    path: str | os.PathLike[str], options: ReadOptions = DEFAULT_OPTIONS
) -> pd.DataFrame:
    """Read one CSV, TSV, Parquet or Excel file, compressed or not, from a path or fsspec URL.

    What was done to the file, and what looks suspicious in it, is logged on the "dfeatsel" logger.

    Parameters
    ----------
    path : str or path-like
        A file's path, or a URL that fsspec can open.
    options : ReadOptions, optional
        What you know about the file. The rest is inferred from its contents.

    Returns
    -------
    DataFrame
        With unique text names, and numeric, boolean, text and datetime columns.

    Raises
    ------
    OSError
        If the file cannot be opened.
    ValueError
        If it is broken or ambiguous. The message names the option that settles it.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "prices.csv")
    ...     _ = path.write_text("item;price\\ntea;2,5\\nmilk;1,25\\n")
    ...     read_table(path, ReadOptions(decimal=","))["price"].tolist()
    [2.5, 1.25]
    """
    path = os.fspath(path)
    shown = without_credentials(path)
    content = _content(path, shown)
    try:
        return _parse(_unzipped(content), options)
    except (ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"Cannot read {shown}: {error}") from None


def _content(path: str, shown: str) -> bytes:
    plain_path = path.partition("?")[0] if "://" in path else path
    # fsspec needs another package for Zstandard, which Arrow has built in.
    is_zstd = plain_path.lower().endswith(".zst")
    compression = None if is_zstd else infer_compression(plain_path)
    try:
        # Unlike fsspec.open, this takes "sales[1].csv" for a name and not for a pattern.
        system, name = fsspec.url_to_fs(path)
        with system.open(name, compression=None if compression == "zip" else compression) as file:
            return (pa.CompressedInputStream(file, "zstd") if is_zstd else file).read()
    except FileNotFoundError:
        raise FileNotFoundError(f"There is no file {shown}.") from None
    except IsADirectoryError:
        raise IsADirectoryError(f"{shown} is a folder. Name one file.") from None
    except (EOFError, lzma.LZMAError, zlib.error) as error:
        raise OSError(f"Cannot read {shown}: it is damaged or cut short ({error}).") from None
    except Exception as error:  # Each fsspec backend has errors of its own, which quote the URL.
        raise OSError(f"Cannot read {shown}: {without_credentials(describe(error))}") from None


def _unzipped(content: bytes) -> bytes:
    if not content.startswith(ZIP):
        return content
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if WORKBOOK_PARTS & set(archive.namelist()):
            return content
        names = [
            entry.filename
            for entry in archive.infolist()
            if not entry.is_dir() and not PurePosixPath(entry.filename).name.startswith(".")
        ]
        if len(names) != 1:
            raise ValueError(f"the archive holds {listed(names)}. Unpack it and name one file.")
        try:
            return archive.read(names[0])
        except RuntimeError as error:  # A password, or an unknown compression method.
            raise ValueError(f"{error}. Unpack it first.") from None


def _parse(content: bytes, options: ReadOptions) -> pd.DataFrame:
    if content.startswith(PARQUET):
        return read_parquet(content, options)
    read_cells = read_sheet if content.startswith((ZIP, OLD_EXCEL)) else split_text
    names, body = find_table(read_cells(content, options), options)
    return typed_frame(names, body, options)
