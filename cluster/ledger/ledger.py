"""The ledger's interface. These docstrings are the storage contract; `lua/` holds the steps that keep it."""

import re
import secrets
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

from reproof.cluster.ledger import limits
from reproof.cluster.ledger.connection import Connection
from reproof.cluster.ledger.costs import Allowance, Cost, checked
from reproof.cluster.ledger.exports import Key
from reproof.cluster.ledger.limits import require_identifier, require_short, require_within
from reproof.cluster.ledger.models import (
    SHARED,
    Approval,
    Campaign,
    CampaignState,
    Charge,
    Depth,
    Events,
    Idempotency,
    JobState,
    JobStatus,
    Lease,
    LeaseState,
    Memo,
    Page,
    Presence,
    Project,
    Quote,
    Rate,
    Receipt,
    Record,
    Role,
    Submission,
    Token,
)
from reproof.cluster.ledger.submissions import check_labels, worst_case
from reproof.core.digests import digest_bytes
from reproof.core.errors import InputError

_MAX_POSITION = 2**53


class Ledger:
    """Projects, budgets, campaigns and their queues, in one Redis. Threads may share an instance.

    A method is one round trip and one atomic step, unless it says otherwise. When it returns, its change is on disk;
    when it refuses, it has changed nothing. While Redis is away a call is sent again for `patience` seconds, and takes
    effect once; after that it raises `Unavailable`. Whatever belongs to another project is `NotFound`.

    A lease that this instance claims lasts for `lease_seconds` after each heartbeat.
    """

    def __init__(self, url: str, *, lease_seconds: float = 15, patience: float = 60) -> None:
        self._redis = Connection(url, patience)
        self._lease_ms = round(lease_seconds * 1000)

    def close(self) -> None:
        self._redis.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # The server

    def check(self) -> None:
        """Raise `Unsuitable`, with each cause and its fix, if this Redis is too old or would lose acknowledged work.

        Call it once for a Redis that Reproof did not start. It takes several round trips.
        """
        self._redis.check()
        self._redis.write("ping", bool)

    def ready(self) -> bool:
        """Whether the ledger answers now. It does not wait for Redis to come back."""
        return self._redis.ready()

    # Projects

    def create_project(
        self,
        name: str,
        *,
        grant: Allowance | None = None,
        weight: int = 1,
        requires_approval: bool = False,
        exist_ok: bool = False,
    ) -> Project:
        """A project that exists is a `Conflict`, or with `exist_ok` is returned unchanged. No grant is no limit."""
        require_identifier("project", name)
        grant = grant or Allowance()
        _check_settings(grant, weight)
        settings = {"grant": grant, "weight": weight, "requires_approval": requires_approval}
        return self._redis.write("create_project", Project, project=name, exist_ok=exist_ok, **settings)

    def update_project(
        self,
        name: str,
        *,
        grant: Allowance | None = None,
        weight: int | None = None,
        requires_approval: bool | None = None,
    ) -> Project:
        """Change the settings that are given. A grant below what is spent and reserved is a `Conflict`.

        `requires_approval` applies to later submissions and retries.
        """
        _check_settings(grant, weight)
        settings = {"grant": grant, "weight": weight, "requires_approval": requires_approval}
        return self._redis.write("update_project", Project, project=name, **settings)

    def top_up_project(self, name: str, amount: Cost) -> Project:
        """Add to the grant. A unit with no limit stays so."""
        checked("amount", amount)
        return self._redis.write("top_up_project", Project, project=name, amount=amount)

    def project(self, name: str) -> Project:
        return self._redis.read("project", Project, project=name)

    def projects(self) -> list[Project]:
        return self._redis.read("projects", list[Project])

    # Submitting

    def quote(self, project: str, submission: Submission) -> Quote:
        """What `submit` would reserve, and whether it could. Changes nothing."""
        worst, profile = worst_case(submission), submission.profile and submission.profile.digest
        return self._redis.read("quote", Quote, project=project, worst=worst, cap=submission.cap, profile=profile)

    def submit(self, project: str, submission: Submission, *, submitter: str | None = None) -> Receipt:
        """Reserve the worst case, or the cap where that is less, and enqueue every job; or raise `OverBudget`.

        An idempotency key that the project has used gives that campaign as it is now, if the body digest is the same,
        and `KeyReused` if not. Where the project requires approval and the profile has none, the campaign holds its
        reservation and waits in `awaiting_approval`.
        """
        return self._submit(submission, project=project, submitter=submitter)

    def earlier(self, project: str, idempotency: Idempotency) -> Receipt | None:
        """What `submit` would give or raise for this key, or None if the project has not used it. Changes nothing."""
        return next(iter(self._redis.read("earlier", list[Receipt], project=project, idempotency=idempotency)), None)

    def submit_as(
        self, secret: str, submission: Submission, *, project: str | None = None, rate: Rate | None = None
    ) -> Receipt:
        """`authenticate`, the check for the submitter role (`Forbidden`) and `submit`, all in one round trip.

        `project` is by default the token's own. The server-wide admin has to name one.
        """
        return self._submit(submission, project=project, token=_hashed(secret), rate=rate)

    def _submit(self, submission: Submission, **caller: object) -> Receipt:
        worst = worst_case(submission)
        return self._redis.write("submit", Receipt, submission=submission, worst=worst, **caller)

    def cancel(self, project: str, campaign: str, cause: str | None = None) -> Campaign:
        """End every job that is not running, and tell the others through the heartbeat.

        The campaign is `cancelling` until the last lease ends. One that has ended is returned as it is.
        """
        return self._redis.write("cancel", Campaign, project=project, campaign=campaign, cause=_cut(cause))

    def retry(self, project: str, campaign: str) -> Campaign:
        """Reopen the `failed`, `dead` and `skipped` jobs, with their checkpoints and usage, and fresh attempts.

        A job with `always` that has run after one of them is reopened too, unless one without `always` follows it.
        The rest of their worst case is reserved again, within the cap, or `OverBudget` is raised. A campaign that was
        cancelled or rejected, has no such job, or lacks an approval that is now required, is a `Conflict`.
        """
        return self._redis.write("retry", Campaign, project=project, campaign=campaign)

    def top_up_campaign(self, project: str, campaign: str, amount: Cost) -> Campaign:
        """Raise the cap, reserve the difference (or raise `OverBudget`) and wake the paused jobs that now fit.

        A unit with no cap stays so. A campaign with no cap at all, or one that was stopped, is a `Conflict`.
        """
        checked("amount", amount)
        return self._redis.write("top_up_campaign", Campaign, project=project, campaign=campaign, amount=amount)

    # Dispatching. A step that takes a lease raises `LeaseLost` if the lease is no longer the job's. Every `usage` is
    # cumulative over all the job's attempts: the job is charged the increase, unit by unit, up to what it holds.
    # The step that ended a lease can be repeated, to no effect, until the job is claimed again.

    def claim(self, queue: str = SHARED, *, prefer: Iterable[str] = (), avoid: Iterable[str] = ()) -> Lease | None:
        """Lease the next job, or return None at once.

        The project is the one with the fewest running jobs for its weight. Its job is the oldest of its highest
        priority, or one of that priority whose affinity is in `prefer`, unless the oldest was passed over too often.
        Jobs whose shape, or whose shape's group, is in `avoid` keep their places, and count as if they were not there.
        """
        require_identifier("queue", queue)
        arguments = {"queue": queue, "prefer": list(prefer), "avoid": list(avoid), "lease_ms": self._lease_ms}
        leases, checkpoint = self._redis.exchange("write", "claim", list[Lease], None, arguments)
        return replace(leases[0], checkpoint=checkpoint) if leases else None

    def wait_for_work(self, queue: str = SHARED, seconds: float = 1) -> bool:
        """Block until the queue has a job to claim, which may be at once. False if it had none in that time.

        It is `claim` and `heartbeat` that bring back expired leases and delayed jobs, so keep calling one of them.
        """
        return self._redis.wait_for_stream(f"queue:{queue}:bell", seconds)

    def heartbeat(self, leases: Sequence[Lease]) -> list[LeaseState]:
        """Extend these leases, and give the state of each, in order.

        Like `claim`, it also takes back anyone's expired leases: each costs its job an attempt.
        """
        return self._redis.write("heartbeat", list[LeaseState], leases=list(map(_named, leases)))

    def draw(self, lease: Lease, wanted: Cost) -> Cost:
        """Raise the job's cumulative hold towards `wanted`, as far as the cap and its worst case allow; return it."""
        checked("wanted", wanted)
        return self._redis.write("draw", Cost, lease=_named(lease), wanted=wanted)

    def checkpoint(self, lease: Lease, data: bytes | None, usage: Cost, progress: str | None = None) -> Cost:
        """Store `data` and charge `usage` together, and return the job's total charge.

        None keeps the last checkpoint. `progress` is JSON text for watchers.
        """
        checked("usage", usage)
        require_short("checkpoint", data, limits.MAX_CHECKPOINT_BYTES)
        require_short("progress", progress, limits.MAX_PROGRESS)
        return self._redis.write("checkpoint", Cost, data, lease=_named(lease), usage=usage, progress=progress)

    def note(self, lease: Lease, text: str | None) -> None:
        """Say why the job is waiting. The note outlives a `release`; None, a checkpoint or the job's end clears it."""
        self._redis.write("note", bool, lease=_named(lease), text=_cut(text))

    def finish(
        self, lease: Lease, verdict: str, result: str, evidence: str | None, usage: Cost, memo: str | None = None
    ) -> JobState:
        """End the job as `done`, refund what it did not use, and start the jobs that waited for it.

        `result` is JSON text, and the project comes to own `evidence`. This and the next three return the job's new
        state, which in a cancelled campaign is always `cancelled`; a result is kept even so. With `memo`, the
        project remembers the result and the evidence under that key, in place of any earlier ones.
        """
        require_identifier("verdict", verdict)
        require_short("result", result, limits.MAX_DOCUMENT)
        require_short("evidence", evidence, limits.MAX_WORD)
        require_short("memo", memo, limits.MAX_WORD)
        return self._end("finish", lease, usage, verdict=verdict, result=result, evidence=evidence, memo=memo)

    def recall(self, project: str, memo: str) -> Memo | None:
        """What `finish` left under this key."""
        return next(iter(self._redis.read("recall", list[Memo], project=project, memo=memo)), None)

    def fail(
        self,
        lease: Lease,
        cause: str,
        *,
        retryable: bool,
        usage: Cost | None = None,
        delay: float = 0,
        verdict: str | None = None,
        result: str | None = None,
    ) -> JobState:
        """End the job as `failed`. If `retryable`, queue it after `delay` seconds, or end it as `dead` if this was
        its last attempt. If it ends, it keeps `verdict` and `result` until it is retried."""
        require_identifier("verdict", verdict or "none")
        require_short("result", result, limits.MAX_DOCUMENT)
        report = {"verdict": verdict, "result": result}
        return self._end("fail", lease, usage, cause=_cut(cause), retryable=retryable, delay=delay, **report)

    def release(self, lease: Lease, *, usage: Cost | None = None, delay: float = 0) -> JobState:
        """Give the job back, to be claimed after `delay` seconds. It keeps its place and costs no attempt."""
        return self._end("release", lease, usage, delay=delay)

    def pause(self, lease: Lease, needs: Cost | None = None, *, usage: Cost | None = None) -> JobState:
        """Park the job with its checkpoint, and return its unused hold to the campaign. It costs no attempt.

        It is queued again, already holding `needs`, as soon as the cap has room for that, which may be at once.
        `needs` is cumulative, and by default what the last `draw` wanted. A job that holds that already, or holds its
        whole worst case, has nothing to wait for: that is a `Conflict`.
        """
        checked("needs", needs or Cost())
        return self._end("pause", lease, usage, needs=needs)

    def _end(self, step: str, lease: Lease, usage: Cost | None, delay: float = 0, **arguments: object) -> JobState:
        checked("usage", usage or Cost())
        if not 0 <= delay <= limits.MAX_DELAY_SECONDS:
            raise InputError(f"delay: must be from 0 to {limits.MAX_DELAY_SECONDS:,} seconds, not {delay}")
        return self._redis.write(step, JobState, lease=_named(lease), usage=usage, delay=delay, **arguments)

    def resumable(self, project: str, resume_key: str) -> list[tuple[str, str]]:
        """The id and queue of each unfinished campaign with this key, oldest first. See `PrivateQueue.take_over`."""
        return self._redis.read("resumable", list[tuple[str, str]], project=project, resume_key=resume_key)

    def move(self, project: str, campaign: str, source: str, target: str) -> bool:
        """If the campaign is unfinished and on the queue `source`, take back its leases and put it on `target`."""
        require_identifier("queue", target)
        return self._redis.write("move", bool, project=project, campaign=campaign, source=source, target=target)

    # Reading

    def campaign(self, project: str, campaign: str) -> Campaign:
        return self._redis.read("campaign", Campaign, project=project, campaign=campaign)

    def campaigns(
        self,
        project: str,
        *,
        state: CampaignState | None = None,
        labels: Mapping[str, str] | None = None,
        words: str | None = None,
        kind: str | None = None,
        subject: str | None = None,
        cursor: str | None = None,
        limit: int = 50,
    ) -> Page[Campaign]:
        """Those in `state` that have all of `labels`, are of `kind` and examine the bundle `subject`, newest first.

        Each of `words` must be among the first 32 words of its first 32 jobs' names, in either ASCII case.
        """
        check_labels(labels := labels or {})
        require_short("search", words, limits.MAX_NAME)
        filters = {"state": state, "labels": labels, "words": words, "kind": kind, "subject": subject}
        return self._redis.read("campaigns", Page[Campaign], project=project, **filters, **_paging(cursor, limit))

    def all_campaigns(
        self, project: str, *, state: CampaignState | None = None, labels: Mapping[str, str] | None = None
    ) -> Iterator[Campaign]:
        """As `campaigns`, to the end. It takes a round trip for each page."""
        cursor = None
        while True:
            page = self.campaigns(project, state=state, labels=labels, cursor=cursor, limit=100)
            yield from page.items
            if (cursor := page.cursor) is None:
                return

    def job(self, project: str, campaign: str, index: int) -> JobStatus:
        require_within("job", index, 0, _MAX_POSITION)
        return self._redis.read("job", JobStatus, project=project, campaign=campaign, index=index)

    def jobs(
        self,
        project: str,
        campaign: str,
        *,
        state: JobState | None = None,
        verdict: str | None = None,
        cursor: str | None = None,
        limit: int = 100,
    ) -> Page[JobStatus]:
        """The jobs that match, with their results, in the order of submission."""
        filters = {"state": state, "verdict": verdict, **_paging(cursor, limit)}
        return self._redis.read("jobs", Page[JobStatus], project=project, campaign=campaign, **filters)

    def chosen_jobs(self, project: str, campaign: str, indexes: Sequence[int]) -> list[JobStatus]:
        """These jobs, in this order. It takes a round trip for each page of them."""
        found: list[JobStatus] = []
        while wanted := indexes[len(found) : len(found) + limits.MAX_PAGE]:
            page = self._redis.read("chosen_jobs", Page[JobStatus], project=project, campaign=campaign, indexes=wanted)
            found += page.items
        return found

    def events(
        self, project: str, campaign: str, *, after: int = 0, wait: float = 0, limit: int = limits.MAX_PAGE
    ) -> Events:
        """The events whose id is above `after`. If there is none and more can come, block for up to `wait` seconds.

        Every change of the campaign's state and every end of a job is kept. Of a job's other events, only the latest
        of each type is. The state that a job is submitted in has no event.
        """
        require_within("after", after, 0, _MAX_POSITION)
        require_within("limit", limit, 1, limits.MAX_PAGE)

        def read() -> Events:
            return self._redis.read("events", Events, project=project, campaign=campaign, after=after, limit=limit)

        return self._redis.watch(f"campaign:{campaign}", read, lambda seen: bool(seen.items) or seen.ended, wait)

    def wait(self, project: str, campaign: str, seconds: float) -> Campaign:
        """The campaign, as soon as it has ended or is paused, or else as it is after `seconds`."""
        channel = f"campaign:{campaign}:state"
        return self._redis.watch(channel, lambda: self.campaign(project, campaign), _at_rest, seconds)

    def charges(self, project: str, campaign: str) -> list[Charge]:
        """Every charge, in order. They are recorded apart from the totals, and sum to the campaign's `spent`."""
        return self._redis.read("charges", list[Charge], project=project, campaign=campaign)

    def depths(self) -> list[Depth]:
        """The queued and running jobs of each project on each queue that has some."""
        return self._redis.read("depths", list[Depth])

    def report_presence(self, presence: Presence, seconds: float) -> None:
        """It is listed for so long. It is not written to disk."""
        self._redis.write("report_presence", bool, presence=presence, ms=round(seconds * 1000))

    def presences(self) -> list[Presence]:
        return self._redis.read("presences", list[Presence])

    def own(self, project: str, digests: Iterable[str]) -> None:
        """Record that the project may read these blobs, such as those it uploaded."""
        self._redis.write("own", bool, project=project, digests=list(digests))

    def owns(self, project: str, digest: str) -> bool:
        return not self.unowned(project, [digest])

    def unowned(self, project: str, digests: Iterable[str]) -> list[str]:
        """Those of `digests` that neither `own` nor `finish` has given to the project."""
        return self._redis.read("unowned", list[str], project=project, digests=list(digests))

    # Access

    def create_token(self, project: str | None, role: Role, name: str = "") -> tuple[Token, str]:
        """A token and its secret, of which only a hash is stored. With no project, it is a server-wide admin."""
        if project is None and role != Role.ADMIN:
            raise InputError(f"a {role} token belongs to one project; name it")
        require_short("name", name, limits.MAX_WORD)
        secret = f"reproof_{secrets.token_urlsafe(32)}"
        fields = {"project": project, "role": Role(role), "name": name}
        return self._redis.write("create_token", Token, token=_hashed(secret), **fields), secret

    def bootstrap(self, secret: str) -> Token:
        """Make `secret` a server-wide admin token, and revoke the one that an earlier call made from another secret.

        A secret that was revoked by `revoke_token` stays so, and is a `Conflict`.
        """
        if not secret:
            raise InputError("the admin token is empty; give a long random text")
        return self._redis.write("bootstrap", Token, token=_hashed(secret))

    def authenticate(self, secret: str, rate: Rate | None = None) -> Token:
        """The token, or `Unauthenticated`. With a `rate`, the call is counted and may raise `RateLimited`.

        The count is not written to disk, so the call never waits for a sync of its own.
        """
        return self._redis.write("authenticate", Token, token=_hashed(secret), rate=rate)

    def open_session(self, secret: str, seconds: int, rate: Rate | None = None) -> tuple[Token, str]:
        """`authenticate`, and give a new secret that stands for the token for so long. Only its hash is stored."""
        session = secrets.token_urlsafe(32)
        hashes = {"token": _hashed(secret), "session": _hashed(session)}
        return self._redis.write("open_session", Token, seconds=seconds, rate=rate, **hashes), session

    def resume_session(self, session: str, rate: Rate | None = None) -> Token:
        """As `authenticate` with the token that opened it."""
        return self._redis.write("resume_session", Token, session=_hashed(session), rate=rate)

    def close_session(self, session: str) -> None:
        self._redis.write("close_session", bool, session=_hashed(session))

    def tokens(self, project: str | None) -> list[Token]:
        """The project's tokens, or with None the server-wide ones, oldest first and revoked ones included."""
        return self._redis.read("tokens", list[Token], project=project)

    def revoke_token(self, project: str | None, token_id: str) -> Token:
        return self._redis.write("revoke_token", Token, project=project, id=token_id)

    def approvals(self, project: str, *, cursor: str | None = None, limit: int = 50) -> Page[Approval]:
        """The profiles that campaigns are waiting for, oldest first."""
        return self._redis.read("approvals", Page[Approval], project=project, **_paging(cursor, limit))

    def approval(self, project: str, digest: str) -> Approval:
        """A profile that was submitted while the project required approval."""
        return self._redis.read("approval", Approval, project=project, digest=digest)

    def approve(self, project: str, digest: str, by: str) -> Approval:
        """Start the campaigns that wait for this profile. Later ones with it do not wait."""
        return self._redis.write("approve", Approval, project=project, digest=digest, by=_cut(by))

    def reject(self, project: str, digest: str, by: str, reason: str) -> Approval:
        """End the campaigns that wait for this profile as `rejected`, with a full refund, and withdraw any approval.

        A later submission with the profile asks again.
        """
        return self._redis.write("reject", Approval, project=project, digest=digest, by=_cut(by), reason=_cut(reason))

    # Upkeep

    def is_in_use(self) -> bool:
        """Whether another process has this ledger open. Clients that only watch Redis do not count."""
        return not {"fcall", "xread", "subscribe"}.isdisjoint(self._redis.last_commands())

    def export(self) -> list[Key]:
        """Everything, as it is at one moment. It holds up other calls meanwhile."""
        return [Key(*each) for each in self._redis.exchange("read", "export", bool, None, {})[1]]

    def load(self, commands: Iterable[tuple[bytes | str, ...]]) -> None:
        """Fill an empty ledger from the `commands` of exported keys."""
        self._redis.transact(commands)

    def forget(self, project: str, campaigns: Sequence[str]) -> None:
        """Delete those that have ended, a page in each step. What they spent stays spent."""
        for start in range(0, len(campaigns), limits.MAX_PAGE):
            self._redis.write("forget", bool, project=project, campaigns=campaigns[start : start + limits.MAX_PAGE])

    def disown(self, project: str, digests: Iterable[str], memos: Iterable[str]) -> None:
        """Undo `own` for these digests, and forget these memos."""
        self._redis.write("disown", bool, project=project, digests=list(digests), memos=list(memos))

    # Records. A kind is a word, and may go on after a dot to set some of its records apart.

    def put_record(self, project: str, kind: str, name: str, value: str, *, replace: bool = False) -> None:
        """One that exists is a `Conflict`. With `replace`, one that does not is `NotFound`."""
        self._redis.write("put_record", bool, **_record(project, kind, name, value), replace=replace)

    def record(self, project: str, kind: str, name: str) -> Record:
        return self._redis.read("record", Record, **_record(project, kind, name))

    def records(self, project: str, kind: str, *, cursor: str | None = None, limit: int = 50) -> Page[Record]:
        """Newest first."""
        return self._redis.read("records", Page[Record], **_record(project, kind, ""), **_paging(cursor, limit))

    def drop_record(self, project: str, kind: str, name: str) -> None:
        self._redis.write("drop_record", bool, **_record(project, kind, name))

    def wake_record(self, project: str, kind: str, name: str, first: str, reason: str) -> Record:
        """Have it tended now, or right after the turn that is under way. If there is none, it is made from `first`."""
        return self._redis.write("wake_record", Record, **_record(project, kind, name, first), reason=reason)

    def take_turn(self, seconds: float) -> Record | None:
        """The record that has been due the longest. No other caller gets it for so long."""
        return next(iter(self._redis.write("take_turn", list[Record], ms=round(seconds * 1000))), None)

    def keep_turn(self, turn: Record, value: str, seconds: float) -> None:
        """Store the value, and extend the turn. This and the next raise `LeaseLost` if another has taken it over."""
        self._redis.write("keep_turn", bool, **_turn(turn, value, seconds))

    def end_turn(self, turn: Record, value: str, again_in: float | None) -> None:
        """Store the value. The record is due again after so many seconds, or when it is woken."""
        self._redis.write("end_turn", bool, **_turn(turn, value, again_in))

    # Checking

    def audit(self) -> list[str]:
        """A sentence for each invariant that does not hold; empty for a sound ledger.

        It reads everything in one step, so it is exact under load, and holds up other calls meanwhile.
        """
        return self._redis.read("audit", list[str])


