"""Pairs of inputs with a boundary between them, and how to narrow them."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from reproof.core.arrays import Bools, Floats, Ints
from reproof.search.domains.domain import Domain

# Halving the distance needs a step for each power of two on the way to zero; halving the ordinals needs 64 in all.
LINEAR_STEPS = 56
MAX_STEPS = LINEAR_STEPS + 72


@dataclass
class Table:
    """Columns of equal length."""

    def _columns(self) -> list[Any]:
        return [getattr(self, field.name) for field in fields(self)]

    def __len__(self) -> int:
        return len(getattr(self, fields(self)[0].name))

    def __getitem__(self, rows: Ints | Bools | slice) -> Self:
        return type(self)(*(column[rows] for column in self._columns()))

    def __add__(self, other: Self) -> Self:
        return type(self)(*map(np.concatenate, zip(self._columns(), other._columns(), strict=True)))


@dataclass
class Points(Table):
    rows: Ints
    label: Ints
    region: Ints
    level: Floats


@dataclass
class Brackets(Table):
    """The first four columns are those of `Points`, with a second axis for the two ends."""

    rows: Ints
    label: Ints
    region: Ints
    level: Floats
    first_jump: Floats
    """How far apart the ends' levels were at the start."""
    steps: Ints
    side: Ints
    secant: Bools
    """Whether the next step goes to where a straight line through the margins crosses zero."""

    @classmethod
    def between(cls, points: Points, ends: Ints, sides: Ints) -> Self:
        chosen, count = points[ends], len(ends)
        jump = np.abs(chosen.level[:, 0] / 2 - chosen.level[:, 1] / 2)
        steps, secant = np.zeros(count, np.int64), np.zeros(count, bool)
        return cls(chosen.rows, chosen.label, chosen.region, chosen.level, jump, steps, sides, secant)

    def narrow(self, middle: Points, has_margin: bool) -> None:
        """Replace one end of each of the first brackets by the point that was probed between them."""
        count = len(middle)
        label, region, level = self.label[:count], self.region[:count], self.level[:count]
        with np.errstate(all="ignore"):
            nearer_first = np.abs(middle.level - level[:, 0]) < np.abs(middle.level - level[:, 1])
        like_first = np.where(region[:, 0] != region[:, 1], middle.region == region[:, 0], nearer_first)
        like_first = (middle.label == label[:, 0]) & ((label[:, 0] != label[:, 1]) | like_first)
        if has_margin:
            # A secant step that gains little, as on a staircase, is followed by a halving.
            gained = np.abs(middle.level) < np.abs(level).min(axis=1) / 2
            self.secant[:count] = gained | ~self.secant[:count]
        end = np.arange(count), np.where(like_first, 0, 1)
        self.rows[end], self.label[end] = middle.rows, middle.label
        self.region[end], self.level[end] = middle.region, middle.level
        self.steps[:count] += 1

    def smooth(self) -> Bools:
        """The brackets that looked for a jump between levels, and whose jump has melted away."""
        alike = (self.label[:, 0] == self.label[:, 1]) & (self.region[:, 0] == self.region[:, 1])
        smooth: Bools = alike & (np.abs(self.level[:, 0] / 2 - self.level[:, 1] / 2) < self.first_jump / 1000)
        return smooth


class Bisector:
    def __init__(self, domain: Domain) -> None:
        self._domain = domain
        sizes = [block.size for block in domain.blocks]
        self._ordered = np.repeat([block.scalar.numeric for block in domain.blocks], sizes)
        self._log = np.repeat([block.scalar.log for block in domain.blocks], sizes) & domain.continuous

    def _apart(self, ends: Ints) -> tuple[Bools, Bools]:
        """The cells in which the ends differ, and those of them that have values in between."""
        domain, a, b = self._domain, ends[:, 0], ends[:, 1]
        low, high = np.minimum(a, b), np.maximum(a, b)
        differ = low != high
        if domain.ragged:
            differ &= domain.active(ends.reshape(-1, domain.width)).reshape(ends.shape).any(axis=1)
        return differ, differ & self._ordered & (low >= domain.first) & (high <= domain.last) & (high - 1 > low)

    def closed(self, brackets: Brackets) -> Bools:
        """The brackets whose ends are neighbours."""
        differ, room = self._apart(brackets.rows)
        closed: Bools = ((differ.sum(axis=1) <= 1) & ~room.any(axis=1)) | (brackets.steps >= MAX_STEPS)
        return closed

    def middles(self, brackets: Brackets, rng: np.random.Generator) -> Ints:
        domain, a, b = self._domain, brackets.rows[:, 0], brackets.rows[:, 1]
        differ, room = self._apart(brackets.rows)
        draws = rng.random(a.shape)
        with np.errstate(all="ignore"):
            margins = np.abs(brackets.level)
            share = margins[:, 0] / margins.sum(axis=1)
            share = np.where(brackets.secant & (share > 0) & (share < 1), share, 0.5)[:, None]
            x, y = domain.reals(a), domain.reals(b)
            # Close ends are stepped between by ordinal, which is exact where real arithmetic would round.
            close = (np.abs(x - y) < np.abs(x) * 1e-6) | (~domain.continuous & (np.abs(x - y) < 2.0**52))
            by_ordinal = a + np.floor(np.where(close, b - a, 0) * share + draws).astype(np.int64)
            middle = np.where(close, by_ordinal, domain.nearest(x * (1 - share) + y * share))
        halved = ~close & (self._log | (brackets.steps[:, None] >= LINEAR_STEPS))
        middle = np.where(halved, (a >> 1) + (b >> 1), middle)
        middle = np.minimum(np.maximum(middle, np.minimum(a, b) + 1), np.maximum(a, b) - 1)
        # Cells with nothing in between take one end's value or the other's, and not all of them the same end's.
        draws = np.where(differ, draws, np.nan)
        lowest, highest = (extreme.reduce(draws, axis=1, keepdims=True) for extreme in (np.fmin, np.fmax))
        middle = np.where(room, middle, np.where(draws < (lowest + highest) / 2, b, a))
        # Rounding differences lie along continuous paths, so the discrete cells are first made equal.
        mixed = (differ & domain.continuous).any(axis=1) & (differ & ~domain.continuous).any(axis=1)
        mixed &= brackets.steps < 2
        return np.where(mixed[:, None], np.where(domain.continuous, b, a), middle)
