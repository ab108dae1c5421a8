"""Values at which programs tend to change their behaviour."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from reproof.core.arrays import Ints
from reproof.search.domains.nodes import TextNode
from reproof.search.domains.scalars import Scalar
from reproof.search.strategies.hints import Hints

_SMALL = (0.5, 1, 1.5, 2, 2.5, 3, 0.1, 0.25, 0.01, 5, 10, 100)
_INTEGER_LIMITS = tuple(2.0**bits for bits in (7, 8, 11, 15, 16, 24, 31, 32, 53, 63, 64))
_FLOAT_LIMITS = tuple(
    float(limit)
    for info in map(np.finfo, ("f2", "f4", "f8"))
    for limit in (info.max, info.tiny, info.smallest_subnormal, info.eps, math.log(info.max), math.sqrt(info.max))
)
_ANGLES = (math.pi / 4, math.pi / 2, math.pi, 2 * math.pi, math.e, 45, 90, 180, 270, 360)
_WORDS = (
    "", " ", "-", ".", "0", "1", "-0", "00", "01", "1.", ".5", "1e5", "1_0", "0x1", "1j", "1,0", "1/2", "5%",
    "nan", "inf", "-inf", "infinity", "na", "n/a", "<na>", "nat", "none", "null", "nil", "true", "false", "yes", "no",
    "on", "off", "t", "f", "y", "n", "now", "today", "utc", "z",
)  # fmt: skip


def special_cells(scalar: Scalar, hints: Hints) -> Ints:
    """A table to draw from, in which each family of values has its share however many members it has."""

    def valid(values: Sequence[float], neighbours: bool = False) -> Ints:
        reals = np.array([*values, *(-value for value in values)], np.float64)
        cells = scalar.nearest(reals[(reals >= scalar.low) & (reals <= scalar.high)])
        return np.unique(
            [scalar.nudge(cells, np.full(len(cells), step)) for step in (-1, 0, 1) if neighbours or not step]
        )

    ends = np.array([scalar.first, scalar.last, scalar.origin])
    families: list[tuple[int, Ints]] = [(8, np.unique(ends))]
    if scalar.numeric:
        families += [
            (4, ends[2:]),
            (3, np.array(list(scalar.extras), np.int64)),
            (1, scalar.nudge(np.repeat(ends, 2), np.array([1, -1] * 3))),
            (3, valid([*_SMALL, scalar.low / 2 + scalar.high / 2])),
            (3, valid([2.0**power for power in range(-24, 65)])),
            (1, valid([2.0**power for power in range(-24, 65)], neighbours=True)),
            (2, valid([float(f"1e{power}") for power in range(-24, 25)])),
            (2, valid(_INTEGER_LIMITS, neighbours=True)),
            (1, valid([*_FLOAT_LIMITS, *_ANGLES] if scalar.continuous else _ANGLES[5:])),
            (3, valid(hints.numbers)),
            (1, valid(hints.numbers, neighbours=True)),
        ]
    else:
        families.append((16, np.arange(scalar.first, scalar.last + 1)))
    return np.concatenate([np.repeat(cells, -(-256 * share // len(cells))) for share, cells in families if len(cells)])


def _formatted() -> Iterator[str]:
    """Dates, times, numbers and versions, as people write them."""
    rng = np.random.default_rng(0)
    for _ in range(400):
        day, month, minute = rng.integers(1, (rng.choice([13, 32]), 13, 60)).tolist()
        year = int(rng.choice([rng.integers(1950, 2080), rng.integers(1, 10_000)], p=[0.8, 0.2]))
        width, mark = rng.integers(1, 3), rng.choice(["-", "/", ".", "", " "])
        d, m, y = f"{day:0{width}}", f"{month:0{width}}", f"{year:04}"[rng.choice([0, 0, 2]) :]
        yield mark.join([(y, m, d), (d, m, y), (m, d, y), (y, m), (m, y)][rng.integers(5)])
        forms = [f"{m}:{minute:02}", f"{y}-{m}-{d}T{m}:{minute:02}", f"{d}.{minute}", f"{d}e{minute - 30}", f"-{d}", y]
        yield [*forms, f"{m}.{minute}.{d}", f"{d},{minute:03}", "9" * day][rng.integers(9)]


def special_texts(node: TextNode, hints: Hints) -> list[Ints]:
    """Families of texts that are valid here. Each is a matrix: the length, then the characters, padded with -1."""
    words = [form for word in _WORDS for form in (word, word.upper(), word.capitalize())] + ["NaN", "NaT"]
    positions = {character: at for at, character in enumerate(node.alphabet)}
    families = []
    for texts in (words, list(_formatted()), hints.texts):
        spelled = []
        for text in dict.fromkeys(texts):
            with suppress(KeyError):
                if len(text) <= node.length.longest:
                    spelled.append([len(text), *(positions[character] for character in text)])
        if spelled:
            width = max(map(len, spelled))
            families.append(np.array([line + [-1] * (width - len(line)) for line in spelled]))
    return families
