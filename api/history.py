"""The campaigns of local commands, through the same calls and models as a server's."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from typing import Self

from reproof.api.models import Campaign, CampaignState, Event, Job
from reproof.api.refusals import NotFound
from reproof.cluster import ledger
from reproof.cluster.ledger import Ledger, PrivateQueue
from reproof.cluster.redis_server import embedded_redis
from reproof.cluster.sessions import PROJECT
from reproof.cluster.stores import local_store
from reproof.core.home import home, made_home

INTERRUPTED = "its command was interrupted; run that again to resume it"


class LocalHistory:
    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._ledger = stack.enter_context(Ledger(stack.enter_context(embedded_redis(made_home()))))
            self._ledger.create_project(PROJECT, exist_ok=True)
            self._queue = stack.enter_context(PrivateQueue(self._ledger, home() / "queues"))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def status(self, campaign: str) -> Campaign:
        return self._shown(self._find(campaign))

    def campaigns(
        self, *, state: CampaignState | None = None, labels: Mapping[str, str] | None = None
    ) -> Iterator[Campaign]:
        return map(self._shown, self._ledger.all_campaigns(PROJECT, state=state, labels=labels))

    def jobs(self, campaign: str) -> Iterator[Job]:
        for index in range(self._find(campaign).jobs):
            job = self._ledger.job(PROJECT, campaign, index)
            yield Job.of(job, lambda digest: str(local_store().path(PROJECT, digest)))

    def events(self, campaign: str) -> Iterator[Event]:
        """Until the campaign has ended, or its command has."""
        after, wait = 0, 0
        while True:
            interrupted = self._interrupted(self._find(campaign))
            events = self._ledger.events(PROJECT, campaign, after=after, wait=wait)
            yield from map(Event.of, events.items)
            if events.ended or (interrupted and not events.items):
                return
            after, wait = max([after, *(event.id for event in events.items)]), 0 if interrupted else 1

    def cancel(self, campaign: str) -> Campaign:
        if self._interrupted(found := self._find(campaign)):
            # No process is left to give its lease back.
            self._ledger.move(PROJECT, campaign, found.queue, self._queue.name)
        return Campaign.of(self._ledger.cancel(PROJECT, campaign))

    def _find(self, campaign: str) -> ledger.Campaign:
        try:
            return self._ledger.campaign(PROJECT, campaign)
        except ledger.NotFound:
            fix = "see `reproof list`, or set REPROOF_URL if it is on a server"
            raise NotFound(f"there is no local campaign {campaign[:80]!r}; {fix}") from None

    def _interrupted(self, campaign: ledger.Campaign) -> bool:
        return not campaign.state.ended and self._queue.abandoned(campaign.queue)

    def _shown(self, campaign: ledger.Campaign) -> Campaign:
        shown = Campaign.of(campaign)
        return shown.model_copy(update={"cause": INTERRUPTED}) if self._interrupted(campaign) else shown
