"""Move one value of an input until the input lies on a boundary between two outcomes.

A rounding difference flips an outcome only in a thin band along such a boundary. Simplifying any value moves the input
out of that band, and a landing brings it back.
"""

import math
from collections.abc import Generator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from reproof.search.domains.scalars import Scalar

# Enough to halve any range down to neighbours, unless the boundary is very near zero.
MAX_STEPS = 90


@dataclass(frozen=True)
class Probe:
    """What the old side made of one value."""

    cell: int
    real: float
    outcome: object
    """None if the input was not valid."""
    margin: float
    """To the threshold. NaN if there is none."""


Landing = Generator[list[int], list[Probe], list[int]]
"""It yields values to try and is sent their probes. It returns the two on either side of a boundary, or none."""


def land(scalar: Scalar, cell: int) -> Landing:
    start = float(scalar.real(np.array([cell]))[0])
    reach = np.array([0, -1, 1, -1 / 4, 1 / 4, -1 / 32, 1 / 32]) * (scalar.high / 2 - scalar.low / 2)
    with np.errstate(over="ignore"):
        probes = yield sorted(set(scalar.nearest(start + reach + reach).tolist()))
    valid = [probe for probe in probes if probe.outcome is not None]
    brackets = [(low, high) for low, high in pairwise(valid) if low.outcome != high.outcome]
    if not brackets:
        return []
    low, high = previous, last = min(brackets, key=lambda ends: abs(ends[0].real / 2 + ends[1].real / 2 - start))
    scale, gained, stride = max(abs(low.margin), abs(high.margin)), True, 1
    for _ in range(MAX_STEPS):
        if high.cell - low.cell <= 1:
            break
        near = min(low, high, key=lambda end: abs(end.margin))
        cell = _middle(scalar, low, high)
        if gained and low.real < (crossing := _secant(previous, last)) < high.real:
            cell = int(scalar.nearest(np.array([crossing]))[0])
        elif abs(near.margin) < scale * 1e-6:
            # Rounding has made steps of the margin, and the boundary is a few of them from the nearer end.
            cell, stride = (min(cell, low.cell + stride) if near is low else max(cell, high.cell - stride)), stride * 8
        (probe,) = yield [min(max(cell, low.cell + 1), high.cell - 1)]
        if probe.outcome is None:
            return []
        gained, previous, last = abs(probe.margin) < abs(near.margin) / 2 or not gained, near, probe
        low, high = (probe, high) if probe.outcome == low.outcome else (low, probe)
    return [low.cell, high.cell]


def _middle(scalar: Scalar, low: Probe, high: Probe) -> int:
    if scalar.log or not scalar.continuous:
        return (low.cell + high.cell) // 2
    return int(scalar.nearest(np.array([low.real / 2 + high.real / 2]))[0])


def _secant(a: Probe, b: Probe) -> float:
    """Where a straight line through the two margins crosses zero."""
    return b.real - b.margin * (b.real - a.real) / (b.margin - a.margin) if a.margin != b.margin else math.nan
