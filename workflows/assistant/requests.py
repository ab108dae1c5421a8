"""What the assistant is asked. A request holds its material, and names no path or address."""

from typing import Annotated, Literal, Self

from pydantic import Field, StrictBool, model_validator

from reproof.audit.repos.results import RepoFinding
from reproof.audit.runs.results import RunAudit
from reproof.core.digests import digest_bytes, digest_json
from reproof.core.fields import WHOLE
from reproof.core.models import Model
from reproof.core.programs import Digest, InnerPath
from reproof.papers.fields import Identifier
from reproof.papers.loading import parse_plan
from reproof.workflows.assistant.notes import Task
from reproof.workflows.investigation.results import Investigation

MAX_FILES, MAX_FINDINGS, MAX_TEXT = 5000, 200, 8 << 20
NOT_CHOSEN = (
    "the project has not chosen to send source to a model; its admin can, with `reproof assistant policy --send-source`"
)
_Words = Annotated[str, Field(max_length=10_000)]
# The fields that a task needs, and those that it may have too.
_MATERIAL: dict[Task, tuple[set[str], set[str]]] = {
    "explain": ({"bundle"}, {"witness", "investigation"}),
    "audit": ({"audit"}, set()),
    "claims": ({"files"}, set()),
    "review": ({"plan"}, {"plan_format", "files"}),
    "repository": ({"files"}, {"findings"}),
    "unblock": ({"files", "blockers"}, set()),
}


class PolicyChange(Model):
    """What is left out stays as it is."""

    send_source: StrictBool | None = None
    """Whether a request may ask for source to be sent."""
    tokens: Annotated[int, Field(ge=0, le=10**15), WHOLE] | None = None
    """The project's whole grant, what it has used included."""


class Blocker(Model):
    task: Identifier
    reason: _Words
    log: _Words = ""
    """The end of what the last attempt printed."""


class NoteRequest(Model):
    task: Task
    question: Annotated[str, Field(min_length=1, max_length=2000)] | None = None
    """It is sent as it is written."""
    send_source: StrictBool = False
    """Let the model read code, names and text. Only `explain` and `audit` work without."""
    tokens: Annotated[int, Field(ge=1, le=10**9), WHOLE] | None = None
    """The most that this note may use. It cannot raise REPROOF_ASSISTANT_TOKENS."""

    bundle: Digest | None = None
    witness: Annotated[int, Field(ge=1), WHOLE] | None = None
    """By default the investigation's, or else the first."""
    investigation: Investigation | None = None
    """The result of an `investigate` job on that witness. Without it, one is run first."""
    audit: RunAudit | None = None
    plan: Annotated[str, Field(max_length=200_000)] | None = None
    plan_format: Literal["yaml", "toml", "json"] | None = None
    """By default YAML."""
    files: Annotated[dict[InnerPath, str], Field(max_length=MAX_FILES)] | None = None
    """Texts by path: a paper, or a repository."""
    findings: Annotated[tuple[RepoFinding, ...], Field(max_length=MAX_FINDINGS)] | None = None
    """Those that the repository's audit has made already."""
    blockers: Annotated[tuple[Blocker, ...], Field(max_length=50)] | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        needed, optional = _MATERIAL[self.task]
        given = {name for name, value in self if value is not None} - {"task", "question", "send_source", "tokens"}
        if missing := sorted(name for name in needed if not getattr(self, name)):
            raise ValueError(f"the task {self.task} needs `{missing[0]}`; add it")
        if extra := sorted(given - needed - optional):
            raise ValueError(f"the task {self.task} takes no `{extra[0]}`; remove it")
        if self.task not in ("explain", "audit") and not self.send_source:
            raise ValueError(f"for the task {self.task} the model must read text; allow that with `send_source`")
        if sum(map(len, (self.files or {}).values())) > MAX_TEXT:
            raise ValueError(f"`files` hold more than {MAX_TEXT >> 20} MiB of text; send fewer")
        if self.investigation and self.investigation.digest != self.bundle:
            raise ValueError("the investigation is of another bundle; give this bundle's, or none")
        return self

    @property
    def about(self) -> str:
        """Raises InputError if the plan is wrong."""
        if self.plan:
            return parse_plan(self.plan, self.plan_format or "yaml", "plan").digest
        return self.bundle or (digest_of_audit(self.audit) if self.audit else digest_json(self.files))


def digest_of_audit(audit: RunAudit) -> str:
    return digest_bytes(audit.model_dump_json(exclude={"report"}).encode())
