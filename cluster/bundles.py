"""A bundle: a ZIP archive whose manifest binds source, contract, locks, inputs and results by digest.

The manifest's own digest is the bundle's identity and its file name.
"""

import json
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Literal

from pydantic import TypeAdapter, ValidationError

from reproof.cluster.regressions import regression_test
from reproof.core.blobs import Blobs, chunks
from reproof.core.digests import PATTERN, digest_bytes, digest_stream
from reproof.core.disks import disk_cause
from reproof.core.errors import InputError
from reproof.core.locks import Lock
from reproof.core.models import Model
from reproof.core.paths import PathLike
from reproof.core.programs import Digest, InnerPath
from reproof.core.protocols import SIDES
from reproof.core.scratch import scratch_folder, whole_file
from reproof.core.text import printable
from reproof.search.replays import StoredObservation, store, supports
from reproof.search.reports import SearchResult
from reproof.search.searches import Search, SearchSpec
from reproof.search.tallies import Observation

FORMAT = 1
MANIFEST = "manifest.json"
MAX_RECORD_BYTES = 1 << 30
RECORDS = {"search.json", "result.json", "observations.json", "test_regression.py"}
RECORDS |= {f"locks/{side}.{kind}" for side in SIDES for kind in ("json", "txt")}
# What running the regression test leaves in an unpacked bundle. A replay never reads them.
_CACHES = ("__pycache__", ".pytest_cache")
Members = Mapping[str, Callable[[], IO[bytes]]]


class Manifest(Model):
    format: Literal[1] = 1
    files: dict[InnerPath, Digest]

    def encode(self) -> bytes:
        return json.dumps(self.model_dump(), indent=1, sort_keys=True).encode()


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
    # Unlike the result, the first and third keep NaN and the infinities as numbers: a choice may be the text "NaN".
    texts = {
        "search.json": json.dumps(search.spec.model_dump(), indent=1),
        "result.json": result.to_json(),
        "observations.json": json.dumps(stored),
        "test_regression.py": regression_test(search, observations),
        **{f"locks/{side}.json": lock.model_dump_json(indent=1) for side, lock in locks.items()},
        **{f"locks/{side}.txt": lock.requirements() for side, lock in locks.items()},
    }
    records = {name: text.encode() for name, text in texts.items()}
    files = _blob_names(search.spec, locks)
    manifest = Manifest(files={name: digest_bytes(data) for name, data in records.items()} | files)
    records[MANIFEST] = manifest.encode()
    path = folder / f"{digest_bytes(records[MANIFEST])}.zip"
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    with (
        whole_file(path, durable=True) as draft,
        zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive,
    ):
        for name, data in records.items():
            archive.writestr(name, data)
        for name, digest in files.items():
            archive.write(blobs.path(digest), name)
    return path


class _Tampered(Exception):
    pass


def _open(path: Path) -> IO[bytes]:
    return path.open("rb")


def _folder_members(root: Path, folder: Path) -> Iterator[tuple[str, Callable[[], IO[bytes]]]]:
    for path in folder.iterdir():
        name = path.relative_to(root).as_posix()
        if path.is_symlink() or not (path.is_file() or path.is_dir()):
            raise _Tampered(f"{name} is not a plain file")
        if path.is_file():
            yield name, partial(_open, path)
        elif name not in _CACHES:
            yield from _folder_members(root, path)


@contextmanager
def _opened(path: Path) -> Iterator[Members]:
    """How to open each file of an archive, or of its unpacked folder."""
    if path.is_dir():
        if not (path / MANIFEST).exists():
            raise ValueError(f"it has no {MANIFEST}")
        yield dict(_folder_members(path, path))
        return
    with zipfile.ZipFile(path) as archive:
        entries = [entry for entry in archive.infolist() if entry.file_size or not entry.filename.endswith("/")]
        if len({entry.filename for entry in entries}) < len(entries):
            raise _Tampered("it holds two files of one name")
        if any(entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for entry in entries):
            raise ValueError("it is compressed in another way")
        yield {entry.filename: partial(archive.open, entry) for entry in entries}


def is_url(bundle: PathLike) -> bool:
    return isinstance(bundle, str) and bundle.startswith(("http://", "https://"))


def local_path(bundle: PathLike) -> Path:
    if is_url(bundle):
        raise InputError(f"{bundle}: this bundle is on a server; set REPROOF_URL and REPROOF_TOKEN for that")
    return Path(bundle)


