"""Pack the files that a contract needs, and no others, for a server. Secrets and what git ignores stay behind."""

import glob
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import Literal

from reproof.actors.images import projects, trees
from reproof.actors.images.bounds import Bounds
from reproof.actors.images.credentials import Credentials, refuse_tokens_in_queries
from reproof.actors.images.inputs import Inputs, Local
from reproof.actors.images.reader import read_lock, refuse_tokens
from reproof.actors.images.requirements_file import read_text
from reproof.cluster.campaign_requests import JobRequest
from reproof.core.blobs import Blobs
from reproof.core.documents import Problem, language_of, refuse, unreadable
from reproof.core.errors import InputError, StageError
from reproof.core.git import Git, GitError
from reproof.core.home import home
from reproof.core.paths import PathLike
from reproof.core.protocols import SIDES
from reproof.core.secrecy import is_secret
from reproof.core.specs import EnvironmentSpec, without_credentials
from reproof.core.switches import is_on
from reproof.search.contracts.loading import LoadedContract, load_all, load_contract
from reproof.search.contracts.modules import absolute
from reproof.search.contracts.sources import SourceFinder

Reason = Literal["secret", "ignored", "password"]
"""`ignored` is by git, or as a build's output or an environment. For `password`, the rest of the file is sent."""

_NOT_WORTH_LISTING = {".git", "__pycache__"}


@dataclass(frozen=True)
class Tree:
    """Contracts that need the same files have equal trees, and share an upload."""

    root: Path
    files: tuple[Path, ...]
    added: tuple[tuple[str, str], ...]
    logins: frozenset[str]

    def pack(self, blobs: Blobs) -> Path:
        try:
            digest = trees.pack(self.root, list(self.files), blobs, logins=self.logins, added=dict(self.added))
        except OSError as error:
            raise InputError(f"{error.filename or self.root} cannot be packed: {error.strerror}; check it") from None
        return blobs.path(digest)


@dataclass(frozen=True)
class Packed:
    job: JobRequest
    """It lacks only its `source`, which is the tree once that is uploaded."""
    tree: Tree
    left_behind: dict[Path, Reason]


@dataclass(frozen=True)
class Package(Packed):
    loaded: LoadedContract


class _Unstored(Blobs):
    """Checking a contract should not copy, or even read, its files a second time."""

    def add_file(self, path: Path) -> str:
        return "0" * 64


def package_all(contracts: Iterable[PathLike | Package]) -> list[Package]:
    """Check each contract, and choose its files. One that it needs and that may not be sent raises InputError."""
    scan = cache(scan_project)
    return load_all(lambda each: each if isinstance(each, Package) else _package(Path(each), scan), contracts)


def _package(path: Path, scan: "Callable[[Path], _Project]") -> Package:
    loaded = load_contract(path, _Unstored(Path()), quiet=True)
    try:
        choice = _Choice(loaded, absolute(path), scan)
        text = trees.without_logins(choice.logins, path.read_bytes()).decode("utf-8-sig")
    except OSError as error:
        raise unreadable(path, error) from None
    refuse(path, choice.problems)
    tree = choice.tree()
    job = {
        "contract_text": text,
        "contract_format": language_of(path),
        "folder": choice.folder.relative_to(tree.root).as_posix(),
    }
    return Package(JobRequest.model_validate(job), tree, choice.left_behind(), loaded)


def sends_passwords() -> bool:
    return is_on("REPROOF_SEND_PASSWORDS")


