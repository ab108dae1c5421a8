"""Resolving and building, each in a container of its own. Build code can forge all that comes back."""

import json
import os
import pickle
import sys
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO, Any

from packaging.utils import canonicalize_name
from pydantic import BaseModel, ValidationError

from reproof.actors.containers.agents import ContainerChild
from reproof.actors.containers.containers import Container, pack
from reproof.actors.containers.engines import BUILT, Engine, Order
from reproof.actors.containers.inside import inventory
from reproof.actors.containers.inside.channel import in_thread
from reproof.actors.containers.inside.scratch import WORK
from reproof.actors.containers.settings import ImageSettings, read
from reproof.actors.containers.toolkit import toolkit
from reproof.actors.images import trees
from reproof.actors.images.bounds import Bounds
from reproof.actors.images.children import Children
from reproof.actors.images.credentials import URL, Credentials, mirror
from reproof.actors.images.errors import failure
from reproof.actors.images.inputs import Inputs
from reproof.actors.images.isolation import LIMITS, SECONDS
from reproof.actors.images.keys import this_platform
from reproof.actors.images.uv import CERTIFICATES, SETTINGS
from reproof.actors.sandboxes import gateway
from reproof.actors.sandboxes.limits import Limits, mebibytes
from reproof.core.blobs import Blobs, chunks
from reproof.core.locks import Lock, Package
from reproof.core.programs import Digest
from reproof.core.specs import EnvironmentSpec, without_credentials

_LONGEST_ANSWER, _LONGEST_CAUSE = 16 << 20, 1 << 16
# The same on every node, whatever the memory of the one that asks. Both figures are arbitrary.
_BUILD_LIMITS, _BUILD_CPUS = replace(LIMITS, memory=4 << 30), 2
_INVENTORY_SECONDS = 120


class _Built(BaseModel):
    digest: Digest
    python: str
    packages: dict[str, str]


