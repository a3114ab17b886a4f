"""Job files: reading one, and running it as a scheduler needs."""

import logging
import tomllib
from pathlib import Path
from typing import Any, Literal

from dfeatsel.checkpoint.folder import prune_checkpoint
from dfeatsel.workflow import outputs
from dfeatsel.workflow.settings import (
    InvalidSettings,
    Positive,
    Section,
    Settings,
    Text,
    from_document,
)
from dfeatsel.workflow.study import Findings, check_settings, load_and_prepare, select_features

logger = logging.getLogger("dfeatsel")
VERSION = 1
DEGRADED = "degraded"


class OutputSettings(Section):
    folder: Text
    on_degraded: Literal["keep", "replace"] = "keep"
    resume: bool = True
    checkpoint_days: Positive = 30


class Job(Settings):
    output: OutputSettings


def read_job(path: Path) -> Job:
    try:
        document = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise InvalidSettings(f"Cannot read the job file {path}: {error.strerror}.") from error
    except ValueError as error:
        raise InvalidSettings(f"{path} is not TOML in UTF-8: {error}.") from error
    version = document.pop("version", None)
    if type(version) is not int or version != VERSION:
        found = "no version" if version is None else f"version {version!r}"
        raise InvalidSettings(
            f"{path} has {found}, and this dfeatsel reads jobs that start with "
            f"`version = {VERSION}`."
        )
    _anchor(document.get("data"), "path", path.parent)
    _anchor(document.get("output"), "folder", path.parent)
    job = from_document(Job, document, str(path))
    check_settings(job)
    return job


def run_job(job: Job) -> Findings:
    folder, output = Path(job.output.folder), job.output
    outputs.open_folder(folder, outputs.SELECTION_FILES, job.data.path)
    outputs.check_files(folder / DEGRADED, outputs.SELECTION_FILES, job.data.path)
    previous = outputs.previous_selection(folder)
    checkpoint = folder / outputs.CHECKPOINT if output.resume else None
    findings = select_features(load_and_prepare(job), job, checkpoint, previous)
    for reason in findings.degraded:
        logger.warning("The run is degraded. %s", reason)
    if findings.degraded and output.on_degraded == "keep":
        outputs.save_selection(findings, folder / DEGRADED)
    else:
        outputs.save_selection(findings, folder)
        outputs.remove_selection(folder / DEGRADED)
    # A degraded run's successor needs all that it left.
    if checkpoint is not None and checkpoint.exists() and not findings.degraded:
        prune_checkpoint(checkpoint, older_than_days=output.checkpoint_days)
    return findings


def _anchor(section: Any, key: str, base: Path) -> None:
    """A scheduler starts jobs in any directory, so paths count from the job file."""
    path = section.get(key) if isinstance(section, dict) else None
    if isinstance(path, str) and path and "://" not in path:
        section[key] = str(base / Path(path).expanduser())
