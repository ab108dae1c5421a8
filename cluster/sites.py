"""Where jobs run: the Ray that this process starts or joins, and the pool of workers on it."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from reproof.actors.images import Images
from reproof.actors.tenants import Tenant
from reproof.cluster.demands import Needs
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


class _Connection:
    """A process can be on one Ray only. So its sites share that, and one pool, until the last of them leaves."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._stack = ExitStack()
        self._pool: Pool | None = None
        self._users = 0
        self._private = False

    def private(self, address: str | None) -> bool:
        """Whether a site that entered now would be on a private Ray."""
        with self._lock:
            return not address and (self._private if self._users else not _connected())

    def enter(self, address: str | None, cpus: int) -> "Pool":
        with self._lock:
            if self._pool is None:
                self._private = self.private(address)
                with ExitStack() as stack:
                    if not _connected():
                        stack.enter_context(joined_ray(address) if address else embedded_ray(cpus))
                    from reproof.cluster.pools import Pool
                    from reproof.cluster.settings import read_settings

                    self._pool = Pool(() if self._private else read_settings().ray_nodes)
                    self._stack = stack.pop_all()
            elif address and self._private:
                raise StageError(
                    "start", f"Ray at {address} cannot be joined; first close the session on a private Ray"
                )
            self._users += 1
            return self._pool

    def leave(self) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                with self._stack:
                    pool, self._pool = self._pool, None
                    # Once its owner has left Ray, any call would start another, with Ray's own defaults.
                    if pool and not self._private and _connected():
                        pool.tidy(everything=True)


def _connected() -> bool:
    ray = sys.modules.get("ray")
    return bool(ray and ray.is_initialized())


_CONNECTION = _Connection()


class Site:
    """The Ray that this process has joined already, else the one at `address`, else a private one.

    A private Ray has room for the `workers` of the site that starts it, however few the cores. Ray is imported only by
    `connect`.
    """

    def __init__(self, address: str | None, workers: int) -> None:
        self._address = address
        self._cpus = max(cores(), 2 * workers)
        self._pool: Pool | None = None

    @property
    def embedded(self) -> bool:
        return _CONNECTION.private(self._address)

    def connect(self) -> "Pool":
        """Starting a private Ray changes some of this process's variables for a moment."""
        if self._pool is None:
            self._pool = _CONNECTION.enter(self._address, self._cpus)
        return self._pool

    def close(self) -> None:
        pool, self._pool = self._pool, None
        if pool:
            _CONNECTION.leave()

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
        from reproof.cluster.workers import Cargo

        needs = asked = Needs(*(side.under(tenant) for side in Needs.of(search.contract.resources).sides))
        if self.embedded and all(side.cpus <= cores() for side in asked.sides):
            # On one machine the cores are shared out, so that workers may outnumber them.
            needs = Needs(*(replace(side, cpus=min(side.cpus, self._cpus // (2 * at_once))) for side in asked.sides))
        if self.embedded and not pool.capacity(needs):
            raise StageError("start", _unfit(asked, pool, tenant))
        with closing(Crew(pool, needs, Cargo(tenant, search, locks), check)) as crew:
            try:
                crew.start()
            except Crowded:
                if pool.capacity(needs):
                    raise
                raise StageError("place", f"{_unfit(asked, pool, tenant)}, or add such a node") from None
            crew.grow(at_once)
            crew.gather(30 if at_once > 1 else 0)
            yield crew


def _unfit(needs: Needs, pool: "Pool", tenant: Tenant) -> str:
    could_share = all(0.5 < side.gpus <= 1 for side in needs.sides) and pool.could_hold(replace(needs.together, gpus=1))
    fix = "set `gpus = 0.5` for them to share one GPU" if could_share else "lower `resources`"
    if could_share and tenant.has_whole_gpus:
        fix = "give one side no GPU, since pods take whole ones"
    return f"no node has the {needs.together} that the two sides need ({pool.offer()}); {fix}"


def prepare(tenant: Tenant, resolve: Callable[[Images, str], Lock], check: Check, *, build: bool) -> dict[str, Lock]:
    """Resolve, and perhaps build, the two sides at once."""
    images = tenant.images()

    def one(side: str) -> Lock:
        try:
            lock = resolve(images, side)
            if build:
                images.build(lock)
        except StageError as error:
            raise error.reworded(f"environments.{side}: {error.cause}") from None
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
