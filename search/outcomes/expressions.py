"""The language of decisions: a small part of Python's expressions, parsed and never passed to eval."""

import ast
import operator
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

Reference = tuple[str | int, ...]
"""A name and the subscripts after it."""
MAX_LENGTH = 1000

_COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}
_ARITHMETIC: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}
_ALLOWED = "use numbers, quoted text, names, [subscripts], + - * /, abs(), comparisons, and, or, not"


@dataclass(frozen=True)
class Comparison:
    left: Any
    right: Any


Term = Callable[[Mapping[Reference, Any], list[Comparison]], Any]


class Expression:
    """Raises ValueError, with the cause and the fix, unless the text is a decision."""

    def __init__(self, text: str) -> None:
        self.references: dict[Reference, None] = {}
        self.needs_objects = False
        """Whether a constant cannot be held by a float."""
        if len(text) > MAX_LENGTH:
            raise ValueError(f"a decision may have {MAX_LENGTH} characters; compute the rest in the target")
        try:
            with warnings.catch_warnings(action="ignore"):
                self.tree = ast.parse(" ".join(text.strip().splitlines()), mode="eval").body
            self._term = self._condition(self.tree)
        except (SyntaxError, RecursionError, MemoryError, UnicodeError):
            raise ValueError(f'{text!r} cannot be parsed; write a condition such as "value > 38.3"') from None
        if not self.references:
            raise ValueError(f"{text!r} does not read the result; compare `value` or one of its keys")

    @property
    def names(self) -> set[str]:
        return {str(reference[0]) for reference in self.references}

    def evaluate(self, values: Mapping[Reference, Any]) -> tuple[Any, list[Comparison]]:
        """The answer for arrays of values, element by element, and each comparison that went into it."""
        comparisons: list[Comparison] = []
        return self._term(values, comparisons), comparisons

    def _condition(self, node: ast.expr) -> Term:
        match node:
            case ast.BoolOp(op, parts):
                terms = [self._condition(part) for part in parts]
                join = np.logical_and if isinstance(op, ast.And) else np.logical_or
                return lambda values, seen: reduce(join, [term(values, seen) for term in terms])
            case ast.UnaryOp(ast.Not(), operand):
                inner = self._condition(operand)
                return lambda values, seen: np.logical_not(inner(values, seen))
            case ast.Compare(left, ops, rights) if all(type(op) in _COMPARISONS for op in ops):
                return self._chain([self._number(part) for part in (left, *rights)], [type(op) for op in ops])
            case ast.Name() | ast.Subscript():
                return self._chain([self._number(node), lambda values, seen: 0], [ast.NotEq])
        raise ValueError(f"`{ast.unparse(node)}` is not a condition; {_ALLOWED}")

    def _chain(self, operands: list[Term], ops: list[type]) -> Term:
        def chain(values: Mapping[Reference, Any], seen: list[Comparison]) -> Any:
            sides = [operand(values, seen) for operand in operands]
            seen += map(Comparison, sides, sides[1:])
            answers = (_COMPARISONS[op](left, right) for op, left, right in zip(ops, sides, sides[1:], strict=False))
            return reduce(np.logical_and, answers)

        return chain

    def _number(self, node: ast.expr) -> Term:
        match node:
            case ast.Constant(str() | int() | float() as constant):
                self.needs_objects |= isinstance(constant, str) or (isinstance(constant, int) and constant > 1 << 53)
                return lambda values, seen: constant
            case ast.Name() | ast.Subscript():
                reference = self.reference(node)
                self.references[reference] = None
                return lambda values, seen: values[reference]
            case ast.UnaryOp(ast.USub() | ast.UAdd() as op, operand):
                inner, sign = self._number(operand), operator.neg if isinstance(op, ast.USub) else operator.pos
                return lambda values, seen: sign(inner(values, seen))
            case ast.Call(ast.Name("abs"), [argument], []):
                inner = self._number(argument)
                return lambda values, seen: abs(inner(values, seen))
            case ast.BinOp(left, op, right) if type(op) in _ARITHMETIC:
                first, second, apply = self._number(left), self._number(right), _ARITHMETIC[type(op)]

                def arithmetic(values: Mapping[Reference, Any], seen: list[Comparison]) -> Any:
                    operands = first(values, seen), second(values, seen)
                    # Python would repeat or join text, at any size.
                    if self.needs_objects and any(isinstance(v, str) for x in operands for v in np.ravel(x).tolist()):
                        raise TypeError("arithmetic on text")
                    return apply(*operands)

                return arithmetic
        raise ValueError(f"`{ast.unparse(node)}` is not allowed in a decision; {_ALLOWED}")

    def reference(self, node: ast.expr) -> Reference:
        match node:
            case ast.Name(name):
                return (name,)
            case ast.Subscript(inner, ast.Constant(str() | int() as key)):
                return (*self.reference(inner), key)
            case ast.Subscript(inner, ast.UnaryOp(ast.USub(), ast.Constant(int() as position))):
                return (*self.reference(inner), -position)
        raise ValueError(f"`{ast.unparse(node)}` is not allowed in a decision; subscript with a number or quoted key")
