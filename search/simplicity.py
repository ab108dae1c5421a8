"""What "simpler" means, and the simpler values near a cell. All of it works on many cells at once."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from reproof.core.arrays import Floats, Ints
from reproof.search.domains.domain import Domain
from reproof.search.domains.scalars import Scalar

ALL_DIGITS = 16
"""What a number counts as if 15 significant digits do not hold it."""
# NaN, an infinity and minus zero give way to short plain numbers. The figure is arbitrary.
_EXTRA_DIGITS = 3
# Every power of ten up to this one is a float, so scaling by it rounds only once.
_EXACT_POWERS = 10.0 ** np.arange(23)


class Complexity(NamedTuple):
    """Simpler is less: fewer values, then fewer significant digits, then magnitudes nearer to one."""

    values: int
    digits: int
    size: float


def rounded(reals: Floats, digits: int | Ints, how: Callable[[Floats], Floats] = np.rint) -> Floats:
    """Each number with so many significant digits, as the float nearest to that decimal. `how` sees magnitudes."""
    plain = np.isfinite(reals) & (reals != 0)
    sizes = np.where(plain, np.abs(reals), 1.0)
    places = digits - 1 - np.floor(np.log10(sizes)).astype(np.int64)
    scale = _EXACT_POWERS[np.minimum(np.abs(places), len(_EXACT_POWERS) - 1)]
    with np.errstate(over="ignore"):
        result = np.where(places < 0, how(sizes / scale) * scale, how(sizes * scale) / scale)
    if (far := np.abs(places) >= len(_EXACT_POWERS)).any():
        powers, half = places[far], places[far] // 2
        wholes = how(np.broadcast_to(sizes, far.shape)[far] * 10.0**half * 10.0 ** (powers - half))
        result[far] = [float(f"{whole:.0f}e{-power}") for whole, power in zip(wholes, powers, strict=True)]
    return np.where(plain, np.copysign(result, reals), reals)


class Cells:
    """Some slots of a row, in ascending order. Methods take and give arrays whose last axis runs over them."""

    def __init__(self, domain: Domain, slots: Ints) -> None:
        self.slots, self._domain = slots, domain
        self.origin, self.numeric = domain.origin[slots], domain.numeric[slots]

    @classmethod
    def to_simplify(cls, domain: Domain, row: Ints) -> "Cells":
        """The values of an input that are not yet the simplest of their type."""
        wanted = domain.active(row[None])[0] & (row != domain.origin)
        for block in domain.blocks:
            wanted[block.span] &= not block.is_length
        return cls(domain, np.flatnonzero(wanted))

    def __len__(self) -> int:
        return len(self.slots)

    def __getitem__(self, which: Any) -> "Cells":
        return Cells(self._domain, self.slots[which])

    def scalars(self) -> Iterator[tuple[Scalar, slice]]:
        for block in self._domain.blocks:
            start, stop = np.searchsorted(self.slots, (block.start, block.start + block.size))
            if start < stop:
                yield block.scalar, slice(start, stop)

    def reals(self, cells: Ints) -> Floats:
        reals = np.empty(cells.shape)
        for scalar, span in self.scalars():
            reals[..., span] = scalar.real(cells[..., span])
        return reals

    def nearest(self, reals: Floats) -> Ints:
        cells = np.empty(reals.shape, np.int64)
        for scalar, span in self.scalars():
            cells[..., span] = scalar.nearest(reals[..., span])
        return cells

    def digits(self, cells: Ints) -> Ints:
        """The fewest significant digits that lead to each value. The simplest value has none, and a choice one."""
        reals, digits = self.reals(cells), np.ones(cells.shape, np.int64)
        for step in (8, 4, 2, 1):
            digits += step * (self.nearest(rounded(reals, digits + step - 1)) != cells)
        extra = (cells < self._domain.first[self.slots]) | (cells > self._domain.last[self.slots])
        return np.select([cells == self.origin, ~self.numeric, extra], [0, 1, _EXTRA_DIGITS], digits)

    def sizes(self, cells: Ints) -> Floats:
        """How many doublings or halvings from one each value is. A minus sign, and the first choice, count too."""
        reals = self.reals(cells)
        plain = np.isfinite(reals) & (reals != 0) & (cells != self.origin)
        sizes: Floats = np.abs(np.log2(np.where(plain, np.abs(reals), 1.0))) + (plain & (reals < 0)) / 2
        return sizes


def complexity(domain: Domain, row: Ints) -> Complexity:
    cells = Cells.to_simplify(domain, row)
    own = row[cells.slots]
    return Complexity(int(domain.active(row[None]).sum()), int(cells.digits(own).sum()), float(cells.sizes(own).sum()))


def simpler_values(cells: Cells, own: Ints, thorough: bool) -> Ints:
    """Lines of other values for the cells, the simplest line first. A cell that would gain nothing keeps its own."""
    reals, digits = cells.reals(own), cells.digits(own)
    with np.errstate(all="ignore"):
        lines = [np.ones(len(cells)), np.sign(reals)]
        if thorough:
            # If a band of witnesses holds a shorter number, it holds this one cut short or rounded up.
            counts = np.arange(1, min(digits.max() + 1, ALL_DIGITS))[:, None]
            lines += [*rounded(reals, counts, np.floor), *rounded(reals, counts, np.ceil), np.abs(reals)]
            nearer = [np.sign(reals) * np.abs(reals) ** power for power in (0.25, 0.5, 0.75, 0.9, 0.97)]
            nearer += [np.where(np.abs(reals) > 1, reals * share, reals / share) for share in (0.5, 0.7, 0.85)]
            lines += [*rounded(np.array(nearer), 1), *rounded(np.array(nearer), np.clip(digits, 1, ALL_DIGITS - 1))]
        else:
            lines += [rounded(reals, count) for count in (1, 2, 3, 5, 8, 12) if count < digits.max()]
    values = np.concatenate([cells.origin[None], np.where(np.isnan(lines), own, cells.nearest(np.array(lines)))])
    new_digits, new_sizes, sizes = cells.digits(values), cells.sizes(values), cells.sizes(own)
    gains = (new_digits < digits) | ((new_digits == digits) & (new_sizes < sizes))
    order = np.lexsort((np.where(gains, new_sizes, sizes).sum(axis=1), np.minimum(new_digits, digits).sum(axis=1)))
    simpler: Ints = np.where(gains, values, own)[order[gains.any(axis=1)[order]]]
    return simpler
