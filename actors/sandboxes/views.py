"""Which of the machine's files a sandbox sees."""

import os
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from reproof.actors.devices import DRIVER_FOLDERS, Gpu
from reproof.core.errors import StageError
from reproof.core.home import home

_SYSTEM = (
    *("/usr/bin", "/usr/lib", "/usr/lib64", "/usr/share/zoneinfo", "/bin", "/lib", "/lib64"),
    *("/etc/ld.so.cache", "/etc/alternatives"),
    # PyTorch and Triton compile as they run, and Triton finds the driver with /sbin/ldconfig.
    *("/usr/include", "/usr/libexec", "/usr/sbin", "/sbin"),
    "/sys/devices/system/cpu",  # Numeric libraries size their blocks by the caches that it lists.
)
TRUSTED_CERTIFICATES = ("/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/pki/tls/certs", "/etc/pki/tls/cert.pem")
# The driver's libraries and state, and the topology by which NCCL connects several GPUs.
_FOR_GPUS = (*DRIVER_FOLDERS, "/sys/module", "/sys/bus/pci", "/sys/class/pci_bus", "/sys/devices/system/node")


@dataclass(frozen=True)
class View:
    """Each path appears where it is on the machine, beside the system's programs and libraries."""

    readable: tuple[Path, ...] = ()
    writable: tuple[Path, ...] = ()
    gpus: tuple[Gpu, ...] = ()
    shared: Path | None = None
    """One of `writable` that other sandboxes write to as well."""

    def readable_paths(self) -> list[Path]:
        """For Landlock, which takes the real ones."""
        return [_shown(path) for path in (*map(Path, _SYSTEM), *self.readable)]

    def mounts(self) -> Iterator[str]:
        """As arguments of bubblewrap."""
        system = [path for path in map(Path, _SYSTEM) if path.exists()]
        if self.gpus:
            system += [path for path in (*map(Path, _FOR_GPUS), *Path("/sys/devices").glob("pci*")) if path.exists()]
        for node in sorted({node for gpu in self.gpus for node in gpu.nodes}):
            yield from ("--dev-bind-try", str(node), f"/dev/{node.name}")
        links = [path for path in system if path.is_symlink() and path.resolve() in system]
        for link in links:
            yield from ("--symlink", str(link.resolve()), str(link))
        for path in sorted({*system, *self.readable, *self.writable} - {*links}):
            real = _shown(path)
            yield from ("--dir", str(path.parent))  # Left to itself, bubblewrap makes these for their owner alone.
            yield from ("--bind" if path in self.writable else "--ro-bind", str(real), str(path))


def _shown(path: Path) -> Path:
    real = Path(os.path.realpath(path))
    for folder in (home().resolve(), Path.home().resolve(), Path(tempfile.gettempdir()).resolve()):
        if folder.is_relative_to(real):
            raise StageError("start", f"a sandbox must see {path}, which holds the server's {folder}; move that")
    return real
