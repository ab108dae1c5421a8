"""Immutable files in a folder, addressed by their SHA-256."""

import hashlib
import os
import re
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from reproof.core.digests import PATTERN, digest_file
from reproof.core.scratch import scratch_folder

CHUNK_BYTES = 8 << 20
# A larger blob is checked again only when its inode has changed. Hashing this much takes about a millisecond.
_ALWAYS_READ_BYTES = 1 << 20
BORROWED_SECONDS = 86_400
_tidied: dict[Path, float] = {}


def chunks(file: IO[bytes], most: int = sys.maxsize) -> Iterator[bytes]:
    while most and (chunk := file.read(min(most, CHUNK_BYTES))):
        most -= len(chunk)
        yield chunk


@dataclass(frozen=True)
class Blobs:
    folder: Path

    def path(self, digest: str) -> Path:
        if not re.fullmatch(PATTERN, digest):
            raise ValueError(f"{digest!r} is not a SHA-256 digest")
        return self.folder / digest

    def __contains__(self, digest: str) -> bool:
        """A damaged one counts as missing, and adding it again replaces it."""
        try:
            status = (path := self.path(digest)).stat()
            if status.st_size <= _ALWAYS_READ_BYTES:
                return digest_file(path) == digest
            note, stamp = self.folder / ".checked" / digest, f"{status.st_ino} {status.st_ctime_ns}".encode()
            if note.exists() and note.read_bytes() == stamp:
                return True
            if digest_file(path) != digest:
                return False
        except FileNotFoundError:
            return False
        with suppress(OSError):
            note.parent.mkdir(exist_ok=True)
            note.write_bytes(stamp)
        return True

    def discard(self, digest: str) -> None:
        for path in (self.path(digest), self.folder / ".checked" / digest, self.folder / ".borrowed" / digest):
            path.unlink(missing_ok=True)

    def note_use(self, digest: str, *, borrowed: bool) -> None:
        """One that was just `borrowed` can be had from the store again, so it is dropped once it has gone unused."""
        notes = self.folder / ".borrowed"
        if not (borrowed or (notes / digest).exists()):
            return
        notes.mkdir(parents=True, exist_ok=True)
        (notes / digest).touch()
        if (now := time.time()) > _tidied.get(notes, 0) + BORROWED_SECONDS / 24:
            _tidied[notes] = now
            for note in notes.iterdir():
                with suppress(FileNotFoundError):
                    if note.stat().st_mtime < now - BORROWED_SECONDS:
                        self.discard(note.name)

    def add(self, content: Iterable[bytes]) -> str:
        """Store the content and return its digest. A reader never sees a partial blob."""
        self.folder.mkdir(parents=True, exist_ok=True)
        digest = hashlib.sha256()
        with scratch_folder(self.folder) as scratch:
            partial = Path(scratch, "blob")
            with partial.open("wb") as file:
                for chunk in content:
                    digest.update(chunk)
                    file.write(chunk)
            os.replace(partial, self.path(digest.hexdigest()))
        (self.folder / ".borrowed" / digest.hexdigest()).unlink(missing_ok=True)
        return digest.hexdigest()

    def add_file(self, path: Path) -> str:
        with path.open("rb") as file:
            return self.add(chunks(file))
