"""Child processes that never outlive the wish for their result."""

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from reproof.actors.images.errors import failure

# A command gets a process group of its own, so that its compilers can be killed with it. A watcher's input ends when
# this process does. One stays in our group, and hears the terminal's Ctrl-C even when the command was started by a
# thread. The other leaves it, and outlasts a SIGKILL to the whole group.
_WATCHER = "trap 'kill -s KILL -- \"-$0\"; exit' EXIT INT TERM HUP; read _"


class Children:
    def __init__(self) -> None:
        self._running: set[int] = set()
        self.cancelled = False
        self.variables: Mapping[str, str] = os.environ
        """Those of the machine's variables from which a command's may be chosen."""

    def run(
        self,
        command: Sequence[str | Path],
        *,
        folder: Path,
        variables: Mapping[str, str],
        stdin: str = "",
        reads: Sequence[Path] = (),
        cache: Path | None = None,
        scratch: Path | None = None,
        prefix: Path | None = None,
    ) -> subprocess.CompletedProcess[str]:
        """The last four are all the paths that the command needs. Only a sandbox holds it to them."""
        pipe, null = subprocess.PIPE, subprocess.DEVNULL
        watcher = partial(subprocess.Popen, env={}, stdin=pipe, stdout=null, stderr=null)
        with (
            subprocess.Popen(
                command, cwd=folder, env=variables, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
            ) as child,
            watcher(watching := ["/bin/sh", "-c", _WATCHER, str(child.pid)], start_new_session=True),
            watcher(watching),
        ):
            self._running.add(child.pid)
            try:
                if self.cancelled:
                    child.kill()
                output, errors = child.communicate(stdin.encode(errors="surrogateescape"))
            finally:
                self._running.discard(child.pid)
        if child.returncode < 0:
            cause = f"{Path(command[0]).name} was killed ({signal.strsignal(-child.returncode)})"
            raise failure("cancelled" if self.cancelled else cause)
        return subprocess.CompletedProcess(
            command, child.returncode, output.decode(errors="surrogateescape"), errors.decode(errors="replace")
        )

    def cancel(self) -> None:
        """Kill what runs, and whatever is started from now on."""
        self.cancelled = True
        for group in self._running.copy():
            with suppress(ProcessLookupError):
                os.killpg(group, signal.SIGKILL)
