"""What one Python file does, as far as the rules ask. It is gathered in one pass over the syntax tree."""

import ast
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import IntFlag
from functools import cached_property
from typing import Any, NamedTuple

from reproof.audit.repos.reading.syntax import parse


class Within(IntFlag):
    """What surrounds a piece of code."""

    FUNCTION = 1
    BRANCH = 2
    GUARD = 4
    """A `try` that catches errors, its handlers, or a test of a version, a platform or a host."""
    MAIN = 8
    DEVICE_TEST = 16
    """A branch on a device or a GPU."""


class Import(NamedTuple):
    module: str
    names: tuple[str, ...]
    level: int
    line: int
    within: int


class Call(NamedTuple):
    name: str
    """Dotted, with import aliases undone. It starts with a dot if it is called on another expression."""
    node: ast.Call
    within: int

    def argument(self, position: int | None, *keywords: str) -> ast.expr | None:
        if position is not None and position < len(self.node.args):
            return self.node.args[position]
        return next((each.value for each in self.node.keywords if each.arg in keywords), None)


class Assignment(NamedTuple):
    name: str
    value: ast.expr
    within: int


@dataclass
class Module:
    path: str
    text: str
    places: Sequence[int] = ()
    """For a notebook, where each line of `text` is in the file. All other lines here are those of `text`."""
    python_2: int | None = None
    reserved: int | None = None
    whole: bool = True
    imports: list[Import] = field(default_factory=list)
    uses: dict[str, list[tuple[int, int]]] = field(default_factory=lambda: defaultdict(list))
    """The lines and surroundings of each dotted name that starts with an import."""
    calls: dict[str, list[Call]] = field(default_factory=lambda: defaultdict(list))
    """By the last part of the name."""
    strings: list[tuple[str, int, int]] = field(default_factory=list)
    """Each with its line and surroundings. Docstrings and help texts are left out."""
    assignments: dict[str, list[Assignment]] = field(default_factory=lambda: defaultdict(list))
    """By the name assigned to, such as `x` or `self.x`. Defaults of parameters count."""
    defined: set[str] = field(default_factory=set)
    """Its functions and classes."""
    has_main: bool = False

    @property
    def folder(self) -> str:
        return self.path.rpartition("/")[0]

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    def place(self, line: int) -> int:
        return self.places[line - 1] if self.places else line

    def called(self, *names: str) -> list[Call]:
        return [call for name in names for call in self.calls.get(name, ())]


def dotted(node: Any) -> str:
    tail = ""
    while type(node) is ast.Attribute:
        tail, node = f".{node.attr}{tail}", node.value
    return node.id + tail if type(node) is ast.Name else tail


_VERSION_TEST = re.compile(
    r"version|platform|hostname|os\.name|PY[23]|TYPE_CHECKING|hasattr|_available\b(?<!is_available)", re.I
)
_DEVICE_TEST = re.compile(r"cuda|gpu|device|cpu|distributed|rank|world_size", re.I)
_WITHOUT_CODE = {"ctx", "op", "ops", "type_comment", "type_ignores", "id", "name", "arg", "attr", "kind", "names"}
_WITHOUT_CODE |= {"is_async", "conversion", "simple", "level", "module", "rest", "kwd_attrs"}
_FIELDS = {
    kind: tuple(name for name in kind._fields if name not in _WITHOUT_CODE)
    for kind in vars(ast).values()
    if isinstance(kind, type) and issubclass(kind, ast.AST)
}
_USUAL = {"np": "numpy", "tf": "tensorflow", "torch": "torch", "nx": "networkx"}
"""What these names surely are, if `import *` has brought them."""
_FUNCTION, _BRANCH, _GUARD, _MAIN, _DEVICE = map(int, Within)


