"""A dispatcher claims jobs from one queue and runs each in a thread. Several may share a ledger, and a queue."""

import logging
import secrets
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace

from reproof.actors.tenants import Tenant
from reproof.cluster.contexts import Context
from reproof.cluster.ledger import SHARED, Ledger, LedgerError, Presence
from reproof.cluster.rooms import WORKER, Claimed, without_room
from reproof.cluster.settlement import heartbeats, work
from reproof.cluster.sites import Site, cores
from reproof.cluster.stores import Store
from reproof.cluster.tenures import Tenure
from reproof.cluster.trees import Trees
from reproof.core import telemetry
from reproof.core.errors import ReproofError
from reproof.core.progress import Progress

_PRESENCE_SECONDS = 1
_log = logging.getLogger("reproof")


class Dispatcher:
    """`most` is how many jobs may hold workers at once. By default, as many as the cluster has room for."""

    def __init__(self, ledger: Ledger, context: Context, queue: str = SHARED, most: int | None = None) -> None:
        def announce(progress: Progress) -> None:
            self._changed.set()
            context.progress(progress)

        self._ledger, self._queue, self._most = ledger, queue, most
        self._context = replace(context, progress=announce)
        self._running: dict[Tenure, tuple[float, threading.Thread]] = {}
        self._changed = threading.Event()
        self._unsettled: Exception | None = None
        self._recent: deque[str] = deque(maxlen=8)
        """The environments of the last jobs, which are resolved and built here already."""

    def run(self, stop: threading.Event) -> None:
        """Dispatch until `stop` is set, then save every running job and give its lease back."""
        name, due = secrets.token_hex(8), 0.0
        with self._dispatching():
            while not stop.is_set():
                try:
                    if time.monotonic() >= due:
                        self._ledger.report_presence(self._presence(name), 10 * _PRESENCE_SECONDS)
                        due = time.monotonic() + _PRESENCE_SECONDS
                    if self._claim():
                        continue
                    if self._avoided():
                        self._changed.wait(0.1)  # The queue may hold jobs, and then waiting for one returns at once.
                    else:
                        self._ledger.wait_for_work(self._queue, 0.5)
                except LedgerError as error:
                    _log.warning("%s", error)
                    stop.wait(1)

    def drain(self, ended: Callable[[bool], bool]) -> None:
        """Dispatch a queue that no other process serves, until `ended`, which is told whether nothing is running.

        On an error or Ctrl-C, every running job is saved and given back.
        """
        with self._dispatching():
            while True:
                claimed = self._claim()
                if self._unsettled:
                    raise self._unsettled
                if ended(not (claimed or self._running)):
                    return
                if not claimed:
                    self._changed.wait(0.1)

    @contextmanager
    def _dispatching(self) -> Iterator[None]:
        # Before any thread runs, since starting a private Ray changes this process's variables for a moment.
        self._context.site.connect()
        with heartbeats(self._ledger, lambda: list(self._running)):
            try:
                yield
            finally:
                running = dict(self._running)
                for tenure in running:
                    tenure.stopped = True
                for _, thread in running.values():
                    if thread.ident:
                        thread.join()

    def _claim(self) -> bool:
        self._context.site.connect().tidy()
        self._changed.clear()
        if not (lease := self._ledger.claim(self._queue, prefer=self._recent, avoid=self._avoided())):
            return False
        if lease.job.shape.startswith(WORKER):
            self._recent.append(lease.job.affinity)
        tenure = Tenure(self._ledger, lease)
        thread = threading.Thread(target=self._work, args=(tenure,), name=f"job-{lease.campaign}-{lease.index}")
        self._running[tenure] = time.monotonic(), thread
        thread.start()
        return True

    def _presence(self, name: str) -> Presence:
        nodes, running = self._context.site.connect().nodes(), list(self._running)
        import ray

        free = ray.available_resources()
        return Presence(
            dispatcher=name,
            jobs=len(running),
            searching=sum(tenure.lease.job.shape.startswith(WORKER) for tenure in running),
            most=self._most,
            nodes=tuple(node.id for node in nodes),
            cpus=sum(node.resources.get("CPU", 0) for node in nodes),
            gpus=sum(node.resources.get("GPU", 0) for node in nodes),
            free_cpus=free.get("CPU", 0),
            free_gpus=free.get("GPU", 0),
        )

    def _avoided(self) -> set[str]:
        running, now = self._running.copy(), time.monotonic()
        claimed = [Claimed(t.lease.job.shape, t.stage, now - since) for t, (since, _) in running.items()]
        return without_room(claimed, self._most, self._context.site.connect().crowded)

    def _work(self, tenure: Tenure) -> None:
        try:
            work(self._ledger, tenure, self._context)
        except Exception as error:
            # On a server the lease will expire, and the job be tried again.
            self._unsettled = error
            if self._queue == SHARED:
                job = f"job {tenure.lease.index} of campaign {tenure.lease.campaign}"
                _log.error("%s could not be settled: %s", job, error, exc_info=not isinstance(error, ReproofError))
        finally:
            del self._running[tenure]
            self._changed.set()


@contextmanager
def shared_dispatcher(
    ledger: Ledger, store: Store, address: str | None = None, workers: int | None = None
) -> Iterator[Dispatcher]:
    """A server's, on a private Ray or on the one at `address`.

    On a private Ray `workers` is by default half the cores and at least two, so that one long job does not hold up all.
    """
    private = workers or max(2, cores() // 2)
    try:
        with closing(Site(address, private)) as site:
            most = private if site.embedded else workers
            site.connect()
            yield Dispatcher(ledger, Context(site, store, Tenant, Trees(store).load), most=most)
    finally:
        telemetry.flush()
