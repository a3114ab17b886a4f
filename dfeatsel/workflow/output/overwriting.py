"""No output replaces an input, becomes part of one, or replaces another program's file."""

import re
from contextlib import suppress
from pathlib import Path

import fsspec
from fsspec.implementations.local import LocalFileSystem
from fsspec.utils import glob_translate

# How each file of an output folder starts, as every release has written it.
_BEGINNINGS = {
    "result.json": rb'\{\s*"format": "dfeatsel-result"',
    "report.html": rb"<!DOCTYPE html>.*<title>[^<]* \xc2\xb7 Feature selection</title>",
    "features.csv": rb"feature,selected,importance(,reason,stand_in)?\r?\n",
    "summary.json": rb'\{\s*"selected": \[.*"n_candidates": ',
    "importances.csv": rb"feature,mean,std\b",
    "importances.json": rb'\{\s*"method": .*"importances": \[',
}
# The names of the selected columns come first in a summary, and may be many.
_MOST_BYTES = 16 << 20


def refuse_overwriting(path: Path, source: str | Path) -> None:
    """`source` is the file, folder or glob that is read, if any."""
    system, location = fsspec.url_to_fs(str(source))
    if not (source and isinstance(system, LocalFileSystem)):
        return
    given, written = Path(location), path.resolve()
    with suppress(OSError):
        if path.samefile(given):
            raise ValueError(f"Writing {path} would overwrite the input. Choose another output.")
    if given.exists():
        is_read = written.is_relative_to(given.resolve())
    else:
        pattern = glob_translate(given.resolve().as_posix())
        is_read = "*" in location and re.match(pattern, written.as_posix()) is not None
    if is_read:
        raise ValueError(
            f"{path} would be part of the input {source}, and could overwrite one of its files. "
            "Choose an output outside it."
        )


def is_foreign(path: Path) -> bool:
    """Whether something that dfeatsel did not write has the name of this output file."""
    if not path.is_file():
        return path.exists()
    with path.open("rb") as file:
        beginning = file.read(_MOST_BYTES)
    return bool(beginning) and not re.match(_BEGINNINGS[path.name], beginning, re.DOTALL)


def refuse_foreign(path: Path) -> None:
    if is_foreign(path):
        raise ValueError(
            f"{path} exists, and dfeatsel did not write it. Move it away, or choose another output."
        )
