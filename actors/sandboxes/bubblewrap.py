"""Finding bubblewrap."""

import re
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

from reproof.actors.images.programs import conda_program
from reproof.core.errors import StageError

# The first in a long-lived distribution that can limit the size of a tmpfs.
_OLDEST = (0, 8)


@cache
def bubblewrap(home: Path) -> Path:
    """The `bwrap` on PATH if it is recent enough, and otherwise conda-forge's, installed once under `home`."""
    if sys.platform != "linux":
        raise StageError("start", "sandboxes need Linux; run the server there, or in a virtual machine")
    if found := shutil.which("bwrap"):
        version = re.search(rb"(\d+)\.(\d+)", subprocess.run([found, "--version"], capture_output=True).stdout)
        if version and tuple(map(int, version.groups())) >= _OLDEST:
            return Path(found).absolute()
    try:
        return conda_program(home, "bwrap", "bubblewrap >=0.8")
    except StageError as error:
        raise StageError(
            "start",
            "PATH has no bwrap of version 0.8 or later, and conda-forge's could not be installed; "
            f"install bubblewrap, or run once with a network.\n{error.cause}",
        ) from None
