"""Turn a parameter's type into an input of a contract, and guess what the type leaves open."""

import ast
import math
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, get_args

import numpy as np

from reproof.search.contracts.annotations import UNKNOWN, Namespace, Type, is_plain
from reproof.search.contracts.inputs import PRINTABLE, DType

# These are arbitrary, and the draft says so.
SPAN = 100
LENGTHS = 1, 16
INNER_LENGTH = 3
SHARED = "n"
"""The length that sequences share when their types give none. Functions mostly need them equally long."""

_DTYPES = {"bool_": "bool", "int": "int64", "int_": "int64", "intp": "int64", "integer": "int64"}
_DTYPES |= {"single": "float32", "complex": "complex128", "complexfloating": "complex128"}
_TAKE_SEQUENCES = {"len", "sum", "fsum", "sorted", "enumerate", "zip", "array", "asarray", "mean", "median", "Series"}
_TEXT_METHODS = {"lower", "upper", "strip", "split", "startswith", "endswith", "encode"}


class NotSupported(Exception):
    """No input type gives values of this type."""


@dataclass(frozen=True)
class Guess:
    spec: dict[str, Any]
    """The input, as a contract declares it."""
    guessed: tuple[str, ...] = ()
    """The keys of `spec` that the source does not state."""
    conversion: str = "{}"
    """The code that turns the plain value, `{}`, into what the function expects."""

    @property
    def is_array(self) -> bool:
        """Itself, or its elements."""
        return self.spec["type"] == "array" or ("of" in self.spec and Guess(self.spec["of"]).is_array)

    @property
    def shares_length(self) -> bool:
        return self.is_array or self.spec.get("length") == SHARED


def type_of_value(value: Any) -> Type:
    if isinstance(value, list | tuple):
        return Type("list", (type_of_value(max(value, key=lambda item: isinstance(item, float), default=0.0)),))
    return Type(type(value).__name__ if is_plain(value) else "unknown")


def type_from_use(function: ast.FunctionDef, name: str, namespace: Namespace) -> Type:
    """For a parameter with neither annotation nor default."""
    for node in ast.walk(function):
        match node:
            case ast.Call(ast.Name("range"), arguments) if name in map(ast.unparse, arguments):
                return Type("int")
            case ast.Attribute(ast.Name(used), method) if used == name and method in _TEXT_METHODS:
                return Type("str")
            case ast.Attribute(ast.Name(used), method) if used == name and hasattr(np.ndarray, method):
                return Type("array")
            case ast.Call(called, [ast.Name(used), *_]) if used == name and namespace.name(called) in _TAKE_SEQUENCES:
                return Type("list", (Type(),))
            case ast.For(iter=ast.Name(used)) | ast.comprehension(iter=ast.Name(used)) | ast.Subscript(ast.Name(used)):
                if used == name:
                    return Type("list", (Type(),))
    return Type("float")


def words_compared(function: ast.FunctionDef, name: str, namespace: Namespace) -> list[str]:
    """The texts that the function compares a parameter with. Such a parameter is an option, not free text."""
    found: list[Any] = []
    for node in ast.walk(function):
        match node:
            case ast.Compare(ast.Name(used), [ast.Eq() | ast.NotEq() | ast.In() | ast.NotIn()], [other]) if (
                used == name
            ):
                value = namespace.constant(other)
                found += sorted(value, key=str) if isinstance(value, list | tuple | set | dict) else [value]
            case ast.Match(ast.Name(used), cases) if used == name:
                found += [n.value for case in cases for n in ast.walk(case.pattern) if isinstance(n, ast.Constant)]
    return [word for word in found if isinstance(word, str) and is_plain(word)]


def guess(declared: Type, default: Any = UNKNOWN, shared: bool = False, inner: bool = False) -> Guess:
    """`shared` makes a length that is not declared the shared one. `inner` is for the elements of a list."""
    match declared.kind:
        case "float" | "int":
            return _number(declared, default)
        case "bool":
            return Guess({"type": "bool"})
        case "choice":
            values = list({repr(value): value for value in declared.values}.values())
            return Guess({"type": "choice", "values": values}, conversion=declared.lookup or "{}")
        case "str":
            lengths = _lengths(declared, default, False, False)
            extra = [letter for letter in default if letter not in PRINTABLE] if isinstance(default, str) else []
            alphabet = {"alphabet": PRINTABLE + "".join(dict.fromkeys(extra))} if extra else {}
            return Guess({"type": "text", **alphabet, **lengths.spec}, ("alphabet", *lengths.guessed))
        case "array":
            return _array(declared)
        case "list" | "set" | "tuple":
            return _sequence(declared, default, shared, inner)
    raise NotSupported


