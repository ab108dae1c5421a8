"""Our own copy of a repository's files, and the same with patches."""

import os
import re
import shutil
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from reproof.audit.repos.reading.tree import Tree
from reproof.cluster.reproductions.folders import MAX_FILES
from reproof.cluster.reproductions.gaps import is_lfs_pointer
from reproof.cluster.reproductions.sources import apply_patch
from reproof.core.errors import InputError
from reproof.core.secrecy import is_secret, tell_left_out

_LEFT_OUT = re.compile(r"(.*/)?(\.git|__pycache__)(/.*)?")


def copy_source(tree: Tree, included: Iterable[str], into: Path) -> list[str]:
    """Copy the plain files, and return those that are listed and absent. A link that stays within is followed."""
    names = [*tree.files]
    for name in included:
        if not (path := tree.root / name).exists() or not Path(os.path.normpath(path)).is_relative_to(tree.root):
            raise InputError(f"--include: the repository's folder holds no {name}; give a path from its root")
        names.append(os.path.relpath(path, tree.root))
    absent, secrets, copied = [], [], 0
    into.mkdir()
    for name in names:
        path = tree.root / name
        if _LEFT_OUT.fullmatch(name) or (into / name).exists():
            continue
        if not path.is_symlink() and is_secret(path, tree.root):
            secrets.append(path)
            continue
        real = Path(os.path.realpath(path))
        is_within = real.is_relative_to(tree.root) and not _LEFT_OUT.fullmatch(os.path.relpath(real, tree.root))
        is_within = is_within and not is_secret(real, tree.root)
        if is_within and real.is_dir() and not path.parent.resolve().is_relative_to(real):
            inner = sorted(os.listdir(real))
            names += [f"{name}/{each}" for each in inner]
            absent += [name] * (not inner)
        elif not is_within or not real.is_file() or is_lfs_pointer(real):
            absent.append(name)
        else:
            (into / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(real, into / name)
            (into / name).chmod(0o755 if real.stat().st_mode & 0o100 else 0o644)
            copied += 1
        if max(copied, len(names) // 2) > MAX_FILES:
            raise InputError(f"the source has more than {MAX_FILES:,} files; name a narrower folder")
    tell_left_out(secrets, tree.root)
    return absent


def links_in(folder: Path, skipped: Collection[Path] = ()) -> list[Path]:
    """And all else that is neither a plain file nor a folder."""
    found = []
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if Path(parent, name) not in skipped]
        paths = (Path(parent, name) for name in (*folders, *files))
        found += [path for path in paths if path.is_symlink() or not (path.is_file() or path.is_dir())]
    return found


def copy_patched(original: Path, diffs: Sequence[str], into: Path) -> None:
    shutil.copytree(original, into)
    for number, diff in enumerate(diffs, 1):
        complaint = apply_patch(diff.encode(errors="surrogateescape"), into)
        if complaint := complaint or ("it makes a link" if links_in(into) else None):
            shutil.rmtree(into)
            raise InputError(f"patch {number} does not apply ({complaint}); make it against this source")
