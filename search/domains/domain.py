"""A contract's inputs as one fixed-width row of ordinals. A batch is a matrix of such rows."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reproof.core.arrays import Bools, Floats, Ints
from reproof.core.documents import suggest
from reproof.core.protocols import Batch
from reproof.search.contracts.inputs import (
    MAX_WIDTH,
    ArrayInput,
    Input,
    ListInput,
    Reals,
    SharedLength,
    Sized,
    TextInput,
)
from reproof.search.domains.nodes import ArrayNode, Block, Length, ListNode, Node, ScalarNode, TextNode
from reproof.search.domains.orders import Order
from reproof.search.domains.scalars import Choice, Float, Scalar, Stepped, Whole

MAX_DEPTH = 16


class DomainError(ValueError):
    def __init__(self, field: str, cause: str) -> None:
        super().__init__(field, cause)
        self.field, self.cause = field, cause


@dataclass(frozen=True, eq=False)
class Axis:
    """Lists of one kind. List `g` has its length in `lengths[g]`, and its element `i` in the slots `elements[g, i]`."""

    lengths: Ints
    elements: Ints


class Domain:
    def __init__(self, inputs: Mapping[str, Input], lengths: Mapping[str, SharedLength] | None = None) -> None:
        self.width = 0
        self.blocks: list[Block] = []
        self.axes: list[Axis] = []
        self.texts: list[TextNode] = []
        self._orders: list[Order] = []
        self._used: set[str] = set()
        self._shared = {name: self._block(Whole(s.min, s.max), (), True) for name, s in (lengths or {}).items()}
        self.nodes: dict[str, Node] = {}
        for name, spec in inputs.items():
            try:
                self.nodes[name] = self._node(spec, ())
            except ValueError as error:
                raise DomainError(f"inputs.{name}", str(error)) from None
        for name in sorted(self._shared.keys() - self._used):
            raise DomainError(f"lengths.{name}", f'no input has this length; add `length = "{name}"` to those that do')
        sizes = [block.size for block in self.blocks]

        def each_slot(values: list[Any]) -> NDArray[Any]:
            return np.repeat(values, sizes)

        self.origin: Ints = each_slot([block.scalar.origin for block in self.blocks])
        self.first: Ints = each_slot([block.scalar.first for block in self.blocks])
        self.last: Ints = each_slot([block.scalar.last for block in self.blocks])
        self.continuous: Bools = each_slot([block.scalar.continuous for block in self.blocks])
        self.numeric: Bools = each_slot([block.scalar.numeric and not block.is_length for block in self.blocks])
        self.variable = [b for b in self.blocks if b.size and (b.scalar.first < b.scalar.last or b.scalar.extras)]
        self.ragged = any(block.is_length for block in self.variable)

    def uniform(self, rng: np.random.Generator, count: int) -> Ints:
        """Rows that are not yet in order: see `put_in_order`."""
        rows = np.empty((count, self.width), np.int64)
        for block in self.blocks:
            rows[:, block.span] = block.scalar.uniform(rng, (count, block.size))
        return rows

    def put_in_order(self, rows: Ints) -> Ints:
        """Make sorted and unique lists so, in place. Any row of valid ordinals is then a valid input."""
        for order in self._orders:
            order.enforce(rows)
        return rows

    def active(self, rows: Ints) -> Bools:
        """The cells that are not dormant."""
        active = np.ones(rows.shape, bool)
        if self.ragged:
            for node in self.nodes.values():
                node.mark(rows, None, active)
        return active

    def reals(self, rows: Ints) -> Floats:
        reals = np.empty(rows.shape)
        for block in self.blocks:
            reals[:, block.span] = block.scalar.real(rows[:, block.span])
        return reals

    def nearest(self, reals: Floats) -> Ints:
        rows = np.empty(reals.shape, np.int64)
        for block in self.blocks:
            rows[:, block.span] = block.scalar.nearest(reals[:, block.span])
        return rows

    def forms(self) -> dict[str, Any]:
        return {name: node.form for name, node in self.nodes.items()}

    def batch(self, rows: Ints) -> Batch:
        if not len(rows):
            return Batch(0, ())
        return Batch(len(rows), tuple(c.tobytes() for node in self.nodes.values() for c in node.columns(rows, None)))

    def column(self, rows: Ints, name: str, as_objects: bool = False) -> NDArray[Any]:
        """One input's values: as floats where those are exact and will do, else as Python objects."""
        node = self.nodes[name]
        if not isinstance(node, ScalarNode):
            return np.fromiter((node.value(row, ()) for row in rows), object, len(rows))
        scalar, cells = node.scalar, rows[:, node.block.start]
        if isinstance(scalar, Choice):
            exact = all(isinstance(value, int | float) and abs(value) <= 1 << 53 for value in scalar.values)
            return np.fromiter(scalar.values, np.float64 if exact and not as_objects else object)[cells]
        exact = scalar.dtype.kind == "f" or max(-scalar.low, scalar.high) < 1 << 53
        return scalar.real(cells) if exact and not as_objects else scalar.wire(cells).astype(object)

    def values(self, row: Ints) -> dict[str, Any]:
        """An input as the user would write it."""
        return {name: node.value(row, ()) for name, node in self.nodes.items()}

    def row(self, values: Mapping[str, Any]) -> Ints:
        row, stored = self.origin.copy(), dict[int, int]()
        for name in sorted(values.keys() - self.nodes.keys()):
            raise DomainError(name, f"there is no such input; {suggest(name, self.nodes)}")
        for name, node in self.nodes.items():
            if name not in values:
                raise DomainError(name, "missing; give every input a value")
            try:
                node.store(values[name], row, (), stored)
            except ValueError as error:
                raise DomainError(name, str(error)) from None
        if self._orders:
            ordered = self.put_in_order(row[None].copy())[0]
            for name, node in self.nodes.items():
                if repr(node.value(row, ())) != repr(node.value(ordered, ())):
                    raise DomainError(name, "the list is not sorted or unique as declared; change it")
        return row

    def _block(self, scalar: Scalar, shape: tuple[int, ...], is_length: bool = False) -> Block:
        if self.width + math.prod(size or 1 for size in shape) > MAX_WIDTH or len(shape) > MAX_DEPTH:
            raise ValueError(f"an input may hold {MAX_WIDTH:,} values in all, {MAX_DEPTH} deep; lower the lengths")
        self.blocks.append(Block(scalar, self.width, shape, is_length))
        self.width += self.blocks[-1].size
        return self.blocks[-1]

    def _length(self, size: int | str | Sized, outer: tuple[int, ...]) -> tuple[Length, Block | None]:
        if isinstance(size, Sized) and size.length is None:
            block = self._block(Whole(size.min_length or 0, size.max_length or 0), outer, True)
        elif isinstance(size, Sized):
            return self._length(size.length or 0, outer)
        elif isinstance(size, int):
            block = self._block(Whole(size, size), (), True)
        elif size in self._shared:
            block = self._shared[size]
            self._used.add(size)
        else:
            raise ValueError(f"the length {size!r} is not declared; add it under [lengths], with a min and a max")
        length = Length(np.broadcast_to(block.slots, outer), block.start, block.scalar.first, block.scalar.last)
        return length, block if block.shape else None

    def _add_axis(self, length: Length, first_block: int) -> None:
        lists, depth = length.slots.size, length.slots.ndim
        inner = [block for block in self.blocks[first_block:] if len(block.shape) > depth and block.size]
        if inner:
            elements = np.concatenate([block.slots.reshape(lists, length.longest, -1) for block in inner], axis=2)
            self.axes.append(Axis(length.slots.ravel(), elements))

    def _node(self, spec: Input, outer: tuple[int, ...], parent: ListInput | None = None) -> Node:
        if isinstance(spec, ArrayInput):
            shape = (*spec.shape, 2) if spec.dtype.startswith("complex") else spec.shape
            return ArrayNode(self._dimensions(spec, shape, outer), len(spec.shape), spec.dtype)
        if not isinstance(spec, ListInput | TextInput):
            return ScalarNode(self._block(_scalar(spec, parent), outer))
        length, own = self._length(spec, outer)
        first_block, inner = len(self.blocks), (*outer, length.longest)
        if isinstance(spec, TextInput):
            characters = ScalarNode(self._block(Choice(list(dict.fromkeys(spec.alphabet))), inner))
            self.texts.append(TextNode(length, own, characters))
            node: ListNode = self.texts[-1]
        else:
            node = ListNode(length, own, self._node(spec.of, inner, spec))
            if spec.unique and (choices := _distinct(node.element)) < length.longest:
                raise ValueError(f"{choices} distinct elements cannot fill {length.longest} places; lower max_length")
            if spec.sorted or spec.unique:
                self._orders.append(Order(node, spec.sorted, spec.unique))
        self._add_axis(length, first_block)
        return node

    def _dimensions(self, spec: ArrayInput, shape: tuple[int | str, ...], outer: tuple[int, ...]) -> Node:
        if not shape:
            return ScalarNode(self._block(_element(spec), outer))
        length, _ = self._length(shape[0], outer)
        first_block = len(self.blocks)
        node = ListNode(length, None, self._dimensions(spec, shape[1:], (*outer, length.longest)))
        self._add_axis(length, first_block)
        return node


