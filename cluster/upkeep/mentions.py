"""What a record refers to. Any digest in its bytes counts, so a new kind of record needs no rule here."""

import re
from pathlib import Path
from zipfile import BadZipFile, ZipFile

_DIGEST = re.compile(rb"[0-9a-f]{64,}")


def mentioned(content: bytes) -> set[str]:
    # In msgpack, the byte after a digest can be a hexadecimal digit too.
    return {found[:64].decode() for found in _DIGEST.findall(content)}


def mentioned_in_file(path: Path) -> set[str]:
    """By the JSON files at the top of an archive, or by a file that is no archive."""
    try:
        with ZipFile(path) as archive:
            records = (name for name in archive.namelist() if name.endswith(".json") and "/" not in name)
            return {digest for name in records for digest in mentioned(archive.read(name))}
    except BadZipFile:
        return mentioned(path.read_bytes())
