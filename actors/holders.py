"""A holder stages files and starts a command in an image, with pipes to it."""

import os
import shutil
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Protocol

from reproof.actors.devices import Seen, has_driver, look, with_devices
from reproof.actors.images import Image
from reproof.core.scratch import scratch_folder

if TYPE_CHECKING:
    from reproof.actors.commands import Command, Running

# These describe the machine, not the user: some processors need them for older OpenBLAS builds to compute correctly.
MACHINE_VARIABLES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
# For the child that asks CUDA what it finds. Arbitrary.
_LOOKING_BYTES = 1 << 30
_REPAIR = "repair this node's driver"


@dataclass(frozen=True)
class Grant:
    """What a child may use."""

    memory: int
    """It means to keep within so many bytes. One that is not trusted is ended if it goes far beyond."""
    cpus: float = 1
    devices: str = ""
    """The GPUs that Ray assigned, as in CUDA_VISIBLE_DEVICES."""

    @property
    def shared_memory(self) -> int:
        """The size of /dev/shm, through which PyTorch's loaders pass whole batches. The share is arbitrary."""
        return max(1 << 30, self.memory // 2)


class Child(Protocol):
    """A command that is running in an image."""

    stdin: IO[bytes]
    stdout: IO[bytes]
    largest_answer: float
    """How many bytes may be read from it for one request."""
    stopped_because: str | None
    """The limit for which its holder ended it."""

    def allow(self, seconds: float) -> None:
        """If it is not trusted, end it this long from now, unless this is called again."""

    def errors(self) -> str:
        """The end of what it wrote to standard error."""

    def interrupt(self) -> None:
        """Make it end soon. Safe from any thread."""

    def close(self) -> None:
        """End it and remove its files."""


class Holder(Protocol):
    """Holds one image for one tenant, and one child or command at a time: starting another may end the last."""

    name: str
    processor: tuple[str, ...]
    """The features of the processor that it last started something on, if that is unlike this machine's."""
    gpus: Seen
    """What it found of the GPUs in the last `prepare` or `launch`. Both fail if those cannot be used."""

    def prepare(self, grant: Grant) -> tuple[str, ...]:
        """Get ready for children with this grant, and return their `processor`."""

    def start(
        self, arguments: Sequence[str], files: Mapping[str, Path], variables: Mapping[str, str], grant: Grant
    ) -> Child:
        """Run the image's Python with these arguments, in a private folder that holds copies of `files`.

        The child sees `variables` and a private home, and nothing else of the holder's own variables.
        """

    def launch(self, command: "Command") -> "Running":
        """Run any command, with its files on disk."""

    def close(self) -> None:
        """Give up what is kept warm between children."""


def machine_variables() -> dict[str, str]:
    return {name: os.environ[name] for name in MACHINE_VARIABLES if name in os.environ}


def child_variables(image: Image, home: Path, variables: Mapping[str, str]) -> dict[str, str]:
    return {
        "PATH": os.pathsep.join([*map(str, image.path), os.defpath]),
        "HOME": str(home),
        "TMPDIR": str(home),
        **machine_variables(),
        **variables,
    }


def node_gpus(holder: Holder, devices: str, fix: str) -> Seen:
    """What a child on this machine finds of these GPUs. Without any part of the driver, they are only Ray's count."""
    start = partial(holder.start, files={}, variables={}, grant=Grant(_LOOKING_BYTES, devices=devices))
    return look(start, devices, fix) if devices and has_driver(devices) else Seen()


class ProcessHolder:
    """Holds an image as a process on this machine."""

    name = "process"
    processor: tuple[str, ...] = ()

    def __init__(self, image: Image) -> None:
        self.image, self.gpus = image, Seen()

    def prepare(self, grant: Grant) -> tuple[str, ...]:
        self.gpus = node_gpus(self, grant.devices, _REPAIR)
        return ()

    def start(
        self, arguments: Sequence[str], files: Mapping[str, Path], variables: Mapping[str, str], grant: Grant
    ) -> Child:
        return _Process(self.image, arguments, files, with_devices(variables, grant.devices))

    def launch(self, command: "Command") -> "Running":
        from reproof.actors.commands import ProcessCommand

        self.gpus = node_gpus(self, command.devices, _REPAIR)
        return ProcessCommand(self.image, command)

    def close(self) -> None:
        """Nothing is kept."""


class _Process:
    largest_answer = float("inf")
    stopped_because: str | None = None

    def __init__(
        self, image: Image, arguments: Sequence[str], files: Mapping[str, Path], variables: Mapping[str, str]
    ) -> None:
        self._stack = ExitStack()
        root = self._stack.enter_context(scratch_folder())
        work, home, self._log = root / "work", root / "home", root / "stderr"
        work.mkdir()
        home.mkdir()
        for name, origin in files.items():
            (work / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(origin, work / name)
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [image.python, *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd=work,
                env=child_variables(image, home, variables),
                start_new_session=True,
                pipesize=1 << 18,
            )
        assert self._process.stdin and self._process.stdout
        self.stdin, self.stdout = self._process.stdin, self._process.stdout

    def allow(self, seconds: float) -> None:
        """The user's own code is held to time by the runner alone."""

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
        self._stack.close()
