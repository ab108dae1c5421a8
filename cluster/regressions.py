"""Write a pytest file that checks a search's findings in whichever environment runs it, without Reproof."""

import ast
import inspect
import math
from fractions import Fraction
from importlib.resources import files
from itertools import pairwise
from string import Template
from typing import Any

from reproof.actors import runner
from reproof.core.arrays import Ints
from reproof.core.results import Status
from reproof.search.domains.nodes import ArrayNode, ListNode, Node, TextNode
from reproof.search.outcomes.expressions import Expression
from reproof.search.replays import CONTROL
from reproof.search.searches import Search
from reproof.search.tallies import Observation

CONTROLS = 8
"""How many ordinary inputs are checked when there is no finding."""


def regression_test(search: Search, observations: list[tuple[str, Observation]]) -> str:
    contract, source = search.contract, search.spec.source
    findings = [(role, seen) for role, seen in observations if role != CONTROL] or observations[:CONTROLS]
    cases = [
        f"    pytest.param({_case(search, seen)}, id='{role}-{at}'),\n" for at, (role, seen) in enumerate(findings, 1)
    ]
    tolerances = {"": contract.outcome.tolerance, **contract.outcome.keys}
    template = Template(files(__package__).joinpath("regression.py.tmpl").read_text(encoding="utf-8"))
    return template.substitute(
        name=ascii(contract.name),
        source=ascii(source.model_dump(exclude={"files", "valid"})),
        vectorised=contract.vectorised,
        stacked=ascii([name for name, form in search.domain.forms().items() if form["stack"]]),
        decisions="".join(f"    {_decision(text)},\n" for text in contract.outcome.decisions),
        ties=ascii(contract.outcome.ties),
        tolerances=ascii({key: None if own.ignore else (own.rtol, own.atol) for key, own in tolerances.items()}),
        cases="".join(cases),
        unwrap="\n\n".join(inspect.getsource(getattr(runner, name)) for name in ("unwrap", "key_text", "accepted")),
    )


def _case(search: Search, seen: Observation) -> str:
    """The input, and the result of the old side, or of the new one if only that returned."""
    result = seen.old if seen.old.statuses[0] == Status.RETURNED else seen.new
    arguments = ", ".join(f"{name!a}: {_input(node, seen.row, ())}" for name, node in search.domain.nodes.items())
    return f"lambda: {{{arguments}}}, {_literal(result.value(0))}"


def _input(node: Node, row: Ints, index: tuple[int, ...]) -> str:
    value = node.value(row, index)
    if isinstance(node, ArrayNode):
        return f"array({_literal(value)}, {node.form['dtype']!a}, {node.shapes(row[None])[0].tolist()})"
    if isinstance(node, ListNode) and not isinstance(node, TextNode):
        return f"[{', '.join(_input(node.element, row, (*index, at)) for at in range(len(value)))}]"
    return _literal(value)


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
    """What a decision reads, and its condition and its test for a tie as functions of those values."""
    expression = Expression(text)
    names = {reference: f"v{at}" for at, reference in enumerate(expression.references)}

    class Renamer(ast.NodeTransformer):
        def visit_Name(self, node: ast.expr) -> ast.expr:
            return ast.Name(names[expression.reference(node)])

        visit_Subscript = visit_Name

        def visit_Call(self, node: ast.Call) -> ast.expr:
            return ast.Call(node.func, [self.visit(node.args[0])], [])

    condition = Renamer().visit(expression.tree)
    chains = ([node.left, *node.comparators] for node in ast.walk(condition) if isinstance(node, ast.Compare))
    ties = [f"({ast.unparse(a)}) == ({ast.unparse(b)})" for chain in chains for a, b in pairwise(chain)]
    head = f"lambda {', '.join(names.values())}:"
    return f"({list(names)!a}, {head} {ast.unparse(condition)}, {head} {' or '.join(ties) or False})"
