"""The Python packages that an installation holds."""

from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from packaging.utils import canonicalize_name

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
