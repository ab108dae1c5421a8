"""Making a folder safe to use after untrusted code has written to it. That code must have ended."""

import os
import stat
from collections.abc import Collection
from pathlib import Path

# Far below the depth at which a recursive walk fails.
_DEEPEST = 100


def sweep(folder: Path, link_targets: Collection[Path] = ()) -> None:
    """Leave only folders, plain files, and links into `link_targets`, all of them open to their owner.

    Those targets must hold no other links. Then none leads out, since `..` is allowed only at a link's start.
    """

    def walk(path: str, depth: int) -> None:
        mode = os.lstat(path).st_mode
        if stat.S_ISLNK(mode):
            if not _leads_into(Path(path), link_targets):
                os.unlink(path)
        elif stat.S_ISDIR(mode):
            if depth > _DEEPEST:
                raise ValueError(f"the build made folders more than {_DEEPEST} deep")
            if stat.S_IMODE(mode) != 0o755:
                os.chmod(path, 0o755)
            for name in os.listdir(path):
                walk(f"{path}/{name}", depth + 1)
        elif not stat.S_ISREG(mode):
            os.unlink(path)
        elif stat.S_IMODE(mode) != (plain := 0o755 if mode & 0o100 else 0o644):
            os.chmod(path, plain)

    walk(str(folder), 0)


def _leads_into(link: Path, folders: Collection[Path]) -> bool:
    target = link.readlink()
    climbs = target.parts.count("..")
    if target.parts[:climbs] != ("..",) * climbs:
        return False
    return any(map(Path(os.path.normpath(link.parent / target)).is_relative_to, folders))
