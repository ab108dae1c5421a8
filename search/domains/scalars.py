"""One-number types. Each value has an ordinal: an int64 in the values' own order, with neighbours one apart."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from fractions import Fraction
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reproof.core.arrays import Bools, Floats, Ints

NON_FINITE = {"NaN": math.nan, "Infinity": math.inf, "-Infinity": -math.inf}
"""How JSON, which has no such numbers, spells them."""
# Of uniform samples, the share that is NaN or infinite where the contract opts in. Arbitrary.
EXTRA_SHARE = 0.01
# The largest float that converts to an int64.
_INT_LIMIT = 2.0**63 - 1024


class Scalar(ABC):
    """The ordinals `first` to `last`, which stand for `low` to `high`, and `extras` outside them, such as NaN."""

    numeric = True
    """Whether arithmetic on the values means anything."""
    continuous = False
    dtype: np.dtype[Any]

    def __init__(self, first: int, last: int, log: bool, extras: dict[int, float]) -> None:
        self.first, self.last, self.log, self.extras = first, last, log, extras
        self.low, self.high = self.real(np.array([first, last])).tolist()
        self.origin = int(self.nearest(np.zeros(1))[0])
        """The simplest value: the one nearest to zero."""

    @abstractmethod
    def wire(self, cells: Ints) -> NDArray[Any]:
        """The values, in the dtype that crosses to the runner."""

    @abstractmethod
    def nearest(self, reals: Floats) -> Ints:
        """The ordinals of the nearest valid values."""

    @abstractmethod
    def _ordinal(self, value: int | float) -> int: ...

    def real(self, cells: Ints) -> Floats:
        return self.wire(cells).astype(np.float64, copy=False)

    def value(self, cell: int) -> Any:
        return self.wire(np.array([cell])).item()

    def cell(self, value: Any) -> int:
        """The ordinal of a value that the user gave. Raises ValueError if it is not valid."""
        number = NON_FINITE.get(value, value) if isinstance(value, str) else value
        if isinstance(number, bool) or not isinstance(number, int | float):
            raise ValueError(f"{value!r} is not a number; write one")
        for cell, extra in self.extras.items():
            if repr(extra) == repr(number):
                return cell
        if abs(number) <= 1.7976931348623157e308 and self.first <= (cell := self._ordinal(number)) <= self.last:
            return cell
        bounds = f"{self.value(self.first)} to {self.value(self.last)}"
        raise ValueError(f"{value!r} is not among the declared values ({bounds}); change it, or widen the input")

    def is_extra(self, cells: Ints) -> Bools:
        return (cells < self.first) | (cells > self.last)

    def nudge(self, cells: Ints, steps: Ints) -> Ints:
        """The values so many neighbours away, where there are such."""
        moved = cells + steps
        wrapped = (moved < cells) != (steps < 0)
        return np.where(wrapped | self.is_extra(cells) | self.is_extra(moved), cells, moved)

    def uniform(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Ints:
        if self.log:
            cells = self.nearest(np.exp(rng.uniform(math.log(self.low), math.log(self.high), shape)))
        elif self.continuous:
            share = rng.random(shape)
            cells = self.nearest(self.low * (1 - share) + self.high * share)
        else:
            cells = rng.integers(self.first, self.last, shape, endpoint=True)
        if extras := [cell for cell, extra in self.extras.items() if extra != 0]:
            cells = np.where(rng.random(shape) < EXTRA_SHARE, rng.choice(extras, shape), cells)
        return cells


class Float(Scalar):
    """Every float of a dtype between two bounds."""

    continuous = True

    def __init__(self, low: float, high: float, log: bool, extras: Sequence[float], dtype: str = "float64") -> None:
        self.dtype = np.dtype(dtype)
        self._bits = np.dtype(f"i{self.dtype.itemsize}")
        self._sign = self._bits.type(np.iinfo(self._bits).min)
        self._declared = low, high
        ends = self._ordinals(np.array([low, high]))
        ends += np.array([1, -1]) * (self.real(ends) * [1, -1] < [low, -high])
        if ends[0] > ends[1]:
            raise ValueError(f"no {dtype} lies between the bounds; widen them")
        # Minus zero has no ordinal of its own, so that equal numbers have equal ordinals. It borrows an unused one.
        cells = [int(self._ordinals(np.array([extra]))[0]) or int(self._sign) for extra in extras]
        super().__init__(int(ends[0]), int(ends[1]), log, dict(zip(cells, extras, strict=True)))

    def _ordinals(self, reals: Floats) -> Ints:
        bits = reals.astype(self.dtype, copy=False).view(self._bits)
        return np.where(bits < 0, self._sign - bits, bits).astype(np.int64, copy=False)

    def wire(self, cells: Ints) -> NDArray[Any]:
        bits = cells.astype(self._bits, copy=False)
        signed: Ints = np.abs(bits) | (bits & self._sign)
        return signed.view(self.dtype)

    def nearest(self, reals: Floats) -> Ints:
        return self._ordinals(np.fmin(np.fmax(reals, self.low), self.high))

    def _ordinal(self, value: int | float) -> int:
        # In a narrow dtype, the float nearest to a bound may lie outside it.
        inside = self._declared[0] <= value <= self._declared[1]
        with np.errstate(over="ignore"):
            return int((self.nearest if inside else self._ordinals)(np.array([float(value)]))[0])


class Whole(Scalar):
    """The integers `low`, `low + step` and so on, signed or unsigned, up to 64 bits."""

    def __init__(self, low: int, high: int, step: int = 1, log: bool = False, dtype: str | None = None) -> None:
        self.dtype = np.dtype(dtype or ("int64" if high < 1 << 63 else "uint64"))
        self._step = step
        self._base = low % step if high < 1 << 63 else low % step + (1 << 63) // step * step
        # Arithmetic on ordinals wraps, and the wrapped bits are those of the unsigned value.
        self._wrapped_base = (self._base + (1 << 63)) % (1 << 64) - (1 << 63)
        super().__init__((low - self._base) // step, (high - self._base) // step, log, {})

    def wire(self, cells: Ints) -> NDArray[Any]:
        values = cells if (self._step, self._base) == (1, 0) else cells * self._step + self._wrapped_base
        return values.astype(self.dtype, copy=False)

    def nearest(self, reals: Floats) -> Ints:
        if self._base >= 1 << 62:
            # Subtracting such a base in floats would lose the small values.
            values = np.fmin(np.fmax(np.rint(reals), 0), 2 * _INT_LIMIT).astype(np.uint64)
            cells = (values // np.uint64(self._step)).view(np.int64) + -(self._base // self._step)
        else:
            cells = np.fmin(np.fmax(np.rint((reals - self._base) / self._step), -(2.0**63)), _INT_LIMIT).astype(
                np.int64
            )
        return np.minimum(np.maximum(cells, self.first), self.last)

    def _ordinal(self, value: int | float) -> int:
        steps, rest = divmod(int(value) - self._base, self._step)
        return self.last + 1 if rest or value != int(value) else steps


class Stepped(Scalar):
    """The decimals `low`, `low + step` and so on, each as its nearest float."""

    def __init__(
        self, low: float, high: float, step: float, log: bool, extras: Sequence[float], dtype: str = "float64"
    ) -> None:
        self.dtype = np.dtype(dtype)
        start, stop, stride = (Fraction(repr(number)) for number in (low, high, step))
        places = next(n for n in count() if not (start * 10**n % 1 or stride * 10**n % 1))
        self._power, limits = 10**places, np.finfo(self.dtype)
        # Within these limits a quotient of two exact floats is the correctly rounded decimal.
        digits, most = limits.precision, min(22, int(-math.log10(limits.tiny)))
        if places > most or max(-start, stop, stride) * self._power > 10**digits:
            raise ValueError(
                f"with a step, {dtype} values may have {digits} digits and {most} decimal places; "
                "remove step, or narrow the bounds"
            )
        self._start, self._stride = int(start * self._power), int(stride * self._power)
        last = int((stop - start) / stride)
        cells = [-1 if extra < 0 else last + (1 if extra > 0 else 2) for extra in extras]
        self.extras = dict(zip(cells, extras, strict=True))
        super().__init__(0, last, log, self.extras)

    def wire(self, cells: Ints) -> NDArray[Any]:
        values: Floats = (cells * self._stride + self._start) / float(self._power)
        for cell, extra in self.extras.items():
            values[cells == cell] = extra
        return values.astype(self.dtype, copy=False)

    def nearest(self, reals: Floats) -> Ints:
        steps = np.rint(
            (np.fmin(np.fmax(reals, self.low), self.high) * float(self._power) - self._start) / self._stride
        )
        cells: Ints = np.minimum(np.maximum(steps.astype(np.int64), 0), self.last)
        return cells

    def _ordinal(self, value: int | float) -> int:
        cell = int(self.nearest(np.array([float(value)]))[0])
        with np.errstate(over="ignore"):
            return cell if self.value(cell) == float(self.dtype.type(value)) else self.last + 3


class Choice(Whole):
    """One of some values, which cross to the runner as their positions."""

    numeric = False

    def __init__(self, values: Sequence[Any], dtype: str = "int64") -> None:
        self.values = list(values)
        self._positions = {repr(value): position for position, value in enumerate(values)}
        super().__init__(0, len(values) - 1, dtype=dtype)

    def value(self, cell: int) -> Any:
        return self.values[cell]

    def cell(self, value: Any) -> int:
        # 1, 1.0 and True are equal, and may be three choices.
        if (written := repr(value)) in self._positions:
            return self._positions[written]
        if value in self.values:
            return self.values.index(value)
        raise ValueError(f"{value!r} is not among the declared values; change it, or widen the input")
