"""Cache entries that are made once, whatever the number of threads and processes that want them."""

import json
import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from reproof.actors.images import contents
from reproof.core.digests import digest_json
from reproof.core.scratch import remove, whole_file

T = TypeVar("T")
# Looking at every file of an installation takes as long as a short job, so a process relies on a look for so long.
LOOK_SECONDS = 5.0
_IMPORTABLE = re.compile(r"\w+|.*\.(py|pyc|pth|so|dist-info)")
_looked: dict[Path, float] = {}


def read(path: Path) -> Any:
    """The value that `write` stored, or None when it is missing or damaged. Pruning goes by the time of this call."""
    try:
        stored = json.loads(path.read_bytes())
        with suppress(OSError):
            os.utime(path)
        return stored["value"] if stored["digest"] == digest_json(stored["value"]) else None
    except (FileNotFoundError, ValueError, KeyError, TypeError, RecursionError):
        return None


def write(path: Path, value: object) -> None:
    """Store a JSON value. A reader sees all of it or none."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with whole_file(path) as draft:
        draft.write_text(json.dumps({"digest": digest_json(value), "value": value}))


def once(entry: Path, find: Callable[[], T | None], make: Callable[[], T]) -> T:
    """What `find` returns; if that is None, what `make` returns, with one maker of this entry at a time."""
    if (found := find()) is not None:
        return found
    from filelock import FileLock  # It imports asyncio, which costs more than a whole cache hit.

    entry.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(entry.with_name(f"{entry.name}.lock")):
        found = find()
        return make() if found is None else found


def site_packages(prefix: Path, python: str) -> Path:
    major, minor, *_ = python.split(".")
    return prefix / "lib" / f"python{major}.{minor}" / "site-packages"


class Prefix:
    """A folder that holds a Python installation.

    Installations hold their own absolute path, so one cannot be built elsewhere and renamed into place. It counts as
    finished only when it has a receipt, which is written last, and beside the folder, where no build can write.
    """

    def __init__(self, folder: Path, python: str) -> None:
        self.folder = folder
        self.python = folder / "bin" / "python"
        self.site_packages = site_packages(folder, python)
        self._receipt = folder.with_name(f"{folder.name}.json")
        self._survey = folder.with_name(f"{folder.name}.files")

    def finished(self) -> Any:
        """The facts given to `finish`, or None if the folder was never finished, was moved, or was changed."""
        receipt = read(self._receipt)
        intact = (
            receipt is not None
            and receipt["folder"] == str(self.folder)
            and self.python.exists()
            and self.site_packages.is_dir()
            and self._holds_just(set(receipt["installed"]))
            and self._unchanged()
        )
        return receipt["facts"] if intact else None

    def _holds_just(self, installed: set[str]) -> bool:
        """What a target has installed or planted would change every later run, under the same digest."""
        found = set(os.listdir(self.site_packages)) - {"__pycache__"}
        return installed <= found and not any(map(_IMPORTABLE.fullmatch, found - installed))

    def _unchanged(self) -> bool:
        if time.monotonic() < _looked.get(self.folder, 0):
            return True
        if not ((surveyed := read(self._survey)) and (now := contents.compare(self.folder, surveyed))):
            return False
        if now != surveyed:
            with suppress(OSError):
                write(self._survey, now)
        _looked[self.folder] = time.monotonic() + LOOK_SECONDS
        return True

    def clear(self) -> None:
        self._receipt.unlink(missing_ok=True)
        if self.folder.exists():
            remove(self.folder)

    def finish(self, facts: object) -> None:
        installed = sorted(set(os.listdir(self.site_packages)) - {"__pycache__"})
        write(self._survey, contents.survey(self.folder))
        write(self._receipt, {"folder": str(self.folder), "installed": installed, "facts": facts})
