"""Ways to give the cells of one block a structure that random values never have.

Each move takes a matrix with a line for each input, and returns the new cells.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from reproof.core.arrays import Bools, Floats, Ints
from reproof.search.domains.scalars import Scalar


@dataclass(frozen=True)
class Cells:
    values: Ints
    live: Bools
    scalar: Scalar
    specials: Ints
    rng: np.random.Generator

    def each(self) -> Floats:
        """A uniform draw for each line."""
        return self.rng.random((len(self.values), 1))

    def one(self) -> Ints:
        """The position of one live cell in each line."""
        draws = self.rng.random(self.values.shape, np.float32) + self.live
        positions: Ints = np.argmax(draws, axis=1, keepdims=True)
        return positions

    def only(self, position: Ints) -> Bools:
        only: Bools = np.arange(self.values.shape[1]) == position
        return only

    def some(self) -> Bools:
        """One live cell in each line, or a random share of them, or a run of them."""
        if self.values.shape[1] == 1:
            return self.live
        how, share = self.each(), self.each()
        one, positions = self.one(), np.arange(self.values.shape[1])
        scattered = self.rng.random(self.values.shape, np.float32) < share
        run = (positions >= one) & (positions < one + 1 + share * self.live.sum(axis=1, keepdims=True))
        return self.only(one) | ((how > 0.35) & np.where(how < 0.8, scattered, run))

    def at(self, position: Ints) -> Ints:
        return np.take_along_axis(self.values, position, axis=1)

    def special(self, width: int) -> Ints:
        return self.specials[self.rng.integers(len(self.specials), size=(len(self.values), width))]

    def reals(self) -> Floats:
        return self.scalar.real(self.values)

    def origin(self) -> float:
        return min(max(0.0, self.scalar.low), self.scalar.high)

    def smallness(self) -> Floats:
        """A factor for each line, spread over the orders of magnitude that the type can tell apart."""
        digits = 17 if self.scalar.continuous else math.log10(self.scalar.last - self.scalar.first + 1)
        return 10 ** (-digits * self.each() ** 1.3)


def special(cells: Cells) -> Ints:
    return np.where(cells.some(), cells.special(cells.values.shape[1]), cells.values)


def repeated_special(cells: Cells) -> Ints:
    return np.where(cells.some() | cells.only(cells.one()), cells.special(1), cells.values)


def ties(cells: Cells) -> Ints:
    """Repeat one value: any, or the lowest, or the highest."""
    how, scalar = cells.each(), cells.scalar
    lowest = np.where(cells.live, cells.values, scalar.last).min(axis=1, keepdims=True)
    highest = np.where(cells.live, cells.values, scalar.first).max(axis=1, keepdims=True)
    return np.where(
        cells.some(), np.where(how < 0.6, cells.at(cells.one()), np.where(how < 0.8, lowest, highest)), cells.values
    )


def few_values(cells: Cells) -> Ints:
    """Draw every cell from one to five values."""
    palette = np.where(cells.each() < 0.3, cells.special(5), cells.scalar.uniform(cells.rng, (len(cells.values), 5)))
    picks = cells.rng.random(cells.values.shape) * np.ceil(5 * cells.each())
    return np.take_along_axis(palette, picks.astype(np.int64), axis=1)


def near_constant(cells: Cells) -> Ints:
    reals = cells.reals()
    centre = np.take_along_axis(reals, cells.one(), axis=1)
    return cells.scalar.nearest(centre + (reals - centre) * cells.smallness())


def small(cells: Cells) -> Ints:
    return cells.scalar.nearest(cells.origin() + (cells.reals() - cells.origin()) * cells.smallness())


def spike(cells: Cells) -> Ints:
    return np.where(
        cells.only(cells.one()), cells.values, np.where(cells.each() < 0.6, small(cells), near_constant(cells))
    )


def magnitudes(cells: Cells) -> Ints:
    """Give cells unrelated magnitudes, down to the smallest that the type has."""
    shape, scalar = cells.values.shape, cells.scalar
    digits = np.where(cells.each() < 0.7, 17, 330) if scalar.continuous else math.log10(scalar.last - scalar.first + 1)
    scaled = cells.origin() + (cells.reals() - cells.origin()) * 10 ** (-digits * cells.rng.random(shape))
    return np.where(cells.some() | (cells.each() < 0.4), scalar.nearest(scaled), cells.values)


def cancellation(cells: Cells) -> Ints:
    """Set one cell so that all sum to zero or to a special value, or to the opposite of another."""
    reals, one, how = np.where(cells.live, cells.reals(), 0.0), cells.one(), cells.each()
    shrunk = np.where(cells.each() < 0.5, reals, reals / cells.live.sum(axis=1, keepdims=True))
    others = np.where(cells.only(one) | ~cells.live, 0.0, cells.scalar.real(cells.scalar.nearest(shrunk)))
    total = np.where((how < 0.5) & (cells.scalar.low < 0), 0.0, cells.scalar.real(cells.special(1)))
    last = np.where(how < 0.8, total - others.sum(axis=1, keepdims=True), -np.take_along_axis(others, cells.one(), 1))
    return cells.scalar.nearest(np.where(cells.only(one), last, others))


def rounded(cells: Cells) -> Ints:
    """Few decimals, or few digits; sometimes exactly half way to the next such number."""
    reals, digits = cells.reals(), np.floor(5 * cells.each())
    size = np.floor(np.log10(np.abs(np.where(cells.live, reals, 0.0)).max(axis=1, keepdims=True)))
    places = np.where(cells.each() < 0.5, np.floor(digits * 0.8), digits - np.where(np.isfinite(size), size, 0))
    whole = np.rint(reals * 10**places) + 0.5 * (cells.each() < 0.25)
    return cells.scalar.nearest(np.where(places >= 0, whole / 10**places, whole * 10**-places))


def neighbours(cells: Cells) -> Ints:
    return cells.scalar.nudge(cells.values, cells.some() * cells.rng.integers(-2, 3, cells.values.shape))


def monotone(cells: Cells) -> Ints:
    """Ascending or descending; sometimes in equal steps."""
    lengths, rank = cells.live.sum(axis=1, keepdims=True), np.maximum(np.cumsum(cells.live, axis=1) - 1, 0)
    rank = np.where(cells.each() < 0.5, rank, np.maximum(lengths - 1 - rank, 0))
    ranked = np.sort(np.where(cells.live, cells.values, cells.scalar.last), axis=1)
    low, high = (cells.scalar.real(cells.at(cells.one())) for _ in range(2))
    even = cells.scalar.nearest(low + np.where(cells.each() < 0.3, 1, (high - low) / lengths) * rank)
    return np.where(cells.each() < 0.6, np.take_along_axis(ranked, rank, axis=1), even)


def fresh(cells: Cells) -> Ints:
    return np.where(cells.some(), cells.scalar.uniform(cells.rng, cells.values.shape), cells.values)


@dataclass(frozen=True)
class Move:
    apply: Callable[[Cells], Ints]
    weight: float
    needs_numbers: bool
    needs_many: bool


MOVES = (
    Move(special, 4, False, False),
    Move(fresh, 0.5, False, False),
    Move(rounded, 2, True, False),
    Move(small, 1.5, True, False),
    Move(magnitudes, 1, True, False),
    Move(neighbours, 0.5, True, False),
    Move(repeated_special, 2, False, True),
    Move(ties, 2, False, True),
    Move(few_values, 2, False, True),
    Move(monotone, 1, False, True),
    Move(near_constant, 1.5, True, True),
    Move(spike, 1.5, True, True),
    Move(cancellation, 1.5, True, True),
)
