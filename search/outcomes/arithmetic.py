"""The operations of a decision, on a batch of values at once. Both forms give what Python would give for each value."""

import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

Reference = tuple[str | int, ...]
"""A name and the subscripts after it."""
Operation = Callable[..., Any]
ORDERINGS = (operator.lt, operator.le, operator.gt, operator.ge)


class NotExact(Exception):
    """Floats would not give Python's answer."""


@dataclass(frozen=True)
class Comparison:
    left: Any
    right: Any
    margin: Any
    has_threshold: bool
    """Only an ordering has one. Equality is what `==` asks for, so it is no tie."""


class OnFloats:
    """The fast form, for values that floats hold exactly."""

    def __init__(self, values: Mapping[Reference, Any]) -> None:
        self.values = values
        self.comparisons: list[Comparison] = []
        self.failed: Any = None
        """Where an operation raised, if any did."""
        self.cause = ""

    def constant(self, constant: str | int | float) -> Any:
        if isinstance(constant, str) or (isinstance(constant, int) and constant > 1 << 53):
            raise NotExact
        return constant

    def calculate(self, operation: Operation, *operands: Any) -> Any:
        if operation is operator.truediv and not np.all(operands[1]):
            raise NotExact
        result = operation(*operands)
        # The operands may stand for integers.
        if len(operands) > 1 and np.any(abs(result) >= 1 << 53):
            raise NotExact
        return result

    def compare(self, operation: Operation, left: Any, right: Any) -> Any:
        self.comparisons.append(Comparison(left, right, left - right, operation in ORDERINGS))
        return operation(left, right)

    def truth(self, operand: Any) -> Any:
        return self.compare(operator.ne, operand, 0)


class OnObjects(OnFloats):
    """For text, None, complex numbers and large integers. An error stands in for the value that it prevented."""

    def constant(self, constant: str | int | float) -> Any:
        return np.array([[constant]], object)

    def calculate(self, operation: Operation, *operands: Any) -> Any:
        def on_numbers(*values: Any) -> Any:
            # Python would repeat or join these, at any size.
            if isinstance(values[0], str | list) or isinstance(values[-1], str | list):
                raise TypeError("arithmetic needs numbers")
            return operation(*values)

        return self._each(on_numbers, *operands)

    def compare(self, operation: Operation, left: Any, right: Any) -> Any:
        margin = np.frompyfunc(_margin, 2, 1)(left, right).astype(np.float64)
        self.comparisons.append(Comparison(left, right, margin, operation in ORDERINGS))
        answers = self._each(operation, left, right)
        holds = np.equal(answers, True)
        if self.cause:
            failed = ~holds & np.not_equal(answers, False)
            self.failed = failed if self.failed is None else self.failed | failed
        return holds

    def truth(self, operand: Any) -> Any:
        return self.compare(lambda value, zero: bool(value), operand, self.constant(0))

    def _each(self, operation: Operation, *operands: Any) -> Any:
        def guarded(*values: Any) -> Any:
            if values[0] is _ERROR or values[-1] is _ERROR:
                return _ERROR
            try:
                return operation(*values)
            except (TypeError, ArithmeticError) as error:
                self.cause = self.cause or str(error)
                return _ERROR

        return np.frompyfunc(guarded, len(operands), 1)(*operands)


_ERROR = object()


def _margin(left: Any, right: Any) -> float:
    try:
        return math.nan if isinstance(left, str) else float(left - right)
    except (TypeError, ArithmeticError):
        return math.nan
