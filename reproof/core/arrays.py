"""Names for the NumPy arrays that batches are made of, and the index arithmetic they share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]


def spans(starts: Ints, sizes: Ints) -> Ints:
    """The positions of each range `start .. start + size`, one range after another."""
    ends = np.cumsum(sizes)
    total = int(ends[-1]) if len(ends) else 0
    positions: Ints = np.repeat(starts - ends + sizes, sizes) + np.arange(total)
    return positions


def scramble(values: Ints) -> Ints:
    """A fixed 64-bit hash of each integer, the same in every process."""
    mixed = values.astype(np.int64, copy=False) * 0x2545F4914F6CDD1D + 0x1B03738712FAD5C9
    return (mixed ^ (mixed >> 29)) * 0x3C79AC492BA7B653
