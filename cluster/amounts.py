"""Budgets in the units that people use. The ledger counts whole milliseconds."""

from typing import Annotated, Self

from pydantic import Field

from reproof.cluster.ledger.costs import Allowance, Cost
from reproof.cluster.ledger.limits import MAX_AMOUNT
from reproof.core.models import Model

Evaluations = Annotated[int, Field(ge=0, le=MAX_AMOUNT, strict=True)]
Seconds = Annotated[float, Field(ge=0, le=MAX_AMOUNT // 1000, strict=True)]


class Amount(Model):
    evaluations: Evaluations = 0
    cpu_seconds: Seconds = 0
    gpu_seconds: Seconds = 0

    @classmethod
    def of(cls, cost: Cost) -> Self:
        return cls(evaluations=cost.evaluations, cpu_seconds=cost.cpu_ms / 1000, gpu_seconds=cost.gpu_ms / 1000)

    def cost(self) -> Cost:
        return Cost(self.evaluations, round(self.cpu_seconds * 1000), round(self.gpu_seconds * 1000))


class Limit(Model):
    """A grant or a cap. A unit that is null, or left out, has no limit."""

    evaluations: Evaluations | None = None
    cpu_seconds: Seconds | None = None
    gpu_seconds: Seconds | None = None

    @classmethod
    def of(cls, allowance: Allowance) -> Self:
        cpu, gpu = (None if ms is None else ms / 1000 for ms in (allowance.cpu_ms, allowance.gpu_ms))
        return cls(evaluations=allowance.evaluations, cpu_seconds=cpu, gpu_seconds=gpu)

    def allowance(self) -> Allowance:
        cpu, gpu = (None if time is None else round(time * 1000) for time in (self.cpu_seconds, self.gpu_seconds))
        return Allowance(self.evaluations, cpu, gpu)
