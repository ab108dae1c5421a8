"""Telling a full or read-only disk from the failures that it causes, which are nobody's finding."""

import os
import re
import tempfile
from pathlib import Path

from reproof.core.errors import Outage
from reproof.core.home import home

# Below this, a write may already have failed and been cleared away. Arbitrary.
_LEAST_BYTES, _LEAST_FILES = 4 << 20, 64
# As text, since uv, Polars, Ray and users' code each have their own kind of error.
NO_ROOM = re.compile(r"(?i)no space left on device|disk quota exceeded|database or disk is full")


class DiskError(Outage):
    """A disk is full, or cannot be written to."""


def _folders() -> dict[str, Path]:
    return {"REPROOF_HOME": home(), "TMPDIR": Path(tempfile.gettempdir())}


def disk_problem() -> DiskError | None:
    """What keeps the data folder or the temporary one from being written to now."""
    for variable, folder in _folders().items():
        if cause := _unusable(next(each for each in (folder, *folder.parents) if os.path.exists(each))):
            return DiskError("disk", f"{cause}, or set {variable} to another folder; then run it again")
    return None


def _unusable(folder: Path) -> str | None:
    if not (folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)):
        return f"{folder} is read-only, or is no folder of this user's; make it writable"
    disk = os.statvfs(folder)
    free = (disk.f_bavail if os.geteuid() else disk.f_bfree) * disk.f_frsize
    # Some file systems do not count their blocks or their files.
    if (disk.f_blocks and free < _LEAST_BYTES) or (disk.f_files and disk.f_ffree < _LEAST_FILES):
        return f"the disk at {_mount(folder)} is full; free some space (`reproof prune` may help)"
    return None


def _mount(folder: Path) -> Path:
    return next(filter(os.path.ismount, (folder.resolve(), *folder.resolve().parents)))


def check_disks() -> None:
    if problem := disk_problem():
        raise problem


def disk_cause(error: BaseException) -> DiskError | None:
    """The disk's failure behind this error, if there is one. Cleaning up may have made some room again."""
    if isinstance(error, DiskError):
        return error
    if problem := disk_problem():
        return problem
    seen: BaseException | None = error
    while seen and not NO_ROOM.search(str(seen)):
        seen = seen.__context__
    return ran_full() if seen else None


def ran_full() -> DiskError:
    places = " and ".join(f"{variable} ({folder})" for variable, folder in _folders().items())
    return DiskError("disk", f"a disk ran full; free some space for {places} and any output, then run it again")
