"""Where jobs run: the Ray that this process starts or joins, and the pool of workers on it."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, contextmanager
from typing import TYPE_CHECKING

from reproof.actors.images import Images
from reproof.actors.tenants import Tenant
from reproof.cluster.startup import embedded_ray, joined_ray
from reproof.cluster.tenures import Crowded
from reproof.core.errors import StageError
from reproof.core.locks import Lock
from reproof.core.protocols import SIDES
from reproof.search.searches import Search

if TYPE_CHECKING:
    from reproof.cluster.crews import Crew
    from reproof.cluster.pools import Pool

Check = Callable[[], None]


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


class Site:
    """The Ray at `address`, else the one that this process has joined already, else a private one.

    A private Ray has room for `workers` however few the cores. Ray is imported only by `connect`.
    """

    def __init__(self, address: str | None, workers: int) -> None:
        ray = sys.modules.get("ray")
        self._joined = bool(ray and ray.is_initialized())
        self._address = address
        self.embedded = not (address or self._joined)
        self._cpus = max(cores(), 2 * workers)
        self._stack = ExitStack()
        self._pool: Pool | None = None

    def connect(self) -> "Pool":
        """The first call changes the working folder and some variables for a moment."""
        if self._pool is None:
            if not self._joined:
                self._stack.enter_context(joined_ray(self._address) if self._address else embedded_ray(self._cpus))
            from reproof.cluster.pools import Pool

            self._pool = Pool()
        return self._pool

    def close(self) -> None:
        with self._stack:
            pool, self._pool = self._pool, None
            if pool and not self.embedded:
                pool.tidy(everything=True)

    def locks(self, tenant: Tenant, resolve: Callable[[Images, str], Lock], check: Check) -> dict[str, Lock]:
        """Each side's lock. A private Ray's actors have no credentials, so for them the images are built here too."""
        return prepare(tenant, resolve, check, build=self.embedded)

    @contextmanager
    def crew(
        self, tenant: Tenant, search: Search, locks: Mapping[str, Lock], check: Check, at_once: int = 1
    ) -> Iterator["Crew"]:
        """A crew with a worker ready, or with `at_once` of them if they come within half a minute."""
        pool = self.connect()
        from reproof.cluster.crews import Crew
        from reproof.cluster.workers import Cargo, Needs

        needs = Needs(search.contract.resources.cpus, search.contract.resources.gpus)
        unfit = f"no node has the {2 * needs.cpus:g} CPUs and {2 * needs.gpus:g} GPUs that the two sides need"
        if self.embedded and needs.cpus <= cores():
            # On one machine the cores are shared out, so that workers may outnumber them.
            needs = Needs(min(needs.cpus, self._cpus // (2 * at_once)), needs.gpus)
        if self.embedded and not pool.capacity(needs):
            raise StageError("start", f"{unfit}; lower `resources`")
        with closing(Crew(pool, needs, Cargo(tenant, search, locks), check)) as crew:
            try:
                crew.start()
            except Crowded:
                if pool.capacity(needs):
                    raise
                raise StageError("place", f"{unfit}, and none has joined; lower `resources`, or add one") from None
            crew.grow(at_once)
            crew.gather(30 if at_once > 1 else 0)
            yield crew


def prepare(tenant: Tenant, resolve: Callable[[Images, str], Lock], check: Check, *, build: bool) -> dict[str, Lock]:
    """Resolve, and perhaps build, the two sides at once."""
    images = tenant.images()

    def one(side: str) -> Lock:
        try:
            lock = resolve(images, side)
            if build:
                images.build(lock)
        except StageError as error:
            raise StageError(error.stage, f"environments.{side}: {error.cause}") from None
        return lock

    with ThreadPoolExecutor(len(SIDES)) as threads:
        futures = {side: threads.submit(one, side) for side in SIDES}
        try:
            while (waited := wait(futures.values(), 0.2, FIRST_EXCEPTION)).not_done:
                check()
                for future in waited.done:
                    future.result()
            return {side: future.result() for side, future in futures.items()}
        except BaseException:
            images.cancel()
            raise
