"""Waiting for campaigns to change. One thread at a time looks for all who wait, so that waiting holds none."""

import asyncio
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from anyio import to_thread

from reproof.api.problems import Refused
from reproof.cluster.ledger import Campaign, Ledger, LedgerError

_PAUSE_SECONDS = 0.025
# However many wait, looking takes at most a tenth of the time.
_PAUSE_PER_SECOND_OF_LOOKING = 9

_Key = tuple[str, str]


class Watch:
    def __init__(self, ledger: Ledger, most: int, stopping: threading.Event) -> None:
        self._ledger, self._most, self._stopping = ledger, most, stopping
        self._places: Counter[str] = Counter()
        self._waiting: defaultdict[_Key, dict[asyncio.Future[Campaign], Callable[[Campaign], bool]]] = defaultdict(dict)
        self._looking: asyncio.Task[None] | None = None

    @contextmanager
    def place(self, project: str, *, needed: bool = True) -> Iterator[None]:
        """Held by a call for as long as it waits or streams."""
        if needed and self._places[project] >= self._most:
            detail = f"project {project} has {self._most:,} waiting calls and streams open; close some"
            raise Refused(429, "too-many-watchers", detail, {"Retry-After": "1"})
        self._places[project] += needed
        try:
            yield
        finally:
            self._places[project] -= needed

    async def until(self, project: str, campaign: str, enough: Callable[[Campaign], bool], seconds: float) -> bool:
        """Whether the campaign came to be so within that time, and before the server began to stop."""
        key, seen = (project, campaign), asyncio.get_running_loop().create_future()
        self._waiting[key][seen] = enough
        if self._looking is None or self._looking.done():
            self._looking = asyncio.create_task(self._keep_looking())
        try:
            await asyncio.wait([seen], timeout=seconds)
            return seen.done() and not seen.cancelled()
        finally:
            del self._waiting[key][seen]
            if not self._waiting[key]:
                del self._waiting[key]

    async def _keep_looking(self) -> None:
        while self._waiting:
            found, took = await to_thread.run_sync(self._look, list(self._waiting))
            for key, waiters in self._waiting.items():
                for seen, enough in waiters.items():
                    if self._stopping.is_set():
                        seen.cancel()
                    elif key in found and not seen.done() and enough(found[key]):
                        seen.set_result(found[key])
            await asyncio.sleep(max(_PAUSE_SECONDS, took * _PAUSE_PER_SECOND_OF_LOOKING))

    def _look(self, keys: list[_Key]) -> tuple[dict[_Key, Campaign], float]:
        found, began = {}, time.thread_time()
        with suppress(LedgerError):  # Waiting outlasts a restart of Redis.
            for key in keys:
                found[key] = self._ledger.campaign(*key)
        return found, time.thread_time() - began
