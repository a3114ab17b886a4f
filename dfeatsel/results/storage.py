"""Results as versioned JSON. docs/formats.md describes the format."""

import json
import math
from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from dfeatsel.core.files import replacing
from dfeatsel.results.selection import SelectionResult
from dfeatsel.results.sheet import Sheet

FORMAT = "dfeatsel-result"
VERSION = 1


def save_result(result: SelectionResult, path: str | PathLike[str]) -> None:
    document = {field.name: getattr(result, field.name) for field in fields(result)}
    document["steps"] = [{"subset": subset, "scores": scores} for subset, scores in result.steps]
    document["sheets"] = [
        {
            "base": sheet.base,
            "moves": sheet.moves,
            "scores": sheet.scores,
            "causes": [[*place, cause] for place, cause in sorted(sheet.causes.items())],
        }
        for sheet in result.sheets
    ]
    text = json.dumps(to_json({"format": FORMAT, "version": VERSION, **document}), allow_nan=False)
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def load_result(path: str | PathLike[str]) -> SelectionResult:
    """Read a result that `SelectionResult.save` wrote. Reading runs no code from the file."""
    try:
        document = json.loads(Path(path).read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} is not a dfeatsel result: it is not JSON ({error}).") from error
    if not isinstance(document, dict) or document.pop("format", None) != FORMAT:
        raise ValueError(f"{path} is not a dfeatsel result.")
    version = document.pop("version", None)
    if version != VERSION:
        raise ValueError(
            f"{path} has format version {version}, and this dfeatsel reads up to version "
            f"{VERSION}. Upgrade dfeatsel to open it."
        )
    try:
        return _from_document(document)
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is a damaged dfeatsel result: {error!r}.") from error


def to_json(value: Any) -> Any:
    """Strict JSON has no NaN, so it becomes null. Labels with no JSON type become text."""
    if isinstance(value, dict):
        return {key: to_json(item) for key, item in value.items()}
    if isinstance(value, np.ndarray):
        return np.ma.masked_invalid(value).tolist()
    if isinstance(value, list | tuple):
        return [to_json(item) for item in value]
    value = value.item() if isinstance(value, np.number | np.bool_) else value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else str(value)


def _from_document(document: dict[str, Any]) -> SelectionResult:
    for name in ("selected", "columns", "feature_columns"):
        document[name] = [tuple(v) if isinstance(v, list) else v for v in document[name]]
    for name in ("score", "baseline_score"):
        document[name] = math.nan if document[name] is None else document[name]
    document["steps"] = [
        (tuple(step["subset"]), np.array(step["scores"], float)) for step in document["steps"]
    ]
    document["sheets"] = [_sheet(**sheet) for sheet in document["sheets"]]
    return SelectionResult(**document)


def _sheet(base: list[int], moves: list[int], scores: list[Any], causes: list[Any]) -> Sheet:
    sheet = Sheet(tuple(base), np.array(moves, np.intp), len(scores[0]))
    sheet.scores[:] = np.array(scores, float)
    sheet.is_open[:] = False
    sheet.causes = {(row, fold): cause for row, fold, cause in causes}
    return sheet
