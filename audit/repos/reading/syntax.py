"""A syntax tree for any Python file, with its lines where they were. What cannot be parsed is left out."""

import ast
import re
import warnings
from dataclasses import dataclass

MAX_REPAIRS = 16
_PYTHON_2 = [
    (re.compile(pattern, re.MULTILINE), replacement)
    for pattern, replacement in (
        (r"((?:^|[:;])[ \t]*)(?:print|exec)\b[ \t]*(?:>>[ \t]*|(?=[\w\"'\[{]))", r"\1_ = "),
        (r"^([ \t]*except\b[^:\n]{1,200}?),[ \t]*(\w+[ \t]*:)", r"\1 as \2"),
        (r"^([ \t]*)raise[ \t]+[\w.]+[ \t]*,", r"\1_ ="),
        (r"\bur(?=[\"'])", "r"),
        (r"(?<![\w.])(\d+)L\b", r"\1"),
        (r"(?<=[ (,=])0(?=[1-7][0-7]{2}[ ),\n])", "0o"),
        (r" <> ", " != "),
    )
]
_IMPORT = re.compile(r"[ \t]*((?:from [\w.]+ )?import [\w.*]+(?: as \w+)?(?:, *[\w.]+(?: as \w+)?)*)[ \t]*(?:#.*)?")


@dataclass(frozen=True)
class Parsed:
    tree: ast.Module
    python_2: int | None = None
    """The first line that only Python 2 accepts."""
    reserved: int | None = None
    """The first line that has `async` as a name, which Python 3.7 forbade."""
    whole: bool = True


def _attempt(text: str) -> ast.Module | int:
    """The tree, or the line of the error."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except SyntaxError as error:
        return error.lineno or 0
    except (ValueError, RecursionError, MemoryError):
        return 0


def parse(text: str) -> Parsed:
    if isinstance(first := _attempt(text), ast.Module):
        return Parsed(first)
    original = text.split("\n")
    renamed = re.sub(r"\basync(?=[ \t]*=)", "async_", text)
    modern = renamed
    for pattern, replacement in _PYTHON_2:
        modern = pattern.sub(replacement, modern)

    def explained(by: str, before: str) -> int | None:
        at = slice(first - 1, first)
        return first if first and by.split("\n")[at] != before.split("\n")[at] else None

    python_2, reserved = explained(modern, renamed), explained(renamed, text)
    lines = modern.expandtabs().split("\n")
    for repairs in range(MAX_REPAIRS):
        if isinstance(found := _attempt("\n".join(lines)), ast.Module):
            return Parsed(found, python_2, reserved, whole=not repairs)
        if not 0 < found <= len(lines):
            break
        line = lines[found - 1]
        stand_in = line[: len(line) - len(line.lstrip())] + ("if _:" if line.rstrip().endswith(":") else "pass")
        lines[found - 1] = "" if line == stand_in else stand_in
    imports = _attempt("\n".join(plain[1] if (plain := _IMPORT.fullmatch(line)) else "" for line in original))
    return Parsed(imports if isinstance(imports, ast.Module) else ast.Module([], []), python_2, reserved, whole=False)
