"""Bring each request's review, comment and status into line with how the service says that the request stands.

A webhook only wakes a request. One process at a time then has a turn with it, and writes only about its newest commit.
That is why an older review cannot overwrite a newer comment, however many processes there are and whenever they die.
"""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from reproof.cluster.connections import posts
from reproof.cluster.connections.forges import CALL_SECONDS, Busy, Denied, Forge, Standing
from reproof.cluster.connections.records import (
    AGAIN,
    CONNECTION,
    REQUEST,
    StoredConnection,
    Tending,
    stored,
    unfinished,
)
from reproof.cluster.connections.registry import require_allowed
from reproof.cluster.connections.sealing import Locked
from reproof.cluster.jobs import to_ledger
from reproof.cluster.ledger import (
    Allowance,
    Campaign,
    CampaignState,
    Conflict,
    Cost,
    Idempotency,
    LeaseLost,
    Ledger,
    NotFound,
    OverBudget,
    Record,
    Submission,
)
from reproof.cluster.profiles import ProfileBuilder
from reproof.cluster.reviews import folders
from reproof.cluster.reviews.intake import add_to_profile
from reproof.cluster.reviews.jobs import ReviewJob, Snapshot
from reproof.cluster.settings import Settings
from reproof.cluster.stores import Store
from reproof.core.digests import digest_json
from reproof.core.errors import InputError

THREADS = 4
# A turn is extended before each call, and outlasts the slowest.
TURN_SECONDS = 6 * CALL_SECONDS
# A service may send its webhook before its API shows the change. These figures are arbitrary.
SECOND_LOOK_SECONDS = 20
_SOONEST, _LATEST, _MOST_FAILURES = 1, 30, 12
_log = logging.getLogger("reproof")


class Follower:
    """Threads may share it. They call a service for one connection one after another, as GitHub asks."""

    def __init__(self, ledger: Ledger, store: Store, settings: Settings) -> None:
        self.ledger, self.store, self.settings = ledger, store, settings
        self._forges: dict[str, tuple[Forge, threading.Lock]] = {}

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                if not self.take_turn():
                    stop.wait(_SOONEST)
            except Exception as error:
                # The turn runs out, and the request is then tended again.
                _log.warning("a request could not be tended: %s: %s", type(error).__name__, error)
                stop.wait(_SOONEST)

    def take_turn(self) -> bool:
        """Whether a request was due."""
        if not (record := self.ledger.take_turn(TURN_SECONDS)):
            return False
        tending = Tending.model_validate_json(record.value)
        if record.reasons:
            tending.looks, tending.failures = [0, time.time() + SECOND_LOOK_SECONDS], 0
            tending.posted = {what: sent for what, sent in tending.posted.items() if what not in tending.refused}
            tending.again |= AGAIN in record.reasons
        with suppress(LeaseLost):
            again_in = self._tend(record, tending)
            self.ledger.end_turn(record, tending.model_dump_json(), again_in)
        return True

    def _tend(self, record: Record, tending: Tending) -> float | None:
        try:
            connection = stored(self.ledger, record.project, tending.connection)
        except NotFound:
            return None
        if connection.requests != record.kind:
            return None
        forge, lock = self._forges.setdefault(connection.id, (connection.forge(), threading.Lock()))
        if not lock.acquire(blocking=False):
            return _SOONEST / 2
        try:
            return _Turn(self, record, tending, connection, forge).tend()
        finally:
            lock.release()


