"""A built environment."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Image:
    digest: str
    """Covers the interpreter and all that is installed. The same on every machine that installs the same files."""
    python: Path
    python_version: str
    packages: dict[str, str]
    """Normalised name to version."""
    path: tuple[Path, ...]
    """The folders to put on a child's PATH."""
    roots: tuple[Path, ...]
    """The folders, beyond the operating system's own, that a sandbox must be able to read."""
