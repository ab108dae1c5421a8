"""The evidence store: immutable files, addressed by digest within a project."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Protocol

from reproof.core.digests import PATTERN
from reproof.core.home import home


class Store(Protocol):
    """Every file in it is a ZIP archive: a bundle under its manifest's digest, or submitted source under its own."""

    def put(self, project: str, digest: str, file: Path) -> None:
        """When this returns the file is durable. A reader never sees a part of it, and putting twice is harmless."""

    def local(self, project: str, digest: str) -> AbstractContextManager[Path]:
        """The file on this machine, to read within the block. Raises FileNotFoundError."""


class FolderStore:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def path(self, project: str, digest: str) -> Path:
        if not re.fullmatch(PATTERN, digest) or not re.fullmatch(r"\w[\w.-]*", project):
            raise FileNotFoundError(digest)
        return self._folder / project / f"{digest}.zip"

    def put(self, project: str, digest: str, file: Path) -> None:
        path = self.path(project, digest)
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as scratch:
            with Path(shutil.copyfile(file, Path(scratch, path.name))).open("rb") as copy:
                os.fsync(copy.fileno())
            os.replace(copy.name, path)

    @contextmanager
    def local(self, project: str, digest: str) -> Iterator[Path]:
        yield self.path(project, digest).resolve(strict=True)


def local_store() -> FolderStore:
    return FolderStore(home() / "evidence")
