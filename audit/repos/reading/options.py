"""The command-line options that a module defines, with argparse, Abseil's flags or Click."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from reproof.audit.repos.reading.modules import Call, Module, dotted

_DEFINE = tuple(f"DEFINE_{kind}" for kind in ("string", "integer", "float", "bool", "boolean"))


@dataclass(frozen=True)
class Option:
    path: str
    line: int
    flags: tuple[str, ...]
    """Empty if code computes them."""
    default: object
    help: str
    choices: tuple[object, ...]
    required: bool
    call: Call

    @property
    def takes(self) -> int | None:
        """How many words follow its flag, if that is fixed."""
        action = self.call.argument(None, "action")
        if self.call.argument(None, "nargs"):
            return None
        if action is None or literal(action) in ("store", "append"):
            return 1
        return 0 if literal(action) in ("store_true", "store_false", "store_const", "count") else None

    @property
    def takes_the_rest(self) -> bool:
        return dotted(self.call.argument(None, "nargs")).endswith("REMAINDER")

    @property
    def name(self) -> str:
        """As an attribute of the parsed arguments."""
        longest = next((flag for flag in self.flags if flag.startswith("--")), "".join(self.flags[:1]))
        return str(literal(self.call.argument(None, "dest")) or longest.lstrip("-").replace("-", "_"))


def literal(node: ast.expr | None) -> object:
    """None for what is not written out."""
    try:
        return None if node is None else ast.literal_eval(node)
    except (ValueError, TypeError, RecursionError):
        return None


def options_of(module: Module) -> Iterator[Option]:
    for call in module.called("add_argument", "option", *_DEFINE):
        if call.name.endswith("option") and not call.name.startswith("click."):
            continue
        is_flag, given = "DEFINE_" in call.name, [literal(each) for each in call.node.args]
        flags = [f"--{each}" for each in given[:1] if each] if is_flag else given
        choices = literal(call.argument(None, "choices"))
        yield Option(
            module.path,
            call.node.lineno,
            tuple(map(str, flags)) if all(isinstance(flag, str) for flag in flags) else (),
            literal(call.argument(1 if is_flag else None, "default")),
            str(literal(call.argument(2 if is_flag else None, "help")) or ""),
            tuple(choices) if isinstance(choices, list | tuple | set) else (),
            literal(call.argument(None, "required")) is True,
            call,
        )
