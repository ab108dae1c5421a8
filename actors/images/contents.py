"""Whether the files of an installation are still those that were installed.

As in git, their sizes and times answer at once, and their content is read only when those have changed.
"""

import os
import stat
from collections.abc import Iterator
from pathlib import Path

from reproof.core.digests import digest_file, digest_json

# These are half of an interpreter's files, and move no result.
_INERT = ("share/terminfo", "share/man", "share/doc")


def survey(folder: Path) -> dict[str, str]:
    """What `compare` needs. Files that appear later are not in it, since packages keep caches of their own there."""
    names = sorted(_names(folder))
    return {"names": "\0".join(names), "content": _content(folder, names), "stamp": _stamp(folder, names)}


def compare(folder: Path, surveyed: dict[str, str]) -> dict[str, str] | None:
    """The survey with its stamp brought up to date, or None if a file is missing or has changed."""
    names = surveyed["names"].split("\0")
    try:
        stamp = _stamp(folder, names)
        same = stamp == surveyed["stamp"] or _content(folder, names) == surveyed["content"]
    except (FileNotFoundError, NotADirectoryError):
        return None
    return {**surveyed, "stamp": stamp} if same else None


def _names(folder: Path) -> Iterator[str]:
    for parent, folders, files in os.walk(folder):
        inner = os.path.relpath(parent, folder)
        folders[:] = [name for name in folders if name != "__pycache__" and f"{inner}/{name}" not in _INERT]
        yield from (f"{inner}/{name}" for name in files)


def _stamp(folder: Path, names: list[str]) -> str:
    top = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        statuses = (os.lstat(name, dir_fd=top) for name in names)
        return digest_json([each.st_size + each.st_ctime_ns for each in statuses])
    finally:
        os.close(top)


def _content(folder: Path, names: list[str]) -> str:
    def of(path: Path) -> str:
        mode = path.lstat().st_mode
        return digest_file(path) if stat.S_ISREG(mode) else os.readlink(path) if stat.S_ISLNK(mode) else ""

    return digest_json([of(folder / name) for name in names])