def _scalar(spec: Input, parent: ListInput | None) -> Scalar:
    ordered = parent is not None and (parent.sorted or parent.unique)
    if spec.type == "float":
        return _real(spec, spec.min, spec.max, "float64", ordered)
    if spec.type == "int":
        return Whole(spec.min, spec.max, spec.step, spec.scale == "log")
    values: list[Any] = list(spec.values) if spec.type == "choice" else [False, True]
    if ordered and any(value != value for value in values):
        raise ValueError("NaN has no place in a sorted or unique list; state this rule in `valid`")
    if parent and parent.unique:
        firsts: dict[Any, Any] = {}
        for value in values:
            firsts.setdefault(_hashable(value), value)
        values = list(firsts.values())
    try:
        return Choice(sorted(values) if parent and parent.sorted else values)
    except TypeError:
        raise ValueError("these choices have no order; remove `sorted`") from None


def _hashable(value: Any) -> Any:
    if isinstance(value, dict):
        return frozenset((key, _hashable(item)) for key, item in value.items())
    return tuple(map(_hashable, value)) if isinstance(value, list) else value


def _real(spec: Reals, low: float, high: float, dtype: str, ordered: bool = False) -> Scalar:
    extras = [math.nan] * spec.nan + [math.inf] * spec.infinity + [-math.inf] * (spec.infinity and low < 0)
    if spec.step:
        return Stepped(low, high, spec.step, spec.scale == "log", extras, dtype)
    return Float(low, high, spec.scale == "log", extras + [-0.0] * (low < 0 <= high and not ordered), dtype)


