"""Results as versioned JSON. docs/formats.md describes the format."""

import json
import math
import os
from dataclasses import fields
from os import PathLike
from typing import Any

import fsspec
import numpy as np
import pandas as pd

from dfeatsel.core.errors import without_credentials
from dfeatsel.core.files import replacing
from dfeatsel.results.candidate_scores import CandidateScores
from dfeatsel.results.selection import SelectionResult

FORMAT = "dfeatsel-result"
VERSION = 1
BEST_SO_FAR = "best.json"


def save_result(result: SelectionResult, path: str | PathLike[str]) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(as_json(result))


def as_json(result: SelectionResult) -> bytes:
    document = {field.name: getattr(result, field.name) for field in fields(result)}
    del document["history"]
    document["steps"] = [{"subset": subset, "scores": scores} for subset, scores in result.steps]
    document["sheets"] = [
        {
            "base": step_scores.base,
            "moves": step_scores.moves,
            "folds": step_scores.folds,
            "scores": step_scores.scores,
            "causes": [[*place, cause] for place, cause in sorted(step_scores.causes.items())],
        }
        for step_scores in result.history
    ]
    document["tables"] = {name: _from_frame(table) for name, table in result.tables.items()}
    text = json.dumps(to_json({"format": FORMAT, "version": VERSION, **document}), allow_nan=False)
    return text.encode()


def load_result(path: str | PathLike[str]) -> SelectionResult:
    """Read a result that `SelectionResult.save` wrote. Reading runs no code from the file.

    Given a checkpoint's folder or URL, it reads the best result so far, even while the run goes on.
    """
    fs, location = fsspec.core.url_to_fs(os.fspath(path))
    path = without_credentials(os.fspath(path))
    fs.invalidate_cache()
    if fs.isdir(location):
        saved = (f"{location.rstrip('/')}/{name}" for name in ("result.json", BEST_SO_FAR))
        location = next(filter(fs.exists, saved), None)
        if location is None:
            raise FileNotFoundError(f"{path} holds no result yet.")
    try:
        document = json.loads(fs.cat_file(location))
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
        document[name] = _tuples(document[name])
    for name in ("score", "baseline_score"):
        document[name] = math.nan if document[name] is None else document[name]
    document["steps"] = [
        (tuple(step["subset"]), np.array(step["scores"], float)) for step in document["steps"]
    ]
    document["history"] = [_candidate_scores(**step) for step in document.pop("sheets")]
    document["tables"] = {name: _to_frame(**table) for name, table in document["tables"].items()}
    return SelectionResult(**document)


def _from_frame(frame: pd.DataFrame) -> dict[str, Any]:
    return {
        "index_name": frame.index.name,
        "index": frame.index.tolist(),
        "columns": [[name, str(c.dtype), c.tolist()] for name, c in frame.items()],
    }


def _to_frame(index_name: str | None, index: list[Any], columns: list[Any]) -> pd.DataFrame:
    labels = pd.Index(_tuples(index), name=index_name, tupleize_cols=False)
    cells = [pd.Series(_tuples(values), dtype=dtype) for _, dtype, values in columns]
    frame = pd.DataFrame(dict(enumerate(cells)), range(len(labels))).set_axis(labels)
    return frame.set_axis(pd.Index(_tuples([c[0] for c in columns]), tupleize_cols=False), axis=1)


def _tuples(values: list[Any]) -> list[Any]:
    return [tuple(_tuples(value)) if isinstance(value, list) else value for value in values]


def _candidate_scores(
    base: list[int], moves: list[int], folds: list[int], scores: list[Any], causes: list[Any]
) -> CandidateScores:
    step_scores = CandidateScores(tuple(base), np.array(moves, np.intp), folds)
    step_scores.scores[:] = np.array(scores, float)
    step_scores.is_open[:] = False
    step_scores.causes = {(row, fold): cause for row, fold, cause in causes}
    return step_scores
