"""What goes into the ledger and what comes out. Times are seconds since 1970, by Redis's clock."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Generic, Literal, TypeVar

from reproof.cluster.ledger.costs import Allowance, Cost
from reproof.core.errors import InputError

T = TypeVar("T")

SHARED = "shared"
"""The queue that servers claim from."""


class JobState(StrEnum):
    BLOCKED = "blocked"
    """Waits for other jobs, or for its campaign's approval."""
    QUEUED = "queued"
    RUNNING = "running"
    PAUSED = "paused"
    """Waits for room under its campaign's cap."""
    DONE = "done"
    FAILED = "failed"
    DEAD = "dead"
    """Out of attempts. `cause` says how the last one ended."""
    SKIPPED = "skipped"
    """A job that it depends on did not end as `done`."""
    CANCELLED = "cancelled"

    @property
    def ended(self) -> bool:
        return self in ("done", "failed", "dead", "skipped", "cancelled")


class CampaignState(StrEnum):
    AWAITING_APPROVAL = "awaiting_approval"
    QUEUED = "queued"
    """No job has been claimed yet."""
    RUNNING = "running"
    PAUSED = "paused"
    """Nothing can run until the cap is raised."""
    CANCELLING = "cancelling"
    DONE = "done"
    """Every job is `done`, whatever its verdict."""
    FAILED = "failed"
    """Every job has ended, and some are `failed` or `dead`."""
    CANCELLED = "cancelled"
    REJECTED = "rejected"

    @property
    def ended(self) -> bool:
        return self in ("done", "failed", "cancelled", "rejected")

    @property
    def at_rest(self) -> bool:
        """Whoever waits for the campaign is answered."""
        return self.ended or self == "paused"


class LeaseState(StrEnum):
    ALIVE = "alive"
    CANCELLED = "cancelled"
    """Stop, and end the lease with the last usage. It stays valid until then."""
    LOST = "lost"
    """Stop. Nothing more is accepted under this lease."""


class Role(StrEnum):
    VIEWER = "viewer"
    SUBMITTER = "submitter"
    APPROVER = "approver"
    ADMIN = "admin"


@dataclass(frozen=True, slots=True)
class Job:
    kind: str
    name: str
    spec: str
    """Opaque JSON text. Only a claim returns it."""
    worst: Cost
    """The most that the job can be charged, over all its attempts."""
    affinity: str = ""
    """Jobs with the same key can reuse warm actors."""
    after: tuple[int, ...] = ()
    """The positions, in the submission, of the jobs that must end first."""
    always: bool = False
    """Run even if one of those did not end as `done`. Otherwise the job is then skipped."""
    max_attempts: int = 5
    shape: str = ""
    """What it needs room for, as `group/detail`. A claim can pass over the shapes that there is no room for."""


@dataclass(frozen=True, slots=True)
class Profile:
    digest: str
    document: str
    """JSON text, for the approver to read."""


@dataclass(frozen=True, slots=True)
class Idempotency:
    key: str
    body_digest: str


@dataclass(frozen=True, slots=True)
class Submission:
    jobs: Sequence[Job]
    labels: Mapping[str, str] = field(default_factory=dict)
    priority: int = 0
    """Within the project, higher goes first."""
    cap: Allowance = field(default_factory=Allowance)
    """The most that the whole campaign may spend. In a unit that is None, the worst case is reserved."""
    idempotency: Idempotency | None = None
    profile: Profile | None = None
    queue: str = SHARED
    resume_key: str | None = None
    """Lets `PrivateQueue.take_over` find the campaign until it ends."""
    trace: Mapping[str, str] = field(default_factory=dict)
    """The trace context, which every lease carries."""
    needs_approval: bool = False
    """Its profile must be approved even if the project does not require that."""
    subjects: Sequence[str] = ()
    """The digests of the bundles that its jobs examine, by which a listing can find it."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Quote:
    worst: Cost
    reservation: Cost
    """The worst case, or the cap where that is less."""
    available: Allowance = field(default_factory=Allowance)
    """What is left of the project's grant."""
    affordable: bool
    needs_approval: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class Campaign:
    id: str
    project: str
    name: str = ""
    """Its first job's."""
    kind: str = ""
    """Its last job's, which gathers the others if any does."""
    state: CampaignState
    jobs: int
    states: dict[JobState, int] = field(default_factory=dict)
    """How many jobs are in each state. As in `verdicts`, a count of zero is left out."""
    verdicts: dict[str, int] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)
    priority: int
    queue: str
    worst: Cost
    cap: Allowance = field(default_factory=Allowance)
    reserved: Cost
    spent: Cost
    profile: str | None = None
    """The profile's digest."""
    submitter: str | None = None
    """The id of the token that submitted it."""
    cause: str | None = None
    """Why it was cancelled or rejected."""
    retries: int = 0
    last_event: int
    created_at: float
    started_at: float | None = None
    ended_at: float | None = None