def _element(spec: ArrayInput) -> Scalar:
    if spec.dtype == "bool":
        return Choice([False, True], "bool")
    if spec.min is not None and spec.max is not None and np.dtype(spec.dtype).kind in "fc":
        spec.check_bounds(spec.min, spec.max)
        if max(-spec.min, spec.max) > float(np.finfo(spec.dtype).max):
            raise ValueError(f"the bounds do not fit {spec.dtype}; narrow them")
        return _real(spec, float(spec.min), float(spec.max), str(np.finfo(spec.dtype).dtype))
    limits = np.iinfo(spec.dtype)
    low, high = limits.min if spec.min is None else spec.min, limits.max if spec.max is None else spec.max
    step = spec.step or 1
    if low < limits.min or high > limits.max or step >= 1 << 53 or any(number % 1 for number in (low, high, step)):
        raise ValueError(f"the bounds or the step do not fit {spec.dtype}; change them, or the dtype")
    spec.check_bounds(low, high)
    return Whole(int(low), int(high), int(step), spec.scale == "log", spec.dtype)


def _distinct(node: Node) -> int:
    if isinstance(node, TextNode):
        lengths = range(node.length.shortest, (node.length.shortest if node.shares_length else node.length.longest) + 1)
        return sum(len(node.alphabet) ** min(length, 32) for length in lengths)
    assert isinstance(node, ScalarNode)
    return node.scalar.last - node.scalar.first + 1
