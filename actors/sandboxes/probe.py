"""Whether sandboxes work on this machine."""

import os
from contextlib import closing
from pathlib import Path

from reproof.actors.sandboxes.limits import Limits
from reproof.actors.sandboxes.sandbox import Sandbox
from reproof.actors.sandboxes.views import View
from reproof.core.errors import StageError

_NAMESPACES = (
    "Allow this user to create user namespaces: set the sysctl user.max_user_namespaces above 0; on Ubuntu, install "
    "bubblewrap with its AppArmor profile; in a container, allow them in its seccomp profile and leave /proc unmasked."
)


def problem() -> str | None:
    """Found by running a command in one."""
    try:
        with closing(Sandbox(["/bin/sh", "-c", ":"], Path("/"), {}, View(), Limits(memory=1 << 30))) as sandbox:
            os.listdir(sandbox.root / "proc")  # The watch on memory depends on it.
            sandbox.run()
            if sandbox.wait(30) == 0:
                return None
            return f"{sandbox.errors()}. As root, sandboxes need util-linux's setpriv; install it, or use another user."
    except (StageError, OSError) as error:
        cause = error.cause if isinstance(error, StageError) else str(error)
        return f"{cause}\n{_NAMESPACES}" if "bwrap: " in cause else cause
