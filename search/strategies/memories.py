"""Small memories that strategies keep in their state."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np

from reproof.core.arrays import Bools, Ints, scramble
from reproof.search.domains.domain import Domain

# Repeats matter while evaluations are few. After so many inputs, looking for them costs more than they do.
REMEMBERED = 2048


@dataclass
class Table:
    """Columns of equal length."""

    __match_args__: ClassVar[tuple[str, ...]]
    """The names of the fields. `dataclasses.fields` takes longer than most of what is done with a small table."""

    def _columns(self) -> list[Any]:
        return [getattr(self, name) for name in self.__match_args__]

    def __len__(self) -> int:
        return len(getattr(self, self.__match_args__[0]))

    def __getitem__(self, rows: Ints | Bools | slice) -> Self:
        return type(self)(*(column[rows] for column in self._columns()))

    def __add__(self, other: Self) -> Self:
        return type(self)(*map(np.concatenate, zip(self._columns(), other._columns(), strict=True)))


@dataclass
class Tried:
    """Hashes of a lane's first inputs."""

    hashes: list[int] | None = field(default_factory=list)
    """None once they are too many."""

    def untried(self, rows: Ints, domain: Domain, wanted: int) -> Ints:
        """The positions of up to `wanted` rows that are new, which are then remembered."""
        if self.hashes is None or len(self.hashes) + wanted > REMEMBERED:
            self.hashes = None
            return np.arange(min(wanted, len(rows)))
        cells = domain.put_in_order(rows) * domain.active(rows)
        hashes = (scramble(scramble(cells) + np.arange(domain.width)).sum(axis=1) >> 32).tolist()
        known, first = set(self.hashes), dict[int, int]()
        for at, code in enumerate(hashes):
            if code not in known and len(first) < wanted:
                first.setdefault(code, at)
        self.hashes += first
        return np.array(list(first.values()), np.int64)
