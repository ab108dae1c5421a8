"""What a script prints, read from its code: for each value, the words before it and a pattern that finds it."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

from reproof.audit.repos.reading.modules import Module

NUMBER = r"([-+]?[0-9]*\.?[0-9]+(?:[eE][-+]?[0-9]+)?)"
_FIELD = "\0"
_PERCENT_FIELD = re.compile(r"%(?:\(\w+\))?[-+ #0]*\d*(?:\.\d+)?[a-zA-Z]")
_BRACE_FIELD = re.compile(r"\{[^{}]*\}")


@dataclass(frozen=True)
class Printed:
    place: str
    label: str
    """The text between the value and the one before it."""
    line: str
    """All of the line's text up to the value."""
    after: str
    """The text that ends the line, if this is its only value."""
    pattern: str
    percent: bool
    """A percent sign follows it."""


def _template(node: ast.expr) -> str:
    """The text, with a mark for each value."""
    match node:
        case ast.Constant(value=str(text)):
            return text.replace(_FIELD, "")
        case ast.JoinedStr(values=parts):
            return "".join(map(_template, parts))
        case ast.FormattedValue(format_spec=spec):
            return _FIELD + "%" * bool(spec and _template(spec).endswith("%"))
        case ast.BinOp(left=ast.Constant(value=str(text)), op=ast.Mod()):
            return "%".join(_PERCENT_FIELD.sub(_FIELD, part) for part in text.split("%%"))
        case ast.BinOp(left=left, op=ast.Add(), right=right):
            return _template(left) + _template(right)
        case ast.Call(func=ast.Attribute(value=ast.Constant(value=str(text)), attr="format")):
            return _BRACE_FIELD.sub(lambda field: _FIELD + "%" * field[0].endswith("%}"), text)
    return _FIELD


def _literal(text: str) -> str:
    return r"\s*".join(re.sub(r"[\\.^$*+?()\[\]{}|]", r"\\\g<0>", word) for word in re.split(r"\s+", text))


def printed_by(module: Module) -> Iterator[Printed]:
    """Only by `print`, and only to standard output."""
    for call in module.called("print"):
        if call.name != "print" or call.argument(None, "file", "sep"):
            continue
        for line in " ".join(map(_template, call.node.args)).split("\n"):
            texts = line.split(_FIELD)
            for count in range(1, len(texts)):
                pattern = r"^\s*" + ".*?".join(map(_literal, texts[:count])).removeprefix(r"\s*")
                pattern = pattern.removesuffix(r"\s*") + r"\s*(?:tensor\()?" + NUMBER
                place, is_percent = f"{module.path}:{module.place(call.node.lineno)}", texts[count].lstrip()[:1] == "%"
                after = texts[1] if len(texts) == 2 else ""
                yield Printed(place, texts[count - 1], " ".join(texts[:count]), after, pattern, is_percent)
