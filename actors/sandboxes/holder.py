"""The holder for code that is not trusted."""

import mmap
import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from reproof.actors.commands import Command, Running
from reproof.actors.devices import Seen, assigned, driver_folders, with_devices
from reproof.actors.holders import Child, Grant, child_variables, node_gpus
from reproof.actors.images import Image
from reproof.actors.sandboxes.limits import LARGEST_ANSWER, Limits, most_memory
from reproof.actors.sandboxes.sandbox import Sandbox, hand_over
from reproof.actors.sandboxes.views import View
from reproof.core.errors import StageError

_WORK, _HOME = Path("/tmp/.sandbox/work"), Path("/tmp/.sandbox/home")
_REPAIR = "if they work outside a sandbox, use the docker holder on this node, or else repair its driver"

# Here `memory` is on top of what the child asks for. The runner's own check names the input that is to blame, so it
# must come first, however fast the target grows between two checks.
LIMITS = Limits(memory=1 << 30)


class SandboxHolder:
    """Holds an image under bubblewrap. The child's files are in memory, so none can be left behind."""

    name = "sandbox"
    processor: tuple[str, ...] = ()

    def __init__(self, image: Image, limits: Limits = LIMITS) -> None:
        self.image, self.gpus = image, Seen()
        self._limits = limits

    def prepare(self, grant: Grant) -> tuple[str, ...]:
        self.gpus = node_gpus(self, grant.devices, _REPAIR)
        return ()

    def start(
        self, arguments: Sequence[str], files: Mapping[str, Path], variables: Mapping[str, str], grant: Grant
    ) -> Child:
        staged = sum(origin.stat().st_size + mmap.PAGESIZE for origin in files.values())
        limits = replace(
            self._limits,
            memory=min(grant.memory + self._limits.memory, most_memory() - staged),
            shared_memory=self._limits.shared_memory or grant.shared_memory,
            temporary_bytes=self._limits.temporary_bytes + staged,
            temporary_files=self._limits.temporary_files + 2 * len(files),
        )
        if limits.memory <= 0:
            raise StageError("start", "the source and its data do not fit in this node's memory; submit less data")
        variables = child_variables(self.image, _HOME, with_devices(variables, grant.devices, isolated=True))
        view = View((*self.image.roots, *driver_folders(grant.devices)), gpus=assigned(grant.devices))
        child = _Child([self.image.python, *arguments], _WORK, variables, view, limits)
        try:
            _stage(files, child.root / _WORK.relative_to("/"), child.root / _HOME.relative_to("/"))
            child.run()
        except BaseException:
            child.close()
            raise
        return child

    def launch(self, command: Command) -> Running:
        from reproof.actors.sandboxes.commands import SandboxCommand

        self.gpus = node_gpus(self, command.devices, _REPAIR)
        return SandboxCommand(self.image, command)

    def close(self) -> None:
        """Nothing is kept."""


class _Child(Sandbox):
    largest_answer: float = LARGEST_ANSWER

    def errors(self) -> str:
        self.wait(0.1)  # If it is ending, its last words are still on their way.
        return super().errors()[-2000:]


def _stage(files: Mapping[str, Path], work: Path, home: Path) -> None:
    # These paths pass through the sandbox's root, and one that climbed out of `work` could meet a link to ours.
    if outside := [name for name in files if os.path.isabs(name) or ".." in Path(name).parts]:
        raise ValueError(f"{outside[0]!r} leads outside the source")
    inner = {work / parent for name in files for parent in Path(name).parents}
    for folder in sorted({work.parent, work, home, *inner}):
        folder.mkdir()
        hand_over(folder)
    for name, origin in files.items():
        shutil.copyfile(origin, work / name)
        hand_over(work / name)
