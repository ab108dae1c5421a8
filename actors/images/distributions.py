"""The Python packages that an installation holds."""

from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from packaging.utils import canonicalize_name


@dataclass(frozen=True)
class Distribution:
    version: str
    tags: list[str]
    """Which of a release's wheels this is."""


def distributions(site_packages: Path) -> dict[str, Distribution]:
    found = {}
    # Not `metadata.distributions`, which remembers a folder's listing.
    for path in sorted([*site_packages.glob("*.egg-info"), *site_packages.glob("*.dist-info")]):
        distribution = metadata.Distribution.at(path)
        if "Name" in distribution.metadata:
            wheel = (distribution.read_text("WHEEL") or "").splitlines()
            tags = sorted(line.removeprefix("Tag: ") for line in wheel if line.startswith("Tag: "))
            found[str(canonicalize_name(distribution.name))] = Distribution(distribution.version, tags)
    return found
