"""A `Lab` on one worker, which the job keeps, so that all its runs are on the same hardware."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from reproof.actors.tenants import Tenant
from reproof.cluster.bundles import Bundle
from reproof.cluster.jobs import worker_time
from reproof.cluster.ledger import Cost
from reproof.cluster.sites import Site
from reproof.cluster.tenures import Tenure, watched
from reproof.core.locks import Lock
from reproof.core.programs import Program
from reproof.core.protocols import SIDES, Pair, Setup
from reproof.core.specs import EnvironmentSpec
from reproof.search.searches import Search

if TYPE_CHECKING:
    from reproof.cluster.workers import Worker


class _Variant(Search):
    """The same contract, with another program on each side."""

    def __init__(self, search: Search, programs: dict[str, Program]) -> None:
        super().__init__(search.spec)
        self._programs = programs

    def program(self, side: str) -> Program:
        return self._programs[side]


class WorkerLab:
    def __init__(self, worker: "Worker", tenant: Tenant, search: Search, tenure: Tenure) -> None:
        self._worker, self._tenant, self._search, self._tenure = worker, tenant, search, tenure
        self._images = tenant.images()
        self.blobs = tenant.blobs

    def resolve(self, spec: EnvironmentSpec, folder: Path) -> Lock:
        with watched(self._tenure.check, self._images.cancel):
            return self._images.resolve(spec, folder)

    def build(self, lock: Lock) -> None:
        """Here too if the worker is elsewhere, since a pair that fails to load does not say which side failed."""
        with watched(self._tenure.check, self._images.cancel):
            self._images.build(lock)

    def load(self, old: Setup, new: Setup) -> Pair:
        from reproof.cluster.workers import Cargo

        setups = dict(zip(SIDES, (old, new), strict=True))
        search = _Variant(self._search, {side: setup.program for side, setup in setups.items()})
        locks = {side: setup.lock for side, setup in setups.items()}
        self._worker.load(Cargo(self._tenant, search, locks), self._tenure.check)
        return self._worker

    def charge(self, evaluations: int, seconds: float) -> None:
        tenure, resources = self._tenure, self._search.contract.resources
        usage = (tenure.usage + Cost(evaluations) + worker_time(resources, seconds)).at_most(tenure.lease.job.worst)
        if evaluations:
            tenure.afford(needs := usage + worker_time(resources, 1), needs + needs)
        tenure.usage = usage


@contextmanager
def open_lab(
    site: Site, tenant: Tenant, bundle: Bundle, tenure: Tenure, announce: Callable[[str], None]
) -> Iterator[WorkerLab]:
    announce("build")
    site.locks(tenant, lambda images, side: bundle.locks[side], tenure.check)
    announce("start")
    with site.crew(tenant, bundle.search, bundle.locks, tenure.check) as crew:
        yield WorkerLab(crew.ready[0], tenant, bundle.search, tenure)
