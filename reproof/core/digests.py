"""SHA-256 digests, as lower-case hexadecimal."""

import hashlib
import json
from pathlib import Path
from typing import Any

PATTERN = "[0-9a-f]{64}"


def digest_bytes(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def digest_stream(file: Any) -> str:
    return hashlib.file_digest(file, "sha256").hexdigest()


def digest_file(path: Path) -> str:
    with path.open("rb") as file:
        return digest_stream(file)


def digest_json(value: object) -> str:
    """The digest of a JSON value, whatever the order of its keys."""
    return digest_bytes(json.dumps(value, sort_keys=True, separators=(",", ":")).encode())
