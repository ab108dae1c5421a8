"""A bundle: a ZIP archive whose manifest binds source, contract, locks, inputs and results by digest.

The manifest's own digest is the bundle's identity and its file name.
"""

import json
import os
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter, ValidationError

from reproof.cluster.regressions import regression_test
from reproof.core.blobs import Blobs, chunks
from reproof.core.digests import PATTERN, digest_bytes, digest_stream
from reproof.core.errors import InputError
from reproof.core.locks import Lock
from reproof.core.models import Model
from reproof.core.programs import Digest, InnerPath
from reproof.core.protocols import SIDES
from reproof.search.replays import StoredObservation, store
from reproof.search.reports import SearchResult, jsonable
from reproof.search.searches import Search, SearchSpec
from reproof.search.tallies import Observation

FORMAT = 1
MANIFEST = "manifest.json"
MAX_RECORD_BYTES = 1 << 30


class Manifest(Model):
    format: Literal[1] = 1
    files: dict[InnerPath, Digest]


@dataclass(frozen=True)
class Bundle:
    digest: str
    search: Search
    locks: dict[str, Lock]
    result: SearchResult
    observations: list[tuple[str, Observation]]


def _blob_names(spec: SearchSpec, locks: Mapping[str, Lock]) -> dict[str, str]:
    names = {f"source/{name}": digest for name, digest in spec.source.files.items()}
    return names | {f"blobs/{digest}": digest for lock in locks.values() for digest in sorted(lock.blobs)}


def write_bundle(
    folder: Path,
    blobs: Blobs,
    search: Search,
    locks: Mapping[str, Lock],
    result: SearchResult,
    observations: list[tuple[str, Observation]],
) -> Path:
    stored = [store(search, role, observation).model_dump() for role, observation in observations]
    texts = {
        "search.json": json.dumps(search.spec.model_dump(), indent=1),
        "result.json": result.to_json(),
        "observations.json": json.dumps(jsonable(stored)),
        "test_regression.py": regression_test(search, observations),
        **{f"locks/{side}.json": lock.model_dump_json(indent=1) for side, lock in locks.items()},
        **{f"locks/{side}.txt": lock.requirements() for side, lock in locks.items()},
    }
    records = {name: text.encode() for name, text in texts.items()}
    files = _blob_names(search.spec, locks)
    manifest = Manifest(files={name: digest_bytes(data) for name, data in records.items()} | files)
    records[MANIFEST] = manifest.model_dump_json(indent=1).encode()
    path = folder / f"{digest_bytes(records[MANIFEST])}.zip"
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".") as scratch:
        with Path(scratch, path.name).open("wb") as file:
            with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive:
                for name, data in records.items():
                    archive.writestr(name, data)
                for name, digest in files.items():
                    archive.write(blobs.path(digest), name)
            file.flush()
            os.fsync(file.fileno())
        shutil.move(file.name, path)
    return path


class _Tampered(Exception):
    pass


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Path | zipfile.Path, list[str]]]:
    """The root of an archive or of its unpacked folder, and the names of an archive's files."""
    if path.is_dir():
        yield path, []  # Whatever else lies there, such as a test's cache, is never read.
    else:
        with zipfile.ZipFile(path) as archive:
            yield zipfile.Path(archive), [name for name in archive.namelist() if not name.endswith("/")]


def read_bundle(path: Path, blobs: Blobs, expected: str | None = None) -> Bundle:
    """Check every digest, then put the source and the locks' files into `blobs`. Nothing in the bundle is run."""
    try:
        with _opened(path) as (root, names):
            return _read(root, names, blobs, [expected] if expected else re.findall(PATTERN, path.absolute().name))
    except _Tampered as change:
        raise InputError(
            f"{path}: refused, because it was changed after it was written: {change}; get the original"
        ) from None
    except (OSError, EOFError, KeyError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        cause = error.strerror if isinstance(error, OSError) and error.strerror else str(error)
        raise InputError(f"{path}: not a whole bundle ({cause}); give the file that `reproof run` wrote") from None


def _read(root: Path | zipfile.Path, names: list[str], blobs: Blobs, expected: list[str]) -> Bundle:
    def record(name: str) -> bytes:
        if not (root / name).is_file():
            raise ValueError(f"it has no {name}")
        with (root / name).open("rb") as file:
            if len(data := file.read(MAX_RECORD_BYTES + 1)) > MAX_RECORD_BYTES:
                raise ValueError(f"{name} is larger than {MAX_RECORD_BYTES >> 30} GiB")
        return data

    listing = record(MANIFEST)
    digest = digest_bytes(listing)
    if any(digest != known for known in expected):
        raise _Tampered(f"its manifest has the digest {digest}")
    if isinstance(stated := json.loads(listing), dict) and stated.get("format", FORMAT) != FORMAT:
        raise ValueError(f"it has format {stated['format']}, and this version of Reproof reads {FORMAT}")
    files = Manifest.model_validate(stated).files
    if len(set(names)) < len(names) or set(names) - {MANIFEST, *files}:
        raise _Tampered("it holds a file that its manifest does not list")
    for name, known in files.items():
        if not (root / name).is_file():
            raise _Tampered(f"{name} is missing")
        with (root / name).open("rb") as file:
            if digest_stream(file) != known:
                raise _Tampered(f"{name} does not match its digest")

    def parsed(name: str) -> object:
        if name not in files:
            raise _Tampered(f"its manifest does not list {name}")
        return json.loads(record(name))

    try:
        search = Search(SearchSpec.model_validate(parsed("search.json")))
        locks = {side: Lock.model_validate(parsed(f"locks/{side}.json")) for side in SIDES}
        result = SearchResult.model_validate(parsed("result.json"))
        stored = TypeAdapter(list[StoredObservation]).validate_python(parsed("observations.json"))
    except ValidationError as error:
        raise ValueError(f"a record does not fit its format: {error.errors()[0]['msg']}") from None
    if any(facts.lock != locks[side].digest for side, facts in (result.environments or {}).items()) or not stored:
        raise _Tampered("its result does not belong to its locks and observations")
    for name, known in _blob_names(search.spec, locks).items():
        if files.get(name) != known:
            raise _Tampered(f"{name} is not the file that the search used")
        with (root / name).open("rb") as file:
            blobs.add(chunks(file))
    return Bundle(digest, search, locks, result, [(item.role, item.load(search)) for item in stored])
