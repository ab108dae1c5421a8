"""The bodies of requests and responses. The client imports this too, so it needs no FastAPI."""

import json
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Annotated, Any, Generic, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from reproof.cluster import ledger
from reproof.cluster.amounts import Amount, Limit
from reproof.cluster.campaign_requests import CampaignRequest, Identifier, JobRequest, SourceRequest, Word
from reproof.cluster.ledger import CampaignState, JobState, Role, limits
from reproof.core.models import Model

__all__ = [
    "Amount",
    "Approval",
    "Campaign",
    "CampaignRequest",
    "CampaignState",
    "Event",
    "FieldError",
    "Job",
    "JobRequest",
    "JobState",
    "Limit",
    "NewToken",
    "Page",
    "Problem",
    "Project",
    "ProjectChange",
    "ProjectRequest",
    "Quote",
    "Rejection",
    "Role",
    "SourceRequest",
    "Token",
    "TokenRequest",
    "Upload",
]

T = TypeVar("T")
Weight = Annotated[int, Field(ge=1, le=limits.MAX_WEIGHT, strict=True)]
Flag = Annotated[bool, Field(strict=True)]


class ProjectRequest(Model):
    name: Identifier
    grant: Limit = Field(default_factory=Limit)
    weight: Weight = 1
    """Its share of the workers, against other projects that have work."""
    requires_approval: Flag = False


class ProjectChange(Model):
    """What is left out stays as it is. A `grant` replaces the whole grant."""

    grant: Limit | None = None
    weight: Weight | None = None
    requires_approval: Flag | None = None


class TokenRequest(Model):
    role: Role
    name: Word = ""


class Rejection(Model):
    reason: Annotated[str, Field(min_length=1, max_length=limits.MAX_NAME)]


class Reply(BaseModel):
    """Unknown keys are ignored, so that a client can read a newer server."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True, defer_build=True, ser_json_inf_nan="strings")


def _time(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def _time_if(seconds: float | None) -> datetime | None:
    return None if seconds is None else _time(seconds)


class Page(Reply, Generic[T]):
    items: list[T]
    cursor: str | None
    """Continues the listing. Only null means the end: a page may be short, or even empty, before that."""


class Campaign(Reply):
    id: str
    project: str
    name: str
    """Its first job's."""
    kind: str
    """Its last job's: `comparison` for a comparison, and `synthesis` for a paper."""
    state: CampaignState
    jobs: int
    states: dict[JobState, int]
    """How many jobs are in each state. As in `verdicts`, a count of zero is left out."""
    verdicts: dict[str, int]
    labels: dict[str, str]
    priority: int
    worst: Amount
    cap: Limit
    reserved: Amount
    spent: Amount
    profile: str | None
    """The digest of the profile, which names its approval."""
    submitter: str | None
    """The id of the token that submitted it."""
    cause: str | None
    """Why it was cancelled or rejected."""
    retries: int
    last_event: int
    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None

    @classmethod
    def of(cls, campaign: ledger.Campaign) -> Self:
        return cls(
            id=campaign.id,
            project=campaign.project,
            name=campaign.name,
            kind=campaign.kind,
            state=campaign.state,
            jobs=campaign.jobs,
            states=campaign.states,
            verdicts=campaign.verdicts,
            labels=campaign.labels,
            priority=campaign.priority,
            worst=Amount.of(campaign.worst),
            cap=Limit.of(campaign.cap),
            reserved=Amount.of(campaign.reserved),
            spent=Amount.of(campaign.spent),
            profile=campaign.profile,
            submitter=campaign.submitter,
            cause=campaign.cause,
            retries=campaign.retries,
            last_event=campaign.last_event,
            created_at=_time(campaign.created_at),
            started_at=_time_if(campaign.started_at),
            ended_at=_time_if(campaign.ended_at),
        )


class Quote(Reply):
    """What a dry run gives."""

    jobs: int
    worst: Amount
    reservation: Amount
    """The worst case, or the cap where that is less."""
    available: Limit
    """What is left of the project's grant."""
    affordable: bool
    needs_approval: bool

    @classmethod
    def of(cls, quote: ledger.Quote, jobs: int) -> Self:
        return cls(
            jobs=jobs,
            worst=Amount.of(quote.worst),
            reservation=Amount.of(quote.reservation),
            available=Limit.of(quote.available),
            affordable=quote.affordable,
            needs_approval=quote.needs_approval,
        )


