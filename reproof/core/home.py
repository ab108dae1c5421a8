"""Where Reproof keeps its data on this machine."""

import fcntl
import os
from contextlib import suppress
from functools import cache
from pathlib import Path

import platformdirs

from reproof.core.blobs import Blobs

RESULT_FOLDERS = ("audits", "comparisons", "investigations", "notes", "reports", "reviews")
"""Each has a folder for every result whose command was given no `--output`."""
CANDIDATES = "candidates.sqlite"
USERS = "users.lock"


def home() -> Path:
    """`REPROOF_HOME`, by default the platform's user data folder."""
    return Path(os.environ.get("REPROOF_HOME") or platformdirs.user_data_dir("reproof")).expanduser().absolute()


def made_home() -> Path:
    """The data folder, which is made if that can be done. Whoever then writes to it reports if it could not."""
    return _made(home())


def _made(folder: Path) -> Path:
    """It will hold source, data and results, so a new or empty one is closed to other users."""
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        if not os.listdir(folder):
            folder.chmod(folder.stat().st_mode & 0o700)
    return folder


def used_home() -> Path:
    """The data folder, which cannot be pruned from now until this process ends."""
    return _held(home())


@cache
def _held(folder: Path) -> Path:
    with suppress(OSError):  # What cannot be written to cannot be pruned either.
        fcntl.flock(os.open(_made(folder) / USERS, os.O_RDONLY | os.O_CREAT, 0o600), fcntl.LOCK_SH)
    return folder


def local_blobs() -> Blobs:
    return Blobs(used_home() / "blobs")
