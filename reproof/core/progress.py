"""How far a job has come."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    name: str
    stage: str
    evaluations: int = 0
    budget: int = 0
