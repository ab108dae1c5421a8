"""Write a pytest file that checks a search's findings in whichever environment runs it, without Reproof."""

import ast
import inspect
import math
from fractions import Fraction
from functools import cache
from importlib.resources import files
from itertools import pairwise
from string import Template
from typing import Any

from reproof.actors import runner
from reproof.actors.environments import program_variables
from reproof.core.arrays import Ints
from reproof.core.protocols import SIDES
from reproof.core.results import Status
from reproof.search.confirmation import LIMITS
from reproof.search.domains.nodes import ArrayNode, ListNode, Node, TextNode
from reproof.search.outcomes.expressions import Expression
from reproof.search.replays import CONTROL, HARMLESS
from reproof.search.searches import Search
from reproof.search.tallies import Observation

CONTROLS = 8
"""How many ordinary inputs are checked when there is no finding."""
# The runner's own functions, so that the test reads a result exactly as the search did.
_INLINED = "unwrap from_numpy from_table from_tensor from_time from_python exactly key_text rows_of accepted"


def regression_test(search: Search, observations: list[tuple[str, Observation]]) -> str:
    contract, source = search.contract, search.spec.source
    chosen = [(role, seen) for role, seen in observations if role not in (CONTROL, HARMLESS)] or observations[:CONTROLS]
    cases = [f"    '{role}-{at}': ({_case(search, seen)}),\n" for at, (role, seen) in enumerate(chosen, 1)]
    hangs = any(side.statuses[0] in LIMITS for _, seen in chosen for side in seen.sides())
    old, new = (program_variables(search.program(side)) for side in SIDES)
    shared = {name: value for name, value in old.items() if new.get(name) == value}
    default, keys = contract.outcome.tolerance, contract.outcome.keys
    template = Template(files(__package__).joinpath("regression.py.tmpl").read_text(encoding="utf-8"))
    return template.substitute(
        source=ascii(source.model_dump(exclude={"files", "valid"})),
        variables=ascii(shared | {"PYTHONHASHSEED": str(contract.hash_seed)}),
        seconds=contract.budget.call_seconds if hangs else 0,
        vectorised=contract.vectorised,
        stacked=ascii({name: form.get("code") for name, form in search.domain.forms().items() if form["stack"]}),
        decisions="".join(f"    {_decision(text)},\n" for text in contract.outcome.decisions),
        ties=ascii(contract.outcome.ties),
        tolerance=(default.rtol, default.atol),
        keys=ascii({key: None if own.ignore else (own.rtol, own.atol) for key, own in keys.items()}),
        cases="".join(cases),
        inlined=_inlined(),
    )


@cache
def _inlined() -> str:
    return "\n\n".join(inspect.getsource(getattr(runner, name)) for name in _INLINED.split()).rstrip()


def _case(search: Search, seen: Observation) -> str:
    """The input, and the result of the old side, or of the new one if only that returned."""
    result = seen.old if seen.old.statuses[0] == Status.RETURNED else seen.new
    arguments = ", ".join(f"{name!a}: {_input(node, seen.row, ())}" for name, node in search.domain.nodes.items())
    return f"lambda: {{{arguments}}}, {_literal(result.value(0))}"


def _input(node: Node, row: Ints, index: tuple[int, ...]) -> str:
    if isinstance(node, ListNode) and not isinstance(node, TextNode):
        positions = range(row[node.length.slots[index]])
        return f"[{', '.join(_input(node.element, row, (*index, at)) for at in positions)}]"
    value = _literal(node.value(row, index))
    if isinstance(node, ArrayNode):
        return f"array({value}, {node.form['dtype']!a}, {node.shapes(row[None])[0].tolist()})"
    return value


def _literal(value: Any) -> str:
    match value:
        case dict():
            return f"{{{', '.join(f'{key!a}: {_literal(item)}' for key, item in value.items())}}}"
        case list():
            return f"[{', '.join(map(_literal, value))}]"
        case float() if not math.isfinite(value):
            return f"float('{value}')"
        case complex():
            return f"complex({_literal(value.real)}, {_literal(value.imag)})"
        case Fraction():
            return f"Fraction({_literal(value.numerator)}, {_literal(value.denominator)})"
        case int() if value.bit_length() > 10_000:
            return hex(value)
    return ascii(value)


def _decision(text: str) -> str:
    """What a decision reads, and its condition and its comparisons as functions of those values."""
    expression = Expression(text)
    names = {reference: f"v{at}" for at, reference in enumerate(expression.references)}

    class Renamer(ast.NodeTransformer):
        def visit_Name(self, node: ast.expr) -> ast.expr:
            return ast.Name(names[expression.reference(node)])

        visit_Subscript = visit_Name

        def visit_Call(self, node: ast.Call) -> ast.expr:
            return ast.Call(node.func, [self.visit(node.args[0])], [])

    condition = Renamer().visit(expression.tree)
    pairs = [
        f"({ast.unparse(left)}, {ast.unparse(right)}, {not isinstance(operator, ast.Eq | ast.NotEq)})"
        for node in ast.walk(condition)
        if isinstance(node, ast.Compare)
        for operator, (left, right) in zip(node.ops, pairwise([node.left, *node.comparators]), strict=True)
    ]
    head = f"lambda {', '.join(names.values())}:"
    return f"({list(names)!a}, {head} {ast.unparse(condition)}, {head} [{', '.join(pairs)}])"
