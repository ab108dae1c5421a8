"""Apply a contract's decisions to one side's results."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from reproof.core.arrays import Floats, Ints, scramble
from reproof.core.layouts import Branch, Grid, Layout
from reproof.core.results import Kind, Results, Status
from reproof.search.domains.domain import Domain
from reproof.search.outcomes.expressions import Comparison, Expression, Reference
from reproof.search.outcomes.readings import Reading

ANSWERS = (False, True, "NaN", "tie")
NAN, TIE = 2, 3


class Undecidable(Exception):
    """The decision cannot be applied to a result. The text says why."""


class Decisions:
    def __init__(self, texts: Sequence[str], ties: str, domain: Domain) -> None:
        self.expressions = [Expression(text) for text in texts]
        self.ties = ties
        self._domain = domain

    def read(self, results: Results, inputs: Ints) -> Reading:
        count = len(results)
        reading = Reading(
            np.zeros(count, bool),
            np.full(count, -1),
            np.zeros(count, np.int64),
            np.full(count, np.nan),
            np.zeros(count, bool),
        )
        ids = np.where(results.statuses == int(Status.RETURNED), results.layout_ids, -1)
        for layout_id in range(len(results.layouts)):
            self._read_into(reading, results, inputs, np.flatnonzero(ids == layout_id))
        return reading

    def answer(self, result: Results, row: Ints) -> Any:
        """The outcome of a single result, to show. Raises Undecidable."""
        codes = self._apply(result, row[None], np.zeros(1, np.int64))[0][0]
        return ANSWERS[codes[0]] if len(codes) == 1 else [ANSWERS[code] for code in codes]

    def _read_into(self, reading: Reading, results: Results, inputs: Ints, rows: Ints) -> None:
        if not len(rows):
            return
        try:
            codes, margins = self._apply(results, inputs, rows)
        except Undecidable as error:
            # A missing key holds for the whole layout; a value of the wrong kind may be one row's alone.
            if len(rows) > 1 and error.__cause__:
                for half in np.array_split(rows, 2):
                    self._read_into(reading, results, inputs, half)
            return
        reading.readable[rows] = True
        reading.label[rows] = _fold(codes)
        reading.region[rows] = _fold((margins > 0).astype(np.int64))
        if margins.shape[1] == 1:
            reading.level[rows] = margins[:, 0]
        elif margins.shape[1]:
            nearest = np.argmin(np.where(np.isnan(margins), np.inf, np.abs(margins)), axis=1)
            reading.level[rows] = margins[np.arange(len(rows)), nearest]
        if self.ties == "ignore":
            reading.tied[rows] = (codes == TIE).any(axis=1)

    def _apply(self, results: Results, inputs: Ints, rows: Ints) -> tuple[Ints, Floats]:
        """For rows of one layout: a code for each element of each decision, and each comparison's margin."""
        codes, margins = [], []
        for expression in self.expressions:
            values = {reference: self._values(reference, results, inputs, rows) for reference in expression.references}
            if expression.needs_objects or any(column.dtype == object for column in values.values()):
                values = {reference: column.astype(object) for reference, column in values.items()}
            try:
                with np.errstate(all="ignore"):
                    answer, comparisons = expression.evaluate(values)
                    code = np.asarray(answer, bool).astype(np.int64)
                    for pair in comparisons if self.ties != "as_written" else ():
                        code = np.where(pair.left == pair.right, TIE, code)
                    for pair in comparisons:
                        code = np.where((pair.left != pair.left) | (pair.right != pair.right), NAN, code)
                        margins.append(np.broadcast_to(_margin(pair), code.shape))
            except (TypeError, ValueError, ArithmeticError) as error:
                raise Undecidable(f"the decision cannot be applied to the result ({error})") from error
            codes.append(code)
        return np.concatenate(codes, axis=1), np.concatenate(margins, axis=1)

    def _values(self, reference: Reference, results: Results, inputs: Ints, rows: Ints) -> Any:
        """A matrix with a line for each row. It holds Python objects where floats would not be exact."""
        layout: Layout = results.layout(int(rows[0]))
        name, start = reference[0], 0
        if not layout.child(name):
            if name == "value":
                reference = reference[1:]
            elif name in self._domain.nodes and len(reference) == 1:
                return self._domain.column(inputs[rows], str(name))[:, None]
        for key in reference:
            if not (found := layout.child(key)):
                raise Undecidable(f"the decision reads {key!r}, but the result {_contents(layout)}")
            start, layout = start + found[0], found[1]
        if not isinstance(layout, Grid):
            raise Undecidable(f"the decision needs a number or an array, but the result {_contents(layout)}")
        cells = (results.starts[rows] + start)[:, None] + np.arange(layout.size)
        kinds = results.kinds[cells]
        if (
            kinds.max(initial=0) < Kind.COMPLEX
            or not ((kinds > Kind.BOOL) | (kinds == Kind.COMPLEX) | results.inexact[cells]).any()
        ):
            return results.numbers[cells]
        return np.array([results.cell(cell) for cell in cells.ravel().tolist()], object).reshape(cells.shape)


def _margin(pair: Comparison) -> Floats:
    try:
        return np.asarray(pair.left - pair.right, np.float64)
    except (TypeError, ArithmeticError):
        return np.array(np.nan)


def _fold(codes: Ints) -> Ints:
    if codes.shape[1] == 1:
        return codes[:, 0]
    folded: Ints = scramble(codes + 4 * np.arange(codes.shape[1])).sum(axis=1) + 4
    return folded


def _contents(layout: Layout) -> str:
    if isinstance(layout, Branch) and isinstance(layout.keys, tuple):
        return f"is a dict with the keys {', '.join(layout.keys[:20])}"
    if isinstance(layout, Branch):
        return f"is a list of {len(layout.keys)} unlike things"
    return f"has the shape {layout.shape}" if layout.shape else "is a single value"
