"""Containers on a Docker engine, local or remote. Nothing is mounted from this machine."""

import re
import struct
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import docker
from docker.errors import APIError, DockerException, ImageNotFound
from docker.types import DeviceRequest, LogConfig, Mount

from reproof.actors.containers.engines import BUILT, LABEL, ROLE_LABEL, Box, Order, Part, keeper_command, new_name
from reproof.actors.containers.inside.channel import CHUNK_BYTES, reader
from reproof.actors.containers.wires import Wire, shared
from reproof.actors.devices import uuids
from reproof.core.digests import digest_json
from reproof.core.errors import Outage, StageError
from reproof.core.locks import ContainerImage

_FRAME = struct.Struct(">BxxxI")
# Copying in and committing a large environment takes this long at most. Arbitrary.
_CALL_SECONDS = 900


@contextmanager
def _reported() -> Iterator[None]:
    try:
        yield
    except APIError as error:
        raise StageError("start", f"Docker refused: {error.explanation or error}") from None
    except (DockerException, OSError) as error:
        raise Outage("place", f"Docker does not answer ({error}); start it, or set DOCKER_HOST") from None


class DockerEngine:
    name = "docker"
    cuts_network = bakes = True

    def __init__(self) -> None:
        with _reported():
            self._client = docker.from_env(timeout=_CALL_SECONDS)

    def check(self) -> None:
        with _reported():
            info = self._client.info()
        if lacking := [name for name in ("MemoryLimit", "PidsLimit", "CpuCfsQuota") if not info.get(name)]:
            raise StageError("start", f"this Docker engine has no {lacking[0]}; give it the cgroup controller for that")

    def has(self, reference: str) -> bool:
        with _reported(), suppress(ImageNotFound):
            return bool(self._client.images.get(reference))
        return False

    def known(self, reference: str, check: Callable[[], None]) -> str:
        with _reported():
            return str(self._image(reference, check)["Id"])

    def _image(self, reference: str, check: Callable[[], None]) -> dict[str, Any]:
        with suppress(ImageNotFound):
            return self._client.images.get(reference).attrs
        try:
            for event in self._client.api.pull(reference, stream=True, decode=True):
                check()
                if "error" in event:
                    raise APIError("", explanation=event["error"])
        except APIError as error:
            raise StageError(
                "start", f"{reference} could not be pulled ({error.explanation}); check its name, or `docker login`"
            ) from None
        return self._client.images.get(reference).attrs

    def start(self, order: Order) -> Box:
        with _reported():
            self._sweep()
            image = self._image(order.image, order.check)
            started_from = self._baked(image["Id"], order.archive) if order.archive else image["Id"]
            options = _options(order, self._client.info()["NCPU"])
            container = self._client.containers.create(started_from, **options)
            box = _Container(self._client, container, ContainerImage.of(order.image, image["Id"], image["RepoDigests"]))
            try:
                container.start()
            except APIError as error:
                box.remove()
                lacks_gpus = order.devices and re.search("device driver|nvidia|gpu", str(error.explanation), re.I)
                fix = (
                    "check NVIDIA's container toolkit on the engine" if lacks_gpus else "it needs `python3` on its PATH"
                )
                raise StageError("start", f"{order.image} did not start ({error.explanation}); {fix}") from None
            return box

    def _baked(self, base: str, archive: Path) -> str:
        """An image of the base and the environment. The archive's name is the digest of its content."""
        repository, tag = "reproof-environment", digest_json([base, archive.name])
        with suppress(ImageNotFound):
            return str(self._client.images.get(f"{repository}:{tag}").id)
        container = self._client.containers.create(base, ["-"], labels=dict([LABEL]), network_mode="none")
        try:
            with archive.open("rb") as content:
                container.put_archive(str(BUILT.parent), content)
            return str(container.commit(repository, tag).id)
        finally:
            container.remove(v=True)

    def _sweep(self) -> None:
        """Remove the containers whose process was killed before it could start them. The others remove themselves."""
        for found in self._client.api.containers(all=True, filters={"label": "=".join(LABEL), "status": "created"}):
            if time.time() - found["Created"] > 2 * _CALL_SECONDS:
                with suppress(APIError):
                    self._client.api.remove_container(found["Id"], v=True)


def _options(order: Order, cores: int) -> dict[str, Any]:
    limits = order.limits
    gpus = uuids(order.devices)
    return {
        "name": new_name(order.role),
        "labels": dict([LABEL, (ROLE_LABEL, order.role)]),
        "entrypoint": keeper_command("hold"),
        "working_dir": "/",
        "healthcheck": {"test": ["NONE"]},
        "init": False,
        "auto_remove": True,
        "log_config": LogConfig(type="none"),
        "user": "65534:65534",
        "read_only": True,
        "cap_drop": ["ALL"],
        "security_opt": ["no-new-privileges"],
        "network_mode": "none",
        "ipc_mode": "private",
        "hostname": "sandbox",
        "extra_hosts": {"sandbox": "127.0.0.1"},
        "mem_limit": limits.memory,
        "memswap_limit": limits.memory,
        "nano_cpus": int(min(order.cpus, cores) * 1e9),
        "pids_limit": limits.processes,
        "shm_size": limits.shared_memory or limits.temporary_bytes,
        "tmpfs": {} if order.on_disk else {"/tmp": f"exec,mode=1777,size={limits.temporary_bytes}"},
        "mounts": [Mount(path, None) for path in order.volumes],
        # CUDA's own images ask for every GPU, and get them where NVIDIA's runtime is the default.
        "environment": {"NVIDIA_VISIBLE_DEVICES": gpus or "void"},
        "device_requests": [DeviceRequest(device_ids=gpus.split(","), capabilities=[["gpu"]])] if gpus else [],
    }


class _Container:
    def __init__(self, client: docker.DockerClient, container: Any, image: ContainerImage) -> None:
        self._client, self._container, self._image = client, container, image

    def image(self) -> ContainerImage:
        return self._image

    def connect(self, part: Part, command: Sequence[str]) -> Wire:
        with _reported():
            made = self._client.api.exec_create(self._container.id, list(command), stdin=True)
            opened: Any = self._client.api.exec_start(made["Id"], socket=True)
        connection = shared(getattr(opened, "_sock", opened))
        source = reader(partial(connection.recv, CHUNK_BYTES))

        def receive() -> tuple[int, bytes]:
            if len(header := source.read(_FRAME.size)) < _FRAME.size:
                opened._response.close()
                raise EOFError
            number, size = _FRAME.unpack(header)
            return number, source.read(size)

        return Wire(connection, receive, connection.sendall)

    def cause(self) -> StageError | None:
        """Docker forgets a container as it ends."""
        return None

    def remove(self) -> None:
        # If the engine cannot be reached, the container ends by itself, and is then removed.
        with suppress(DockerException, OSError):
            self._container.remove(force=True, v=True)
