"""A repository's files: those that git has, since a file that was never committed reaches nobody else."""

import os
import posixpath
import re
import stat
import time
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, date, datetime
from functools import cached_property
from itertools import islice
from pathlib import Path

from reproof.core.errors import InputError
from reproof.core.git import Git, GitError
from reproof.core.text import decoded

MAX_FILES = 500_000
MAX_FILE_BYTES = 2 << 20
MAX_TOTAL_BYTES = 512 << 20
_GIT_SECONDS = 60
_BULK = re.compile(r"[\d_-]+(?:\.txt|\.json)?|.*\.(?:png|jpe?g|wav|npy|xml)")
_NOT_SOURCE = {".git", ".hg", ".tox", ".venv", "__pycache__", "node_modules", ".ipynb_checkpoints", "site-packages"}


def _git(folder: Path, *arguments: str) -> str:
    """Empty if git fails. The folder's own configuration could name a monitor to start, or a remote to fetch from."""
    deadline = time.monotonic() + _GIT_SECONDS

    def check() -> None:
        if time.monotonic() > deadline:
            raise GitError(f"it took more than {_GIT_SECONDS} seconds")

    git = Git.apart(folder, check, GIT_ALLOW_PROTOCOL="none", GIT_NO_LAZY_FETCH="1", GIT_OPTIONAL_LOCKS="0")
    try:
        return git("-c", "core.fsmonitor=false", "-c", "safe.directory=*", *arguments)
    except GitError:
        return ""


def _walk(root: Path) -> Iterator[str]:
    for folder, inner, names in os.walk(root):
        links = [name for name in inner if os.path.islink(os.path.join(folder, name))]
        inner[:] = [name for name in inner if name not in _NOT_SOURCE and not Path(folder, name, "pyvenv.cfg").exists()]
        prefix = Path(folder).relative_to(root).as_posix() + "/"
        yield from ((prefix + name).removeprefix("./") for name in (*names, *links))


def joined(folder: str, path: str) -> str:
    """A path from the repository's root, which is "". One that leaves the repository starts with ".."."""
    whole = posixpath.normpath(posixpath.join(folder, path))
    return "" if whole == "." else whole


def above(path: str) -> Iterator[str]:
    """The folders that hold a path, nearest first, down to the root."""
    while path:
        yield (path := path.rpartition("/")[0])


class Tree:
    """Without `git`, it has all of the folder's files, and no program is started."""

    def __init__(self, root: Path, *, git: bool = True) -> None:
        if not root.is_dir():
            raise InputError(f"{root}: this is no folder; give a repository's folder, or its https URL")
        self.root = root.resolve()
        staged = _git(self.root, "ls-files", "--stage", "-z") if git else ""
        entries = [each.partition("\t") for each in staged.split("\0") if each]
        self.from_git = bool(entries)
        listed = (path for _, _, path in entries) if entries else _walk(self.root)
        self.files = dict.fromkeys(sorted(islice(listed, MAX_FILES + 1)))
        """In order. They are relative to the root, with forward slashes."""
        if len(self.files) > MAX_FILES:
            raise InputError(f"{root}: it has more than {MAX_FILES:,} files; give the folder that holds the code")
        self.unread: dict[str, str] = {}
        """Why a file that was asked for could not be read."""
        self._texts: dict[str, str] = {}
        self._room = MAX_TOTAL_BYTES
        self._gitlinks = {path for mode, _, path in entries if mode.startswith("160000")}
        self._links = [path for mode, _, path in entries if mode.startswith("120000")]

    @cached_property
    def commit(self) -> str | None:
        return _git(self.root, "rev-parse", "--verify", "HEAD").strip() or None if self.from_git else None

    @cached_property
    def date(self) -> date | None:
        """Of the commit."""
        text = _git(self.root, "cat-file", "commit", "HEAD") if self.from_git else ""
        found = re.search(r"(?m)^committer .* (\d{1,10}) [+-]\d+$", text)
        return datetime.fromtimestamp(int(found[1]), UTC).date() if found else None

    @cached_property
    def submodules(self) -> set[str]:
        """The folders that .gitmodules says how to fill."""
        return set(re.findall(r"(?m)^[ \t]*path[ \t]*=[ \t]*\"?([^\n\"#;]*[^\s\"#;])", self.text(".gitmodules")))

    @cached_property
    def lost_submodules(self) -> set[str]:
        """Folders that were committed as another repository, with no word of where that is."""
        return self._gitlinks - self.submodules

    @cached_property
    def links(self) -> dict[str, str]:
        paths = self._links if self.from_git else self.files
        return {path: os.readlink(self.root / path) for path in paths if os.path.islink(f"{self.root}/{path}")}

    @cached_property
    def folders(self) -> set[str]:
        parents = {path.rpartition("/")[0] for path in self.files}
        return {"", *parents, *(folder for parent in parents for folder in above(parent))}

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in (*self.files, *sorted(self.folders)):
            found[path.rpartition("/")[2]].append(path)
        return dict(found)

    @cached_property
    def _opaque(self) -> set[str]:
        return self.submodules | self._gitlinks | self.links.keys()

    def has(self, path: str) -> bool:
        """A file or a folder. What a submodule or a link holds is not known, and is taken to be there."""
        return path in self.files or path in self.folders or not self._opaque.isdisjoint((path, *above(path)))

    def ending(self, tail: str) -> list[str]:
        """The files and folders whose last parts are these."""
        named = self._by_name.get(tail.rpartition("/")[2], ())
        return [path for path in named if path == tail or path.endswith(f"/{tail}")]

    @cached_property
    def _not_bulk(self) -> list[str]:
        return [path for path in self.files if not _BULK.fullmatch(path.rpartition("/")[2])]

    def matching(self, pattern: str) -> list[str]:
        """Pictures and numbered data files are passed over, since there may be very many."""
        return list(filter(re.compile(pattern, re.IGNORECASE).search, self._not_bulk))

    def size(self, path: str) -> int | None:
        try:
            return os.lstat(f"{self.root}/{path}").st_size
        except OSError:
            return None

    def uncommitted(self, path: str) -> bool:
        return self.from_git and not path.startswith(("..", "/")) and os.path.lexists(self.root / path)

    def text(self, path: str) -> str:
        """With plain line ends. It is empty for a file that is not listed, or that `unread` then names."""
        if path not in self._texts:
            self._texts[path] = self.read(path, MAX_FILE_BYTES)
        return self._texts[path]

    def line(self, path: str, number: int) -> str:
        return "".join(self.text(path).split("\n", number)[number - 1 : number])

    def read(self, path: str, limit: int) -> str:
        """As `text`, but not kept."""
        if path not in self.files:
            return ""
        try:
            content = self._bytes(path, limit)
        except OSError as error:
            self.unread[path] = error.strerror or str(error)
            return ""
        return decoded(content, "replace")

    def _bytes(self, path: str, limit: int) -> bytes:
        real = os.path.realpath(f"{self.root}/{path}")
        if not real.startswith(os.path.join(self.root, "")):
            raise OSError("it is a link that leaves the repository")
        status = os.stat(real)
        if not stat.S_ISREG(status.st_mode):
            raise OSError("it is no regular file")
        if status.st_size > limit:
            raise OSError(f"it is larger than {limit >> 20} MiB")
        if status.st_size > self._room:
            raise OSError(f"{MAX_TOTAL_BYTES >> 20} MiB of the repository had been read")
        self._room -= status.st_size
        with open(real, "rb") as file:
            return file.read(limit)
