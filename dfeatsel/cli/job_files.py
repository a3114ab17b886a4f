"""Job files: reading one, and running it as a scheduler needs."""

import tomllib
from pathlib import Path
from typing import Any, Literal

from dfeatsel.checkpoint.folder import prune_checkpoint
from dfeatsel.workflow.output import files
from dfeatsel.workflow.run import check_settings, run_study
from dfeatsel.workflow.settings import (
    InvalidSettings,
    Positive,
    Section,
    Settings,
    Text,
    from_document,
)
from dfeatsel.workflow.study import Study

VERSION = 2
DEGRADED = "degraded"


class OutputSettings(Section):
    folder: Text
    on_degraded: Literal["keep", "replace"] = "keep"
    resume: bool = True
    checkpoint_days: Positive = 30


class JobFile(Settings):
    output: OutputSettings


def read_job(path: Path) -> JobFile:
    try:
        document = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise InvalidSettings(f"Cannot read the job file {path}: {error.strerror}.") from error
    except ValueError as error:
        raise InvalidSettings(f"{path} is not TOML in UTF-8: {error}.") from error
    version = document.pop("version", None)
    if type(version) is not int or not 1 <= version <= VERSION:
        found = "no version" if version is None else f"version {version!r}"
        raise InvalidSettings(
            f"{path} has {found}, and this dfeatsel reads jobs that start with "
            f"`version = {VERSION}`, or with an earlier version."
        )
    if version == 1:
        _upgrade_version_1(document)
    _anchor(document.get("data"), "path", path.parent)
    _anchor(document.get("output"), "folder", path.parent)
    job = from_document(JobFile, document, str(path))
    check_settings(job)
    return job


def run_job(job: JobFile) -> Study:
    folder, output = Path(job.output.folder), job.output
    files.open_folder(folder, files.SELECTION_FILES, job.data.path)
    files.check_files(folder / DEGRADED, files.SELECTION_FILES, job.data.path)
    checkpoint = folder / files.CHECKPOINT if output.resume else None
    study = run_study(job, "job", None, checkpoint, files.previous_selection(folder))
    is_degraded = study.summary()["degraded"]
    if is_degraded and output.on_degraded == "keep":
        study.save(folder / DEGRADED)
    else:
        study.save(folder)
        files.remove_selection(folder / DEGRADED)
    # After a degraded run nothing is pruned, so that the next one can reuse all of it.
    if checkpoint is not None and checkpoint.exists() and not is_degraded:
        prune_checkpoint(checkpoint, older_than_days=output.checkpoint_days)
    return study


def _upgrade_version_1(document: dict[str, Any]) -> None:
    """Write in the defaults of version 1, so that a scheduled job keeps its method and model."""
    methods, model = document.setdefault("method", {}), document.setdefault("model", {})
    for method in methods if isinstance(methods, list) else [methods]:
        if isinstance(method, dict):
            method.setdefault("name", "forward" if "n_features" in method else "boruta")
    if isinstance(model, dict):
        model.setdefault(*(("prepare", "scale") if "class" in model else ("name", "xgboost")))
    data, validation = document.get("data"), document.setdefault("validation", {})
    # With groups, version 1 did not look for a date order.
    is_grouped = isinstance(data, dict) and "group_column" in data and "time_column" not in data
    if is_grouped and isinstance(validation, dict):
        validation.setdefault("shuffle", True)


def _anchor(section: Any, key: str, base: Path) -> None:
    """A scheduler starts jobs in any directory, so paths count from the job file."""
    path = section.get(key) if isinstance(section, dict) else None
    if isinstance(path, str) and path and "://" not in path:
        section[key] = str(base / Path(path).expanduser())
