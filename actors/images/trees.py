"""Source trees: which files belong to one, and how it is packed into a blob and unpacked again."""

import os
import re
import shutil
import tempfile
import zipfile
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from reproof.actors.images.bounds import ANYWHERE, Bounds
from reproof.actors.images.errors import failure
from reproof.core.blobs import Blobs, chunks
from reproof.core.secrecy import is_secret

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_LEFT_OUT = re.compile(
    r"\.(git|hg|svn|tox|nox|eggs|pixi|hypothesis|ipynb_checkpoints|\w+_cache|DS_Store)|__pycache__|.*\.egg-info"
    r"|.*\.(pyc|o|pyd|abi3\.so|cpython-[^.]+\.so)"
)
_LEFT_OUT_AT_THE_TOP = {"build", "builddir", "_skbuild", "dist"}
_MARKS_OF_AN_ENVIRONMENT_OR_CACHE = {"pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"}

# A file that is larger is data, and holds no URL of an index. The number is arbitrary.
_LARGEST_SETTINGS_BYTES = 4 << 20

_Rules = list[tuple[Path, "GitIgnoreSpec"]]


def _rules(folder: Path, bounds: Bounds, name: str = ".gitignore") -> _Rules:
    if not bounds.path(folder, name).is_file():
        return []
    from pathspec import GitIgnoreSpec

    lines = (folder / name).read_text(encoding="utf-8-sig", errors="surrogateescape").splitlines()
    return [(folder, GitIgnoreSpec.from_lines(lines))]


def _ignored(path: Path, is_folder: bool, rules: _Rules) -> bool:
    for folder, spec in reversed(rules):
        verdict = spec.check_file(path.relative_to(folder).as_posix() + "/" * is_folder).include
        if verdict is not None:
            return verdict
    return False


def _inherited_rules(root: Path, bounds: Bounds) -> _Rules:
    above = (folder for folder in (root, *root.parents) if folder in bounds)
    repository = next((folder for folder in above if bounds.path(folder, ".git").exists()), None)
    if repository is None:
        return []
    rules = _rules(repository, bounds, ".git/info/exclude")
    for folder in reversed(root.parents):
        if folder.is_relative_to(repository):
            rules += _rules(folder, bounds)
    # A tree that is itself ignored was still asked for by name.
    return [] if root != repository and _ignored(root, True, rules) else rules


def is_ignored(file: Path, root: Path) -> bool:
    """Whether git's rules leave this file out of the tree at `root`."""
    rules, path = _inherited_rules(root, ANYWHERE), root
    for name in file.relative_to(root).parts:
        rules += _rules(path, ANYWHERE)
        if _ignored(path := path / name, path != file, rules):
            return True
    return False


def files(root: Path, skip: Collection[Path] = (), bounds: Bounds = ANYWHERE) -> list[Path]:
    """The tree's files in order, without what git ignores, environments, build outputs and secrets."""
    return files_and_secrets(root, skip, bounds)[0]


def files_and_secrets(root: Path, skip: Collection[Path], bounds: Bounds) -> tuple[list[Path], list[Path]]:
    """The tree's files, and those that would be among them if they were no secrets."""

    def walk(folder: Path, rules: _Rules, above: set[Path]) -> Iterator[Path]:
        real = folder.resolve()
        names = sorted(os.listdir(folder))
        if folder != root and (real in above or real in skip or _MARKS_OF_AN_ENVIRONMENT_OR_CACHE & set(names)):
            return
        rules = rules + _rules(folder, bounds)
        for name in names:
            path = folder / name
            # Even an ignored one, since some files are opened by name. A few links to folders can spell a vast tree.
            if bounds.root and path.is_symlink() and bounds.path(root, path.relative_to(root)).is_dir():
                raise failure(f"{path.relative_to(root)} is a link to a folder; submit a copy in its place")
            is_folder = path.is_dir()
            if _LEFT_OUT.fullmatch(name) or _ignored(path, is_folder, rules):
                continue
            if not is_folder:
                yield from [path] if path.is_file() else []
            elif folder != root or name not in _LEFT_OUT_AT_THE_TOP or (path / "__init__.py").exists():
                yield from walk(path, rules, above | {real})

    found = {file: is_secret(file, root) for file in walk(root, _inherited_rules(root, bounds), set(root.parents))}
    return [file for file in found if not found[file]], [file for file in found if found[file]]


def is_executable(path: Path) -> bool:
    return bool(path.stat().st_mode & 0o100)


def pack(root: Path, paths: list[Path], blobs: Blobs, *, logins: Collection[str], added: Mapping[str, str]) -> str:
    """Store the files, and the `added` ones, as a ZIP archive that depends on their names and content alone.

    `logins` are the `user:password@` parts of URLs that the tree must not carry into a build or a bundle.
    """
    with tempfile.TemporaryFile() as packed:
        with zipfile.ZipFile(packed, "w") as archive:
            for path in paths:
                entry = zipfile.ZipInfo(path.relative_to(root).as_posix())
                entry.external_attr = (0o755 if is_executable(path) else 0o644) << 16
                entry.file_size = path.stat().st_size
                with path.open("rb") as source, archive.open(entry, "w") as target:
                    if entry.file_size > _LARGEST_SETTINGS_BYTES:
                        shutil.copyfileobj(source, target)
                    else:
                        target.write(without_logins(logins, source.read()))
            for name, text in added.items():
                archive.writestr(zipfile.ZipInfo(name), text)
        packed.seek(0)
        return blobs.add(chunks(packed))


def without_logins(logins: Collection[str], content: bytes) -> bytes:
    for login in logins:
        for encoding in ("utf-8", "utf-16-le", "utf-16-be"):
            content = content.replace(f"://{login}".encode(encoding), "://".encode(encoding))
    return content


def unpack(blob: Path, folder: Path) -> None:
    """zipfile makes no links and keeps every name inside the folder, so a blob from a bundle cannot write elsewhere."""
    with zipfile.ZipFile(blob) as archive:
        for entry in archive.infolist():
            path = archive.extract(entry, folder)
            if entry.external_attr >> 16 & 0o100:
                os.chmod(path, 0o755)
