"""Writing files so that a crash leaves the old one or the new one, never half of either."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def replacing(path: str | os.PathLike[str], durable: bool = True) -> Iterator[Path]:
    """Give a temporary path, which takes the place of `path` if the block succeeds.

    A file that is replaced passes on its permissions, owner and group.
    """
    if Path(path).is_char_device() or Path(path).is_fifo():
        yield Path(path)
        return
    final = Path(path).resolve()
    if not final.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: the folder {final.parent} does not exist.")
    temporary = final.with_name(f".{uuid.uuid4().hex[:8]}.{final.name}")
    try:
        if final.exists():
            # The old file may be private, so keep the new one private until it is complete.
            temporary.touch(0o600, exist_ok=False)
        yield temporary
        if durable:
            with temporary.open("rb+") as file:
                os.fsync(file.fileno())
        _copy_access(final, temporary)
        temporary.replace(final)
    finally:
        temporary.unlink(missing_ok=True)


def _copy_access(old: Path, new: Path) -> None:
    """Copy the owner, group and permissions, as far as the file system and our rights allow."""
    if hasattr(os, "chown"):
        with suppress(OSError):
            os.chown(new, -1, old.stat().st_gid)
            os.chown(new, old.stat().st_uid, -1)
    with suppress(OSError):
        shutil.copymode(old, new)
