"""A spec with the files that it names read in: all that a resolution depends on, and nothing secret."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from reproof.actors.images.bounds import Bounds
from reproof.actors.images.credentials import Credentials
from reproof.actors.images.errors import failure
from reproof.core.digests import digest_file
from reproof.core.specs import CREDENTIALS

_ARCHIVE = r"\.(?:whl|tar\.gz|zip)"
_LOCAL = re.compile(
    r"(?:[\w.-]+\s*(?P<named_extras>\[[^]]*\])?\s*@\s*)?"
    rf"(?P<path>(?:file:|[./]|[\w.-]+[/\\])[^;]*?|[\w.+-]+{_ARCHIVE})"
    r"(?P<extras>\[[^]]*\])?\s*(?P<marker>;.*)?"
)
_HASH = re.compile(r"\s+--hash[=\s]\s*(\w+):(\S+)")


@dataclass(frozen=True)
class Local:
    """A requirement that is a folder or an archive on this machine."""

    path: Path
    extras: str = ""
    marker: str = ""


@dataclass
class Inputs:
    credentials: Credentials
    bounds: Bounds
    requirements: list[str] = field(default_factory=list)
    constraints: list[str] = field(default_factory=list)
    options: list[str] = field(default_factory=list)
    """Lines of a requirements file that steer the resolver, such as `--pre`."""
    hashes: dict[str, list[str]] = field(default_factory=dict)
    """The SHA-256 digests that a requirement's file must have one of."""
    locals: list[Local] = field(default_factory=list)
    default_index: str | None = None
    indexes: list[str] = field(default_factory=list)
    find_links: list[str] = field(default_factory=list)
    wheel_folders: list[Path] = field(default_factory=list)
    conda_lock: str | None = None
    toml_lock: str | None = None
    """The text of a pylock.toml or uv.lock. Parsing it is slow, so that waits until it must be resolved."""
    toml_lock_paths: list[Path] = field(default_factory=list)
    included: set[tuple[Path, bool]] = field(default_factory=set)
    """The requirements files that have been read, and whether as constraints."""
    logins: set[str] = field(default_factory=set)
    """Each `user:password@` that is written out in these files."""

    def public(self, line: str) -> str:
        """The line without credentials, and with its other variables expanded."""
        self.note_logins(line)
        return self.credentials.take_and_expand(line)

    def note_logins(self, text: str) -> None:
        self.logins.update(login for login in CREDENTIALS.findall(text) if "${" not in login)

    def require(self, line: str, folder: Path) -> None:
        hashes = _HASH.findall(line)
        line = _HASH.sub("", line).strip()
        if match := _LOCAL.fullmatch(line):
            path = self.bounds.location(folder, match["path"])
            if not path.exists():
                raise failure(f"there is no {match['path']}; give its path relative to {folder}")
            if hashes and path.is_file() and ("sha256", digest_file(path)) not in hashes:
                raise failure(f"{path.name} does not have the hash that it was locked with; lock it again")
            self.locals.append(Local(path, match["extras"] or match["named_extras"] or "", match["marker"] or ""))
            return
        if self.bounds.root and re.search(r"(?i)\+file:", line):
            raise failure(f"{line} is a repository on the server's disk; give its URL, or submit its files as a folder")
        self.requirements.append(line)
        if hashes:
            self.hashes[line] = [digest.lower() for algorithm, digest in hashes if algorithm == "sha256"]
            if not self.hashes[line]:
                raise failure(f"{line} has no SHA-256 hash, the only kind that is checked; add one")

    def link(self, location: str, folder: Path) -> None:
        """Add a page or a folder in which to look for packages."""
        if location.startswith(("http://", "https://")):
            self.find_links.append(location)
        elif (path := self.bounds.location(folder, location)).is_dir():
            self.wheel_folders.append(path)
        else:
            raise failure(f"there is no folder {location}; give its path relative to {folder}")

    def archives(self, folder: Path) -> list[Path]:
        names = [name for name in sorted(os.listdir(folder)) if re.search(f"{_ARCHIVE}$", name)]
        for name in names:
            self.bounds.path(folder, name)
        return [folder / name for name in names]
