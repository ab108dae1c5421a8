"""The structure of a result: its shapes and keys, without its values."""

import json
import math
import operator
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import Any

# Far more than a runner sends. They bound what building a value can cost, whatever a layout claims.
MAX_ITEMS = 1 << 24
MAX_DEPTH = 100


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
        if isinstance(self.keys, tuple):
            key = str(key)
        elif isinstance(key, int) and key < 0:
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
    try:
        return _parse(json.loads(text), MAX_DEPTH)
    except RecursionError:
        raise ValueError("not a layout") from None


def _parse(item: Any, depth: int) -> Layout:
    match item:
        case _ if depth < 0:
            pass
        case ["dict", [*keys], [*children]] if len(keys) == len(children) and all(isinstance(k, str) for k in keys):
            return Branch(tuple(keys), tuple(_parse(child, depth - 1) for child in children))
        case ["list", [], [*children]]:
            return Branch(range(len(children)), tuple(_parse(child, depth - 1) for child in children))
        case [*shape] if len(shape) <= depth and all(type(size) is int and 0 <= size < 1 << 31 for size in shape):
            if max(accumulate(shape, operator.mul, initial=1)) <= MAX_ITEMS:
                return Grid(tuple(shape))
    raise ValueError(f"a result's layout is malformed, deeper than {MAX_DEPTH} or larger than {MAX_ITEMS:,}")


def keyed(layout: Layout, prefix: str = "", offset: int = 0) -> Iterator[tuple[str, int, int]]:
    """The dotted path, first cell and size of each dict entry, outer ones first. Lists add nothing to a path."""
    for key, start, child in layout.entries() if isinstance(layout, Branch) else ():
        if isinstance(key, str):
            yield prefix + key, offset + start, child.size
        yield from keyed(child, f"{prefix}{key}." if isinstance(key, str) else prefix, offset + start)


@lru_cache(maxsize=4096)
def without(text: str, paths: frozenset[str]) -> str:
    """The text of a layout that lacks the entries with these dotted paths."""

    def prune(item: Any, prefix: str) -> Any:
        match item:
            case ["dict", keys, children]:
                kept = [pair for pair in zip(keys, children, strict=True) if prefix + pair[0] not in paths]
                return ["dict", [key for key, _ in kept], [prune(child, f"{prefix}{key}.") for key, child in kept]]
            case ["list", _, children]:
                return ["list", [], [prune(child, prefix) for child in children]]
        return item

    return json.dumps(prune(json.loads(text), ""))
