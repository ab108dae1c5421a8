"""The doctor's trial of each part. Run with a part's name, and those that the user named, it prints its findings."""

import json
import os
import re
import shutil
import signal
import socket
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from reproof.api.doctor import HOLDERS, Finding
from reproof.core.documents import without_passwords
from reproof.core.errors import ReproofError, StageError
from reproof.core.home import home, made_home
from reproof.core.scratch import scratch_folder
from reproof.core.text import counted

if TYPE_CHECKING:
    from reproof.actors.holders import Holder
    from reproof.actors.images import Image

_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
_PATIENCE_SECONDS = 5
# An interpreter, Redis and a few packages take about this much.
_LEAST_DISK = 1 << 30
_MEMORY = 2 << 30
_IN_CONTAINERS = ("docker", "pod")

# What a child can write to, and whether it reaches a file and a listener of the doctor's.
_CHILD = """
import json, os, platform, shutil, socket, sys
os.makedirs(os.path.expanduser("~/.cache"))
try:
    socket.create_connection(("127.0.0.1", int(sys.argv[2])), 2).close()
    reached = ["a listener"]
except OSError:
    reached = []
reached += ["a file"] * os.path.exists(sys.argv[1])
shared = shutil.disk_usage("/dev/shm").total if os.path.isdir("/dev/shm") else None
print(json.dumps([platform.python_version(), shared, reached]))
"""


class Untried(Exception):
    """Its text says why, and how to have it tried."""


class Fails(ReproofError):
    def __init__(self, detail: str, fix: str) -> None:
        super().__init__(detail)
        self.fix = fix


def _gibibytes(size: int) -> str:
    return f"{size / 2**30:.3g} GiB"


def settings() -> str:
    from reproof.actors.containers.settings import ImageSettings, PodSettings, read
    from reproof.cluster.settings import read_settings

    read_settings(), read(ImageSettings), read(PodSettings)
    if (holder := os.environ.get("REPROOF_HOLDER")) and holder not in HOLDERS:
        raise Fails(f"there is no holder {holder!r}", f"set REPROOF_HOLDER to one of {', '.join(HOLDERS)}")
    fix = "set REPROOF_HOME to a folder that this user can write to, on a disk with room"
    try:
        made_home().mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=home()).close()
    except OSError as error:
        raise Fails(f"{home()} cannot be written to: {error.strerror}", fix) from None
    if (free := shutil.disk_usage(home()).free) < _LEAST_DISK:
        raise Fails(f"{home()} has only {_gibibytes(free)} free", fix)
    return f"valid; data is kept in {home()}, with {_gibibytes(free)} free"


def packages() -> str:
    from reproof.actors.images import Images
    from reproof.actors.tenants import Tenant
    from reproof.core.specs import EnvironmentSpec

    spec = EnvironmentSpec(python=_PYTHON, packages=("six",))
    made_home().mkdir(parents=True, exist_ok=True)
    with scratch_folder(home()) as folder:  # So that none of the user's locks is renewed.
        images = Images(folder, Tenant().blobs, downloads=home() / "images" / "downloads")
        lock = images.resolve(spec, folder, refresh=True)
    source = "conda-forge" if lock.interpreter else "this machine, since conda-forge did not answer"
    return f"the package index answers; Python {lock.python} comes from {source}"


@contextmanager
def _image(name: str, named: set[str]) -> Iterator["Image"]:
    from reproof.actors.containers.images import OciImages
    from reproof.actors.containers.settings import ImageSettings, read
    from reproof.actors.tenants import Tenant, holder_problem
    from reproof.core.blobs import Blobs
    from reproof.core.specs import EnvironmentSpec

    is_wanted = name in named or name == os.environ.get("REPROOF_HOLDER")
    # A developer's own context may be a cluster that is none of Reproof's business.
    if name == "pod" and not (is_wanted or {"KUBECONFIG", "KUBERNETES_SERVICE_HOST"} & os.environ.keys()):
        raise Untried("KUBECONFIG is not set; `reproof doctor pod` tries the cluster of your current context")
    if problem := holder_problem(name):
        raise StageError("start", problem)
    if name not in _IN_CONTAINERS:
        images = Tenant(None, name).images()
        yield images.build(images.resolve(EnvironmentSpec(python=_PYTHON), home()))
        return
    base = read(ImageSettings).base_image
    if name == "pod" and not is_wanted:
        raise Untried("the cluster answers, and grants the rights; `reproof doctor pod` starts a pod")
    if not is_wanted:
        from reproof.actors.containers.docker_engine import DockerEngine

        if not DockerEngine().has(base):
            raise Untried(f"the engine answers, and lacks {base}; `reproof doctor docker` pulls and starts it")
    with scratch_folder() as folder:  # So that the user's own pin of that tag is neither used nor moved.
        images = OciImages(name, folder, Blobs(folder))
        yield images.build(images.resolve(EnvironmentSpec(python=_PYTHON, image=base), folder))


