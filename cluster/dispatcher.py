"""A server's dispatcher: it claims jobs from the shared queue and runs each in a thread. Several may share a ledger."""

import logging
import threading
import time
from collections import deque
from typing import Self

from reproof.actors.tenants import Tenant
from reproof.cluster.handlers import Context
from reproof.cluster.ledger import Ledger, LedgerError
from reproof.cluster.settlement import heartbeats, work
from reproof.cluster.sites import Site, cores
from reproof.cluster.stores import Store
from reproof.cluster.tenures import Tenure
from reproof.cluster.trees import Trees
from reproof.core import telemetry

# A job that has been building this long no longer holds up the others, unless this many are.
SLOW_BUILD_SECONDS, SLOW_BUILDS = 1.0, 4
_BUILDING = ("claimed", "build")
_log = logging.getLogger("reproof")


class Dispatcher:
    """Entering it starts a private Ray, or joins the one at `address`.

    `workers` is the most jobs that it runs at once. By default that is what the cluster has room for; on a private
    Ray, half the cores and at least two, so that one long job does not hold up all.
    """

    def __init__(self, ledger: Ledger, store: Store, address: str | None = None, workers: int | None = None) -> None:
        self._ledger = ledger
        private = workers or max(2, cores() // 2)
        self._site = Site(address, private)
        self._most = private if self._site.embedded else workers
        self._context = Context(self._site, store, Tenant, Trees(store).load, self._wake)
        self._running: dict[Tenure, tuple[float, threading.Thread]] = {}
        self._changed = threading.Event()
        self._recent: deque[str] = deque(maxlen=8)
        """The environments of the last jobs, which are resolved and built here already."""

    def __enter__(self) -> Self:
        try:
            self._site.connect()
        except BaseException:
            self._site.close()
            raise
        return self

    def __exit__(self, *error: object) -> None:
        self._site.close()
        telemetry.flush()

    def run(self, stop: threading.Event) -> None:
        """Dispatch until `stop` is set, then save every running job and give its lease back."""
        with heartbeats(self._ledger, lambda: list(self._running)):
            try:
                while not stop.is_set():
                    self._site.connect().tidy()
                    self._changed.clear()
                    try:
                        self._claim()
                    except LedgerError as error:
                        _log.warning("%s", error)
                        stop.wait(1)
            finally:
                running = dict(self._running)
                for tenure in running:
                    tenure.stopped = True
                for _, thread in running.values():
                    thread.join()

    def _claim(self) -> None:
        if not self._has_room():
            self._changed.wait(0.2)
        elif lease := self._ledger.claim(prefer=self._recent):
            self._recent.append(lease.job.affinity)
            tenure = Tenure(self._ledger, lease)
            thread = threading.Thread(target=self._work, args=(tenure,), name=f"job-{lease.campaign}-{lease.index}")
            self._running[tenure] = time.monotonic(), thread
            thread.start()
        else:
            self._ledger.wait_for_work(seconds=0.5)

    def _has_room(self) -> bool:
        """Jobs are claimed only as workers can be had, so that the ledger's priorities and shares decide the order."""
        running, now = dict(self._running), time.monotonic()
        slow = [t for t, (since, _) in running.items() if t.stage in _BUILDING and now - since > SLOW_BUILD_SECONDS]
        others = [tenure for tenure in running if tenure not in slow]
        if len(slow) >= SLOW_BUILDS or (self._most and len(others) >= self._most):
            return False
        return not any(tenure.stage in _BUILDING for tenure in others) and not self._site.connect().crowded

    def _wake(self, progress: object) -> None:
        self._changed.set()

    def _work(self, tenure: Tenure) -> None:
        try:
            work(self._ledger, tenure, self._context)
        except Exception:
            # The lease will expire, and the job be tried again.
            _log.exception("job %d of campaign %s could not be settled", tenure.lease.index, tenure.lease.campaign)
        finally:
            del self._running[tenure]
            self._changed.set()