class Job(Reply):
    index: int
    """Its place in the submission, from 0."""
    kind: str
    name: str
    state: JobState
    verdict: str | None
    result: dict[str, Any] | None
    """What the command of this kind prints with --json. Its `bundle` is a URL."""
    evidence: str | None
    """The bundle's digest."""
    cause: str | None
    """Why the last attempt failed, or why the job was skipped."""
    note: str | None
    """Why it is waiting."""
    progress: dict[str, Any] | None
    failures: int
    worst: Amount
    spent: Amount
    started_at: datetime | None
    ended_at: datetime | None

    @classmethod
    def of(cls, job: ledger.JobStatus, evidence_url: Callable[[str], str]) -> Self:
        result = None if job.result is None else json.loads(job.result)
        if result is not None and job.evidence and "bundle" in result:
            result["bundle"] = evidence_url(job.evidence)
        return cls(
            index=job.index,
            kind=job.kind,
            name=job.name,
            state=job.state,
            verdict=job.verdict,
            result=result,
            evidence=job.evidence,
            cause=job.cause,
            note=job.note,
            progress=None if job.progress is None else json.loads(job.progress),
            failures=job.failures,
            worst=Amount.of(job.worst),
            spent=Amount.of(job.spent),
            started_at=_time_if(job.started_at),
            ended_at=_time_if(job.ended_at),
        )


class Event(Reply):
    """The `data` of a server-sent event. Its `id` and `event` lines repeat `id` and `type`."""

    id: int
    """Grows within a campaign, with gaps."""
    at: datetime
    type: Literal["campaign", "job", "progress", "note"]
    state: str | None = None
    """The new state of the campaign or job."""
    job: int | None = None
    name: str | None = None
    verdict: str | None = None
    text: str | None = None
    """The cause or the note."""
    progress: dict[str, Any] | None = None

    @classmethod
    def of(cls, event: ledger.Event) -> Self:
        progress = json.loads(event.text) if event.type == "progress" and event.text else None
        return cls(
            id=event.id,
            at=_time(event.at),
            type=event.type,
            state=event.state,
            job=event.job,
            name=event.name,
            verdict=event.verdict,
            text=None if event.type == "progress" else event.text,
            progress=progress,
        )


class Upload(Reply):
    digest: str
    """For `source.archive`, or for a replay's `bundle`."""
    files: int
    bytes: int
    """Unpacked."""


class Project(Reply):
    name: str
    grant: Limit
    spent: Amount
    reserved: Amount
    weight: int
    requires_approval: bool

    @classmethod
    def of(cls, project: ledger.Project) -> Self:
        return cls(
            name=project.name,
            grant=Limit.of(project.grant),
            spent=Amount.of(project.spent),
            reserved=Amount.of(project.reserved),
            weight=project.weight,
            requires_approval=project.requires_approval,
        )


class Token(Reply):
    id: str
    name: str
    project: str | None
    """Null for a server-wide admin."""
    role: Role
    created_at: datetime
    revoked_at: datetime | None

    @classmethod
    def of(cls, token: ledger.Token, **more: str) -> Self:
        return cls(
            id=token.id,
            name=token.name,
            project=token.project,
            role=token.role,
            created_at=_time(token.created_at),
            revoked_at=_time_if(token.revoked_at),
            **more,
        )


class NewToken(Token):
    secret: str
    """Shown this once. The server keeps only its hash."""


class Approval(Reply):
    digest: str
    profile: dict[str, Any]
    """The origins of the source, the environments and the limits that are asked for."""
    state: Literal["pending", "approved", "rejected"]
    campaigns: int
    """How many wait for it."""
    requested_at: datetime
    decided_at: datetime | None
    decided_by: str | None
    reason: str | None

    @classmethod
    def of(cls, approval: ledger.Approval) -> Self:
        return cls(
            digest=approval.digest,
            profile=json.loads(approval.document),
            state=approval.state,
            campaigns=approval.campaigns,
            requested_at=_time(approval.requested_at),
            decided_at=_time_if(approval.decided_at),
            decided_by=approval.decided_by,
            reason=approval.reason,
        )


class FieldError(Reply):
    job: int | None = None
    """The job's place in the submission, from 0."""
    line: int | None = None
    """Its line in an NDJSON body, from 1."""
    field: str
    message: str


class Problem(Reply):
    """An error, as application/problem+json (RFC 9457)."""

    type: str
    """`urn:reproof:` and a word such as `over-budget`."""
    title: str
    status: int
    detail: str
    """The whole explanation, for a person. It repeats `errors`."""
    errors: list[FieldError] | None = None
    needed: Amount | None = None
    available: Limit | None = None
    """With `needed`, the amounts of an `over-budget` problem."""
