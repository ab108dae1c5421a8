"""How work that needs execution asks for it."""

from dataclasses import dataclass
from typing import Protocol

from reproof.core.results import Results

SIDES = ("old", "new")


@dataclass(frozen=True)
class Batch:
    """Inputs as typed columns, in the order of `Program.inputs`."""

    count: int
    buffers: tuple[bytes, ...]


class Pair(Protocol):
    """An old and a new environment, each with the target loaded."""

    def evaluate(self, old: Batch, new: Batch, seconds: float) -> tuple[Results, Results]:
        """Run each batch on its side, both at once. Inputs not started within `seconds` come back SKIPPED."""

    def restart(self, hash_seed: int, new_seed: int | None = None) -> None:
        """Give both sides a fresh process in a fresh copy of the source. The new side may have a seed of its own."""
