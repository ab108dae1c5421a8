"""Locks between processes that are shared, or held beyond one block. The kernel drops one however its owner ends."""

import fcntl
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO


def locked(path: Path, kind: int) -> BinaryIO:
    """The file, locked until it is closed."""
    with ExitStack() as stack:
        file = stack.enter_context(path.open("a+b"))
        fcntl.flock(file, kind)
        stack.pop_all()
    return file