def _child(holder: "Holder") -> str:
    from reproof.actors.holders import Grant

    with ExitStack() as stack:
        file = stack.enter_context(tempfile.NamedTemporaryFile())
        os.chmod(file.name, 0o644)
        port = stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
        child = stack.enter_context(closing(holder.start(["-c", _CHILD, file.name, str(port)], {}, {}, Grant(_MEMORY))))
        if not (answer := child.stdout.read()):
            raise StageError("start", f"Python did not run in it: {child.errors()}")
    version, shared, reached = json.loads(answer)
    if reached and holder.name != "process":
        raise Fails(f"code in it reached {' and '.join(reached)} outside it", "use another holder, and report this")
    detail = f"Python {version} ran, " + ("not isolated" if reached else "and reached no file or listener outside")
    if shared is not None and shared < Grant(_MEMORY).shared_memory:
        detail += f"; /dev/shm has only {_gibibytes(shared)}, too little for PyTorch's loaders, so enlarge it"
    return detail


def _gpu_through(holder: "Holder") -> str:
    from reproof.actors.holders import Grant

    holder.prepare(Grant(_MEMORY, devices=next(iter(_usable()), "0")))
    return f"CUDA finds {holder.gpus.models[0]} there, and no other"


def _usable() -> list[str]:
    """The GPUs that a Ray started here would have."""
    from reproof.actors.devices import installed

    every = ",".join(map(str, range(len(installed()))))
    return [name for name in os.environ.get("CUDA_VISIBLE_DEVICES", every).split(",") if name and every]


def gpus(named: set[str]) -> str:
    from reproof.actors.devices import installed

    if not (found := installed()):
        if "pod" in named:
            raise Untried("this machine has none, so a pod asks the cluster for one")
        raise Fails("nvidia-smi is not on the PATH, or lists no GPU", "install NVIDIA's driver, if there is such a GPU")
    if not (usable := _usable()):
        raise Fails(f"CUDA_VISIBLE_DEVICES hides this machine's {counted(len(found), 'GPU')}", "unset it")
    listed = ", ".join(f"{index}: {gpu.model}" for index, gpu in enumerate(found))
    return f"{listed}; driver {found[0].driver}" + f"; only {', '.join(usable)} may be used" * (
        len(usable) < len(found)
    )


def ray() -> str:
    from reproof.cluster.settings import read_settings
    from reproof.cluster.sites import Site

    # Ray itself would go on trying for minutes.
    if (address := read_settings().ray_address) and (found := re.fullmatch(r"\[?([^/]+?)\]?:([0-9]{1,5})", address)):
        socket.create_connection((found[1], int(found[2])), _PATIENCE_SECONDS).close()
    with closing(Site(address, 1)) as site:
        pool = site.connect()
        from ray import remote

        from reproof.actors.environment_actor import get
        from reproof.actors.environments import cpu_features
        from reproof.cluster.demands import Demand, Route

        nodes = [node for node in pool.nodes() if node.resources.get("CPU")]
        if not pool.could_hold(Demand(1)):
            raise Fails(f"Ray at {address} has no node with CPUs", "start one with `reproof node worker`")
        task = remote(lambda: cpu_features())
        get([task.options(**Demand(0).options(Route(node.id))).remote() for node in nodes])
        whose = f"Ray at {address}" if address else "a private Ray"
        return f"{whose} ran Reproof's code on {counted(len(nodes), 'node')}; {pool.offer()}"


def redis() -> str:
    from reproof.cluster.ledger import Ledger
    from reproof.cluster.redis_server import configured_redis
    from reproof.cluster.settings import read_settings

    with configured_redis(given := read_settings()) as url, Ledger(url, patience=_PATIENCE_SECONDS) as ledger:
        ledger.check()
    return f"{'the one at REPROOF_REDIS_URL' if given.redis_url else 'a private one'} answers, and syncs every write"


def store() -> str:
    from reproof.cluster.settings import read_settings
    from reproof.cluster.stores import open_store
    from reproof.core.digests import digest_bytes

    url, content = read_settings().store_url, os.urandom(32)
    # No project's name begins so.
    opened, place = open_store(url), ("_doctor", digest_bytes(content))
    with tempfile.NamedTemporaryFile(buffering=0) as file:
        file.write(content)
        opened.put(*place, Path(file.name))
    try:
        with opened.local(*place) as path:
            if path.read_bytes() != content:
                raise StageError("evidence", "a file came back changed")
    finally:
        opened.discard(*place)
    return f"a file was written to {url or 'the data folder'}, read back and removed"


