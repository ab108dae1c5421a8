"""What an environment answered for a batch, in typed, bit-exact columns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from fractions import Fraction
from functools import cached_property
from typing import Any, Self

import numpy as np

from reproof.core.arrays import Bools, Floats, Ints, spans
from reproof.core.layouts import Layout, keyed, parse_layout, without

_RATIO = re.compile("-?[0-9a-f]+/[1-9a-f][0-9a-f]*")


class Status(IntEnum):
    """How one evaluation ended. Unless it returned, its one cell is a message."""

    RETURNED = 0
    INVALID = 1
    RAISED = 2
    CRASHED = 3
    TIMED_OUT = 4
    OUT_OF_MEMORY = 5
    SKIPPED = 6


class Kind:
    """What a cell holds. Up to COMPLEX it is the bits of a float64; up to EXACT it is a number.

    Plain integers, since NumPy is slow to compare an array with an enum.
    """

    FLOAT64, FLOAT32, FLOAT16, COMPLEX, INT, EXACT, BOOL, TEXT, NONE = range(9)


@dataclass(frozen=True, eq=False)
class Results:
    """Result `i` has the layout `layouts[layout_ids[i]]` and the next so many cells."""

    statuses: Ints
    layout_ids: Ints
    layouts: tuple[str, ...]
    kinds: Ints
    cells: Ints
    """A float's bits, an integer, or for TEXT and EXACT a position in `texts`."""
    imaginary: Floats
    """One for each COMPLEX cell."""
    texts: tuple[str, ...]

    @classmethod
    def from_buffers(
        cls, layouts: Sequence[str], texts: Sequence[str], buffers: Sequence[bytes | memoryview]
    ) -> "Results":
        """Raises ValueError unless the pieces fit together: they come from code that is not trusted."""
        results = _unchecked(layouts, texts, buffers)
        statuses, ids, kinds, cells = results.statuses, results.layout_ids, results.kinds, results.cells
        highest = kinds.max(initial=0)
        if not (
            all(isinstance(text, str) for text in (*layouts, *texts))
            and len(statuses) == len(ids)
            and (worst := statuses.max(initial=0)) < len(Status)
            and _within(ids if len(buffers[1]) else ids[:1], len(layouts))
            and highest <= Kind.NONE
            and len(kinds) == len(cells) == results._cell_count()
            and len(results.imaginary) == np.count_nonzero(kinds == Kind.COMPLEX)
            and (highest < Kind.EXACT or _within(cells[results.is_text], len(texts)))
            and (not texts or all(_RATIO.fullmatch(texts[at]) for at in set(cells[kinds == Kind.EXACT].tolist())))
            and (not worst or results._failures_are_messages())
        ):
            raise ValueError("the columns do not fit together")
        return results

    def _cell_count(self) -> int:
        return len(self) * parse_layout(self.layouts[0]).size if len(self.layouts) == 1 else int(self.sizes.sum())

    def _failures_are_messages(self) -> bool:
        failed = self.statuses != int(Status.RETURNED)
        single = all(self.layouts[at] == "[]" for at in np.unique(self.layout_ids[failed]))
        return single and bool((self.kinds[self.starts[failed]] >= Kind.TEXT).all())

    def buffers(self) -> list[bytes]:
        return [a.tobytes() for a in (self.statuses, self.layout_ids, self.kinds, self.cells, self.imaginary)]

    def __reduce__(self) -> tuple[Any, ...]:
        # Bytes cross Ray several times faster than small arrays do.
        layout_ids = self.layout_ids[: 0 if len(self.layouts) == 1 else None]
        columns = self.statuses, layout_ids, self.kinds, self.cells, self.imaginary
        return _unchecked, (self.layouts, self.texts, [column.tobytes() for column in columns])

    @classmethod
    def skipped(cls, count: int) -> Self:
        zeros, nothing = np.zeros(count, np.int64), np.full(count, Kind.NONE, np.uint8)
        return cls(np.full(count, Status.SKIPPED, np.uint8), zeros, ("[]",), nothing, zeros, np.zeros(0), ())

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        if not parts:
            return cls.skipped(0)
        layouts: dict[str, int] = {}
        texts: dict[str, int] = {}
        ids, cells = [], []
        for part in parts:
            ids.append(_positions(part.layouts, layouts)[part.layout_ids])
            cells.append(part.cells.copy() if part.texts else part.cells)
            if part.texts:
                cells[-1][part.is_text] = _positions(part.texts, texts)[part.cells[part.is_text]]
        return cls(
            np.concatenate([part.statuses for part in parts]),
            np.concatenate(ids),
            tuple(layouts),
            np.concatenate([part.kinds for part in parts]),
            np.concatenate(cells),
            np.concatenate([part.imaginary for part in parts]),
            tuple(texts),
        )

    def __len__(self) -> int:
        return len(self.statuses)

    @property
    def evaluated(self) -> Bools:
        """Whether the time limit let each input run."""
        evaluated: Bools = self.statuses != int(Status.SKIPPED)
        return evaluated

    @property
    def evaluations(self) -> int:
        """What is charged for them."""
        return int(np.count_nonzero(self.evaluated))

    @cached_property
    def sizes(self) -> Ints:
        sizes = np.array([parse_layout(text).size for text in self.layouts], np.int64)
        return np.full(len(self), sizes[0]) if len(sizes) == 1 else sizes[self.layout_ids]

    @cached_property
    def starts(self) -> Ints:
        if len(self.layouts) == 1 and len(self.cells):
            return np.arange(0, len(self.cells), len(self.cells) // len(self))
        return np.cumsum(self.sizes) - self.sizes

    @cached_property
    def is_text(self) -> Any:
        return (self.kinds == Kind.TEXT) | (self.kinds == Kind.EXACT)

    @cached_property
    def numbers(self) -> Floats:
        """Each cell as a float64, which rounds large integers, and NaN where it is not a plain real number."""
        floats = self.cells.view(np.float64)
        if self.kinds.max(initial=0) <= Kind.COMPLEX:
            return floats
        whole = (self.kinds == Kind.INT) | (self.kinds == Kind.BOOL)
        return np.where(self.kinds <= Kind.COMPLEX, floats, np.where(whole, self.cells, np.nan))

    @cached_property
    def imaginary_parts(self) -> Floats:
        """One for each cell."""
        parts = np.zeros(len(self.cells))
        parts[self.kinds == Kind.COMPLEX] = self.imaginary
        return parts

    @cached_property
    def inexact(self) -> Any:
        """The cells that `numbers` does not hold exactly, though they are real numbers."""
        large = (self.cells > 1 << 53) | (self.cells < -(1 << 53))
        return (self.kinds == Kind.EXACT) | ((self.kinds == Kind.INT) & large)

    def take(self, rows: Ints | Sequence[int]) -> "Results":
        """These rows alone, with only the layouts and texts that they use."""
        rows = np.asarray(rows, np.int64)
        if len(rows) and len(self.layouts) == 1 and not self.texts and not len(self.imaginary):
            kinds, cells = (column.reshape(len(self), -1)[rows].ravel() for column in (self.kinds, self.cells))
            return Results(self.statuses[rows], self.layout_ids[rows], self.layouts, kinds, cells, self.imaginary, ())
        where = spans(self.starts[rows], self.sizes[rows])
        kinds, cells, is_text = self.kinds[where], self.cells[where], self.is_text[where]
        layouts, ids = np.unique(self.layout_ids[rows], return_inverse=True)
        texts, cells[is_text] = np.unique(cells[is_text], return_inverse=True)
        imaginary = self.imaginary_parts[where][kinds == Kind.COMPLEX] if len(self.imaginary) else self.imaginary
        used = tuple(self.layouts[i] for i in layouts), tuple(self.texts[i] for i in texts)
        return Results(self.statuses[rows], ids, used[0], kinds, cells, imaginary, used[1])

    def without(self, paths: frozenset[str]) -> "Results":
        """The same results, less the dict entries with these dotted paths."""
        masks = [np.ones(parse_layout(text).size, bool) for text in self.layouts]
        for mask, text in zip(masks, self.layouts, strict=True):
            for path, start, size in keyed(parse_layout(text)):
                mask[start : start + size] &= path not in paths
        kept = np.concatenate(masks)[spans(np.cumsum([0, *map(len, masks)])[self.layout_ids], self.sizes)]
        layouts: dict[str, int] = {}
        ids = _positions([without(text, paths) for text in self.layouts], layouts)[self.layout_ids]
        imaginary = self.imaginary[kept[self.kinds == Kind.COMPLEX]]
        return Results(self.statuses, ids, tuple(layouts), self.kinds[kept], self.cells[kept], imaginary, self.texts)

    def objects(self, positions: Ints) -> Any:
        """An array of what `cell` gives for each position."""
        kinds, cells, objects = self.kinds[positions], self.cells[positions], self.numbers[positions].astype(object)
        objects[kinds == Kind.INT] = cells[kinds == Kind.INT]
        objects[kinds == Kind.BOOL] = cells[kinds == Kind.BOOL] != 0
        objects[kinds == Kind.TEXT] = np.array(self.texts, object)[cells[kinds == Kind.TEXT]]
        objects[kinds == Kind.NONE] = None
        rare = (kinds == Kind.COMPLEX) | (kinds == Kind.EXACT)
        objects[rare] = np.fromiter(map(self.cell, positions[rare]), object)
        return objects

    def layout(self, row: int) -> Layout:
        return parse_layout(self.layouts[self.layout_ids[row]])

    def cell(self, position: int) -> Any:
        """One cell as an exact Python value."""
        kind, bits = self.kinds[position], int(self.cells[position])
        if kind == Kind.EXACT:
            ratio = Fraction(*(int(part, 16) for part in self.texts[bits].split("/")))
            return ratio.numerator if ratio.denominator == 1 else ratio
        if kind == Kind.COMPLEX:
            return complex(self.numbers[position], self.imaginary_parts[position])
        if kind == Kind.TEXT:
            return self.texts[bits]
        if kind < Kind.COMPLEX:
            return float(self.numbers[position])
        return bits if kind == Kind.INT else bool(bits) if kind == Kind.BOOL else None

    def value(self, row: int) -> Any:
        """One result as exact Python values, or the message of an evaluation that did not return."""
        start = int(self.starts[row])
        return self.layout(row).build(map(self.cell, range(start, start + int(self.sizes[row]))))


def _unchecked(layouts: Sequence[str], texts: Sequence[str], buffers: Sequence[bytes | memoryview]) -> Results:
    """The layout ids may be left out if all are 0.

    It is no class method, since Ray would pickle that with all its code, on every call.
    """
    statuses, ids, kinds, cells, imaginary = (
        np.frombuffer(buffer, dtype) for buffer, dtype in zip(buffers, ("u1", "i8", "u1", "i8", "f8"), strict=True)
    )
    ids = ids if len(ids) else np.zeros(len(statuses), np.int64)
    return Results(statuses, ids, tuple(layouts), kinds, cells, imaginary, tuple(texts))


def _within(values: Ints, limit: int) -> bool:
    return not len(values) or bool(values.min() >= 0 and values.max() < limit)


def _positions(names: Sequence[str], table: dict[str, int]) -> Ints:
    return np.array([table.setdefault(name, len(table)) for name in names], np.int64)