def _hashed(secret: str) -> str:
    return digest_bytes(secret.encode(errors="surrogatepass"))


def _named(lease: Lease) -> dict[str, object]:
    return {"campaign": lease.campaign, "index": lease.index, "fence": lease.fence}


def _record(project: str, kind: str, name: str, value: str = "") -> dict[str, Any]:
    require_identifier("project", project)
    require_identifier("kind", kind)
    require_short("name", name, limits.MAX_WORD)
    require_short("record", value, limits.MAX_DOCUMENT)
    return {"project": project, "kind": kind, "name": name, "value": value}


def _turn(turn: Record, value: str, seconds: float | None) -> dict[str, Any]:
    ms = None if seconds is None else round(seconds * 1000)
    return _record(turn.project, turn.kind, turn.name, value) | {"fence": turn.fence, "ms": ms}


def _cut(text: str | None) -> str | None:
    """A cause is never refused: that would hide the failure that it reports."""
    if text is None:
        return None
    if len(text) > limits.MAX_CAUSE:
        half = limits.MAX_CAUSE // 2
        text = f"{text[:half]}…{text[1 - half :]}"
    return text.encode(errors="replace").decode()


def _check_settings(grant: Allowance | None, weight: int | None) -> None:
    checked("grant", grant or Allowance())
    if weight is not None:
        require_within("weight", weight, 1, limits.MAX_WEIGHT)


def _paging(cursor: str | None, limit: int) -> dict[str, int | None]:
    require_within("limit", limit, 1, limits.MAX_PAGE)
    if cursor is not None and not re.fullmatch("[0-9]{1,14}", cursor):
        raise InputError("cursor: not one that a listing gave; start again without it")
    return {"cursor": None if cursor is None else int(cursor), "limit": limit}


def _at_rest(campaign: Campaign) -> bool:
    return campaign.state.at_rest
