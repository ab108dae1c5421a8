"""The Python packages that an installation holds."""

import base64
import csv
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from packaging.utils import canonicalize_name

from reproof.core.digests import digest_file

# It is read whole, and a build can write any amount. Arbitrary.
_LARGEST_METADATA_BYTES = 16 << 20


@dataclass(frozen=True)
class Distribution:
    version: str
    tags: list[str]
    """Which of a release's wheels this is."""


def distributions(site_packages: Path) -> dict[str, Distribution]:
    found = {}
    # Not `metadata.distributions`, which remembers a folder's listing.
    for path in sorted([*site_packages.glob("*.egg-info"), *site_packages.glob("*.dist-info")]):
        files = (path, path / "METADATA", path / "PKG-INFO", path / "WHEEL")
        if any(file.is_file() and file.stat().st_size > _LARGEST_METADATA_BYTES for file in files):
            raise ValueError(f"the metadata in {path.name} is larger than {_LARGEST_METADATA_BYTES >> 20} MiB")
        distribution = metadata.Distribution.at(path)
        if "Name" in distribution.metadata:
            wheel = (distribution.read_text("WHEEL") or "").splitlines()
            tags = sorted(line.removeprefix("Tag: ") for line in wheel if line.startswith("Tag: "))
            found[str(canonicalize_name(distribution.name))] = Distribution(distribution.version, tags)
    return found


def altered(site_packages: Path) -> set[str]:
    """The packages of which uv has installed a file that is not as their wheels record it."""
    recorded: dict[str, dict[str, str]] = defaultdict(dict)
    for folder in site_packages.glob("*.dist-info"):
        if _text(folder / "INSTALLER").strip() == "uv":
            with suppress(csv.Error):
                for row in csv.reader(_text(folder / "RECORD").splitlines()):
                    if len(row) == 3 and row[1].startswith("sha256="):
                        recorded[row[0]][row[1].removeprefix("sha256=")] = folder.name.partition("-")[0]
    top, names = site_packages.resolve(), set[str]()
    for name, owners in recorded.items():  # Two packages may have a file of one name.
        if (path := (top / name).resolve()).is_relative_to(top):
            digest = bytes.fromhex(digest_file(path)) if path.is_file() else b""
            if base64.urlsafe_b64encode(digest).decode().rstrip("=") not in owners:
                names.update(map(canonicalize_name, owners.values()))
    return names


def _text(path: Path) -> str:
    is_sound = path.is_file() and path.stat().st_size <= _LARGEST_METADATA_BYTES
    return path.read_text(encoding="utf-8", errors="replace") if is_sound else ""
