"""Amounts of budget. They are integers, so that sums are exact."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from reproof.cluster.ledger.limits import MAX_AMOUNT, require_within


@dataclass(frozen=True, slots=True)
class Cost:
    evaluations: int = 0
    cpu_ms: int = 0
    gpu_ms: int = 0

    def __iter__(self) -> Iterator[int]:
        return iter((self.evaluations, self.cpu_ms, self.gpu_ms))

    def __add__(self, other: "Cost") -> "Cost":
        return self._each(operator.add, other)

    def __sub__(self, other: "Cost") -> "Cost":
        return self._each(operator.sub, other)

    def at_most(self, other: "Cost") -> "Cost":
        return self._each(min, other)

    def covers(self, other: "Cost") -> bool:
        """Whether this is at least `other` in every unit."""
        return all(map(operator.ge, self, other))

    def _each(self, combine: Callable[[int, int], int], other: "Cost") -> "Cost":
        return Cost(*map(combine, self, other))

    def __str__(self) -> str:
        return _worded(*self)


@dataclass(frozen=True, slots=True)
class Allowance:
    """A project's grant or a campaign's cap. None is no limit in that unit."""

    evaluations: int | None = None
    cpu_ms: int | None = None
    gpu_ms: int | None = None

    def __iter__(self) -> Iterator[int | None]:
        return iter((self.evaluations, self.cpu_ms, self.gpu_ms))

    def __str__(self) -> str:
        return _worded(*self)


def checked(field: str, amounts: Cost | Allowance) -> None:
    for unit, amount in zip(("evaluations", "cpu_ms", "gpu_ms"), amounts, strict=True):
        if amount is not None or isinstance(amounts, Cost):
            require_within(f"{field}.{unit}", amount, 0, MAX_AMOUNT)


def _worded(evaluations: int | None, cpu_ms: int | None, gpu_ms: int | None) -> str:
    def seconds(ms: int | None) -> str:
        return "unlimited" if ms is None else f"{ms // 1000:,}.{ms % 1000:03}".rstrip("0").rstrip(".")

    count = "unlimited" if evaluations is None else f"{evaluations:,}"
    return f"{count} evaluations, {seconds(cpu_ms)} CPU-seconds and {seconds(gpu_ms)} GPU-seconds"
