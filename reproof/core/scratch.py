"""Temporary folders that do not outlast a process which was killed: the next one to need such a folder removes them.

A folder is locked while it is in use, and the kernel drops the lock however its owner ends.
"""

import fcntl
import os
import re
import shutil
import subprocess
import tempfile
import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from pathlib import Path

# Short, since sockets are made below it.
_NAME = re.compile(r"\.?reproof-([0-9a-f]{4})\.[a-z0-9_]{8}")
_MACHINE = f"{zlib.crc32(os.fsencode(os.uname().nodename)) & 0xFFFF:04x}"
# On a shared disk, another machine's lock on a folder cannot be seen.
_FOREIGN_SECONDS = 86_400


@contextmanager
def scratch_folder(within: Path | None = None) -> Iterator[Path]:
    """An empty, private folder in TMPDIR, or a hidden one `within` a folder that files will be renamed into."""
    parent = Path(within or tempfile.gettempdir()).resolve()
    _sweep(parent)
    with ExitStack() as stack:
        while True:
            folder = Path(tempfile.mkdtemp(prefix=f"{'.' * bool(within)}reproof-{_MACHINE}.", dir=parent))
            with suppress(FileNotFoundError, BlockingIOError):  # Another process's sweep came before the lock.
                stack.enter_context(_locked(folder))
                break
        try:
            yield folder
        finally:
            with suppress(OSError):
                remove(folder)


@contextmanager
def whole_file(path: Path, *, durable: bool = False) -> Iterator[Path]:
    """Where to write a file that takes the place of `path` when the block has ended well. No reader sees a part of it.

    A `durable` one, with its name, is on the disk by then.
    """
    with scratch_folder(path.parent) as scratch:
        yield (draft := scratch / path.name)
        if durable:
            _sync(draft)
        draft.replace(path)
    if durable:
        with suppress(OSError):  # Some network file systems cannot sync a folder.
            _sync(path.parent)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def _locked(folder: Path) -> Iterator[os.stat_result]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield folder.lstat()
    finally:
        os.close(descriptor)


@lru_cache(1024)
def _sweep(parent: Path) -> None:
    with suppress(OSError):
        for found in filter(None, map(_NAME.fullmatch, os.listdir(parent))):
            with suppress(OSError), _locked(folder := parent / found[0]) as status:
                is_dead = found[1] == _MACHINE or status.st_mtime < time.time() - _FOREIGN_SECONDS
                if is_dead and status.st_uid == os.geteuid():
                    remove(folder)


def remove(folder: Path) -> None:
    """Whatever its depth and its permissions, which shutil cannot promise. No link is followed."""
    with suppress(OSError, RecursionError):
        shutil.rmtree(folder)
        return
    subprocess.run(["chmod", "-R", "u+rwX", folder.absolute()], capture_output=True)
    removed = subprocess.run(["rm", "-rf", folder.absolute()], capture_output=True, text=True, errors="replace")
    if removed.returncode:
        raise OSError(removed.stderr.partition("\n")[0])
