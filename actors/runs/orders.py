"""What a node is asked to run, and what it tells of that."""

from collections.abc import Mapping
from dataclasses import dataclass

from reproof.actors.tenants import Tenant

LOCK = "lock.json"
STDOUT, STDERR, OUTPUTS = "stdout", "stderr", "outputs"
"""The members of a run's archive. The last is a folder."""


@dataclass(frozen=True)
class Mount:
    """The member `inner` of an archive, or all that lies under it, appears at `path`."""

    archive: str
    inner: str
    path: str


@dataclass(frozen=True)
class Volume:
    """A folder that every node has appears at `path`, if it has the digest."""

    folder: str
    digest: str
    path: str


@dataclass(frozen=True, kw_only=True)
class Order:
    """Files are named by the digests of archives, and paths start at the source's root."""

    tenant: Tenant
    source: str
    lock: str
    """An archive that holds the member `LOCK`."""
    built_from: tuple[str, ...]
    """The blobs that the lock names."""
    mounts: tuple[Mount, ...] = ()
    volumes: tuple[Volume, ...] = ()
    command: tuple[str, ...]
    workdir: str
    variables: Mapping[str, str]
    outputs: tuple[str, ...] = ()
    seconds: float
    cpus: float
    threads: int
    memory: int
    checkpoints: str | None = None
    resume: str | None = None
    """The archive of the last checkpoint."""
    hosts: tuple[str, ...] | None = None
    """None unless the command prepares data."""

    @property
    def blobs(self) -> frozenset[str]:
        archives = (mount.archive for mount in self.mounts)
        return frozenset({self.source, self.lock, *self.built_from, *archives, *filter(None, [self.resume])})


@dataclass(frozen=True)
class Placed:
    node: str
    devices: tuple[str, ...]
    missing: tuple[str, ...]
    """The blobs that it waits for."""


@dataclass(frozen=True)
class Started:
    pass


@dataclass(frozen=True)
class Printed:
    stream: str
    data: bytes


@dataclass(frozen=True)
class Piece:
    """Of an output or, until the next `Saved`, of a checkpoint. A file's pieces follow one another."""

    path: str
    executable: bool
    data: bytes


@dataclass(frozen=True)
class Saved:
    whole: bool
    """False if the folder changed while it was sent."""
    seconds: float


@dataclass(frozen=True, kw_only=True)
class Ended:
    status: int | None
    """None if it ran past its time."""
    stopped_because: str | None
    seconds: float
    image: str
    python: str
    holder: str
    cpu_features: tuple[str, ...]
    gpus: tuple[str, ...]
    driver: str | None


Message = Placed | Started | Printed | Piece | Saved | Ended
