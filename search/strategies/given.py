"""Inputs that are known beforehand: the user's examples, and all of a domain that is small enough."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from reproof.core.arrays import Ints
from reproof.search.strategies.protocol import Proposal, Seen, Setting

MAX_ENUMERATED = 500_000
ENUMERATION_COST = 3
"""For each input: its two evaluations, and what the other strategies spend meanwhile."""


@dataclass
class Cursor:
    total: int
    done: int = 0


class _Listed(ABC):
    """The first lane tries each input once."""

    total: int

    @abstractmethod
    def _rows(self, positions: Ints) -> Ints: ...

    def start(self, lane: int) -> Cursor:
        return Cursor(0 if lane else self.total)

    def ask(self, state: Cursor, evaluations: int, rng: np.random.Generator) -> Proposal | None:
        count = min(evaluations // 2, state.total - state.done)
        return Proposal.both(self._rows(np.arange(state.done, state.done + count))) if count else None

    def tell(self, state: Cursor, seen: Seen, mine: slice, rng: np.random.Generator) -> None:
        if mine.stop > mine.start and seen.evaluated[mine].all():
            state.done += mine.stop - mine.start


class Examples(_Listed):
    name = "examples"

    def __init__(self, setting: Setting) -> None:
        self._examples = setting.examples
        self.total = len(setting.examples)

    def _rows(self, positions: Ints) -> Ints:
        return self._examples[positions]


class Enumeration(_Listed):
    name = "enumeration"

    def __init__(self, setting: Setting) -> None:
        self._domain = domain = setting.domain
        bits = sum(block.size * math.log2(block.scalar.last - block.scalar.first + 1) for block in domain.variable)
        self.total = 0
        if bits < 32 and not any(block.scalar.extras for block in domain.variable):
            self._radixes = domain.last - domain.first + 1
            total = int(self._radixes.prod())
            self.total = total if total <= min(MAX_ENUMERATED, setting.evaluations // ENUMERATION_COST) else 0
        # Steps of about the golden ratio spread the early inputs over the domain.
        self._stride = int(self.total * 0.618) + 1
        while self.total and math.gcd(self._stride, self.total) > 1:
            self._stride += 1

    def _rows(self, positions: Ints) -> Ints:
        places = np.cumprod(self._radixes) // self._radixes
        rows: Ints = self._domain.first + (positions * self._stride % self.total)[:, None] // places % self._radixes
        return rows
