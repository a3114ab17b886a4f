"""A checkpoint's folder, local or at an fsspec URL. docs/formats.md describes its layout."""

import json
import os
import re
import time
import uuid
from typing import Any

import fsspec
from fsspec.implementations.local import LocalFileSystem

from dfeatsel.core.errors import without_credentials
from dfeatsel.core.files import replacing
from dfeatsel.core.options import is_number, require
from dfeatsel.results.storage import BEST_SO_FAR

FORMAT = "dfeatsel-checkpoint"
VERSION = 1
SUFFIX = ".journal"
_MANIFEST = "checkpoint.json"
_SEGMENT = re.compile(rf"\d+-[0-9a-f]{{16}}\{SUFFIX}")
# Object stores have no folders, and `makedirs` there would create a bucket.
_OBJECT_STORES = {"s3", "gs", "gcs", "abfs", "az"}


class Folder:
    def __init__(self, location: str | os.PathLike[str]) -> None:
        is_valid = isinstance(location, str | os.PathLike) and bool(os.fspath(location))
        require("checkpoint", location, is_valid, "a folder, an fsspec URL or None")
        self.name = without_credentials(os.fspath(location))
        self.fs, self.root = fsspec.core.url_to_fs(os.fspath(location))
        # Other runs may have written since this process last looked.
        self.fs.invalidate_cache()
        self.can_append = isinstance(self.fs, LocalFileSystem)
        protocols = [self.fs.protocol] if isinstance(self.fs.protocol, str) else self.fs.protocol
        self.has_folders = _OBJECT_STORES.isdisjoint(protocols)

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
                self._refuse_foreign_result()
                manifest = {"format": FORMAT, "version": VERSION, "seed": seed}
                self.replace(_MANIFEST, json.dumps(manifest).encode())
        except OSError as error:
            raise OSError(f"Cannot use {self.name} as a checkpoint folder: {error}") from error
        return int(manifest["seed"])

    def replace(self, name: str, content: bytes) -> None:
        """Write a whole file, so that a reader sees the old one or the new one."""
        self._make_folder(self.root)
        if self.can_append:
            with replacing(self.path(name), durable=name == _MANIFEST) as temporary:
                temporary.write_bytes(content)
        else:
            self.fs.pipe_file(self.path(name), content)

    def segments(self, scope: str = "") -> list[str]:
        return [path for path in self.fs.find(self.path(scope)) if path.endswith(SUFFIX)]

    def read_segments(self, scope: str) -> list[bytes]:
        """The journal files' contents, oldest first, without any that were pruned meanwhile."""
        # Unlike `cat`, this takes "alpha=[1]" for a name and not for a glob pattern.
        paths = sorted(self.segments(scope))
        contents = self.fs.cat_ranges(paths, None, None, on_error="return") if paths else []
        return [content for content in contents if not isinstance(content, Exception)]

    def new_segment(self, scope: str) -> str:
        """A path that no other run will write to. Its name starts with the time."""
        self._make_folder(self.path(scope))
        return self.path(scope, f"{int(time.time())}-{uuid.uuid4().hex[:16]}{SUFFIX}")

    def _make_folder(self, path: str) -> None:
        if self.has_folders:
            self.fs.makedirs(path, exist_ok=True)

    def _refuse_foreign_result(self) -> None:
        path = self.path(BEST_SO_FAR)
        if self.fs.exists(path) and b'"dfeatsel-result"' not in self.fs.cat_file(path, 0, 64):
            raise ValueError(
                f"{self.name} holds a {BEST_SO_FAR} that dfeatsel did not write, and a checkpoint "
                "would replace it. Choose a folder of its own for the checkpoint."
            )


def prune_checkpoint(checkpoint: str | os.PathLike[str], *, older_than_days: float) -> int:
    """Delete a checkpoint's scores for tables that no run has used lately.

    Files that dfeatsel did not write are left alone.

    Parameters
    ----------
    checkpoint : str or path-like
        The folder or fsspec URL that was given as `checkpoint`.
    older_than_days : float
        A table's scores are deleted if no run has used that table for this many days.

    Returns
    -------
    int
        The number of files deleted.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from sklearn.datasets import load_diabetes
    >>> from dfeatsel import feature_importance, prune_checkpoint
    >>> X, y = load_diabetes(return_X_y=True)
    >>> with TemporaryDirectory() as folder:
    ...     _ = feature_importance(X, y, "pearson", checkpoint=folder)
    ...     [prune_checkpoint(folder, older_than_days=days) for days in (30, 0)]
    [0, 1]
    """
    is_valid = is_number(older_than_days) and older_than_days >= 0
    require("older_than_days", older_than_days, is_valid, "a number from 0 up")
    folder = Folder(checkpoint)
    if folder.read_manifest() is None:
        raise ValueError(f"{folder.name} is not a dfeatsel checkpoint.")
    by_scope: dict[str, list[str]] = {}
    for path in folder.segments():
        scope, _, name = path.rpartition("/")
        if _SEGMENT.fullmatch(name):
            by_scope.setdefault(scope, []).append(path)
    cutoff, n_deleted = time.time() - older_than_days * 86_400, 0
    for scope, paths in by_scope.items():
        if max(int(path.rpartition("/")[2].partition("-")[0]) for path in paths) <= cutoff:
            for path in paths:
                folder.fs.rm_file(path)
            n_deleted += len(paths)
            if folder.has_folders and folder.fs.exists(scope) and not folder.fs.ls(scope):
                folder.fs.rmdir(scope)
    return n_deleted
