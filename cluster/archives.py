"""Turn submitted files into one normal form: a ZIP archive that depends on their names and content alone.

It holds plain files with relative names, so whoever unpacks it has nothing to check.
"""

import bz2
import gzip
import io
import lzma
import re
import shutil
import stat
import tarfile
import tempfile
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

from reproof.cluster.settings import Settings, TooLarge
from reproof.core.blobs import chunks
from reproof.core.errors import InputError

MAX_DEPTH = 32
MAX_PATH_BYTES = 1024
_MAX_NAME_BYTES = 255
TAR_BYTES_PER_FILE = 4096
"""Room for a header, an extended header with a long name, and padding."""

_DECOMPRESSORS: dict[bytes, Callable[[Path], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ": lzma.open,
    **{b"BZh%d1AY&" % level: bz2.open for level in range(1, 10)},
}
_ZIP_ENTRY = b"PK\x01\x02"
_NAME_IS_UTF8, _PACKED_ON_WINDOWS = 0x800, 0
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, ValueError, RuntimeError)


@dataclass(frozen=True, slots=True)
class Contents:
    files: int
    bytes: int


@dataclass(frozen=True, slots=True)
class _Entry:
    name: str
    size: int
    mode: int
    open: Callable[[], Any]


def inner_name(name: str) -> str:
    """The name without `.` parts and doubled slashes. Raises InputError unless it stays within its folder."""
    parts = [part for part in name.split("/") if part not in ("", ".")]
    if name.startswith("/") or ".." in parts:
        fault = "leads outside the source"
    elif not parts or re.search(r"[\\\x00-\x1f\ud800-\udfff]", name):
        fault = "is empty, is not UTF-8, or holds a backslash or a control character"
    elif len(parts) > MAX_DEPTH:
        fault = f"lies more than {MAX_DEPTH} folders deep"
    elif len(name.encode()) > MAX_PATH_BYTES or any(len(part.encode()) > _MAX_NAME_BYTES for part in parts):
        fault = f"is longer than {MAX_PATH_BYTES:,} bytes, or has a part longer than {_MAX_NAME_BYTES}"
    else:
        return "/".join(parts)
    raise InputError(f"the path {name[:200]!r} {fault}; use plain relative paths, such as 'lib/target.py'")


def normal_texts(files: Mapping[str, str], settings: Settings) -> dict[str, str]:
    return {name: files[entry.name] for name, entry in _by_name(_text_entries(files), settings).items()}


def pack_texts(files: Mapping[str, str], target: Path, settings: Settings) -> Contents:
    return _write(_by_name(_text_entries(files), settings), target)


def normalise(archive: Path, target: Path, settings: Settings, *, skip_links: bool = False) -> Contents:
    """Write the normal form of a ZIP or tar archive, without any `.git` folder or the Finder's `__MACOSX`."""
    with archive.open("rb") as file:
        start = file.read(8)
    with _undamaged():
        if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            with _opened_zip(archive, settings) as zipped:
                return _write(_by_name(_zip_entries(zipped), settings), target)
        with _plain_tar(archive, start, settings) as plain, tarfile.open(fileobj=plain, mode="r:") as tar:
            return _write(_by_name(_tar_entries(tar, skip_links), settings), target)


def measure_zip(archive: Path, settings: Settings) -> Contents:
    """Check a ZIP archive that is kept as it is against the same rules."""
    with _undamaged(), _opened_zip(archive, settings) as zipped:
        entries = _by_name(_zip_entries(zipped), settings)
        return Contents(len(entries), sum(entry.size for entry in entries.values()))


@contextmanager
def _undamaged() -> Iterator[None]:
    try:
        yield
    except (*_DAMAGE, OverflowError, OSError) as error:
        # A decompressor's OSError has no number, and a wrong offset gives EINVAL. Any other is the server's own.
        if isinstance(error, OSError) and error.errno not in (None, 22):
            raise
        raise InputError(f"this is not a whole ZIP or tar archive ({str(error)[:200]}); pack it again") from None


def _opened_zip(archive: Path, settings: Settings) -> zipfile.ZipFile:
    # zipfile builds an object for every entry before they can be counted. The margin is for archives within archives.
    with archive.open("rb") as file:
        if sum(chunk.count(_ZIP_ENTRY) for chunk in chunks(file)) > 10 * settings.max_files:
            raise _too_many(settings)
    return zipfile.ZipFile(archive)


