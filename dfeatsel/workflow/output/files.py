"""The files of an output folder, and the table that `apply` writes."""

import math
import re
import tempfile
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import pandas as pd

from dfeatsel.core.files import replacing
from dfeatsel.results.importances import Importances
from dfeatsel.results.selection import SelectionResult, load_result
from dfeatsel.workflow.logs import logger
from dfeatsel.workflow.output.overwriting import is_foreign, refuse_foreign, refuse_overwriting
from dfeatsel.workflow.output.summaries import importance_json, selection_json
from dfeatsel.workflow.settings import InvalidSettings
from dfeatsel.workflow.wording import for_spreadsheet, is_formula

RESULT, REPORT, FEATURES, SUMMARY = "result.json", "report.html", "features.csv", "summary.json"
SELECTION_FILES = RESULT, REPORT, FEATURES, SUMMARY
IMPORTANCE_FILES = "importances.csv", "importances.json"
CHECKPOINT = "checkpoint"
_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_COMPRESSIONS = (".gz", ".bz2", ".xz")
# `Path` turns the two slashes of a URL into one.
_URL = re.compile(r"[\w+]{2,}:/")
Writer = Callable[[Path], object]


def open_folder(folder: Path, files: Iterable[str], data_path: str) -> None:
    """Find out before the work whether its results can be written."""
    if _URL.match(folder.as_posix()):
        raise InvalidSettings("The output must be a local or mounted folder, not a URL.")
    check_files(folder, files, data_path)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise OSError(f"Cannot write to the folder {folder}: {error.strerror}.") from error


def check_files(folder: Path, files: Iterable[str], data_path: str) -> None:
    paths = [folder / name for name in files]
    for path in paths:
        refuse_overwriting(path, data_path)
    for path in paths:
        refuse_foreign(path)


def previous_selection(folder: Path) -> list[Any] | None:
    if not (folder / RESULT).exists():
        return None
    try:
        return load_result(folder / RESULT).selected
    except ValueError as error:
        raise ValueError(f"{error} Move it away, or choose another output folder.") from error


def save_selection(result: SelectionResult, reasons: pd.DataFrame, folder: Path) -> None:
    writers: dict[str, Writer] = {
        RESULT: result.save,
        REPORT: result.to_html,
        FEATURES: lambda path: _write_summary_csv(_by_feature(result, reasons), path),
        SUMMARY: lambda path: path.write_text(selection_json(result) + "\n"),
    }
    _write_together(folder, writers)


def remove_selection(folder: Path) -> None:
    for name in SELECTION_FILES:
        if not is_foreign(folder / name):
            (folder / name).unlink(missing_ok=True)
    with suppress(OSError):
        folder.rmdir()


def save_importances(found: Importances, notes: list[str], folder: Path) -> None:
    table, document = IMPORTANCE_FILES
    writers: dict[str, Writer] = {
        table: lambda path: _write_summary_csv(found.to_frame(), path),
        document: lambda path: path.write_text(importance_json(found, notes) + "\n"),
    }
    _write_together(folder, writers)


def table_writer(path: Path, escape_formulas: bool) -> Callable[[pd.DataFrame], None]:
    """Chooses the format by the file's name, so that a wrong name fails before any reading."""
    kind = Path(path.stem).suffix if path.suffix in _COMPRESSIONS else path.suffix
    separator = _SEPARATORS.get(kind.lower())
    if separator is None and path.suffix.lower() not in (".parquet", ".pq"):
        raise ValueError(
            f"Cannot tell the format of {path}. End its name in .parquet, .csv or .tsv; the last "
            f"two may be followed by {', '.join(_COMPRESSIONS)}."
        )

    def write(frame: pd.DataFrame) -> None:
        with replacing(path) as temporary:
            if separator is None:
                frame.to_parquet(temporary, index=False)
                return
            if escape_formulas:
                frame = _escaped(frame)
            elif _has_formulas(frame):
                logger.warning(
                    "A spreadsheet may take some text in %s for formulas. To open it in one, "
                    "write it with --escape-formulas.",
                    path,
                )
            frame.to_csv(temporary, sep=separator, index=False)

    return write


def _write_together(folder: Path, writers: dict[str, Writer]) -> None:
    """No file is replaced until all are written. The first is replaced last."""
    with ExitStack() as stack:
        for name, write in writers.items():
            # It may have appeared during the search.
            refuse_foreign(folder / name)
            write(stack.enter_context(replacing(folder / name)))
    logger.info("Wrote %s to %s.", ", ".join(writers), folder)


def _by_feature(result: SelectionResult, reasons: pd.DataFrame) -> pd.DataFrame:
    frame = reasons[["selected", "reason", "stand_in"]].rename_axis("feature")
    means = result.tables["importances"]["mean"].to_dict() if "importances" in result.tables else {}
    frame.insert(1, "importance", [means.get(name, math.nan) for name in frame.index])
    return frame.sort_values(["selected", "importance"], ascending=False)


def _write_summary_csv(frame: pd.DataFrame, path: Path) -> None:
    _escaped(frame.reset_index()).to_csv(path, index=False)


def _text_columns(frame: pd.DataFrame) -> list[str]:
    return [name for name, dtype in frame.dtypes.items() if dtype.kind == "O"]


def _escaped(frame: pd.DataFrame) -> pd.DataFrame:
    frame = frame.copy()
    for name in _text_columns(frame):
        frame[name] = frame[name].astype(object).map(for_spreadsheet)
    return frame.rename(columns=for_spreadsheet)


def _has_formulas(frame: pd.DataFrame) -> bool:
    texts = [frame.columns, *(frame[name] for name in _text_columns(frame))]
    return any(is_formula(cell) for cells in texts for cell in cells)