class _Turn:
    def __init__(
        self, follower: Follower, record: Record, tending: Tending, connection: StoredConnection, forge: Forge
    ) -> None:
        self._ledger, self._store, self._settings = follower.ledger, follower.store, follower.settings
        self._record, self._project, self._tending = record, record.project, tending
        self._connection, self._forge = connection, forge
        self._labels = {CONNECTION: tending.connection, REQUEST: str(tending.shown.number)}
        self._shortage: str | None = None
        forge.before = self._before_call

    def _keep(self) -> None:
        self._ledger.keep_turn(self._record, self._tending.model_dump_json(), TURN_SECONDS)

    def _before_call(self) -> None:
        try:
            require_allowed(self._forge.base, self._settings)
        except InputError as error:  # A name may fail to resolve for a while.
            raise Busy(str(error)) from None
        self._keep()

    def _show(self, **fields: Any) -> None:
        shown = self._tending.shown
        if shown.model_copy(update=fields) != shown:
            self._tending.shown = shown.model_copy(update=fields | {"updated_at": datetime.now(UTC)})

    def tend(self) -> float | None:
        """The seconds until it is due again."""
        tending, failure = self._tending, None
        try:
            self._forge.token = self._connection.secret("token")
            # While the request cannot be read, a result may be that of an older commit, and so is not told.
            if tending.looks and tending.looks[0] <= time.time():
                self._look()
            if post := self._steer():
                self._tell("comment", post.comment, lambda: self._comment(post))
                self._tell("status", [tending.shown.head, post.standing, post.description], lambda: self._status(post))
        except (Busy, Denied, Locked) as error:
            failure = error
        problems = [self._shortage, str(failure or ""), *tending.refused.values()]
        self._show(problem="; ".join(filter(None, problems)) or None)
        tending.failures = tending.failures + 1 if failure else 0
        return self._pause(failure)

    def _pause(self, failure: Busy | Denied | Locked | None) -> float | None:
        tending, shown = self._tending, self._tending.shown
        if isinstance(failure, Busy) and failure.seconds is not None:
            tending.failures = 0
            return failure.seconds
        if failure:
            # A token may be replaced, or a service come back. This goes on for over two hours.
            return 2.0**tending.failures if tending.failures <= _MOST_FAILURES else None
        waits = [max(0.0, tending.looks[0] - time.time())] if tending.looks else []
        if shown.state and not shown.state.ended:
            waits.append(min(_LATEST, max(_SOONEST, (time.time() - shown.updated_at.timestamp()) / 20)))
        return min(waits, default=None)

    def _tell(self, what: str, content: object, send: Callable[[], None]) -> None:
        tending = self._tending
        if tending.posted.get(what) != (digest := digest_json(content)):
            # If the answer is lost, the service may hold either the last one or this.
            tending.posted.pop(what, None)
            tending.refused.pop(what, None)
            try:
                send()
            except Denied as error:
                tending.refused[what] = f"the {what} was refused: {error}"
            tending.posted[what] = digest

    def _look(self) -> None:
        tending, shown = self._tending, self._tending.shown
        pull = self._forge.pull(shown.number)
        campaign = self._campaign()
        is_over = not campaign or campaign.state.ended or campaign.state == CampaignState.CANCELLING
        is_reopened = not shown.open and not (campaign and campaign.state == CampaignState.DONE)
        is_new = (pull.base, pull.head) != (shown.base, shown.head)
        if pull.open and (is_new or (is_over and (tending.again or is_reopened))):
            tending.round += 1
            self._show(campaign=None, state=None, approval=None, verdict=None, summary=None)
            self._show(base=pull.base, head=pull.head, from_fork=pull.from_fork)
        self._show(title=pull.title[:256], open=pull.open)
        if tending.again:
            tending.posted = {}
        tending.again, tending.looks = False, [at for at in tending.looks if at > time.time()]
        self._keep()

    def _campaign(self) -> Campaign | None:
        with suppress(NotFound):  # It may have been pruned.
            return self._ledger.campaign(self._project, self._tending.shown.campaign or "none")
        return None

    def _steer(self) -> posts.Post | None:
        """Have the newest commit's campaign run, and no other. Gives what there is to tell of it."""
        shown = self._tending.shown
        if shown.open and shown.head and not shown.campaign:
            self._show(campaign=self._submit().id)
            # Also one that a process submitted just before it died.
            for other in set(unfinished(self._ledger, self._project, self._labels)) - {self._tending.shown.campaign}:
                self._ledger.cancel(self._project, other, "a newer commit has taken its place")
        if not (campaign := self._campaign()):
            return None
        if not shown.open:
            campaign = self._ledger.cancel(self._project, campaign.id, "the request was closed")
        campaign = self._funded(campaign)
        is_waiting = campaign.state == CampaignState.AWAITING_APPROVAL
        job, review = self._ledger.job(self._project, campaign.id, 0), None
        if campaign.state == CampaignState.DONE and job.evidence:
            with suppress(FileNotFoundError), self._store.local(self._project, job.evidence) as path:
                review, _ = folders.read(path)
        cause = campaign.cause or (job.cause if campaign.state.ended else None)
        self._show(state=campaign.state, approval=campaign.profile if is_waiting else None, verdict=job.verdict)
        self._show(summary=review.summary[:2000] if review else cause)
        return posts.post_for(self._project, self._tending.connection, self._tending.shown, review)

    def _submit(self) -> Campaign:
        tending, shown, settings = self._tending, self._tending.shown, self._connection.shown.review
        job = ReviewJob(
            name=self._forge.name_of(shown.number)[-200:],
            old=Snapshot(commit=shown.base or ""),
            new=Snapshot(commit=shown.head or ""),
            connection=tending.connection,
            settings=settings,
        )
        origin = {"request": shown.url, "from_fork": shown.from_fork, "base": shown.base, "head": shown.head}
        add_to_profile(origin, settings, profile := ProfileBuilder())
        key = digest_json([self._connection.id, shown.number, tending.round])
        submission = Submission(
            [to_ledger(job)],
            self._labels,
            # Anyone can open a request, and must not tie up the project's budget while it waits for approval.
            cap=Allowance(0, 0, 0),
            idempotency=Idempotency(key, key),
            profile=profile.profile(),
            needs_approval=shown.from_fork,
        )
        return self._ledger.submit(self._project, submission).campaign

    def _funded(self, campaign: Campaign) -> Campaign:
        lacking = Cost(*(max(0, worst - (cap or 0)) for worst, cap in zip(campaign.worst, campaign.cap, strict=True)))
        if any(lacking) and campaign.state in (CampaignState.QUEUED, CampaignState.RUNNING, CampaignState.PAUSED):
            try:
                return self._ledger.top_up_campaign(self._project, campaign.id, lacking)
            except OverBudget as error:
                self._shortage = f"the review cannot start: {error}"
            except Conflict:
                pass  # It has just been cancelled.
        return campaign

    def _comment(self, post: posts.Post) -> None:
        tending, number = self._tending, self._tending.shown.number
        if tending.comment is not None:
            try:
                self._forge.write_comment(number, tending.comment, post.comment)
            except Denied as error:
                # It was deleted, or the token is now another user's.
                if error.status not in (403, 404):
                    raise
                tending.comment = None
        if tending.comment is None and post.is_news:
            # An earlier turn may have written one, and died before it could note that.
            start = posts.marker(self._project, tending.connection)
            found = self._forge.find_comment(number, self._connection.user, start)
            tending.comment = self._forge.write_comment(number, found, post.comment)

    def _status(self, post: posts.Post) -> None:
        tending, shown = self._tending, self._tending.shown

        def tell(commit: str, standing: Standing, text: str) -> None:
            self._forge.set_status(
                shown.number, commit, shown.from_fork, f"reproof/{tending.connection}", standing, text
            )

        if tending.pending_on and tending.pending_on != shown.head:
            with suppress(Denied):  # A forced push may have taken that commit away.
                tell(tending.pending_on, "cancelled", "A newer commit has taken its place.")
            tending.pending_on = None
        tell(shown.head or "", post.standing, post.description)
        tending.pending_on = shown.head if post.standing in ("pending", "running") else None
