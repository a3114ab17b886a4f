"""A checkpoint's folder, local or at an fsspec URL. docs/formats.md describes its layout."""

import json
import os
import time
import uuid
from typing import Any

import fsspec
from fsspec.implementations.local import LocalFileSystem

from dfeatsel.core.errors import without_credentials
from dfeatsel.core.files import replacing
from dfeatsel.core.options import is_number, require

FORMAT = "dfeatsel-checkpoint"
VERSION = 1
SUFFIX = ".journal"
_MANIFEST = "checkpoint.json"


class Folder:
    def __init__(self, location: str | os.PathLike[str]) -> None:
        is_valid = isinstance(location, str | os.PathLike) and bool(os.fspath(location))
        require("checkpoint", location, is_valid, "a folder, an fsspec URL or None")
        self.name = without_credentials(os.fspath(location))
        self.fs, self.root = fsspec.core.url_to_fs(os.fspath(location))
        # Other runs may have written since this process last looked.
        self.fs.invalidate_cache()
        self.can_append = isinstance(self.fs, LocalFileSystem)

    def path(self, *names: str) -> str:
        return "/".join([self.root.rstrip("/"), *names])

    def read_manifest(self) -> dict[str, Any] | None:
        try:
            manifest = json.loads(self.fs.cat_file(self.path(_MANIFEST)))
        except FileNotFoundError:
            return None
        except ValueError as error:
            raise ValueError(f"{self.name}/{_MANIFEST} is damaged: {error}.") from error
        if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
            raise ValueError(f"{self.name} holds a {_MANIFEST} that is not dfeatsel's.")
        if manifest.get("version") != VERSION:
            raise ValueError(
                f"The checkpoint {self.name} has format version {manifest.get('version')}, and "
                f"this dfeatsel reads up to version {VERSION}. Upgrade dfeatsel to use it."
            )
        return manifest

    def start(self, seed: int) -> int:
        """Create the checkpoint if it is new. Return the seed of its first run."""
        try:
            manifest = self.read_manifest()
            if manifest is None:
                manifest = {"format": FORMAT, "version": VERSION, "seed": seed}
                self.replace(_MANIFEST, json.dumps(manifest).encode())
        except OSError as error:
            raise OSError(f"Cannot use {self.name} as a checkpoint folder: {error}") from error
        return int(manifest["seed"])

    def replace(self, name: str, content: bytes) -> None:
        """Write a whole file, so that a reader sees the old one or the new one."""
        if self.can_append:
            self.fs.makedirs(self.root, exist_ok=True)
            with replacing(self.path(name), durable=name == _MANIFEST) as temporary:
                temporary.write_bytes(content)
        else:
            self.fs.pipe_file(self.path(name), content)

    def segments(self, scope: str = "") -> list[str]:
        return [path for path in self.fs.find(self.path(scope)) if path.endswith(SUFFIX)]

    def new_segment(self, scope: str) -> str:
        """A path that no other run will write to. Its name starts with the time."""
        return self.path(scope, f"{int(time.time())}-{uuid.uuid4().hex[:16]}{SUFFIX}")


def prune_checkpoint(checkpoint: str | os.PathLike[str], *, older_than_days: float) -> int:
    """Delete the entries for tables that no run has used for so many days.

    Returns the number of files deleted. Files that are not dfeatsel's are left alone.
    """
    is_valid = is_number(older_than_days) and older_than_days >= 0
    require("older_than_days", older_than_days, is_valid, "a number from 0 up")
    folder = Folder(checkpoint)
    if folder.read_manifest() is None:
        raise ValueError(f"{folder.name} is not a dfeatsel checkpoint.")
    by_scope: dict[str, list[str]] = {}
    for path in folder.segments():
        scope, _, name = path.rpartition("/")
        if name.partition("-")[0].isdigit():
            by_scope.setdefault(scope, []).append(path)
    cutoff, n_deleted = time.time() - older_than_days * 86_400, 0
    for scope, paths in by_scope.items():
        if max(int(path.rpartition("/")[2].partition("-")[0]) for path in paths) <= cutoff:
            folder.fs.rm(paths)
            n_deleted += len(paths)
            if folder.can_append and not folder.fs.ls(scope):
                folder.fs.rmdir(scope)
    return n_deleted
