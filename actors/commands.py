"""Any command in an image, with its files on disk: what a holder is asked to launch, and how a process does it."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from reproof.actors.devices import with_devices
from reproof.actors.holders import child_variables
from reproof.actors.images import Image

# A socket's path has at most 107 bytes, and `multiprocessing`, on which PyTorch's loaders rest, adds 32 to TMPDIR.
_LONGEST_TEMPORARY = 64
FIXED_VARIABLES = {"LANG": "C.UTF-8", "TZ": "UTC", "PYTHONHASHSEED": "0", "PYTHONUNBUFFERED": "1", "MPLBACKEND": "Agg"}
"""Without them the machine could move a result, hold back a log, or wait for a window to be closed."""


@dataclass(frozen=True, kw_only=True)
class Command:
    """Every path is this machine's, and a container's holder maps each to one of its own."""

    arguments: Sequence[str]
    """The program is looked up on the image's PATH. One that is not there ends with status 127, as in a shell."""
    root: Path
    """All that it may write to. `home` and `folder` lie within it."""
    folder: Path
    """Where it starts."""
    readable: tuple[Path, ...] = ()
    """Folders of large data, which links under `root` lead into."""
    variables: Mapping[str, str] = field(default_factory=dict)
    stdout: Path
    stderr: Path
    """Two files outside `root`, which grow while it prints."""
    cpus: float = 1
    memory: int | None = None
    """In bytes. One that is not trusted is ended if it goes beyond."""
    devices: str = ""
    """The GPUs that it may use, as in CUDA_VISIBLE_DEVICES."""
    hosts: tuple[str, ...] = ()
    """All that one that is not trusted may connect to, as HOST or HOST:PORT."""
    installs: bool = False
    """In a sandbox, it may connect wherever a build may, in place of `hosts`."""

    @property
    def home(self) -> Path:
        return self.root / "home"


class Running(Protocol):
    """It ends with `close`, or with this process."""

    @property
    def stopped_because(self) -> str | None:
        """The limit for which its holder ended it."""

    def wait(self, seconds: float) -> int | None:
        """The exit status, or None if it still runs after so long. With a status, nothing of it runs any more, and
        all that it printed is in the two files. Several threads may wait at once."""

    def fetch(self, paths: Sequence[Path]) -> None:
        """Bring these files and folders under `root` up to date on this machine, while it runs or afterwards."""

    def interrupt(self) -> None:
        """Kill it, and all that it started. Safe from any thread."""

    def close(self) -> None:
        """Interrupt it, and give up what it holds."""


class ProcessCommand:
    stopped_because: str | None = None

    def __init__(self, image: Image, command: Command) -> None:
        self._status: int | None = None
        self._ended = threading.Event()
        # The guard leads the command's process group, and kills it if this process dies. Otherwise a run whose worker
        # was lost would go on, on a GPU that has been given to another.
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", "read _; kill -KILL 0"], stdin=subprocess.PIPE, cwd=command.home, process_group=0
        )
        is_long = sys.platform == "linux" and len(os.fsencode(command.home)) > _LONGEST_TEMPORARY
        own = {"TMPDIR": f"/proc/{self._guard.pid}/cwd"} if is_long else {}
        variables = child_variables(image, command.home, with_devices({**own, **command.variables}, command.devices))
        with command.stdout.open("ab") as stdout, command.stderr.open("ab") as stderr:
            try:
                process = subprocess.Popen(
                    command.arguments,
                    stdin=subprocess.DEVNULL,
                    stdout=stdout,
                    stderr=stderr,
                    cwd=command.folder,
                    env=variables,
                    process_group=self._guard.pid,
                )
            except OSError as error:
                stderr.write(f"{command.arguments[0]}: {error.strerror}\n".encode(errors="replace"))
                self._end(127 if isinstance(error, FileNotFoundError) else 126)
                return
        threading.Thread(target=lambda: self._end(process.wait()), name="command", daemon=True).start()

    def _end(self, status: int) -> None:
        self.interrupt()
        self._status = status
        self._ended.set()

    def interrupt(self) -> None:
        # The group's number cannot be another's, since the guard is reaped only in `close`.
        with suppress(ProcessLookupError, PermissionError):
            if self._guard.returncode is None:
                os.killpg(self._guard.pid, signal.SIGKILL)

    def wait(self, seconds: float) -> int | None:
        self._ended.wait(seconds)
        return self._status

    def fetch(self, paths: Sequence[Path]) -> None:
        """They are on this machine already."""

    def close(self) -> None:
        if self._guard.returncode is None:
            self.interrupt()
            self._ended.wait(5)
            self._guard.communicate()
