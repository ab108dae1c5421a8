"""What a commit's archive lacks of a checkout: its links, its submodules and the content of its Git LFS files."""

import os
import shutil
import tarfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from reproof.cluster.archives import inner_name
from reproof.cluster.settings import Settings
from reproof.core.errors import InputError
from reproof.core.text import listed, printable
from reproof.papers.causes import Cause

# Each round follows one more link in a chain of them. The numbers are arbitrary.
_ROUNDS, MOST_NAMED = 8, 100
_LFS_POINTER = b"version https://git-lfs."


def is_lfs_pointer(file: Path) -> bool:
    return file.stat().st_size < 1024 and file.read_bytes().startswith(_LFS_POINTER)


def fill_gaps(archive: Path, root: Path, settings: Settings) -> list[str]:
    """Make each link that stays within `root` a copy, as far as the limits allow, and name what is still lacking.

    `root` holds the plain files of `archive`, which is git's, and never holds a link.
    """
    with tarfile.open(archive) as tar:
        members = tar.getmembers()
    links = {}
    for member in filter(tarfile.TarInfo.issym, members):
        with suppress(InputError):
            links[inner_name(member.name)] = os.path.normpath(Path(member.name).parent / member.linkname)
    # Git has no empty folders, other than those that stand for submodules.
    filled = {os.path.dirname(member.name) for member in members}
    lacking = [member.name for member in members if member.isdir() and member.name not in filled]
    _copy_links(links, root, settings.max_files - len(members), settings.max_unpacked_bytes - archive.stat().st_size)
    lacking += [file.relative_to(root).as_posix() for file in _files(root) if is_lfs_pointer(file)]
    return sorted([*lacking, *links])


def _files(top: Path) -> list[Path]:
    if top.is_file():
        return [top]
    return [Path(parent, name) for parent, _, names in os.walk(top) for name in names]


def _copy_links(links: dict[str, str], root: Path, most_files: int, most_bytes: int) -> None:
    """Those that have been copied leave `links`."""
    for _ in range(_ROUNDS):
        unfinished = {parent.as_posix() for name in links for parent in Path(name).parents}
        for name, target in list(links.items()):
            origin = root / target
            if target.split("/")[0] in ("", "..") or target in unfinished or not os.path.exists(origin):
                continue
            most_files -= len(files := _files(origin))
            most_bytes -= sum(file.stat().st_size for file in files)
            if most_files < 0 or most_bytes < 0:
                return
            with suppress(FileExistsError, NotADirectoryError):
                (root / name).parent.mkdir(parents=True, exist_ok=True)
                (shutil.copytree if origin.is_dir() else shutil.copy)(origin, root / name)
                del links[name]


def with_gaps(cause: Cause, lacking: Sequence[str], errors: str) -> Cause:
    """A failure that nothing else explains is our copy's if the end of the log, `errors`, names what that lacks."""
    if cause.whose != "unknown" or not lacking:
        return cause
    named = [name for name in lacking if name in errors]
    names = printable(listed(name[-80:] for name in named or lacking), one_line=True)
    message = f"{cause.message}. Our copy lacks these links, submodules or Git LFS files: {names}"
    return cause.model_copy(update={"whose": "copy" if named else "unknown", "message": message})