class Choice:
    """The files to send with the contract or the plan at `path`, and those to leave behind."""

    def __init__(self, path: Path, scan: "Callable[[Path], _Project]") -> None:
        self.folder = path.parent
        self.problems: list[Problem] = []
        self.logins: set[str] = set()
        self.sent: set[Path] = set()
        self.left: dict[Path, Reason] = {}
        self.folders = {self.folder}
        self._path, self._scan = path, scan
        self._added: dict[Path, str] = {}

    def tree(self) -> Tree:
        root = Path(os.path.commonpath([*self.folders, *(file.parent for file in self.sent)]))
        # An archive holds only files, so a folder that must exist needs one.
        filled = {parent for file in self.sent for parent in file.parents}
        added = self._added | {folder / ".keep": "" for folder in self.folders - filled}
        texts = sorted((path.relative_to(root).as_posix(), text) for path, text in added.items())
        return Tree(root, tuple(sorted(self.sent)), tuple(texts), frozenset(self.logins))

    def left_behind(self) -> dict[Path, Reason]:
        return {path: why for path, why in sorted(self.left.items()) if why == "password" or path not in self.sent}

    def _top(self, file: Path) -> Path:
        return Path(os.path.commonpath([self.folder, file.parent]))

    def add_named(self, field: str, file: Path) -> None:
        if is_secret(file := absolute(file), self._top(file)):
            fix = "secrets are never sent to a server, so run it locally, or do without the file"
            self.problems.append((field, f"{os.path.relpath(file, self.folder)} is needed, and holds a secret; {fix}"))
        self.sent.add(file)

    def add_environment(self, field: str, spec: EnvironmentSpec) -> None:
        inputs, named = _read(spec, self.folder, _AsWritten())
        if {path.resolve() for path in named} != _read(spec, self.folder, Bounds())[1]:
            self.problems.append((field, "a path leads through a link to other files; name the real file instead"))
        if not sends_passwords():
            self.logins |= inputs.logins
        for path in sorted(named):
            if path.is_file():
                self.add_named(field, path)
            elif path in {each.path for each in inputs.locals} or _is_project(path):
                self._add_project(path)
            else:
                self.folders.add(path)
                self.sent.update(file for file in inputs.archives(path) if file.is_file())
        lock = [absolute(self.folder / spec.lock)] if spec.lock else []
        locks = [*lock, *(path for path, _ in inputs.included)]
        # The server would refuse them too, but only once it had them.
        try:
            for text in (*spec.indexes, *spec.packages, *map(read_text, locks)):
                refuse_tokens_in_queries(without_credentials(text))
            refuse_tokens(replace(inputs, indexes=[*inputs.indexes, *map(without_credentials, spec.indexes)]))
        except StageError as error:
            self.problems.append((field, error.cause))
        for file in (self._path, *locks):
            if trees.without_logins(self.logins, content := file.read_bytes()) != content:
                self.left[file] = "password"

    def _add_project(self, folder: Path) -> None:
        project = self._scan(folder)
        self.folders.add(folder)
        self.sent |= project.sent
        self.left |= project.left
        self._added |= project.added


