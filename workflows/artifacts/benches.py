"""What making and verifying an artifact ask of the machine."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

from reproof.core.locks import Lock
from reproof.core.specs import EnvironmentSpec
from reproof.papers.causes import Cause
from reproof.papers.expansion import Run
from reproof.papers.records import Hardware

STDOUT, STDERR, OUTPUTS = "stdout", "stderr", "outputs"
SOURCE = "<source>"
"""In a log, this stands for the root of the run's private copy."""
Isolation = Literal["sandbox", "process"]


@dataclass(frozen=True)
class Ran:
    status: int | None
    """None if it ran past its time."""
    seconds: float
    stopped_because: str | None = None
    created: tuple[str, ...] = ()
    """The files that it left, and that were not there when it started. Empty unless the status is 0."""
    replaced: Mapping[str, bool] = field(default_factory=dict)
    """Those that it wrote again, and whether each came out the same."""


class Bench(Protocol):
    """Nothing that it returns or writes names a path or an index of this machine."""

    @property
    def isolation(self) -> Isolation: ...

    @property
    def hardware(self) -> Hardware: ...

    @property
    def variables(self) -> Mapping[str, str]:
        """What every run gets, unless it says otherwise."""

    @property
    def private(self) -> Sequence[str]:
        """The paths and addresses of this machine, which an artifact must not hold."""

    def tree(self, diffs: Sequence[str]) -> Path:
        """The source with these patches. Raises InputError if one does not apply."""

    def resolve(self, spec: EnvironmentSpec) -> Lock:
        """Raises StageError."""

    def build(self, lock: Lock) -> None:
        """Raises StageError."""

    def build_cause(self, error: str) -> Cause: ...

    def run(self, run: Run, lock: Lock, tree: Path, inputs: Mapping[str, Path], into: Path) -> Ran:
        """In a private copy of the tree, without the run's outputs. Its logs go into the folder `into`, and so does
        what a scored run that succeeds has written."""


class Shell(Protocol):
    """A clean shell in a private copy of an artifact, with an interpreter or a conda and no packages."""

    @property
    def isolation(self) -> Isolation: ...

    def run(self, script: str, *arguments: str, seconds: float, installs: bool = False) -> tuple[int | None, str]:
        """The exit status, or None if it ran past its time, and the end of what it printed.

        Only a script that `installs` can reach the network.
        """

    def fetch(self, folder: str, into: Path) -> None:
        """Copy the plain files under a folder of the artifact's copy."""
