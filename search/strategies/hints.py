"""Constants in the target's source, which are often where its behaviour changes."""

import ast
import math
from collections.abc import Iterable

from reproof.core.models import Model

LIMIT = 256


class Hints(Model):
    numbers: tuple[float, ...] = ()
    runs: tuple[tuple[float, ...], ...] = ()
    """Numbers that stand together, such as a point's coordinates."""
    texts: tuple[str, ...] = ()


def _number(node: ast.AST) -> float | None:
    match node:
        case ast.Constant(int() | float() as value) if abs(value) < 1e308 and math.isfinite(value):
            return float(value)
        case ast.UnaryOp(ast.USub(), operand) if (inner := _number(operand)) is not None:
            return -inner
    return None


def harvest(trees: Iterable[ast.AST]) -> Hints:
    """The first constants of the trees, so the most relevant should come first."""
    numbers: dict[float, None] = {}
    runs: dict[tuple[float, ...], None] = {}
    texts: dict[str, None] = {}
    for node in (node for tree in trees for node in ast.walk(tree)):
        match node:
            case ast.Constant(str() as text) if 0 < len(text) <= 32 and text.isprintable():
                texts[text] = None
            case ast.Tuple(items) | ast.List(items) if 2 <= len(items) <= 32:
                run = tuple(number for item in items if (number := _number(item)) is not None)
                if len(run) == len(items):
                    runs[run] = None
            case _ if (number := _number(node)) is not None:
                numbers[number] = None
    return Hints(numbers=tuple(numbers)[:LIMIT], runs=tuple(runs)[:LIMIT], texts=tuple(texts)[:LIMIT])
