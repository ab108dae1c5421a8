"""What a module's source says of its types and constants. Nothing in it is run."""

import ast
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

UNKNOWN: Any = object()
"""In place of a value that only running the module would give."""
MODULE = "_module"
"""What generated code calls the module."""
# Aliases may refer to themselves.
MAX_DEPTH = 8

_CONTAINERS = {
    **dict.fromkeys(("list", "List", "Sequence", "MutableSequence", "Iterable", "Collection", "conlist"), "list"),
    **dict.fromkeys(("set", "Set", "AbstractSet", "frozenset", "FrozenSet"), "set"),
    **dict.fromkeys(("tuple", "Tuple"), "tuple"),
}
_SCALARS = {
    **dict.fromkeys(("float", "Real", "Number", "SupportsFloat", "floating", "double", "confloat"), "float"),
    **dict.fromkeys(("float16", "float32", "float64", "FiniteFloat", "StrictFloat"), "float"),
    **dict.fromkeys(("int", "Integral", "SupportsIndex", "integer", "conint", "StrictInt"), "int"),
    **{f"{sign}int{bits}": "int" for sign in ("", "u") for bits in (8, 16, 32, 64)},
    **dict.fromkeys(("bool", "bool_", "StrictBool"), "bool"),
    **dict.fromkeys(("str", "StrictStr", "constr"), "str"),
    **dict.fromkeys(("dict", "Dict", "Mapping", "DataFrame"), "dict"),
}
_SIGNS = {"Positive": "gt", "NonNegative": "ge", "Negative": "lt", "NonPositive": "le"}
_POSITIONAL = {
    **{name: (name.lower(),) for name in ("Gt", "Ge", "Lt", "Le")},
    "MultipleOf": ("multiple_of",),
    "MinLen": ("min_length",),
    "MaxLen": ("max_length",),
    "Len": ("min_length", "max_length"),
}
_LIMITS = {key for keys in _POSITIONAL.values() for key in keys}
_ENUMS = ("Enum", "IntEnum", "StrEnum", "Flag", "IntFlag")


@dataclass(frozen=True)
class Type:
    kind: str = "unknown"
    """float, int, bool, str, choice, list, set, tuple, array, dict, none or unknown."""
    items: tuple["Type", ...] = ()
    """The type of a list's or a set's elements, or of each place in a tuple."""
    values: tuple[Any, ...] = ()
    """A choice's values."""
    lookup: str = ""
    """For an enum, the code that turns one of those values, `{}`, into the member."""
    dtype: str = ""
    dimensions: int = 1
    limits: dict[str, int | float] = field(default_factory=dict)
    """By pydantic's names: gt, ge, lt, le, multiple_of, min_length, max_length."""
    optional: bool = False


def is_plain(value: Any) -> bool:
    """Whether TOML can hold it."""
    if isinstance(value, list | tuple):
        return all(map(is_plain, value))
    if isinstance(value, str):
        return not any("\ud800" <= letter <= "\udfff" for letter in value)
    return isinstance(value, float) or (isinstance(value, int) and -(1 << 63) <= value < 1 << 64)


