"""The Docker and pod holders. They differ only in their engine."""

import mmap
import platform
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from reproof.actors.commands import Command, Running
from reproof.actors.containers import commands
from reproof.actors.containers.containers import Container, pack
from reproof.actors.containers.engines import Engine, Order
from reproof.actors.containers.inside.agent import processor_flags
from reproof.actors.containers.inside.scratch import HOME
from reproof.actors.containers.settings import ImageSettings, read
from reproof.actors.devices import DRIVER_FOLDERS, LOOPBACK, Seen, look, showing
from reproof.actors.holders import Child, Grant, child_variables, machine_variables
from reproof.actors.images import Image
from reproof.actors.sandboxes.holder import LIMITS
from reproof.actors.sandboxes.limits import COMMAND_PROCESSES, Limits, most_memory
from reproof.core.errors import StageError

# Staged files take room in steps of this size, so that most jobs fit the container of the job before.
_ROOM_STEP = 256 << 20
_FIXES = {
    "docker": "check NVIDIA's container toolkit on the engine, and its driver",
    "pod": "check the node's device plugin and driver, and name NVIDIA's runtime in REPROOF_POD_RUNTIME_CLASS",
}


class ContainerHolder:
    """Keeps one container, and replaces it only when it is lost, is of another size, or could not be wiped."""

    def __init__(self, engine: Engine, image: Image, limits: Limits = LIMITS) -> None:
        self._engine, self.image, self._limits = engine, image, limits
        self.name = engine.name
        self.processor: tuple[str, ...] = ()
        self.gpus = Seen()
        self._container: Container | None = None
        self._room = _ROOM_STEP
        self._staged: object = None
        """Stands for the files that the agent has kept."""

    def prepare(self, grant: Grant) -> tuple[str, ...]:
        self._look(self._ready(grant))
        return self.processor

    def start(
        self, arguments: Sequence[str], files: Mapping[str, Path], variables: Mapping[str, str], grant: Grant
    ) -> Child:
        found = {name: (origin, origin.stat()) for name, origin in files.items()}
        staged = {name: (origin, status.st_size, status.st_ctime_ns) for name, (origin, status) in found.items()}
        # The agent keeps one copy, and the child gets another.
        size = 2 * sum(status.st_size + mmap.PAGESIZE for _, status in found.values())
        self._room = max(self._room, size + -size % _ROOM_STEP)
        container = self._ready(grant)
        changed, self._staged = staged != self._staged, staged
        return container.agent.start(
            [self._python(container), *arguments],
            self._variables(container, variables),
            partial(pack, files) if changed else None,
            again=True,
        )

    def launch(self, command: Command) -> Running:
        """In a container of its own, since commands differ in size, and run long beside its start."""
        self.close()
        grant = Grant(command.memory or most_memory(), command.cpus, command.devices)
        order = self._order(grant, 0)
        disk = order.limits.disk_bytes + commands.size(command)
        limits = replace(order.limits, disk_bytes=disk, processes=COMMAND_PROCESSES)
        container = self._open(replace(order, limits=limits, on_disk=True, hosts=command.hosts))
        try:
            self._look(container)
        except BaseException:
            container.close()
            raise
        return commands.ContainerCommand(container, command, partial(self._variables, container))

    def close(self) -> None:
        container, self._container, self._staged = self._container, None, None
        if container:
            container.close()

    def _order(self, grant: Grant, room: int) -> Order:
        limits = replace(
            self._limits,
            memory=grant.memory + self._limits.memory + room,
            temporary_bytes=self._limits.temporary_bytes + room,
            shared_memory=self._limits.shared_memory or grant.shared_memory,
        )
        reference = self.image.container.pinned if self.image.container else read(ImageSettings).base_image
        # Ray's fractions of a CPU are for placing work. As a limit, one would only make each start slow.
        return Order(reference, limits, archive=self.image.archive, cpus=max(grant.cpus, 1), devices=grant.devices)

    def _ready(self, grant: Grant) -> Container:
        order = self._order(grant, self._room)
        if self._container and self._container.agent.child:
            self._container.agent.child.end()
        if not (self._container and self._container.agent.usable and self._container.order == order):
            self.close()
            self._container = self._open(order)
        return self._container

    def _open(self, order: Order) -> Container:
        container, wanted = Container(self._engine, order), self.image.container
        found, hello = container.box.image(), container.agent.hello
        is_same = (hello.machine, hello.flags) == (platform.machine(), processor_flags())
        self.processor = () if is_same else (hello.machine, *hello.flags)
        if wanted and found.digest != wanted.digest:
            cause = f"{wanted.reference} is now sha256:{found.digest}, and the lock is for sha256:{wanted.digest}"
        elif self.image.uses_base_python and hello.version != self.image.python_version:
            cause = f"{order.image} now has Python {hello.version}, and the lock is for {self.image.python_version}"
        else:
            return container
        container.close()
        raise StageError("start", f"{cause}; give that name to the earlier image, or run `reproof build --refresh`")

    def _python(self, container: Container) -> str:
        return container.agent.hello.python if self.image.container else str(self.image.python)

    def _look(self, container: Container) -> None:
        def start(arguments: Sequence[str]) -> Child:
            self._staged, variables = None, self._variables(container, {})
            return container.agent.start(
                [self._python(container), *arguments], variables, partial(pack, {}), again=True
            )

        self.gpus = look(start, container.order.devices, _FIXES[self.name])

    def _variables(self, container: Container, given: Mapping[str, str]) -> dict[str, str]:
        is_own = self.image.container is not None
        variables = container.variables(own=is_own)
        variables |= machine_variables() if is_own else child_variables(self.image, Path(HOME), {})
        if not container.order.devices:
            return showing({**variables, **given}, "", ())
        # It has no other GPUs than its own, and CUDA numbers those from 0.
        numbers = ",".join(map(str, range(len(container.order.devices.split(",")))))
        return showing({**variables, **LOOPBACK, **given}, numbers, DRIVER_FOLDERS)
