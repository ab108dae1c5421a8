"""How the parts of an input lie in a row.

A row has room for the longest valid input. Cells beyond a list's present length are dormant: they keep their values,
which come back if the list grows, and they never reach the target.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reproof.core.arrays import Bools, Ints
from reproof.search.domains.scalars import Choice, Scalar

Index = tuple[int, ...]
"""A position in each of the lists around a node."""
Live = Bools | None
"""For each row and each such position, whether it is within the lists' lengths. None if all are."""


@dataclass(frozen=True, eq=False)
class Block:
    """Adjacent cells of one scalar type."""

    scalar: Scalar
    start: int
    shape: tuple[int, ...]
    is_length: bool = False

    @cached_property
    def size(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def span(self) -> slice:
        return slice(self.start, self.start + self.size)

    @cached_property
    def slots(self) -> Ints:
        return np.arange(self.start, self.start + self.size).reshape(self.shape)

    def view(self, rows: NDArray[Any]) -> NDArray[Any]:
        return rows[:, self.span].reshape(len(rows), *self.shape)


@dataclass(frozen=True, eq=False)
class Length:
    """The length of a list, a text or a dimension. `slots` has one for each position around it; they may be shared."""

    slots: Ints
    first_slot: int
    shortest: int
    longest: int

    def of(self, rows: Ints) -> Ints:
        return rows[:, self.slots]

    def within(self, rows: Ints, live: Live) -> Live:
        """Which of the elements are live."""
        if live is None and self.shortest == self.longest:
            return None
        lengths = self.of(rows) if live is None else self.of(rows) * live
        return np.arange(self.longest) < lengths[..., None]

    def store(self, length: int, row: Ints, index: Index, stored: dict[int, int]) -> None:
        if not self.shortest <= length <= self.longest:
            raise ValueError(f"the length {length} is outside {self.shortest} to {self.longest}; change it")
        slot = int(self.slots[index])
        if stored.setdefault(slot, length) != length:
            raise ValueError(f"the length {length} is shared, and elsewhere it is {stored[slot]}; make them equal")
        row[slot] = length


def _pick(values: NDArray[Any], live: Live) -> NDArray[Any]:
    return values.ravel() if live is None else values[live]


class Node(ABC):
    form: dict[str, Any]
    """What the runner needs to decode the columns."""

    @abstractmethod
    def columns(self, rows: Ints, live: Live) -> Iterator[NDArray[Any]]: ...

    @abstractmethod
    def mark(self, rows: Ints, live: Live, active: Bools) -> None:
        """Clear the dormant cells in `active`."""

    @abstractmethod
    def value(self, row: Ints, index: Index) -> Any: ...

    @abstractmethod
    def store(self, value: Any, row: Ints, index: Index, stored: dict[int, int]) -> None:
        """Write a value that the user gave. Raises ValueError if it is not valid."""


class ScalarNode(Node):
    def __init__(self, block: Block) -> None:
        self.block, self.scalar = block, block.scalar
        if isinstance(self.scalar, Choice):
            self.form = {"kind": "choice", "values": self.scalar.values}
            self.form["stack"] = len(set(map(type, self.scalar.values))) == 1 and np.isscalar(self.scalar.values[0])
        else:
            self.form = {
                "kind": "number",
                "code": {"f": "d", "i": "q", "u": "Q"}[self.scalar.dtype.kind],
                "stack": True,
            }

    def columns(self, rows: Ints, live: Live) -> Iterator[NDArray[Any]]:
        yield self.scalar.wire(_pick(self.block.view(rows), live))

    def mark(self, rows: Ints, live: Live, active: Bools) -> None:
        if live is not None:
            active[:, self.block.span] = live.reshape(len(rows), self.block.size)

    def value(self, row: Ints, index: Index) -> Any:
        return self.scalar.value(int(row[self.block.slots[index]]))

    def store(self, value: Any, row: Ints, index: Index, stored: dict[int, int]) -> None:
        row[self.block.slots[index]] = self.scalar.cell(value)


class ListNode(Node):
    def __init__(self, length: Length, own_lengths: Block | None, element: Node) -> None:
        self.length, self.element = length, element
        self._own_lengths = own_lengths and ScalarNode(own_lengths)
        stack = length.shortest == length.longest and element.form["stack"]
        self.form = {"kind": "list", "of": element.form, "stack": stack}

    def columns(self, rows: Ints, live: Live) -> Iterator[NDArray[Any]]:
        yield _pick(self.length.of(rows), live)
        yield from self.element.columns(rows, self.length.within(rows, live))

    def mark(self, rows: Ints, live: Live, active: Bools) -> None:
        if self._own_lengths:
            self._own_lengths.mark(rows, live, active)
        self.element.mark(rows, self.length.within(rows, live), active)

    def value(self, row: Ints, index: Index) -> Any:
        return [self.element.value(row, (*index, at)) for at in range(row[self.length.slots[index]])]

    def store(self, value: Any, row: Ints, index: Index, stored: dict[int, int]) -> None:
        if not isinstance(value, list | tuple):
            raise ValueError(f"{value!r} is not a list; write it in square brackets")
        self.length.store(len(value), row, index, stored)
        for at, item in enumerate(value):
            self.element.store(item, row, (*index, at), stored)


class TextNode(ListNode):
    def __init__(self, length: Length, own_lengths: Block | None, characters: ScalarNode) -> None:
        super().__init__(length, own_lengths, characters)
        self.characters = characters.block
        self.shares_length = own_lengths is None
        self.alphabet: str = "".join(characters.form["values"])
        self._codes = np.array([ord(character) for character in self.alphabet], "<u4")
        self.form = {"kind": "text", "stack": False}

    def columns(self, rows: Ints, live: Live) -> Iterator[NDArray[Any]]:
        lengths, positions = super().columns(rows, live)
        yield from (lengths, self._codes[positions])

    def value(self, row: Ints, index: Index) -> Any:
        positions = row[self.characters.slots[index]][: row[self.length.slots[index]]]
        return "".join([self.alphabet[position] for position in positions.tolist()])

    def store(self, value: Any, row: Ints, index: Index, stored: dict[int, int]) -> None:
        if not isinstance(value, str):
            raise ValueError(f"{value!r} is not text; write it in quotes")
        super().store(list(value), row, index, stored)


class ArrayNode(Node):
    """Nested lists whose lengths are all shared, which reach the target as one NumPy array.

    A complex element is a last list of two, its real and imaginary parts.
    """

    def __init__(self, nested: Node, dimensions: int, dtype: str) -> None:
        self.nested = nested
        self.lengths: list[Length] = []
        for _ in range(dimensions):
            assert isinstance(nested, ListNode)
            self.lengths.append(nested.length)
            nested = nested.element
        stack = all(length.shortest == length.longest for length in self.lengths)
        self.form = {"kind": "array", "dtype": dtype, "dimensions": dimensions, "stack": stack}

    def shapes(self, rows: Ints) -> Ints:
        return rows[:, [length.first_slot for length in self.lengths]]

    def columns(self, rows: Ints, live: Live) -> Iterator[NDArray[Any]]:
        counts = self.lengths[0].slots.size if live is None else live.reshape(len(rows), -1).sum(axis=1)
        yield np.repeat(self.shapes(rows), counts, axis=0)
        node = self.nested
        while isinstance(node, ListNode):
            live, node = node.length.within(rows, live), node.element
        yield from node.columns(rows, live)

    def mark(self, rows: Ints, live: Live, active: Bools) -> None:
        self.nested.mark(rows, live, active)

    def value(self, row: Ints, index: Index) -> Any:
        return self.nested.value(row, index)

    def store(self, value: Any, row: Ints, index: Index, stored: dict[int, int]) -> None:
        self.nested.store(value, row, index, stored)