@dataclass(frozen=True, slots=True)
class Receipt:
    campaign: Campaign
    created: bool
    """False when the idempotency key named an earlier campaign."""


@dataclass(frozen=True, slots=True, kw_only=True)
class JobStatus:
    index: int
    kind: str
    name: str
    state: JobState
    after: tuple[int, ...] = ()
    worst: Cost
    spent: Cost
    failures: int
    """Attempts that failed or whose lease expired, since submission or the last `retry`."""
    verdict: str | None = None
    result: str | None = None
    """JSON text."""
    evidence: str | None = None
    cause: str | None = None
    """Why the last attempt failed, or why the job was skipped."""
    note: str | None = None
    """Why it is waiting."""
    progress: str | None = None
    """JSON text, from the last checkpoint. Dropped when the job ends."""
    started_at: float | None = None
    ended_at: float | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Lease:
    project: str
    campaign: str
    index: int
    fence: int
    """Grows with every claim of this job. Only the latest is accepted."""
    attempt: int
    """One more than the job's failures."""
    job: Job
    checkpoint: bytes | None = field(default=None, repr=False)
    usage: Cost
    """What the job has been charged so far. Cumulative usage counts on from here."""
    held: Cost
    """The cumulative usage that can be charged without a `draw`. With no cap, it is the job's worst case."""
    trace: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True, kw_only=True)
class Memo:
    """How the last job ended that was finished under some key."""

    campaign: str
    result: str
    evidence: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Record:
    """A small document of a project."""

    project: str
    kind: str
    name: str
    value: str = field(repr=False)
    """Opaque JSON text."""
    fence: int = 0
    """Names the turn in which it is being tended."""
    reasons: tuple[str, ...] = ()
    """Why it was woken since the last turn that ended."""


@dataclass(frozen=True, slots=True)
class Charge:
    job: int
    fence: int
    amount: Cost


@dataclass(frozen=True, slots=True, kw_only=True)
class Event:
    id: int
    """Grows within a campaign, with gaps."""
    at: float
    type: Literal["campaign", "job", "progress", "note"]
    state: str | None = None
    """The new state of the campaign or job."""
    job: int | None = None
    name: str | None = None
    verdict: str | None = None
    text: str | None = None
    """The cause, the note, or the progress as JSON."""


@dataclass(frozen=True, slots=True)
class Events:
    items: list[Event]
    ended: bool
    """The campaign has ended, and no event follows these."""


@dataclass(frozen=True, slots=True)
class Page(Generic[T]):
    items: list[T]
    cursor: str | None = None
    """Continues the listing. Only None means the end: a page may be short, or even empty, before that."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Project:
    name: str
    grant: Allowance = field(default_factory=Allowance)
    spent: Cost
    reserved: Cost
    weight: int
    requires_approval: bool


@dataclass(frozen=True, slots=True)
class Depth:
    queue: str
    project: str
    queued: int
    running: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Presence:
    """A dispatcher, and the Ray that it is on."""

    dispatcher: str
    jobs: int
    searching: int
    """Those of its jobs that hold workers, or are about to."""
    most: int | None = None
    """The limit on those, if it has one."""
    nodes: tuple[str, ...]
    cpus: float
    gpus: float
    free_cpus: float
    free_gpus: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Approval:
    digest: str
    document: str
    state: Literal["pending", "approved", "rejected"]
    campaigns: int
    """How many wait for it."""
    requested_at: float
    decided_at: float | None = None
    decided_by: str | None = None
    reason: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Token:
    id: str
    """Public: names the token in listings and for revocation."""
    name: str
    project: str | None = None
    """None for the server-wide admin."""
    role: Role
    created_at: float
    revoked_at: float | None = None

    def may(self, role: Role, project: str | None) -> bool:
        """Every role may view and an admin may do all, but a submitter cannot approve, nor an approver submit.

        A `project` of None asks about the whole server.
        """
        return self.project in (None, project) and (role == Role.VIEWER or self.role in (role, Role.ADMIN))


@dataclass(frozen=True, slots=True)
class Rate:
    """Requests for each token, over all the processes that share the ledger."""

    per_second: float
    burst: int

    def __post_init__(self) -> None:
        if not (self.per_second >= 0.001 and 1 <= self.burst <= 10**9):
            raise InputError("rate: needs at least 0.001 requests a second, and a burst from 1 to a billion")
