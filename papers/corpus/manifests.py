"""The list of the files that make up a corpus. Replacing it is the one step that changes the corpus."""

import os
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, ValidationError

from reproof.core.digests import digest_json
from reproof.core.models import Model
from reproof.core.scratch import whole_file

_NAME = "manifest.json"


class Coverage(Model):
    """What became of each stored result."""

    verified: int = 0
    """In the corpus, superseded or not."""
    unverified: int = 0
    """Left out, since their review is pending or disputed, or they were rejected."""
    unreadable: int = 0
    """Left out, since their evidence was lost or changed."""


class Manifest(Model):
    format: Literal[1] = 1
    stamp: str | None = None
    listing: str = ""
    """The digest of the listing that it was made from."""
    policies: tuple[str, ...] = ()
    coverage: Coverage = Coverage()
    parts: tuple[dict[str, str], ...] = ()
    """Each has a file for each table. All the rows of one result lie in one part."""
    joined: dict[str, str] = Field(default_factory=dict)
    """A table that is small beside the claims, in one file too. Opening its parts would cost more than reading it."""
    notes: dict[str, str] = Field(default_factory=dict)
    """The files that say which results and remarks have been read."""
    seal: str = ""
    """A digest of all the above, and of the size and time of each file. The files are never written to."""

    @classmethod
    def read(cls, folder: Path) -> Self:
        """An empty one, unless the corpus is whole."""
        try:
            manifest = cls.model_validate_json((folder / _NAME).read_bytes())
            return manifest if manifest.seal == manifest._seal(folder) else cls()
        except (FileNotFoundError, ValidationError):
            return cls()

    def _seal(self, folder: Path) -> str:
        statuses = (os.stat(f"{folder}/{name}") for name in sorted(self.files))
        return digest_json([self.model_dump(exclude={"seal"}), [(s.st_size, s.st_mtime_ns) for s in statuses]])

    @property
    def files(self) -> set[str]:
        return {name for part in (*self.parts, self.joined, self.notes) for name in part.values()}

    def files_of(self, table: str) -> list[str]:
        return [self.joined[table]] if table in self.joined else [part[table] for part in self.parts]

    def write(self, folder: Path) -> None:
        """Then remove what it does not list. Readers hold links of their own."""
        sealed = self.model_copy(update={"seal": self._seal(folder)})
        with whole_file(folder / _NAME) as draft:
            draft.write_text(sealed.model_dump_json())
        for name in {path.name for path in folder.glob("*.parquet")} - self.files:
            (folder / name).unlink()
