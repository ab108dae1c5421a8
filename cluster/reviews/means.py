"""What a review needs of the place where it runs. A local command and a server differ in nothing else."""

from collections.abc import Sequence
from typing import Protocol

from reproof.actors.tenants import Tenant
from reproof.search.contracts.loading import LoadedContract
from reproof.search.reports import SearchResult
from reproof.workflows.investigation.results import Blame


class Means(Protocol):
    tenant: Tenant
    memory: int | None
    """For each run of the suite."""
    at_once: int
    """How many runs of the suite."""

    def announce(self, stage: str) -> None: ...

    def check(self) -> None:
        """Raises if the review must stop. Any thread may call it."""

    def seconds_left(self) -> float:
        """For runs of the suite, all together."""

    def charge(self, seconds: float) -> None:
        """For one run of the suite."""

    def search(self, contracts: Sequence[LoadedContract]) -> list[SearchResult | str]:
        """For each, the result or why there is none."""

    def blame(self, bundle: str, builds: int) -> Blame:
        """Of a result's `bundle`. Raises ReproofError."""