def _number(declared: Type, default: Any) -> Guess:
    whole, limits = declared.kind == "int", declared.limits
    low, high = limits.get("ge", limits.get("gt")), limits.get("le", limits.get("lt"))
    guessed = tuple(key for key, bound in (("min", low), ("max", high)) if bound is None)
    around: list[float] = [0 if whole else -SPAN, SPAN]
    if type(default) in (int, float) and 1e-300 < abs(default) < (1e17 if whole else 1e300):
        around = sorted(float(f"{default * factor:.15g}") for factor in (0.1, 10))
    if low is None:
        low = around[0] if high is None or around[0] < high else high - max(SPAN, abs(high))
    if high is None:
        high = around[1] if around[1] > low else low + max(SPAN, abs(low))
    if step := abs(limits.get("multiple_of", 0)) or (1 if whole else None):
        unit = Fraction(repr(step))
        first, last = (Fraction(repr(bound)) / unit for bound in (low, high))
        ends = [
            (math.floor(first) + 1 if "gt" in limits else math.ceil(first)) * unit,
            (math.ceil(last) - 1 if "lt" in limits else math.floor(last)) * unit,
        ]
    else:
        ends = [
            Fraction(math.nextafter(low, math.inf) if "gt" in limits else low),
            Fraction(math.nextafter(high, -math.inf) if "lt" in limits else high),
        ]
    number = int if whole else float
    spec = {"type": declared.kind, "min": number(ends[0]), "max": number(ends[1])}
    return Guess(spec | ({"step": number(step)} if step and limits.get("multiple_of") else {}), guessed)


def _lengths(declared: Type, default: Any, shared: bool, inner: bool) -> Guess:
    given = {key: int(declared.limits[key]) for key in ("min_length", "max_length") if key in declared.limits}
    size = len(default) if isinstance(default, str | list | tuple) else None
    if not given and size is None and (shared or inner):
        # Nested lists are mostly the rows of a table, which must be equally long.
        return Guess({"length": INNER_LENGTH if inner else SHARED}, ("length",))
    shortest = given.get("min_length", min(LENGTHS[0], given.get("max_length", 1), 1 if size is None else size))
    spec = {"min_length": shortest, "max_length": max(LENGTHS[1], 2 * shortest, size or 0)} | given
    return Guess(spec, tuple(key for key in spec if key not in given))


def _sequence(declared: Type, default: Any, shared: bool, inner: bool) -> Guess:
    items = declared.items
    if {item.kind for item in items} == {"int", "float"}:  # An integer will do where a float is expected.
        items = tuple(replace(item, kind="int") for item in items)
    if any(replace(item, dtype="") != replace(items[0], dtype="") for item in items):
        raise NotSupported
    unstated = items[0] == Type() or items[0].dtype == "Any"
    element = guess(Type("float") if unstated else items[0], inner=True)
    spec, conversion = {"type": "list", "of": element.spec}, "{}"
    if element.conversion != "{}":
        conversion = f"[{element.conversion.format('item')} for item in {{}}]"
    if declared.kind == "set":
        conversion, shared = f"set({conversion})", False
    fixed = declared.kind == "tuple"
    lengths = Guess({"length": len(items)}) if fixed else _lengths(declared, default, shared, inner)
    inside = ("type",) * unstated + element.guessed
    return Guess(spec | lengths.spec, (*(f"of.{key}" for key in inside), *lengths.guessed), conversion)


def _array(declared: Type) -> Guess:
    named = _DTYPES.get(declared.dtype, declared.dtype)
    dtype = named if named in get_args(DType) else "float64"
    spec: dict[str, Any] = {"type": "array", "dtype": dtype}
    spec["shape"] = [SHARED, *[INNER_LENGTH] * (declared.dimensions - 1)]
    guessed = ("dtype",) * (dtype != named) + ("shape",)
    if dtype == "bool":
        return Guess(spec, guessed)
    bounds = _number(Type("int" if "int" in dtype else "float", limits=declared.limits), UNKNOWN)
    return Guess(spec | bounds.spec | spec, guessed + bounds.guessed)