def telemetry() -> str:
    from reproof.core.telemetry import configured

    if not any(os.environ.get(f"OTEL_EXPORTER_OTLP_{each}ENDPOINT") for each in ("", "TRACES_")):
        raise Untried("OTEL_EXPORTER_OTLP_ENDPOINT is not set")
    if not configured("TRACES"):
        fix = "install reproof[telemetry], use the protocol http/protobuf, and leave the exporter and the SDK on"
        raise Fails("an endpoint is set, but no traces are exported", fix)
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace.export import SpanExportResult

    if OTLPSpanExporter(timeout=_PATIENCE_SECONDS).export([]) != SpanExportResult.SUCCESS:
        raise StageError("telemetry", "the collector took no traces")
    return "the collector took an empty batch of traces"


def server() -> str:
    if not os.environ.get("REPROOF_URL"):
        raise Untried("REPROOF_URL is not set, so commands run on this machine")
    from reproof.api.client import Client

    with Client(patience=_PATIENCE_SECONDS, notice=lambda _: None) as client:
        token = client.whoami()
    return f"{client.transport.url} takes the token, as {token.role} of {token.project or 'every project'}"


# Each part's trial, and what to do if the error itself does not say.
_TRIALS: dict[str, tuple[Callable[[], str], str]] = {
    "settings": (settings, "correct that variable"),
    "packages": (packages, "check the network, the proxy and the certificates; offline, `reproof build` ahead of time"),
    "ray": (ray, "check REPROOF_RAY_ADDRESS, RAY_AUTH_MODE and RAY_AUTH_TOKEN, and that each node has this Reproof"),
    "redis": (redis, "check REPROOF_REDIS_URL; without it, put a redis-server 7 on the PATH"),
    "store": (store, "check REPROOF_STORE_URL, and that this user may write, read and delete there"),
    "telemetry": (telemetry, "check OTEL_EXPORTER_OTLP_ENDPOINT, and that the collector takes OTLP over HTTP"),
    "server": (server, "check REPROOF_URL and REPROOF_TOKEN"),
}
_HOLDER_FIXES = {
    "process": "check REPROOF_HOME, and that a Python can be fetched or is installed",
    "sandbox": "do as it says, or give `reproof serve` another REPROOF_HOLDER; local commands need no sandbox",
    "docker": f"it needs an engine that this user may use, and a REPROOF_BASE_IMAGE with Python {_PYTHON}",
    "pod": f"it needs a cluster, rights to its pods, and a REPROOF_BASE_IMAGE with Python {_PYTHON}",
}


def _tried(part: str, trial: Callable[[], str], fix: str | None) -> Finding:
    try:
        return Finding(part=part, status="works", detail=without_passwords(trial()))
    except Untried as reason:
        return Finding(part=part, status="untried", detail=str(reason))
    except Exception as error:
        cause = error.cause if isinstance(error, StageError) else str(error) or type(error).__name__
        fix = error.fix if isinstance(error, Fails) else fix
        return Finding(part=part, status="fails", detail=without_passwords(cause), fix=fix)


def _holder(name: str, named: set[str]) -> Iterator[Finding]:
    from reproof.actors import tenants

    with ExitStack() as stack:
        opened = []

        def trial() -> str:
            opened.append(stack.enter_context(closing(tenants.HOLDERS[name](stack.enter_context(_image(name, named))))))
            return _child(opened[0])

        yield (found := _tried(name, trial, _HOLDER_FIXES[name]))
        with suppress(StageError):  # The part `gpus` reports a driver that is broken.
            if found.status == "works" and (_usable() or (name == "pod" and "gpus" in named)):
                yield _tried(f"{name} with a GPU", lambda: _gpu_through(opened[0]), None)


def examine(part: str, named: set[str]) -> Iterator[Finding]:
    if part in HOLDERS:
        yield from _holder(part, named)
    elif part == "gpus":
        yield _tried(part, lambda: gpus(named), None)
    else:
        yield _tried(part, *_TRIALS[part])


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with open(os.dup(1), "w", encoding="utf-8") as results:
        os.dup2(2, 1)  # Libraries print too.
        for finding in examine(sys.argv[1], set(sys.argv[2:])):
            print(finding.model_dump_json(), file=results, flush=True)
