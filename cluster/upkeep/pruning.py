"""Remove what has not been used for some days."""

import fcntl
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import ByteSize

from reproof.cluster.file_locks import locked
from reproof.cluster.upkeep import caches
from reproof.cluster.upkeep.books import open_books
from reproof.cluster.upkeep.evidence import expired
from reproof.core.errors import StageError
from reproof.core.home import RESULT_FOLDERS, USERS, home, made_home
from reproof.core.models import Model
from reproof.core.scratch import remove


class Amount(Model):
    count: int
    bytes: int

    def __str__(self) -> str:
        return f"{self.count:>8,}" + (f"  {ByteSize(self.bytes).human_readable(separator=' ')}" if self.bytes else "")


class Pruned(Model):
    dry_run: bool
    removed: dict[str, Amount]
    """By kind. A file with several names counts once."""

    def __str__(self) -> str:
        rows = [f"  {kind:<14}{amount}" for kind, amount in self.removed.items()]
        heading = "Would remove" if self.dry_run else "Removed"
        return "\n".join([heading, *rows]) if rows else "Nothing is old enough to remove."


def prune(days: float, *, evidence: bool = False, dry_run: bool = False) -> Pruned:
    """Raises StageError if anything else is using the data folder or, with `evidence`, the ledger."""
    cutoff, removed, seen = time.time() - days * 86_400, {}, set[int]()
    with _alone():
        doomed = caches.unused(home(), cutoff)
        if evidence:
            doomed["reports"] = [each for name in RESULT_FOLDERS for each in _old_results(home() / name, cutoff)]
            with open_books(alone_for="prune") as (ledger, store):
                projects = list(expired(ledger, store, cutoff))
                for each in () if dry_run else projects:
                    each.remove(ledger, store)
            sizes = [file.size for each in projects for file in each.files]
            removed["campaigns"] = Amount(count=sum(len(each.campaigns) for each in projects), bytes=0)
            removed["evidence"] = Amount(count=len(sizes), bytes=sum(sizes))
        removed |= {kind: Amount(count=len(paths), bytes=_size(paths, seen)) for kind, paths in doomed.items()}
        if not dry_run:
            _discard(path for paths in doomed.values() for path in paths)
    return Pruned(dry_run=dry_run, removed={kind: amount for kind, amount in removed.items() if amount.count})


@contextmanager
def _alone() -> Iterator[None]:
    try:
        lock = locked(made_home() / USERS, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise StageError("prune", f"a command, server or Python program is using {home()}; stop it first") from None
    with lock:
        yield


def _old_results(folder: Path, cutoff: float) -> Iterator[Path]:
    """A result that comes out the same is written over its earlier files, which leaves its folder's time as it was."""
    for result in caches.older(folder, cutoff):
        if all(each.lstat().st_mtime < cutoff for each in result.rglob("*")):
            yield result


def _size(paths: list[Path], seen: set[int]) -> int:
    total = 0
    for path in paths:
        inner = (os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names)
        for status in map(os.lstat, (str(path), *inner)):
            total += status.st_size * (status.st_ino not in seen)
            seen.add(status.st_ino)
    return total


def _discard(paths: Iterable[Path]) -> None:
    """A folder is first renamed, so that an interruption leaves no half where a whole is expected.

    A later pruning finds what is left, since it has no receipt and is named by nothing.
    """
    for path in paths:
        if path.is_dir() and not path.is_symlink():
            remove(path.rename(path.with_name(f".pruned-{os.urandom(8).hex()}")))
            path.with_name(f"{path.name}.files").unlink(missing_ok=True)  # An installation's list of them.
        else:
            path.unlink()
