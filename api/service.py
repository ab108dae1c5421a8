"""What the routes work with."""

import threading
from collections.abc import Callable
from typing import TypeVar

from anyio import CapacityLimiter, to_thread
from starlette.requests import HTTPConnection

from reproof.api.problems import Refused
from reproof.api.watching import Watch
from reproof.cluster.assistant.desks import Desk
from reproof.cluster.ledger import Ledger, Token
from reproof.cluster.ledger.pipelines import Pipeline
from reproof.cluster.repeats import Repeats
from reproof.cluster.settings import Settings
from reproof.cluster.stores import Store
from reproof.cluster.submissions import Intake
from reproof.cluster.trees import Trees
from reproof.cluster.uploads import Uploads

T = TypeVar("T")

_SLOW_THREADS, _SLOW_THREADS_OF_A_PROJECT = 8, 2


class Service:
    """`refusal` is why no work is accepted, if none is. Setting `stopping` ends waiting calls, streams and fetches."""

    def __init__(
        self,
        ledger: Ledger,
        redis_url: str,
        store: Store,
        settings: Settings,
        stopping: threading.Event,
        refusal: str | None,
    ) -> None:
        self.ledger, self.settings, self.stopping, self.refusal = ledger, settings, stopping, refusal
        self.store = store
        self.uploads = Uploads(ledger, store, settings, stopping)
        self.intake = Intake(self.uploads, Trees(store), settings, store)
        self.desk = Desk(ledger, self.intake, stopping)
        self.repeats = Repeats()
        self.pipeline = Pipeline(ledger, redis_url)
        self.watch = Watch(ledger, settings.max_watchers, stopping)
        self.seen: dict[str, Token] = {}
        """Tokens that were valid when last used, by the digest of their secret. This alone never lets anyone in."""
        self._slow = CapacityLimiter(_SLOW_THREADS)
        self._turns: dict[str, CapacityLimiter] = {}

    def require_isolation(self) -> None:
        if self.refusal:
            raise Refused(403, "no-isolation", f"this server accepts no work, since {self.refusal}")

    async def slowly(self, project: str, work: Callable[[], T]) -> T:
        """Do what may take seconds, in threads that quick calls do not need and one project cannot fill."""
        async with self._turns.setdefault(project, CapacityLimiter(_SLOW_THREADS_OF_A_PROJECT)):
            return await to_thread.run_sync(work, limiter=self._slow)


def service_of(request: HTTPConnection) -> Service:
    service: Service = request.app.state.service
    return service
