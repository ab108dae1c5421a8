"""What a sandbox may use, and how that is measured from outside it."""

import mmap
import os
import re
import resource
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from reproof.actors.containers.inside.disk import DiskWatch
from reproof.core.errors import NoRoom, Outage

if TYPE_CHECKING:
    from reproof.actors.sandboxes.views import View

# Private folders that are held in memory.
TEMPORARY_FOLDERS = ("/tmp", "/dev/shm")
# Loaders and BLAS start threads for every core that they see. The number is arbitrary.
COMMAND_PROCESSES = 4096
# A child's answer to one request. Arbitrary.
LARGEST_ANSWER = 256 << 20
TOOK_THE_DISK = "it took too much of the disk"


@dataclass(frozen=True)
class Limits:
    """The figures are arbitrary: roomy for honest work, and small beside a server."""

    memory: int
    """Bytes, for all processes together."""
    processes: int = 512
    """Threads count too."""
    temporary_bytes: int = 1 << 30
    """In each temporary folder."""
    shared_memory: int | None = None
    """The size of /dev/shm, if it is another."""
    temporary_files: int = 100_000
    disk_bytes: int = 32 << 30
    """By how much a disk that the sandbox can write to may fill while it runs."""
    printed_bytes: int = 16 << 20

    def kept_by_kernel(self) -> dict[str, int]:
        """By their names in `resource`, since a container's numbers may be another system's."""
        return {
            "RLIMIT_NPROC": self.processes,
            "RLIMIT_FSIZE": self.disk_bytes,
            "RLIMIT_NOFILE": 4096,
            "RLIMIT_MSGQUEUE": 0,
            "RLIMIT_CORE": 1,  # At 0 the kernel would still hand a dump to the machine's crash handler.
        }


def most_memory() -> int:
    """What one sandbox may have, whatever was asked for it."""
    return os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE * 3 // 4


def mebibytes(size: int) -> str:
    return f"{size >> 20:,} MiB"


def disk_outage(limits: Limits, before: int, after: int, files: int) -> Outage | None:
    """From a `DiskWatch`'s figures. None if the child's own files passed the limit, or came within a tenth of it."""
    if files >= limits.disk_bytes * 0.9:
        return None
    fall = f"the free space of the disk fell from {mebibytes(before)} to {mebibytes(after)}"
    cause = f"{fall}, so work whose files took {mebibytes(files)} was stopped; free some space"
    if files >= (before - after) * 0.9:
        return NoRoom("disk", f"{cause}, or have it write less")
    return Outage("disk", f"{cause}, and try again")


def impose(limits: Limits, pid: int) -> None:
    """Set the limits that the kernel keeps, on a process that is already in its own user namespace.

    There, the kernel counts the processes of that namespace alone.
    """
    for name, wanted in limits.kept_by_kernel().items():
        hard = resource.getrlimit(kind := getattr(resource, name))[1]
        value = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        resource.prlimit(pid, kind, (value, value))
    Path(f"/proc/{pid}/oom_score_adj").write_text("1000")


class Meter:
    """Measures what the kernel has no limit for. `root` is the sandbox's root folder, as seen from outside."""

    def __init__(self, limits: Limits, root: Path, view: "View") -> None:
        self._limits = limits
        self._root = root
        self._disk = DiskWatch(map(str, view.writable), limits.disk_bytes)
        self._own = [str(path) for path in view.writable if path != view.shared]

    def excess(self) -> str | None:
        """The limit that has been passed, if any."""
        limits = self._limits
        # Not a Path: this runs many times a second beside the actor's own work.
        processes = [f"{self._root}/proc/{name}" for name in os.listdir(self._root / "proc") if name.isdigit()]
        # Resident sizes are cheap to read, but count the pages that a fork shares once for each process.
        if sum(map(_resident, processes)) > limits.memory and sum(map(_share, processes)) > limits.memory:
            return f"it used more than {mebibytes(limits.memory)} of memory"
        for folder in TEMPORARY_FOLDERS:
            found = os.statvfs(f"{self._root}{folder}")
            if found.f_files - found.f_ffree > limits.temporary_files:
                return f"it made more than {limits.temporary_files:,} files"
        return TOOK_THE_DISK if self._disk.passed() else None

    def outage(self) -> Outage | None:
        """For a sandbox that was stopped for the disk, and has ended."""
        return disk_outage(self._limits, *self._disk.figures(self._own))


def _resident(process: str) -> int:
    with suppress(FileNotFoundError, ProcessLookupError):
        # A process whose first thread has ended shows its memory only in the others.
        for thread in os.listdir(f"{process}/task"):
            with suppress(FileNotFoundError, ProcessLookupError), open(f"{process}/task/{thread}/statm", "rb") as file:
                if pages := int(file.read().split()[1]):
                    return pages * mmap.PAGESIZE
    return 0


def _share(process: str) -> int:
    """Its proportional size, unless it hides that."""
    with suppress(OSError):
        if found := re.search(rb"\nPss: +(\d+) kB", Path(process, "smaps_rollup").read_bytes()):
            return int(found[1]) << 10
    return _resident(process)