@dataclass(frozen=True)
class Builds:
    engine: Engine
    blobs: Blobs
    credentials: Credentials
    children: Children
    """Says when to give up."""

    @property
    def base(self) -> str:
        return read(ImageSettings).base_image

    def known(self, reference: str) -> list[str]:
        """Tells an image from the one that had its name before, as far as the engine can."""
        return [self.engine.name, reference, self.engine.known(reference, self._check)]

    def _check(self) -> None:
        if self.children.cancelled:
            raise failure("cancelled")

    def pin(self, reference: str) -> Lock:
        with closing(
            Container(self.engine, Order(reference, Limits(memory=512 << 20), check=self._check))
        ) as container:
            hello, script = container.agent.hello, Path(inventory.__file__).read_text(encoding="utf-8")
            variables = container.variables(own=True)
            child = container.agent.start([hello.python, "-s", "-c", script], variables, partial(pack, {}))
            with self._watched(child, _INVENTORY_SECONDS):
                printed = child.stdout.read(_LONGEST_ANSWER)
            try:
                found = dict(json.loads(printed.splitlines()[-1]))
            except (IndexError, TypeError, ValueError):
                raise failure(f"the Python of {reference} does not run: {child.errors()}") from None
            packages = {}
            for name, version in found.items():
                with suppress(ValidationError):  # The digest covers a package that cannot be listed, too.
                    packages[name] = Package(name=(name := canonicalize_name(name)), version=version)
            listed = tuple(package for _, package in sorted(packages.items()))
            image = container.box.image()
            return Lock(platform=f"linux-{hello.machine}", python=hello.version, packages=listed, image=image)

    def resolve(
        self, spec: EnvironmentSpec, inputs: Inputs, folder: Path, skip: Collection[Path], interpreter: object
    ) -> Lock:
        """The files that the spec names keep their paths, below a folder that stands for this machine's root."""
        top = Path(WORK, "source")

        def moved(path: Path) -> Path:
            return top / path.relative_to("/")

        named = [*(local.path for local in inputs.locals), *inputs.toml_lock_paths]
        paths = [
            file for path in named for file in (trees.files(path, skip, inputs.bounds) if path.is_dir() else [path])
        ]
        paths += [file for wheels in inputs.wheel_folders for file in inputs.archives(wheels)]
        sent = replace(
            inputs,
            credentials=None,  # type: ignore[arg-type]
            bounds=Bounds(top),
            locals=[replace(local, path=moved(local.path)) for local in inputs.locals],
            wheel_folders=list(map(moved, inputs.wheel_folders)),
            toml_lock_paths=list(map(moved, inputs.toml_lock_paths)),
        )
        public = EnvironmentSpec.model_validate_json(without_credentials(spec.model_dump_json(exclude={"variables"})))
        task = {"spec": public, "inputs": sent, "folder": moved(folder), "interpreter": interpreter}
        with self._builder(task, {f"source{path}": path for path in paths}, repr(sent)) as (answer, source):
            lock = Lock.model_validate(answer["lock"])
            sizes = [int(answer["sizes"][digest]) for digest in sorted(lock.blobs)]
            if lock.image or min(sizes, default=0) < 0 or sum(sizes) > _BUILD_LIMITS.disk_bytes:
                raise ValueError("the build's answer is no lock of this spec")
            if [self.blobs.add(chunks(source, size)) for size in sizes] != sorted(lock.blobs):
                raise ValueError("the build's files do not match their digests")
            return lock

    def install(self, lock: Lock, archives: Blobs) -> dict[str, Any]:
        files = {f"blobs/{digest}": self.blobs.path(digest) for digest in lock.blobs if digest in self.blobs}
        with self._builder({"lock": lock}, files, lock.model_dump_json()) as (answer, source):
            built = _Built.model_validate(answer)
            if not Path(built.python).is_relative_to(BUILT):
                raise ValueError("the build's answer is no image of this lock")

            def content() -> Iterator[bytes]:
                yield from chunks(source, _BUILD_LIMITS.disk_bytes)
                if source.read(1):
                    raise ValueError(f"the environment takes more than {mebibytes(_BUILD_LIMITS.disk_bytes)}")

            return built.model_dump() | {"archive": archives.add(content())}

    @contextmanager
    def _builder(
        self, task: dict[str, Any], files: Mapping[str, Path], described: str
    ) -> Iterator[tuple[Any, IO[bytes]]]:
        """The builder's answer, and what follows it. It gets the credentials for the URLs in `described`."""
        urls = {url: self.credentials.authorise(url) for url in URL.findall(described.replace("\\n", " "))}
        task["logins"] = [authorised for url, authorised in urls.items() if authorised != url]
        order = Order(self.base, _BUILD_LIMITS, "build", cpus=_BUILD_CPUS, on_disk=True, hosts=None, check=self._check)
        with closing(Container(self.engine, order)) as container:
            hello = container.agent.hello
            self._check_base(hello.machine, hello.version)
            staged, variables = _tools(conda="lock" not in task or bool(task["lock"].conda or task["lock"].interpreter))
            child = container.agent.start(
                [hello.python, "-S", "-P", "-m", "reproof.actors.containers.builder"],
                container.variables(own=True) | variables,
                partial(pack, {**staged, **files}),
            )
            with self._watched(child, SECONDS):
                with suppress(BrokenPipeError), child.stdin:
                    pickle.dump(task, child.stdin)
                if not (line := child.stdout.readline(_LONGEST_ANSWER)):
                    child.wait()  # An outage is raised here.
                    raise failure(f"the build's container ended: {child.errors()}")
                try:
                    if "error" in (answer := json.loads(line)):
                        assert container.agent.proxy
                        notes = gateway.refusal_note(container.agent.proxy.refused) + self._mirror_note()
                        raise failure(
                            str(answer["error"]).encode(errors="replace")[:_LONGEST_CAUSE].decode(errors="ignore")
                            + notes
                        )
                    yield answer, child.stdout
                except (KeyError, TypeError, RecursionError) as error:
                    raise failure(f"the build's answer cannot be read ({error!r})") from None
                if child.wait():
                    raise failure(f"the build's container ended: {child.errors()}")

    def _check_base(self, machine: str, version: str) -> None:
        ours = f"{sys.version_info.major}.{sys.version_info.minor}"
        if this_platform() != f"linux-{machine}" or not version.startswith(f"{ours}."):
            raise failure(
                f"packages are built with Reproof's own libraries, which are for Python {ours} on {this_platform()}, "
                f"and {self.base} has Python {version} on linux-{machine}; change REPROOF_BASE_IMAGE, or use `image`"
            )

    def _mirror_note(self) -> str:
        public = without_credentials(url := mirror() or "")
        if public == url or self.credentials.authorise(public) != public:
            return ""
        return "\nBuild code could read the mirror's password, so a container is not given it; use a mirror without one"

    @contextmanager
    def _watched(self, child: ContainerChild, seconds: float) -> Iterator[None]:
        over = False

        def watch() -> None:
            while not (over or self.children.cancelled):
                time.sleep(0.05)
            child.interrupt()

        child.allow(seconds)
        watching = in_thread(watch)
        try:
            yield
        finally:
            over = True
            watching.join()
            self._check()


def _tools(*, conda: bool) -> tuple[dict[str, Path], dict[str, str]]:
    """The files and variables that every build gets, this machine's certificates among them."""
    files = {f"tools/{name}": path for name, path in toolkit().items() if conda or not name.startswith("rattler/")}
    variables = {name: os.environ[name] for name in SETTINGS if name in os.environ}
    for name in CERTIFICATES:
        if (path := Path(os.environ.get(name, ""))).is_file():
            files[name], variables[name] = path, f"{WORK}/{name}"
    return files, variables | gateway.VARIABLES | {"PYTHONPATH": f"{WORK}/tools", "LANG": "C.UTF-8"}
