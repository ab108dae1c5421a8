"""A project's source archives and bundles, on their way into the store and out of it."""

import threading
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, BinaryIO

from reproof.cluster import archives
from reproof.cluster.archives import Contents
from reproof.cluster.bundles import Bundle, read_bundle
from reproof.cluster.ledger import Ledger, NotFound
from reproof.cluster.repositories import export_commit
from reproof.cluster.settings import Settings
from reproof.cluster.stores import Store
from reproof.core.blobs import Blobs
from reproof.core.digests import digest_file
from reproof.core.errors import InputError
from reproof.core.scratch import scratch_folder


class Uploads:
    """A fetch that is under way when `stopping` is set gives up."""

    def __init__(self, ledger: Ledger, store: Store, settings: Settings, stopping: threading.Event) -> None:
        self._ledger, self._store, self.settings, self._stopping = ledger, store, settings, stopping

    def check_running(self) -> None:
        if self._stopping.is_set():
            raise InterruptedError("the server is stopping")

    def add_archive(self, project: str, archive: Path, *, skip_links: bool = False) -> tuple[str, Contents]:
        with scratch_folder() as scratch:
            contents = archives.normalise(archive, scratch / "source", self.settings, skip_links=skip_links)
            return self._keep_source(project, scratch / "source"), contents

    def add_texts(self, project: str, files: Mapping[str, str]) -> str:
        with scratch_folder() as scratch:
            archives.pack_texts(files, scratch / "source", self.settings)
            return self._keep_source(project, scratch / "source")

    def add_commit(self, project: str, url: str, revision: str) -> tuple[str, str, str]:
        """The archive's digest, the URL without its login, and the full commit."""
        with scratch_folder() as scratch:
            public, commit, archive = export_commit(url, revision, scratch, self.settings, self.check_running)
            return self.add_archive(project, archive, skip_links=True)[0], public, commit

    def has_source(self, project: str, digest: str) -> bool:
        return self._ledger.owns(project, as_source(digest))

    def add_bundle(self, project: str, file: Path, expected: str | None) -> tuple[str, Contents]:
        contents = archives.measure_zip(file, self.settings)
        digest = _read(file, expected).digest
        self._store.put(project, digest, file)
        self._ledger.own(project, [digest])
        return digest, contents

    def bundle(self, project: str, digest: str) -> Bundle:
        with self._evidence(project, digest) as path:
            return _read(path, digest)

    def open_bundle(self, project: str, digest: str) -> BinaryIO:
        with self._evidence(project, digest) as path:
            return path.open("rb")

    def open_member(self, project: str, digest: str, name: str) -> IO[bytes]:
        """One file of the evidence. The archive stays open until that is closed."""
        with self._evidence(project, digest) as path:
            try:
                with zipfile.ZipFile(path) as archive:
                    return archive.open(name)
            except (KeyError, zipfile.BadZipFile):
                fix = "download all of it to see which it has"
                raise NotFound(f"{digest} holds no file {name[:200]!r}; {fix}") from None

    def member(self, project: str, digest: str, name: str) -> bytes:
        with self.open_member(project, digest, name) as file:
            return file.read()

    @contextmanager
    def _evidence(self, project: str, digest: str) -> Iterator[Path]:
        if not self._ledger.owns(project, digest):
            raise NotFound(f"project {project} has no bundle {digest}; check the digest, or upload it if it was pruned")
        try:
            with self._store.local(project, digest) as path:
                yield path
        except FileNotFoundError:
            raise NotFound(f"the bundle {digest} is no longer in the store; upload it again") from None

    def _keep_source(self, project: str, archive: Path) -> str:
        self._store.put(project, digest := digest_file(archive), archive)
        self._ledger.own(project, [as_source(digest)])
        return digest


def as_source(digest: str) -> str:
    """Source may hold a contract with credentials, so it is owned under a name that no download asks for."""
    return f"source:{digest}"


def _read(file: Path, expected: str | None) -> Bundle:
    with scratch_folder() as scratch:
        try:
            return read_bundle(file, Blobs(scratch), expected)
        except InputError as error:
            raise InputError(str(error).removeprefix(f"{file}: ").replace(str(file), "")) from None
