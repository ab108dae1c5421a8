"""The evidence store: immutable files, addressed by digest within a project."""

import re
import shutil
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import IO, NamedTuple, Protocol

from reproof.core.digests import PATTERN
from reproof.core.errors import InputError, ReproofError
from reproof.core.home import home
from reproof.core.scratch import whole_file


class StoredFile(NamedTuple):
    part: str
    """A project's name, or that of a part of the store which belongs to no project."""
    digest: str
    size: int
    written: float


class Store(Protocol):
    """A bundle lies in it under its manifest's digest, and any other file under its own."""

    def __hash__(self) -> int: ...

    def put(self, project: str, digest: str, file: Path | IO[bytes]) -> None:
        """When this returns the file is durable. A reader never sees a part of it, and putting twice is harmless.

        An open file must stand at its start.
        """

    def local(self, project: str, digest: str) -> AbstractContextManager[Path]:
        """The file on this machine, to read within the block. Raises FileNotFoundError.

        Every method raises another OSError when the store cannot be used.
        """

    def has(self, project: str, digest: str) -> bool: ...

    def digests(self, project: str) -> list[str]:
        """Of all its files, in no order."""

    def inventory(self) -> Iterator[StoredFile]:
        """The files of all projects, in no order."""

    def stamp(self, project: str) -> str | None:
        """While this stays the same, so do the digests. None if only listing them can tell."""

    def discard(self, project: str, digest: str) -> None:
        """Only for pruning, and for what is no evidence. It is harmless if there is no such file."""


class StoreUnavailable(ReproofError, OSError):
    """The store cannot be reached, or refuses. The text names it and gives the cause."""


def object_name(project: str, digest: str) -> str:
    if not re.fullmatch(PATTERN, digest) or not re.fullmatch(r"\w[\w.-]*", project):
        raise FileNotFoundError(digest)
    return f"{project}/{digest}.zip"


def opened(file: Path | IO[bytes]) -> AbstractContextManager[IO[bytes]]:
    return file.open("rb") if isinstance(file, Path) else nullcontext(file)


class FolderStore:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def path(self, project: str, digest: str) -> Path:
        return self._folder / object_name(project, digest)

    def put(self, project: str, digest: str, file: Path | IO[bytes]) -> None:
        path = self.path(project, digest)
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with opened(file) as content, whole_file(path, durable=True) as draft, draft.open("wb") as copy:
            shutil.copyfileobj(content, copy, 1 << 20)

    @contextmanager
    def local(self, project: str, digest: str) -> Iterator[Path]:
        yield self.path(project, digest).resolve(strict=True)

    def has(self, project: str, digest: str) -> bool:
        return self.path(project, digest).exists()

    def digests(self, project: str) -> list[str]:
        return [path.stem for path in self.path(project, "0" * 64).parent.glob("*.zip")]

    def inventory(self) -> Iterator[StoredFile]:
        for path in self._folder.glob("*/*.zip"):
            with suppress(FileNotFoundError):  # It was discarded meanwhile.
                if re.fullmatch(PATTERN, path.stem):
                    yield StoredFile(path.parent.name, path.stem, (status := path.stat()).st_size, status.st_mtime)

    def stamp(self, project: str) -> str | None:
        try:
            folder = self.path(project, "0" * 64).parent.stat()
        except FileNotFoundError:
            return "empty"
        # A file system's clock is coarse, so a folder that has just changed can change again at the same time.
        return f"{folder.st_ino}:{folder.st_ctime_ns}" if time.time() - folder.st_ctime > 3 else None

    def discard(self, project: str, digest: str) -> None:
        self.path(project, digest).unlink(missing_ok=True)


def local_store() -> FolderStore:
    return FolderStore(home() / "evidence")


def open_store(url: str | None) -> Store:
    """The store in a folder or at `s3://bucket/prefix`; by default the folder `evidence` in Reproof's data folder.

    Nothing is contacted yet. Wrong settings raise `InputError`.
    """
    if not url:
        return local_store()
    scheme, separator, location = url.partition("://")
    if not separator:
        return FolderStore(Path(url).expanduser().absolute())
    if scheme != "s3":
        raise InputError(f"evidence store: {scheme}:// is not supported; give a folder, or s3://bucket/prefix")
    if not find_spec("obstore"):
        raise InputError("evidence store: S3 needs an extra package; install reproof[s3]")
    from reproof.cluster.buckets import BucketStore

    return BucketStore(location)
