"""Any command under bubblewrap, with its files on disk."""

import os
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from reproof.actors.commands import Command
from reproof.actors.devices import assigned, driver_folders, with_devices
from reproof.actors.holders import Grant, child_variables
from reproof.actors.images import Image
from reproof.actors.sandboxes import gateway
from reproof.actors.sandboxes.limits import COMMAND_PROCESSES, Limits, most_memory
from reproof.actors.sandboxes.sandbox import Sandbox, hand_over, hand_over_tree
from reproof.actors.sandboxes.views import TRUSTED_CERTIFICATES, View

# A link to the home, whose own path may be too long for the sockets of `multiprocessing`.
_TEMPORARY = "/tmp/.home"


class SandboxCommand:
    def __init__(self, image: Image, command: Command) -> None:
        logs = command.stdout, command.stderr
        for log in logs:
            log.touch()
            hand_over(log)
        hand_over_tree(command.root)

        grant = Grant(min(command.memory or most_memory(), most_memory()))
        limits = Limits(memory=grant.memory, processes=COMMAND_PROCESSES, shared_memory=grant.shared_memory)
        connects = bool(command.hosts) or command.installs
        certificates = [path for path in map(Path, TRUSTED_CERTIFICATES) if connects and path.exists()]
        readable = (*image.roots, *command.readable, *certificates, *driver_folders(command.devices))
        view = View(readable, (command.root, *logs), assigned(command.devices))
        variables = with_devices({"TMPDIR": _TEMPORARY, **command.variables}, command.devices, isolated=True)
        variables = child_variables(image, command.home, variables | (gateway.VARIABLES if connects else {}))
        logged = ["/bin/sh", "-c", 'exec </dev/null >>"$1" 2>>"$2"; shift 2; exec "$@"', "sh", *map(str, logs)]
        with ExitStack() as stack:
            self._sandbox = Sandbox([*logged, *command.arguments], command.folder, variables, view, limits)
            stack.enter_context(closing(self._sandbox))
            os.symlink(command.home, f"{self._sandbox.root}{_TEMPORARY}")
            if connects:
                stack.enter_context(
                    gateway.gateway(self._sandbox.pid, only=None if command.installs else command.hosts)
                )
            self._sandbox.run()
            self._stack = stack.pop_all()

    @property
    def stopped_because(self) -> str | None:
        return self._sandbox.stopped_because

    def wait(self, seconds: float) -> int | None:
        return self._sandbox.wait(seconds)

    def fetch(self, paths: Sequence[Path]) -> None:
        """They are on this machine already."""

    def interrupt(self) -> None:
        self._sandbox.interrupt()

    def close(self) -> None:
        self._stack.close()