def read_bundle(path: Path, blobs: Blobs, expected: str | None = None) -> Bundle:
    """Check every digest, then put the source and the locks' files into `blobs`. Nothing in the bundle is run."""
    if expected is not None and not re.fullmatch(PATTERN, expected := expected.lower().removeprefix("sha256:")):
        raise InputError(f"digest: {expected!r} is not a SHA-256 digest; give its 64 digits")
    try:
        with _opened(path) as members:
            return _read(members, blobs, [expected] if expected else re.findall(PATTERN, path.absolute().name))
    except _Tampered as change:
        cause = f"refused, because it was changed after it was written: {change}; get the original"
    except (OSError, EOFError, ValueError, OverflowError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        if isinstance(error, OSError) and disk_cause(error):
            raise
        cause = error.strerror if isinstance(error, OSError) and error.strerror else str(error)
        cause = f"not a whole bundle ({cause}); give the file that `reproof run` wrote"
    raise InputError(f"{path}: {printable(cause, one_line=True)}")


@contextmanager
def archived(bundle: Path) -> Iterator[Path]:
    """A bundle that has been read, as one file, even if it was unpacked."""
    if not bundle.is_dir():
        yield bundle
        return
    with scratch_folder() as scratch:
        with zipfile.ZipFile(packed := Path(scratch, "bundle.zip"), "w", strict_timestamps=False) as archive:
            for name in (MANIFEST, *Manifest.model_validate_json((bundle / MANIFEST).read_bytes()).files):
                archive.write(bundle / name, name)
        yield packed


def _record(members: Members, name: str) -> bytes:
    with members[name]() as file:
        if len(data := file.read(MAX_RECORD_BYTES + 1)) > MAX_RECORD_BYTES:
            raise ValueError(f"{name} is larger than {MAX_RECORD_BYTES >> 30} GiB")
    return data


def _checked_manifest(members: Members, expected: list[str]) -> tuple[str, dict[str, str]]:
    """The bundle's digest and its files', once every file is known to match."""
    if MANIFEST not in members:
        raise ValueError(f"it has no {MANIFEST}")
    digest = digest_bytes(listing := _record(members, MANIFEST))
    if any(digest != known for known in expected):
        raise _Tampered(f"its manifest has the digest {digest}")
    if isinstance(stated := json.loads(listing), dict) and stated.get("format", FORMAT) != FORMAT:
        raise ValueError(f"it has format {stated['format']!r}, and this version of Reproof reads {FORMAT}")
    manifest = Manifest.model_validate(stated)
    if listing != manifest.encode():
        raise _Tampered("its manifest was written anew")
    for name in sorted(members.keys() ^ {MANIFEST, *manifest.files}):
        raise _Tampered(f"{name} is not in its manifest" if name in members else f"{name} is missing")
    for name, known in manifest.files.items():
        with members[name]() as file:
            _expect(name, digest_stream(file), known)
    return digest, manifest.files


def _expect(name: str, digest: str, known: str) -> None:
    if digest != known:
        raise _Tampered(f"{name} does not match its digest")


def _read(members: Members, blobs: Blobs, expected: list[str]) -> Bundle:
    def parsed(name: str) -> object:
        _expect(name, digest_bytes(data := _record(members, name)), files[name])
        return json.loads(data)

    try:
        digest, files = _checked_manifest(members, expected)
        for name in sorted(RECORDS - files.keys()):
            raise _Tampered(f"{name} is missing")
        match spec := parsed("search.json"):
            case {"options": dict() as options}:
                options.pop("strategy", None)  # A replay runs none, and this one may not be installed here.
        search = Search(SearchSpec.model_validate(spec))
        locks = {side: Lock.model_validate(parsed(f"locks/{side}.json")) for side in SIDES}
        result = SearchResult.model_validate(parsed("result.json"))
        stored = TypeAdapter(list[StoredObservation]).validate_python(parsed("observations.json"))
    except ValidationError as error:
        raise ValueError(f"a record does not fit its format: {error.errors()[0]['msg']}") from None
    used, observations = _blob_names(search.spec, locks), [(item.role, item.load(search)) for item in stored]
    if {name: known for name, known in files.items() if name not in RECORDS} != used:
        raise _Tampered("its files are not those that the search used")
    held = {side: facts.lock for side, facts in (result.environments or {}).items()}
    if held != {side: lock.digest for side, lock in locks.items()} or not supports(search, observations, result):
        raise _Tampered("its result does not belong to its locks and observations")
    for name, known in used.items():
        with members[name]() as file:
            _expect(name, blobs.add(chunks(file)), known)
    return Bundle(digest, search, locks, result, observations)