def _gather(module: Module, tree: ast.Module) -> None:
    """The audit's inner loop, so it has no visitor class and no generators."""
    aliases: dict[str, str] = {}
    uses, calls, strings, assignments = module.uses, module.calls, module.strings, module.assignments
    name_type, attribute_type, constant_type = ast.Name, ast.Attribute, ast.Constant

    def visit(nodes: Any, within: int) -> None:
        for node in nodes:
            kind = type(node)
            if kind is name_type:
                if node.id in aliases:
                    uses[aliases[node.id]].append((node.lineno, within))
            elif kind is constant_type:
                if type(node.value) is str:
                    strings.append((node.value, node.lineno, within))
            elif kind in special:
                special[kind](node, within)
            else:
                children(node, within)

    def children(node: Any, within: int) -> None:
        for name in _FIELDS.get(type(node), ()):
            if inner := getattr(node, name):
                visit(inner if type(inner) is list else (inner,), within)

    def attribute(node: Any, within: int) -> str:
        tail, line = "", node.lineno
        while type(node) is attribute_type:
            tail, node = f".{node.attr}{tail}", node.value
        if type(node) is not name_type:
            visit((node,), within)
            return tail
        if node.id not in aliases:
            return str(node.id + tail)
        uses[name := aliases[node.id] + tail].append((line, within))
        return name

    def call(node: ast.Call, within: int) -> None:
        name = attribute(node.func, within)
        calls[name.rpartition(".")[2]].append(Call(name, node, within))
        visit(node.args, within)
        if node.keywords:
            visit([each.value for each in node.keywords if each.arg != "help"], within)

    def assign(node: ast.Assign | ast.AnnAssign, within: int) -> None:
        if node.value:
            visit((node.value,), within)
            for target in node.targets if isinstance(node, ast.Assign) else (node.target,):
                if name := dotted(target):
                    assignments[name].append(Assignment(name, node.value, within))
                    if not within & (_GUARD | _FUNCTION):
                        aliases.pop(name, None)
                else:
                    visit((target,), within)

    def function(node: ast.FunctionDef, within: int) -> None:
        module.defined.add(node.name)
        visit(node.decorator_list, within)
        parameters, defaults = node.args.posonlyargs + node.args.args, node.args.defaults
        for parameter, default in zip(reversed(parameters), reversed(defaults), strict=False):
            assignments[parameter.arg].append(Assignment(parameter.arg, default, within | _FUNCTION))
        visit(defaults + node.args.kw_defaults, within | _FUNCTION)
        hidden = {each.arg: aliases.pop(each.arg) for each in parameters if each.arg in aliases}
        visit(node.body, within | _FUNCTION)
        aliases.update(hidden)

    def class_(node: ast.ClassDef, within: int) -> None:
        module.defined.add(node.name)
        children(node, within)

    def branch(node: Any, within: int) -> None:
        test = " ".join(module.lines[node.test.lineno - 1 : node.test.end_lineno])[:1000]
        visit((node.test,), within)
        if "__main__" in test:
            module.has_main = True
            within |= _MAIN
        else:
            within |= (
                _BRANCH | (_GUARD if _VERSION_TEST.search(test) else 0) | (_DEVICE if _DEVICE_TEST.search(test) else 0)
            )
        visit(node.body + node.orelse if type(node) is ast.If else (node.body, node.orelse), within)

    def attempt(node: ast.Try, within: int) -> None:
        children(node, within | _GUARD if node.handlers else within)

    def statement(node: ast.Expr, within: int) -> None:
        if type(node.value) is not constant_type:
            visit((node.value,), within)

    def plain_import(node: ast.Import, within: int) -> None:
        for each in node.names:
            module.imports.append(Import(each.name, (), 0, node.lineno, within))
            top = each.name.partition(".")[0]
            aliases[each.asname or top] = each.name if each.asname else top
            uses[each.name].append((node.lineno, within))

    def from_import(node: ast.ImportFrom, within: int) -> None:
        names, source = tuple(each.name for each in node.names), node.module or ""
        module.imports.append(Import(source, names, node.level, node.lineno, within))
        if names == ("*",):
            aliases.update(_USUAL | aliases)
        for each in node.names:
            aliases[each.asname or each.name] = name = f"{'.' * node.level}{source}.{each.name}"
            uses[name].append((node.lineno, within))

    special: dict[type, Callable[[Any, int], object]] = {
        ast.Attribute: attribute,
        ast.Call: call,
        ast.Assign: assign,
        ast.AnnAssign: assign,
        ast.FunctionDef: function,
        ast.AsyncFunctionDef: function,
        ast.ClassDef: class_,
        ast.If: branch,
        ast.IfExp: branch,
        ast.Try: attempt,
        ast.Expr: statement,
        ast.Import: plain_import,
        ast.ImportFrom: from_import,
    }
    visit(tree.body, 0)


def read_module(path: str, text: str, places: Sequence[int] = ()) -> Module:
    parsed = parse(text)
    module = Module(path, text, places, parsed.python_2, parsed.reserved, parsed.whole)
    try:
        _gather(module, parsed.tree)
    except RecursionError:
        module.whole = False
    return module
