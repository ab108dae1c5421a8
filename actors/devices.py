"""The GPUs that Ray assigned: how a child is shown them and no others, and what it then finds."""

import ctypes
import os
import shutil
import subprocess
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING
from xml.etree import ElementTree

from pydantic import ValidationError

from reproof.actors import cuda
from reproof.core.errors import Outage, StageError
from reproof.core.models import Model
from reproof.core.text import counted

if TYPE_CHECKING:
    from reproof.actors.holders import Child

DEVICE_FOLDER = Path("/dev")
# CUDA opens these beside a GPU's own node.
_CONTROL_NODES = ("nvidiactl", "nvidia-uvm", "nvidia-uvm-tools")
# Where the container toolkit and some clouds put the driver, if not among the system's libraries and programs.
DRIVER_FOLDERS = ("/usr/local/nvidia/lib64", "/usr/local/nvidia/lib")
_DRIVER_PROGRAMS = "/usr/local/nvidia/bin"
# PyTorch's two ways between processes would look for another interface.
LOOPBACK = {"NCCL_SOCKET_IFNAME": "lo", "GLOO_SOCKET_IFNAME": "lo"}
_LONGEST_ANSWER = 1 << 16


@dataclass(frozen=True)
class Gpu:
    uuid: str
    minor: str
    """The N of /dev/nvidiaN, which need not be its index."""
    model: str
    driver: str

    @property
    def nodes(self) -> list[Path]:
        return [DEVICE_FOLDER / name for name in (f"nvidia{self.minor}", *_CONTROL_NODES)]


def _program(name: str) -> str | None:
    return shutil.which(name) or shutil.which(name, path=_DRIVER_PROGRAMS)


def installed() -> tuple[Gpu, ...]:
    """This machine's, by index. It has none without the driver, and Ray's GPUs are then only a count."""
    return _listed(program) if (program := _program("nvidia-smi")) else ()


@cache
def _listed(program: str) -> tuple[Gpu, ...]:
    try:
        report = ElementTree.fromstring(subprocess.check_output([program, "-q", "-x"], timeout=60))
    except (subprocess.SubprocessError, ElementTree.ParseError, OSError) as error:
        said = (getattr(error, "output", None) or b"").decode(errors="replace").strip()[:300] or error
        raise Outage("place", f"nvidia-smi did not list this node's GPUs ({said}); repair its driver") from None
    # CUDA makes this node when it is first used after a boot, through a setuid program that no sandbox could run.
    if not (DEVICE_FOLDER / "nvidia-uvm").exists() and (loader := _program("nvidia-modprobe")):
        with suppress(subprocess.SubprocessError):
            subprocess.run([loader, "-u", "-c", "0"], capture_output=True, timeout=60)
    driver, fields = report.findtext("driver_version", ""), ("uuid", "minor_number", "product_name")
    rows = ([entry.findtext(name, "") for name in fields] for entry in report.iterfind("gpu"))
    return tuple(Gpu(uuid, minor, model, driver) for uuid, minor, model in rows)


def assigned(devices: str) -> tuple[Gpu, ...]:
    """The GPUs with these indexes or UUIDs. As in CUDA, the start of a UUID will do."""
    if not (devices and (gpus := installed())):
        return ()

    def named(name: str) -> Gpu:
        found = [gpu for index, gpu in enumerate(gpus) if name == str(index) or gpu.uuid.startswith(name)]
        if len(found) != 1:
            cause = f"Ray assigned GPU {name}, which nvidia-smi does not list"
            raise StageError("start", f"{cause}; give Ray this node's whole GPUs, and no more than its {len(gpus)}")
        return found[0]

    return tuple(map(named, devices.split(",")))


def uuids(devices: str) -> str:
    """The same GPUs, by names that hold wherever they are seen."""
    return ",".join(gpu.uuid for gpu in assigned(devices)) or devices


def driver_folders(devices: str) -> list[Path]:
    """Where this machine has CUDA's driver, beyond the folders that the loader looks in anyway."""
    folders = dict.fromkeys([*os.environ.get("LD_LIBRARY_PATH", "").split(":"), *DRIVER_FOLDERS] if devices else [])
    return [Path(each) for each in folders if os.path.isabs(each) and os.path.exists(f"{each}/libcuda.so.1")]


def with_devices(variables: Mapping[str, str], devices: str, *, isolated: bool = False) -> dict[str, str]:
    """For a child on this machine. An `isolated` one has no other GPU's node, so indexes would shift."""
    if not devices:
        return showing(variables, "", ())
    if isolated:
        return showing({**LOOPBACK, **variables}, uuids(devices), driver_folders(devices))
    # Ray counts as nvidia-smi does, and CUDA would put the fastest first.
    return showing({**variables, "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}, devices, driver_folders(devices))


def showing(variables: Mapping[str, str], names: str, folders: Iterable[Path | str]) -> dict[str, str]:
    """Whichever GPUs the variables name, CUDA then has these alone."""
    libraries = ":".join(filter(None, [variables.get("LD_LIBRARY_PATH"), *map(str, folders)]))
    return {**variables, **({"LD_LIBRARY_PATH": libraries} if libraries else {}), "CUDA_VISIBLE_DEVICES": names}


class Seen(Model):
    """What CUDA finds where the code runs. A pod's GPUs are known nowhere else."""

    models: tuple[str, ...] = ()
    driver: str | None = None
    failure: str | None = None


def look(start: Callable[[Sequence[str]], "Child"], devices: str, fix: str) -> Seen:
    """Fail unless a child can use these GPUs, since most code would go on with the CPU and say nothing.

    `start` runs the image's Python.
    """
    if not devices:
        return Seen()
    with closing(start(["-I", "-S", "-c", Path(cuda.__file__).read_text(encoding="utf-8")])) as child:
        child.allow(2 * cuda.SECONDS)
        try:
            seen = Seen.model_validate_json(child.stdout.read(_LONGEST_ANSWER))
        except (ValidationError, OSError):
            seen = Seen(failure=child.errors() or "it crashed or hung")
    wanted = len(devices.split(","))
    if len(seen.models) == wanted:
        return seen
    cause = seen.failure or f"it finds {len(seen.models)}"
    raise Outage("place", f"CUDA cannot use the {counted(wanted, 'GPU')} that Ray assigned ({cause}); {fix}")


def has_driver(devices: str) -> bool:
    """Whether this machine has any part of the driver for these GPUs."""
    with suppress(OSError):
        return bool(_program("nvidia-smi") or driver_folders(devices) or ctypes.CDLL("libcuda.so.1"))
    return False