@contextmanager
def _plain_tar(archive: Path, start: bytes, settings: Settings) -> Iterator[IO[bytes]]:
    """tarfile reads an extended header of any size into memory, so it is given only what is known to be bounded."""
    decompress = next((opener for magic, opener in _DECOMPRESSORS.items() if start.startswith(magic)), None)
    if decompress is None:
        with archive.open("rb") as file:
            yield file
        return
    with tempfile.TemporaryFile() as plain, decompress(archive) as packed:
        for chunk in chunks(packed):
            if plain.tell() + len(chunk) > settings.max_unpacked_bytes + TAR_BYTES_PER_FILE * (settings.max_files + 4):
                raise _too_much(settings)
            plain.write(chunk)
        plain.seek(0)
        yield plain


def _text_entries(files: Mapping[str, str]) -> Iterator[_Entry]:
    for name, text in files.items():
        data = text.encode()
        yield _Entry(name, len(data), stat.S_IFREG, partial(io.BytesIO, data))


def _zip_entries(zipped: zipfile.ZipFile) -> Iterator[_Entry]:
    for info in zipped.infolist():
        # With the other methods, zipfile expands all that it has read at once, whatever size the entry states.
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) or info.flag_bits & 1:
            raise InputError(f"{info.filename[:200]!r} is encrypted, or not compressed by deflate; pack it again")
        mode = stat.S_IFDIR if (name := _zip_name(info)).endswith("/") else info.external_attr >> 16
        kind = stat.S_IFMT(mode) or stat.S_IFREG
        yield _Entry(name, info.file_size, mode | kind, partial(zipped.open, info))


def _zip_name(info: zipfile.ZipInfo) -> str:
    """As its owner sees it. macOS writes UTF-8 with split accents and no flag, and PowerShell 5 writes backslashes."""
    name = info.filename
    if not info.flag_bits & _NAME_IS_UTF8:
        with suppress(UnicodeError):
            name = unicodedata.normalize("NFC", name.encode("cp437").decode())
    return name.replace("\\", "/") if info.create_system == _PACKED_ON_WINDOWS else name


def _tar_entries(tar: tarfile.TarFile, skip_links: bool) -> Iterator[_Entry]:
    for member in tar:
        if member.size < 0:
            raise tarfile.ReadError("a size is negative")
        if not (member.issym() and skip_links):
            kind = stat.S_IFREG if member.isreg() else stat.S_IFDIR if member.isdir() else stat.S_IFLNK
            yield _Entry(member.name, member.size, kind | member.mode & 0o777, partial(tar.extractfile, member))


def _by_name(entries: Iterable[_Entry], settings: Settings) -> dict[str, _Entry]:
    """The files, sorted by their normal names. Nothing is unpacked to find out whether they are within the limits."""
    files: dict[str, _Entry] = {}
    folders: set[str] = set()
    size = 0
    for count, entry in enumerate(entries, 1):
        if max(count, len(files) + len(folders)) > settings.max_files:
            raise _too_many(settings)
        if stat.S_ISDIR(entry.mode):
            continue
        parts = (name := inner_name(entry.name)).split("/")
        if ".git" in parts or parts[0] == "__MACOSX":
            continue
        if not stat.S_ISREG(entry.mode):
            raise InputError(f"{name!r} is a link or a device; pack the file itself, as `tar --dereference` does")
        if name in files:
            raise InputError(f"{name!r} appears twice; keep one")
        if (size := size + entry.size) > settings.max_unpacked_bytes:
            raise _too_much(settings)
        files[name] = entry
        folders.update("/".join(parts[:depth]) for depth in range(1, len(parts)))
    if both := folders & files.keys():
        raise InputError(f"{min(both)!r} is both a file and a folder; keep one")
    return dict(sorted(files.items()))


def _write(entries: Mapping[str, _Entry], target: Path) -> Contents:
    # Not compressed, since the digest would then depend on the version of zlib.
    with zipfile.ZipFile(target, "w") as packed:
        for name, entry in entries.items():
            info = zipfile.ZipInfo(name)
            info.external_attr, info.file_size = (0o755 if entry.mode & 0o100 else 0o644) << 16, entry.size
            with entry.open() as source, packed.open(info, "w") as copy:
                shutil.copyfileobj(source, copy)
    return Contents(len(entries), sum(entry.size for entry in entries.values()))


def _too_many(settings: Settings) -> TooLarge:
    return TooLarge(f"there are more than {settings.max_files:,} files and folders; leave out what is not needed")


def _too_much(settings: Settings) -> TooLarge:
    return TooLarge(f"it unpacks to more than {settings.max_unpacked_bytes:,} bytes; leave out what is not needed")
