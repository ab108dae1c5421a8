"""What Docker and Kubernetes are asked to do, in the same words."""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

from reproof.actors.containers.wires import SILENCE_SECONDS, Wire
from reproof.actors.sandboxes.limits import Limits
from reproof.core.errors import StageError
from reproof.core.locks import ContainerImage

BUILT = Path("/var/tmp/reproof")
"""Where an environment is built, and later seen. Images let anyone write to the folder above it."""
PYTHON = ("python3", "-I", "-S", "-c")
"""The image's Python, which so started runs no `.pth` file and no sitecustomize."""
LABEL, ROLE_LABEL = ("app.kubernetes.io/managed-by", "reproof"), "reproof.dev/role"

# The container's first process. It ends, and the container with it, when the agent does or stops hearing from outside.
_KEEPER = f"""
import ctypes, socket, sys
if ctypes.CDLL(None).prctl(4, 0, 0, 0, 0):
    sys.exit("it cannot hide from its children")
socket.setdefaulttimeout({SILENCE_SECONDS})
try:
    with socket.socket(socket.AF_UNIX) as listening:
        listening.bind("\\0" + sys.argv[1])
        listening.listen(1)
        agent = listening.accept()[0]
    while agent.recv(64):
        pass
except OSError:
    pass
"""

Part = Literal["hold", "load"]


def keeper_command(part: Part) -> list[str]:
    return [*PYTHON, _KEEPER, part]


def new_name(role: str) -> str:
    return f"reproof-{role}-{secrets.token_hex(8)}"


@dataclass(frozen=True)
class Order:
    """A container without a network, privileges or a writable root."""

    image: str
    limits: Limits
    role: Literal["run", "build"] = "run"
    """A build can write to BUILT."""
    archive: Path | None = None
    """A built environment, to be seen read-only at BUILT."""
    cpus: float = 1
    devices: str = ""
    on_disk: bool = False
    """Whether /tmp is on disk, and not in memory."""
    hosts: tuple[str, ...] | None = ()
    """What it can reach through a proxy. None is all that builds may."""
    check: Callable[[], None] = field(default=lambda: None, compare=False)
    """Called while the container is waited for. It raises to give up."""

    @property
    def volumes(self) -> list[str]:
        """The folders on disk that it can write to."""
        return ["/tmp"] * self.on_disk + [str(BUILT.parent)] * (self.role == "build")

    @property
    def network(self) -> bool:
        return self.hosts != ()


class Box(Protocol):
    """A container or a pod that runs the keeper."""

    def image(self) -> ContainerImage:
        """Exactly what it was started from."""

    def connect(self, part: Part, command: Sequence[str]) -> Wire:
        """Run a command in it."""

    def cause(self) -> StageError | None:
        """Why it has ended, if the engine knows."""

    def remove(self) -> None: ...


class Engine(Protocol):
    """Its failures are a `StageError`, and an `Outage` where another attempt may do better."""

    name: str
    cuts_network: bool
    """Whether its containers have a loopback and nothing else. Otherwise the system-call filter sees to that."""
    bakes: bool
    """Whether it puts an order's archive in place itself. Otherwise the box has a second part, which can write it."""

    def check(self) -> None:
        """Fail unless containers can be started."""

    def known(self, reference: str, check: Callable[[], None]) -> str:
        """What a tag stands for now, if that can be told without starting a container."""

    def start(self, order: Order) -> Box: ...


def engine(name: str) -> Engine:
    try:
        if name == "docker":
            from reproof.actors.containers.docker_engine import DockerEngine

            return DockerEngine()
        from reproof.actors.containers.pods import PodEngine

        return PodEngine()
    except ModuleNotFoundError as error:
        extra = "docker" if name == "docker" else "kubernetes"
        raise StageError("start", f"the {name} holder needs {error.name}; install reproof[{extra}]") from None
