"""A corpus in a folder, and its files as they are at one moment."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from reproof.core.digests import digest_bytes
from reproof.core.scratch import scratch_folder
from reproof.papers.corpus.manifests import Coverage, Manifest
from reproof.papers.corpus.sources import Source
from reproof.papers.corpus.tables import COLUMNS, HISTORY


def literal(text: object) -> str:
    """As a string of SQL."""
    return "'" + str(text).replace("'", "''") + "'"


@dataclass(frozen=True)
class Snapshot:
    folder: Path
    files: dict[str, list[Path]]
    coverage: Coverage

    def select(self, name: str) -> str:
        """The SQL that gives a table."""
        files = ", ".join(map(literal, self.files[name.removesuffix(HISTORY)]))
        rows = f"read_parquet([{files}], hive_partitioning = false)"
        return f"FROM {rows}" if name.endswith(HISTORY) else f'SELECT * EXCLUDE ("current") FROM {rows} WHERE "current"'


@contextmanager
def snapshot(
    folder: Path, source: Source, tables: Iterable[str] = COLUMNS, rebuild: bool = False
) -> Iterator[Snapshot]:
    """Bring the corpus up to date, and link these tables' files into a folder of their own for the block."""
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    with scratch_folder(folder) as own:
        os.chmod(own, 0o755)
        with FileLock(folder / "lock"):
            manifest = _updated(folder, Manifest() if rebuild else Manifest.read(folder), source)
            files = {table: [Path(own, name) for name in manifest.files_of(table)] for table in tables}
            for path in (path for paths in files.values() for path in paths):
                os.link(folder / path.name, path)
        yield Snapshot(own, files, manifest.coverage)


def glimpse(folder: Path, source: Source, tables: Iterable[str]) -> Snapshot | None:
    """The files themselves, if they are known to be up to date. It takes no lock, so an update may remove them."""
    manifest = Manifest.read(folder)
    if not manifest.stamp or manifest.stamp != source.stamp():
        return None
    files = {table: [folder / name for name in manifest.files_of(table)] for table in tables}
    return Snapshot(folder, files, manifest.coverage)


def _updated(folder: Path, manifest: Manifest, source: Source) -> Manifest:
    stamp = source.stamp()
    if stamp and stamp == manifest.stamp:
        return manifest
    listing = source.listing()
    if (digest := digest_bytes(json.dumps(vars(listing)).encode())) != manifest.listing:
        from reproof.papers.corpus.projection import project

        manifest = project(folder, manifest, source, listing)
    (manifest := manifest.model_copy(update={"stamp": stamp, "listing": digest})).write(folder)
    return manifest
