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


def is_foreign(path: Path, name: str | None = None) -> bool:
    """Whether it exists, and is not dfeatsel's output file of that `name`, by default its own."""
    if not path.is_file():
        return path.exists()
    with path.open("rb") as file:
        beginning = file.read(_MOST_BYTES)
    return bool(beginning) and not re.match(_BEGINNINGS[name or path.name], beginning, re.DOTALL)


def refuse_foreign(path: Path, name: str | None = None) -> None:
    if is_foreign(path, name):
        raise ValueError(
            f"{path} exists, and dfeatsel did not write it{f' as a {name}' * bool(name)}. Move it "
            "away, or choose another output."
        )


def refuse_own_output(path: Path) -> None:
    """For a table, which must not take the place of a file of an output folder."""
    real = path.resolve()
    if real.name in _BEGINNINGS and real.is_file() and not is_foreign(real):
        raise ValueError(f"{path} belongs to a saved result. Choose another output.")
