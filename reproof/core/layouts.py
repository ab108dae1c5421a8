"""The structure of a result: its shapes and keys, without its values."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any


@dataclass(frozen=True)
class Grid:
    """A scalar, an array, or nested lists of equal lengths."""

    shape: tuple[int, ...]

    @cached_property
    def size(self) -> int:
        return math.prod(self.shape)

    def child(self, key: str | int) -> "tuple[int, Layout] | None":
        """Where `result[key]` starts among the cells, and its layout."""
        if isinstance(key, str) or not self.shape or not -self.shape[0] <= key < self.shape[0]:
            return None
        inner = Grid(self.shape[1:])
        return key % self.shape[0] * inner.size, inner

    def build(self, values: Iterator[Any]) -> Any:
        if not self.shape:
            return next(values)
        inner = Grid(self.shape[1:])
        return [inner.build(values) for _ in range(self.shape[0])]

    def locate(self, cell: int) -> str:
        """The subscripts that lead to a cell."""
        if not self.shape:
            return ""
        inner = Grid(self.shape[1:])
        return f"[{cell // inner.size}]{inner.locate(cell % inner.size)}"


@dataclass(frozen=True)
class Branch:
    """A dict, whose keys are text, or a list of unlike things, whose keys are positions."""

    keys: tuple[str, ...] | range
    children: "tuple[Layout, ...]"

    @cached_property
    def size(self) -> int:
        return sum(child.size for child in self.children)

    def entries(self) -> "Iterator[tuple[str | int, int, Layout]]":
        start = 0
        for index, child in enumerate(self.children):
            yield self.keys[index], start, child
            start += child.size

    def child(self, key: str | int) -> "tuple[int, Layout] | None":
        if isinstance(key, int) and isinstance(self.keys, range) and key < 0:
            key += len(self.keys)
        return next(((start, child) for name, start, child in self.entries() if name == key), None)

    def build(self, values: Iterator[Any]) -> Any:
        items = [child.build(values) for child in self.children]
        return items if isinstance(self.keys, range) else dict(zip(self.keys, items, strict=True))

    def locate(self, cell: int) -> str:
        key, start, child = next(entry for entry in self.entries() if cell < entry[1] + entry[2].size)
        return f"[{key!r}]{child.locate(cell - start)}"


Layout = Grid | Branch


@lru_cache(maxsize=4096)
def parse_layout(text: str) -> Layout:
    """A layout from the JSON that the runner writes. Equal layouts have equal text."""
    return _parse(json.loads(text))


def _parse(item: Any) -> Layout:
    match item:
        case ["dict", [*keys], [*children]] if len(keys) == len(children) and all(isinstance(k, str) for k in keys):
            return Branch(tuple(keys), tuple(map(_parse, children)))
        case ["list", [], [*children]]:
            return Branch(range(len(children)), tuple(map(_parse, children)))
        case [*shape] if all(type(size) is int and 0 <= size < 1 << 31 for size in shape):
            return Grid(tuple(shape))
    raise ValueError("not a layout")
