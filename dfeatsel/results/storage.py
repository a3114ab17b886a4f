"""Results as versioned JSON. docs/formats.md describes the format."""

import json
import math
import os
from collections.abc import Callable
from dataclasses import fields
from os import PathLike
from typing import Any, TypeVar

import fsspec
import numpy as np
import pandas as pd

from dfeatsel.core.errors import without_credentials
from dfeatsel.results.candidate_scores import CandidateScores

FORMAT = "dfeatsel-result"
VERSION = 1
BEST_SO_FAR = "best.json"
T = TypeVar("T")


def as_json(result: Any) -> bytes:
    """The file's contents for a `SelectionResult`."""
    document = {field.name: getattr(result, field.name) for field in fields(result)}
    del document["history"]
    document["steps"] = [{"subset": subset, "scores": scores} for subset, scores in result.steps]
    # The file format calls the history "sheets".
    document["sheets"] = [
        {
            "base": step.base,
            "moves": step.moves,
            "folds": step.folds,
            "scores": step.scores,
            "causes": [[*place, cause] for place, cause in sorted(step.causes.items())],
        }
        for step in result.history
    ]
    document["tables"] = {name: _from_frame(table) for name, table in result.tables.items()}
    text = json.dumps(to_json({"format": FORMAT, "version": VERSION, **document}), allow_nan=False)
    return text.encode()


def read_json(path: str | PathLike[str], make_result: Callable[..., T]) -> T:
    """Call `make_result` with the fields that a file, or the file in a folder, holds."""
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
        return make_result(**_fields(document))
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


def _fields(document: dict[str, Any]) -> dict[str, Any]:
    for name in ("selected", "columns", "feature_columns"):
        document[name] = _tuples(document[name])
    for name in ("score", "baseline_score"):
        document[name] = math.nan if document[name] is None else document[name]
    document["steps"] = [
        (tuple(step["subset"]), np.array(step["scores"], float)) for step in document["steps"]
    ]
    document["history"] = [_candidate_scores(**step) for step in document.pop("sheets")]
    document["tables"] = {name: _to_frame(**table) for name, table in document["tables"].items()}
    return document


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
    step = CandidateScores(tuple(base), np.array(moves, np.intp), folds)
    step.scores[:] = np.array(scores, float)
    step.is_open[:] = False
    step.causes = {(row, fold): cause for row, fold, cause in causes}
    return step
