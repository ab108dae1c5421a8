"""Recorded values: how they are read, compared and shown. They come from the code under test, so they are checked."""

import base64
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from reproof.search.contracts.model import DEFAULT_RTOL

# Arbitrary, but well above the rounding error of each precision.
ATOL = 1e-12
_RTOL = {"float32": 1e-4, "complex64": 1e-4, "float16": 1e-2}
_EPSILON = {"float32": 2.0**-23, "complex64": 2.0**-23, "float16": 2.0**-10}
# An element near zero carries the rounding of the largest ones beside it: so many of their last places.
_ROUNDINGS = 16
NUMERIC = ("number", "list", "array")

Leaves = Mapping[str, list[Any]]


def rtol_of(*dtypes: str) -> float:
    return max((_RTOL.get(dtype, DEFAULT_RTOL) for dtype in dtypes), default=DEFAULT_RTOL)


@dataclass(frozen=True)
class Leaf:
    form: str
    dtype: str
    shape: tuple[int, ...] = ()
    values: tuple[Any, ...] = ()
    """All elements, or an even sample of them."""
    rest: Any = None
    """Of a long text, a checksum. Of a large array: how many elements are not finite, and the sum, least and greatest
    of the others."""

    @classmethod
    def of(cls, written: list[Any]) -> Self:
        padded = written + [(), (), None][len(written) - 2 :]
        form, dtype, shape, values, rest = padded
        if isinstance(values, dict):
            values = np.frombuffer(base64.b64decode(values["cells"][1]), values["cells"][0]).tolist()
        return cls(form, dtype, tuple(shape), tuple(complex(*v) if isinstance(v, list) else v for v in values), rest)

    @property
    def is_whole(self) -> bool:
        return len(self.values) == math.prod(self.shape)

    def __str__(self) -> str:
        if self.form == "raised":
            return f"raises {self.dtype}"
        if not self.shape:
            return repr(self.values[0]) if self.values else self.dtype
        if len(self.shape) == 1 and self.shape[0] <= 4 and self.values:
            return repr(list(self.values))
        return f"<{self.dtype} {'x'.join(map(str, self.shape))}>"


@dataclass(frozen=True)
class Difference:
    kind: Literal["moved", "break", "dtype", "small"]
    """In order of importance. A small one is within the tolerance."""
    words: str = ""


ORDER = ("moved", "break", "dtype", "small")


def _apart(old: Any, new: Any, rtol: float, atol: float) -> float:
    """How far apart they are, or 0 if that is within the tolerance. Integers and booleans compare exactly."""
    if old == new or (old != old and new != new):
        return 0
    size = abs(old - new)
    if not size < math.inf:
        return math.inf
    return float(size) if isinstance(old + new, int) or size > atol + rtol * max(abs(old), abs(new)) else 0


def _numbers(name: str, old: Leaf, new: Leaf) -> Difference | None:
    rtol = rtol_of(old.dtype, new.dtype)
    largest = max((size for value in old.values if (size := abs(value)) < math.inf), default=0) if old.shape else 0
    atol = ATOL + _ROUNDINGS * max(_EPSILON.get(each.dtype, 2.0**-52) for each in (old, new)) * largest
    sizes = [_apart(*pair, rtol, atol) for pair in zip(old.values, new.values, strict=True)]
    dtypes = f" ({old.dtype} to {new.dtype})" * (old.dtype != new.dtype)
    if any(sizes):
        at, count = sizes.index(max(sizes)), math.prod(old.shape)
        place = ", ".join(map(str, np.unravel_index(at * -(-count // len(sizes)), old.shape))) if old.shape else ""
        where = f"{name}[{place}]" if place else name
        return Difference("moved", f"{where} went from {old.values[at]!r} to {new.values[at]!r}{dtypes}")
    if old.rest and new.rest:
        bulk = math.prod(old.shape) * max(abs(old.rest[2]), abs(old.rest[3]))
        allowances = (0.0, atol + rtol * bulk / 100, atol, atol)
        titles = ("count of NaN and infinities", "sum", "least element", "greatest element")
        for title, before, after, allowance in zip(titles, old.rest, new.rest, allowances, strict=True):
            if _apart(before, after, rtol, allowance):
                return Difference("moved", f"the {title} of {name} went from {before!r} to {after!r}{dtypes}")
    if dtypes:
        return Difference("dtype", f"{name} went from {old.dtype} to {new.dtype}")
    return Difference("small") if repr(old.values) != repr(new.values) else None


def _leaf(name: str, old: Leaf, new: Leaf) -> Difference | None:
    if old.form == new.form == "raised" or old.form == new.form == "other":
        return None  # Neither has a value to compare.
    if "raised" in (old.form, new.form):
        side, failed = ("old", old) if old.form == "raised" else ("new", new)
        return Difference("break", f"it {failed} on the {side} side only")
    if old.shape != new.shape:
        return Difference("moved", f"the shape of {name} went from {old.shape} to {new.shape}")
    if old.form in NUMERIC and new.form in NUMERIC and len(old.values) == len(new.values):
        return _numbers(name, old, new)
    if old.form == new.form == "text":
        for before, after in zip(old.values, new.values, strict=False):
            if before != after and old.dtype == new.dtype:
                return Difference("moved", f"{name} went from {before!r} to {after!r}")
        if old.rest != new.rest:
            return Difference("moved", f"{name} changed after its first {len(old.values[0])} characters")
    elif old.form != new.form and {old.form, new.form} & {"none", "text"}:
        return Difference("moved", f"{name} went from {old} to {new}")
    return Difference("dtype", f"{name} went from {old.dtype} to {new.dtype}") if old.dtype != new.dtype else None


def difference(old: Leaves, new: Leaves) -> Difference | None:
    """The most important one between two results, or between the arguments of two calls."""
    if old == new:
        return None
    if any(side.get("", [""])[0] == "raised" for side in (old, new)):
        return _leaf("", *(Leaf.of(next(iter(side.values()))) for side in (old, new)))
    found = []
    for path in (path for path in old if path in new and old[path] != new[path]):
        name = path if path[:1] not in ("", "[", ".") else f"result{path}"
        found.append(_leaf(name, Leaf.of(old[path]), Leaf.of(new[path])))
    # A key that another replaced leaves the size as it is.
    if gone := [path for path in old if path not in new and path.endswith("']")]:
        found.append(Difference("moved", f"the result lost {gone[0]}"))
    return min(filter(None, found), key=lambda each: ORDER.index(each.kind), default=None)


def is_unread(leaves: Leaves) -> bool:
    """Whether the recorder knew nothing of it but the name of its type."""
    return all(leaf[:1] == ["other"] for leaf in leaves.values())


def shown(arguments: Leaves) -> str:
    named = {name: Leaf.of(leaf) for name, leaf in arguments.items() if name.lstrip("*").isidentifier()}
    return ", ".join(f"{name}={leaf}" for name, leaf in named.items())[:300]