class Namespace:
    """A module's top-level names."""

    def __init__(self, module: ast.Module) -> None:
        self._renamed = {n.asname: n.name for n in ast.walk(module) if isinstance(n, ast.alias) and n.asname}
        self._assigned = _assignments(module.body)
        self._enums = {
            node.name: {name: value for name, value in _assignments(node.body).items() if not name.startswith("_")}
            for node in module.body
            if isinstance(node, ast.ClassDef) and any(self.name(base) in _ENUMS for base in node.bases)
        }

    def name(self, node: ast.expr) -> str:
        """The last part of a dotted name, as its own library spells it."""
        if isinstance(node, ast.Name):
            return self._renamed.get(node.id, node.id)
        return node.attr if isinstance(node, ast.Attribute) else ""

    def constant(self, node: ast.expr | None, depth: int = MAX_DEPTH) -> Any:
        match node:
            case ast.Name(name) if name in self._assigned and depth:
                return self.constant(self._assigned[name], depth - 1)
            case ast.UnaryOp(ast.USub(), operand) if type(value := self.constant(operand, depth)) in (int, float):
                return -value
            case ast.Attribute(ast.Name(enum), member) if member in self._enums.get(enum, ()):
                return self._members(enum)[1][member]
            case ast.Call(function, arguments, keywords) if self.name(function) == "Field":
                given = [*arguments, *(keyword.value for keyword in keywords if keyword.arg == "default")]
                return self.constant(given[0], depth) if given else UNKNOWN
            case ast.expr():
                with suppress(ValueError, TypeError):
                    return ast.literal_eval(node)
        return UNKNOWN

    def limits(self, node: ast.expr | None) -> dict[str, int | float]:
        """The bounds in a call such as `Field(ge=0)`, `Interval(gt=0, le=1)` or `MinLen(2)`."""
        if isinstance(node, ast.Name):
            node = self._assigned.get(node.id)
        if not isinstance(node, ast.Call):
            return {}
        given = dict(zip(_POSITIONAL.get(self.name(node.func), ()), node.args, strict=False))
        given |= {keyword.arg: keyword.value for keyword in node.keywords if keyword.arg in _LIMITS}
        values = {key: self.constant(value) for key, value in given.items()}
        return {key: value for key, value in values.items() if type(value) in (int, float) and abs(value) < 1e300}

    def type(self, node: ast.expr | None, depth: int = MAX_DEPTH) -> Type:
        match node:
            case _ if node is None or depth < 0:
                return Type()
            case ast.Constant(None):
                return Type("none")
            case ast.Constant(str(text)):
                with suppress(SyntaxError, ValueError):
                    return self.type(ast.parse(text.strip(), mode="eval").body, depth - 1)
                return Type()
            case ast.Name(name) if self._enums.get(name):
                lookup, members = self._members(name)
                return Type("choice", values=tuple(members.values()), lookup=lookup)
            case ast.Name(name) if name in self._assigned:
                return self.type(self._assigned[name], depth - 1)
            case ast.BinOp(left, ast.BitOr(), right):
                return _union([self.type(left, depth), self.type(right, depth)])
            case ast.Call(function, [_, base]) if self.name(function) == "NewType":
                return self.type(base, depth)
            case ast.Call(function, arguments):
                return replace(self._generic(self.name(function), arguments, depth), limits=self.limits(node))
            case ast.Subscript(base, inner):
                return self._generic(self.name(base), inner.elts if isinstance(inner, ast.Tuple) else [inner], depth)
        return self._generic(self.name(node), [], depth)

    def _generic(self, name: str, arguments: list[ast.expr], depth: int) -> Type:
        if name == "Literal":
            values = [self.constant(argument) for argument in arguments]
            choices = [Type("choice", values=(value,)) for value in values if is_plain(value)]
            return _union(choices + [Type("none")] * (None in values))
        if name in ("NDArray", "ndarray", "ArrayLike"):
            return self._array(name, arguments)
        types = tuple(self.type(argument, depth) for argument in arguments[: 1 if name == "Annotated" else None])
        if name in ("Optional", "Union"):
            return _union([*types, *[Type("none")] * (name == "Optional")])
        if name in ("Annotated", "Final") and types:
            limits = {key: value for argument in arguments[1:] for key, value in self.limits(argument).items()}
            return replace(types[0], limits=types[0].limits | limits)
        if kind := _CONTAINERS.get(name):
            if kind == "tuple" and types and self.constant(arguments[-1]) is not ...:
                return Type("tuple", types)
            return Type("set" if kind == "set" else "list", types[:1] or (Type(),))
        for sign, key in _SIGNS.items():
            if name in (f"{sign}Int", f"{sign}Float"):
                return Type(name.removeprefix(sign).lower(), limits={key: 0})
        return Type(_SCALARS.get(name, "unknown"), dtype=name)

    def _array(self, name: str, arguments: list[ast.expr]) -> Type:
        """From `NDArray[np.int32]` or `np.ndarray[tuple[int, int], np.dtype[np.int32]]`."""
        dtype, dimensions = arguments[-1] if arguments else None, 1
        if name == "ndarray" and len(arguments) == 2:
            dimensions = len(shape.items) if (shape := self.type(arguments[0], 0)).kind == "tuple" else 1
            dtype = dtype.slice if isinstance(dtype, ast.Subscript) else dtype
        dtype = dtype.value if isinstance(dtype, ast.Subscript) else dtype
        return Type("array", dtype=self.name(dtype) if dtype else "", dimensions=dimensions)

    def _members(self, enum: str) -> tuple[str, dict[str, Any]]:
        """How to look a member up, and by what: its value if all are literals, else its name."""
        values = {name: getattr(value, "value", None) for name, value in self._enums[enum].items()}
        if all(map(is_plain, values.values())):
            return f"{MODULE}.{enum}({{}})", values
        return f"{MODULE}.{enum}[{{}}]", {name: name for name in values}


def _assignments(body: list[ast.stmt]) -> dict[str, ast.expr]:
    found = {}
    for node in body:
        match node:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                found[name] = value
            case _ if type(node).__name__ == "TypeAlias":  # From Python 3.12.
                found[vars(node)["name"].id] = vars(node)["value"]
    return found


def _union(types: list[Type]) -> Type:
    """All the choices, if each member is one. Otherwise a float if that is allowed, or else the first known member."""
    known = [member for member in types if member.kind not in ("none", "unknown")]
    optional = any(member.optional or member.kind == "none" for member in types)
    if known and all(member.kind == "choice" and not member.lookup for member in known):
        return Type("choice", values=tuple(value for member in known for value in member.values), optional=optional)
    return replace(min(known, key=lambda member: member.kind != "float", default=Type()), optional=optional)