class _Choice(Choice):
    """What the contract names is sent even if git ignores it. What a pattern or a folder merely takes in is not."""

    def __init__(self, loaded: LoadedContract, path: Path, scan: "Callable[[Path], _Project]") -> None:
        super().__init__(path, scan)
        self._contract = loaded.contract
        for index, pattern in enumerate(self._contract.files):
            self._add_pattern(f"files[{index}]", pattern)
        for name, data in self._contract.data.items():
            self.add_named(f"data.{name}.path", self.folder / data.path)
        self._add_code()
        for side in SIDES:
            self.add_environment(f"environments.{side}", self._contract.environment(side))

    def _add_pattern(self, field: str, pattern: str) -> None:
        named = absolute(self.folder.joinpath(*takewhile(lambda part: glob.escape(part) == part, Path(pattern).parts)))
        if named.is_file():
            self.add_named(field, named)
            return
        matches = (absolute(self.folder / name) for name in glob.iglob(pattern, root_dir=self.folder, recursive=True))
        files = [file for file in matches if file.is_file() and "__pycache__" not in file.parts]
        for file in files:
            if trees.is_ignored(file, Path(os.path.commonpath([named, file.parent]))):
                self.left[file] = "ignored"
            elif is_secret(file, self._top(file)):
                self.left[file] = "secret"
            else:
                self.sent.add(file)
        if self.sent.isdisjoint(files):
            cause = f"every file that matches {pattern!r} is a secret or is ignored by git"
            self.problems.append((field, f"{cause}; to send one that git ignores, give its name without a wildcard"))

    def _add_code(self) -> None:
        only_code = self._contract.model_copy(update={"files": (), "data": {}})
        source = SourceFinder(only_code, self.folder).freeze(_Unstored(Path()))
        root = self.folder.joinpath(*[".."] * len(Path(source.folder).parts))
        self.folders.update(absolute(root / folder) for folder in source.path)
        references = (getattr(self._contract, role) or "" for role in ("target", "valid", "setup"))
        named = {absolute(self.folder / reference.rpartition(":")[0]) for reference in references} | self.sent
        for file in (absolute(root / name) for name in source.files):
            # Without it the code may fail or, worse, take another path. With it, private settings may leak.
            if file not in named and trees.is_ignored(file, self._top(file)):
                name = os.path.relpath(file, self.folder)
                self.problems.append(("files", f"{name} is imported, but git ignores it; to send it, name it here"))
            self.add_named("target", file)


@dataclass(frozen=True)
class _Project:
    sent: set[Path]
    left: dict[Path, Reason]
    added: dict[Path, str]


def scan_project(folder: Path) -> _Project:
    kept, secrets = trees.files_and_secrets(folder, [home().resolve()], Bounds())
    left: dict[Path, Reason] = dict.fromkeys(secrets, "secret")
    left |= dict.fromkeys(_beside(folder, kept + secrets), "ignored")
    added = {}
    with suppress(StageError):
        if projects.takes_version_from_git(folder) and not (folder / "PKG-INFO").exists():
            tag = ""
            with suppress(GitError):
                tag = Git.own(folder)("describe", "--tags", "--abbrev=0")
            added = {folder / name: text for name, text in projects.version_file(tag).items()}
    return _Project(set(kept), left, added)


class _AsWritten(Bounds):
    """The server's tree has no links, so each file must lie where it is named."""

    def path(self, folder: Path, name: str | Path) -> Path:
        return absolute(folder / name)


def _read(spec: EnvironmentSpec, folder: Path, bounds: Bounds) -> tuple[Inputs, set[Path]]:
    """The spec's inputs, and the files and folders that they name."""
    inputs = Inputs(Credentials(), bounds, wheel_folders=[bounds.path(folder, name) for name in spec.wheels])
    inputs.locals += [Local(bounds.path(folder, spec.project))] if spec.project else []
    inputs.note_logins("\n".join((*spec.indexes, *spec.packages, *spec.conda)))
    locks = [bounds.path(folder, spec.lock)] if spec.lock else []
    # What cannot be read here cannot be read on the server, whose verdict then gives the cause.
    for requirement in spec.packages:
        with suppress(StageError):
            inputs.require(requirement, folder)
    for lock in locks:
        with suppress(StageError):
            read_lock(lock, inputs)
    inputs.note_logins(inputs.conda_lock or "")
    named = {*locks, *inputs.wheel_folders, *inputs.toml_lock_paths, *(each.path for each in inputs.locals)}
    return inputs, named | {path for path, _ in inputs.included}


def _is_project(folder: Path) -> bool:
    return (folder / "pyproject.toml").exists() or (folder / "setup.py").exists()


def _beside(root: Path, kept: list[Path]) -> Iterator[Path]:
    """The files and the topmost folders of the tree that hold nothing that is kept."""
    folders = {root, *(parent for file in kept for parent in file.parents if parent.is_relative_to(root))}
    known = folders.union(kept)
    for path in (path for folder in folders for path in folder.iterdir()):
        if path not in known and path.name not in _NOT_WORTH_LISTING:
            yield path
