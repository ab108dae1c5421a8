"""Immutable files in a folder, addressed by their SHA-256."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from reproof.core.digests import PATTERN
from reproof.core.scratch import scratch_folder

CHUNK_BYTES = 8 << 20


def chunks(file: IO[bytes]) -> Iterator[bytes]:
    while chunk := file.read(CHUNK_BYTES):
        yield chunk


@dataclass(frozen=True)
class Blobs:
    folder: Path

    def path(self, digest: str) -> Path:
        if not re.fullmatch(PATTERN, digest):
            raise ValueError(f"{digest!r} is not a SHA-256 digest")
        return self.folder / digest

    def __contains__(self, digest: str) -> bool:
        return self.path(digest).exists()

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
        return digest.hexdigest()

    def add_file(self, path: Path) -> str:
        with path.open("rb") as file:
            return self.add(chunks(file))
