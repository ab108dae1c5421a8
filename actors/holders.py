"""A holder stages files and starts a command in an image, with pipes to it."""

import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Protocol

from reproof.actors.images import Image

# These describe the machine, not the user: some processors need them for older OpenBLAS builds to compute correctly.
MACHINE_VARIABLES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")


class Child(Protocol):
    """A command that is running in an image."""

    stdin: IO[bytes]
    stdout: IO[bytes]

    def errors(self) -> str:
        """The end of what it wrote to standard error."""

    def interrupt(self) -> None:
        """Make it end soon. Safe from any thread."""

    def close(self) -> None:
        """End it and remove its files."""


class Holder(Protocol):
    def start(self, arguments: Sequence[str], files: Mapping[str, Path], variables: Mapping[str, str]) -> Child:
        """Run the image's Python with these arguments, in a private folder that holds copies of `files`.

        The child sees `variables` and a private home, and nothing else of the holder's own variables.
        """


class ProcessHolder:
    """Holds an image as a process on this machine."""

    def __init__(self, image: Image) -> None:
        self.image = image

    def start(self, arguments: Sequence[str], files: Mapping[str, Path], variables: Mapping[str, str]) -> Child:
        return _Process(self.image, arguments, files, variables)


class _Process:
    def __init__(
        self, image: Image, arguments: Sequence[str], files: Mapping[str, Path], variables: Mapping[str, str]
    ) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="reproof-", ignore_cleanup_errors=True)
        root = Path(self._folder.name).resolve()
        work, home, self._log = root / "work", root / "home", root / "stderr"
        work.mkdir()
        home.mkdir()
        for name, origin in files.items():
            (work / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(origin, work / name)
        allowed = {
            "PATH": os.pathsep.join([*map(str, image.path), os.defpath]),
            "HOME": str(home),
            "TMPDIR": str(home),
            **{name: os.environ[name] for name in MACHINE_VARIABLES if name in os.environ},
            **variables,
        }
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [image.python, *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd=work,
                env=allowed,
                start_new_session=True,
                pipesize=1 << 18,
            )
        assert self._process.stdin and self._process.stdout
        self.stdin, self.stdout = self._process.stdin, self._process.stdout

    def errors(self) -> str:
        with self._log.open("rb") as log:
            log.seek(max(0, self._log.stat().st_size - 2000))
            return log.read().decode(errors="replace").strip()

    def interrupt(self) -> None:
        self._process.terminate()

    def close(self) -> None:
        self.interrupt()
        with suppress(BrokenPipeError):
            self.stdin.close()
        self.stdout.close()
        try:
            self._process.wait(5)
        except subprocess.TimeoutExpired:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
        self._folder.cleanup()
