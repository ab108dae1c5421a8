"""A project's files in the store, and this machine's copies of those that it has needed."""

import os
import shutil
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO

from reproof.actors.images.trees import is_executable
from reproof.actors.tenants import Tenant
from reproof.cluster.stores import Store
from reproof.core.blobs import Blobs
from reproof.core.digests import digest_file, digest_stream
from reproof.core.errors import Damaged

_SPOOLED_BYTES = 1 << 20


def entry(name: str, executable: bool = False) -> zipfile.ZipInfo:
    """It has no date, and no compression, so an archive's digest depends on names and content alone."""
    info = zipfile.ZipInfo(name)
    info.external_attr = (0o755 if executable else 0o644) << 16
    return info


@dataclass(frozen=True)
class Shelf:
    store: Store
    project: str
    tenant: Tenant

    @cached_property
    def blobs(self) -> Blobs:
        (blobs := self.tenant.blobs).folder.mkdir(parents=True, exist_ok=True)
        return blobs

    def draft(self) -> IO[bytes]:
        """A file without a name, to write and perhaps `keep`. Once it is large, it lies on the data folder's disk."""
        return SpooledTemporaryFile(_SPOOLED_BYTES, dir=str(self.blobs.folder))

    def keep(self, file: IO[bytes]) -> str:
        file.seek(0)
        if not self.has(digest := digest_stream(file)):
            file.seek(0)
            self.store.put(self.project, digest, file)
        return digest

    def pack(self, members: Mapping[str, Path | bytes]) -> str:
        """Keep an archive of these. A folder becomes an empty one."""
        with self.draft() as draft:
            with zipfile.ZipFile(draft, "w") as archive:
                for name, content in sorted(members.items()):
                    if isinstance(content, bytes):
                        archive.writestr(entry(name), content)
                    elif content.is_dir():
                        archive.writestr(entry(f"{name}/", executable=True), b"")
                    else:
                        info = entry(name, is_executable(content))
                        info.file_size = content.stat().st_size
                        with content.open("rb") as source, archive.open(info, "w") as target:
                            shutil.copyfileobj(source, target, 1 << 20)
            return self.keep(draft)

    def has(self, digest: str) -> bool:
        """A damaged one counts as missing, and keeping it again replaces it."""
        with suppress(FileNotFoundError):
            return self.store.has(self.project, digest) and bool(self.path(digest))
        return False

    def path(self, digest: str) -> Path:
        """Among the tenant's blobs, where this machine's workers look too. Raises FileNotFoundError."""
        blobs = self.blobs
        if missing := digest not in blobs:
            with self.store.local(self.project, digest) as stored:
                if digest_file(stored) != digest:
                    raise Damaged(f"the file {digest}")
                try:
                    os.link(stored, blobs.path(digest))
                except OSError:  # It lies on another disk, or a damaged copy is in its place.
                    blobs.add_file(stored)
        blobs.note_use(digest, borrowed=missing)
        return blobs.path(digest)

    @contextmanager
    def open(self, digest: str, member: str) -> Iterator[IO[bytes]]:
        with zipfile.ZipFile(self.path(digest)) as archive, archive.open(member) as file:
            yield file

    def read(self, digest: str, member: str) -> bytes:
        with self.open(digest, member) as file:
            return file.read()

    def discard(self, digest: str) -> None:
        self.store.discard(self.project, digest)
        self.blobs.discard(digest)
