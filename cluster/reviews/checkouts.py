"""The files of a review's two commits, side by side in one folder."""

import filecmp
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from reproof.actors.images import projects
from reproof.core.errors import StageError
from reproof.core.protocols import SIDES

_VERSION_FILE = "PKG-INFO"


@dataclass(frozen=True)
class Commit:
    id: str
    day: date


@dataclass(frozen=True)
class Checkouts:
    name: str
    top: Path
    """It holds a folder for each side, and may be written to."""
    prefix: str
    """The project's folder within each: empty, or with a slash at its end."""
    commits: Mapping[str, Commit]
    notes: tuple[str, ...] = ()

    def folder(self, side: str) -> Path:
        return self.top / side / self.prefix

    def changed(self) -> list[str]:
        """From the project's folder."""
        old, new = (files_in(self.folder(side)) for side in SIDES)
        same = {name for name in old.keys() & new.keys() if filecmp.cmp(old[name], new[name], shallow=False)}
        return sorted((old.keys() | new.keys()) - same - {_VERSION_FILE})


def files_in(folder: Path) -> dict[str, Path]:
    """Links to files count as files, and links to folders are not followed."""
    paths = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return {path.relative_to(folder).as_posix(): path for path in paths if path.is_file()}


def name_version(folder: Path, tag: Callable[[], str]) -> None:
    """A checkout has no history, so a project that takes its version from there is given the latest tag."""
    # What is wrong with the project's files is told when they are read.
    with suppress(StageError, AttributeError, TypeError):
        if projects.takes_version_from_git(folder) and not (folder / _VERSION_FILE).exists():
            for name, text in projects.version_file(tag()).items():
                (folder / name).write_text(text, encoding="utf-8")
