"""Whose code runs: it decides where files and images are kept, how far the code is trusted, and what holds it."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any

from reproof.actors.containers.images import ContainerImages, OciImages
from reproof.actors.holders import Holder, ProcessHolder
from reproof.actors.images import Image, Images
from reproof.core.blobs import Blobs
from reproof.core.errors import StageError
from reproof.core.home import home, used_home

HOLDER_VARIABLE = "REPROOF_HOLDER"


def _sandbox(image: Image) -> Holder:
    from reproof.actors.sandboxes.holder import SandboxHolder

    return SandboxHolder(image)


def _container(name: str, image: Image) -> Holder:
    from reproof.actors.containers.engines import engine
    from reproof.actors.containers.holder import ContainerHolder

    return ContainerHolder(engine(name), image)


HOLDERS: dict[str, Callable[[Image], Holder]] = {
    "process": ProcessHolder,
    "sandbox": _sandbox,
    "docker": partial(_container, "docker"),
    "pod": partial(_container, "pod"),
}
_IN_CONTAINERS = ("docker", "pod")


def _setting() -> str:
    return os.environ.get(HOLDER_VARIABLE, "")


def _chosen(name: str, *, isolated: bool) -> str:
    if name and name not in HOLDERS:
        raise StageError("start", f"there is no holder {name!r}; set {HOLDER_VARIABLE} to one of {', '.join(HOLDERS)}")
    if isolated and name == "process":
        raise StageError("start", f"a plain process isolates nothing; unset {HOLDER_VARIABLE}, or name another holder")
    return name or ("sandbox" if isolated else "process")


def holder_problem(name: str) -> str | None:
    """Why this holder does not work here, and how to fix that. None if it does."""
    if name == "sandbox":
        from reproof.actors.sandboxes.probe import problem

        return problem()
    if name in _IN_CONTAINERS:
        from reproof.actors.containers.engines import engine
        from reproof.actors.containers.settings import ImageSettings, read

        try:
            read(ImageSettings)
            engine(name).check()
        except StageError as error:
            return error.cause
    return None


@cache
def isolation_problem() -> str | None:
    """Why submitted code cannot be isolated on this machine, and how to fix that. None if it can."""
    try:
        found = holder_problem(_chosen(_setting(), isolated=True))
    except StageError as error:
        found = error.cause
    return found and f"submitted code cannot be isolated on this machine: {found}"


@dataclass(frozen=True)
class Tenant:
    """It names no path, so it means the right folders on whichever node it is used."""

    project: str | None = None
    """A server's project, whose code is isolated. None is the user's own code on their own machine."""
    held_by: str = field(default_factory=_setting)
    """The name of a holder. If it is empty, a sandbox holds a project's code, and a process the user's own."""
    logins: dict[str, str] = field(default_factory=dict, compare=False, repr=False)
    """The index passwords that were met while a project's job was resolved, for its builds on other nodes."""

    def __post_init__(self) -> None:
        if self.project is not None and not re.fullmatch(r"[^/.\0][^/\0]*", self.project):
            raise ValueError(f"{self.project!r} cannot name a project's folder")

    @property
    def folder(self) -> Path:
        return used_home() if self.project is None else used_home() / "projects" / self.project

    @property
    def blobs(self) -> Blobs:
        return Blobs(self.folder / "blobs")

    @property
    def has_whole_gpus(self) -> bool:
        """Whether a part of a GPU takes a whole one, as a pod's own request does."""
        if self.held_by != "pod":
            return False
        from reproof.actors.containers.settings import PodSettings, read

        return read(PodSettings).gpus == "request"

    def images(self) -> Images:
        name, folder = _chosen(self.held_by, isolated=self.project is not None), self.folder / "images"
        options: dict[str, Any] = {}
        if self.project is not None:
            options = {"shared": home() / "shared", "logins": self.logins}
            # Root's sandboxes write as `nobody`, whose other processes on this machine must not reach what they wrote.
            for private in (folder, options["shared"]):
                private.mkdir(mode=0o700, parents=True, exist_ok=True)
        if name in _IN_CONTAINERS:
            return ContainerImages(name, folder, self.blobs, **options)
        # A server uses no engine that its administrator has not chosen.
        return Images(folder, self.blobs, **options) if options else OciImages("docker", folder, self.blobs)

    def holder(self, image: Image) -> Holder:
        name = _chosen(self.held_by, isolated=self.project is not None)
        return HOLDERS["docker" if image.container and name not in _IN_CONTAINERS else name](image)


class WarmHolder:
    """An actor's holder. It stays from job to job while the tenant and the image are the same."""

    def __init__(self) -> None:
        self._held: tuple[Tenant, Image, Holder] | None = None

    def of(self, tenant: Tenant, image: Image) -> Holder:
        if self._held is None or self._held[:2] != (tenant, image):
            self.close()
            self._held = tenant, image, tenant.holder(image)
        return self._held[2]

    def close(self) -> None:
        held, self._held = self._held, None
        if held:
            held[2].close()
