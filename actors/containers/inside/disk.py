"""Noticing that a disk fills while a child runs, in a container or a sandbox, and how much of that is the child's.

It is the free space that is watched, since files can be hidden from a count. But other work moves that too.
"""

import os
import shutil
import stat
import time
from contextlib import suppress
from typing import Iterable, Optional, Tuple


class DiskWatch:
    def __init__(self, writable: Iterable[str], most_bytes: int) -> None:
        self._began, self._most_bytes = time.time(), most_bytes
        self._free = {path: shutil.disk_usage(path).free for path in writable}
        self._fall: Optional[Tuple[int, int]] = None

    def passed(self) -> bool:
        """Whether a disk has filled by the limit, or by nine tenths of what was free."""
        for path, before in self._free.items():
            now = shutil.disk_usage(path).free
            if not self._fall and now < max(before - self._most_bytes, before // 10):
                self._fall = before, now
        return bool(self._fall)

    def figures(self, own: Iterable[str]) -> Tuple[int, int, int]:
        """Once it has passed and the child has ended: the bytes free at first and at last, and written in `own`."""
        assert self._fall
        sizes, paths = {}, list(own)
        while paths:  # Without recursion, since folders can be nested at will.
            path = paths.pop()
            with suppress(OSError):
                status = os.lstat(path)
                if status.st_ctime >= self._began:
                    sizes[status.st_dev, status.st_ino] = status.st_blocks * 512
                if stat.S_ISDIR(status.st_mode):
                    paths += [os.path.join(path, name) for name in os.listdir(path)]
        return self._fall[0], self._fall[1], sum(sizes.values())
