"""What is kept of each stage of making an artifact, and what a person or a model may add to one."""

from datetime import date
from typing import Literal

from pydantic import AwareDatetime, Field

from reproof.core.fields import Sha256
from reproof.core.models import Model
from reproof.papers.causes import Cause
from reproof.papers.fields import Identifier, InnerPath, Prose
from reproof.papers.plan import Plan
from reproof.papers.records import RunRecord
from reproof.papers.results import ClaimResult
from reproof.papers.sources import Patch, Pin

SPECIFICATION, ATTEMPTS, RECORD = "record/specification.json", "record/attempts.jsonl", "record/artifact.json"
PLAN, CODE, ORIGINAL, REPORT, CHECKSUMS = "plan.yaml", "code", "original", "REPRODUCTION.md", "SHA256SUMS"

Stage = Literal["specify", "execute", "preserve", "verify"]
Mark = Literal["execution", "correctness", "convenience"]
Proposer = Literal["reproof", "person", "model"]
State = Literal["blocked", "started", "runnable", "completed"]
Verdict = Literal["blocked", "partly_runnable", "runnable", "differs", "reproduced"]
_MARKS: dict[str, Mark] = {
    **dict.fromkeys(("compatibility", "paths"), "execution"),
    **dict.fromkeys(("bug_fix", "method"), "correctness"),
    **dict.fromkeys(("seed", "output", "scale"), "convenience"),
}


def mark_of(patch: Patch) -> Mark:
    return _MARKS[patch.kind]


class Ambiguity(Model):
    """Something that the repository or the paper leaves open, or on which they disagree."""

    question: Prose
    origin: tuple[Prose, ...] = Field(min_length=1)
    """Each place that bears on it, such as "README.md:12" or "paper, page 4"."""
    resolution: Prose
    reason: Prose
    sensitivity: Literal["none", "low", "high", "unknown"] = "unknown"
    """How far another resolution is expected to move the results. It is a judgement, and is not measured."""
    tasks: tuple[Identifier, ...] = ()
    """Those that it affects. If none is named, all."""
    by: Proposer = "person"


class Amendments(Model):
    """Help for a repository that does not run as it is. It is frozen with the plan."""

    by: Literal["person", "model"] = "person"
    """Who proposed all of this. The report says so beside each entry."""
    patches: tuple[Patch, ...] = ()
    """As in a plan. Each `file` is relative to the amendments' own."""
    pins: tuple[Pin, ...] = ()
    ambiguities: tuple[Ambiguity, ...] = ()


class Change(Model):
    """A patch, with its text."""

    patch: Patch
    diff: str
    by: Proposer


class Challenge(Model):
    """What an independent check made of one statement."""

    stage: Stage
    check: str
    passed: bool
    detail: str
    claims: tuple[Identifier, ...] = ()
    """The claims that cannot stand if it failed."""


class Passed(Model):
    """A line of a README that is no task, and was not run."""

    place: str
    text: str
    reason: str
    fetches_data: bool = False


class Specification(Model):
    format: Literal[1] = 1
    origin: str | None = None
    """The repository's URL. A folder's path is not kept."""
    commit: str | None = None
    committed: date | None = None
    source: Sha256
    """Of the names and contents of the files, before any patch."""
    absent: tuple[str, ...] = ()
    """Files that git lists, and that our copy lacks."""
    plan: Plan
    changes: tuple[Change, ...] = ()
    ambiguities: tuple[Ambiguity, ...] = ()
    passed_over: tuple[Passed, ...] = ()
    digest: Sha256
    """Of the plan, the source and the patches."""
    frozen_at: AwareDatetime


class Repair(Model):
    rule: str
    action: str
    evidence: str
    """The part of the error that led to it."""


class Attempt(Model):
    number: int
    step: Literal["environment", "smoke", "scored"]
    run: str | None = None
    python: str
    as_of: date | None = None
    outcome: Literal["succeeded", "still_running", "failed"]
    cause: Cause | None = None
    started: AwareDatetime
    seconds: float
    folder: InnerPath
    """Within the artifact. It holds `stdout`, `stderr` and, after a success, `outputs`."""
    repair: Repair | None = None
    """What was changed because of it."""


class Task(Model):
    id: Identifier
    state: State
    """`completed`: its scored runs ended well. `runnable`: its smoke test did. `started`: it ran without an error
    until the smoke test's time was up."""
    cause: Cause | None = None
    """Why it is not `completed`."""
    seconds: float | None = None
    """Of one scored run."""
    replaced: dict[str, bool] = Field(default_factory=dict)
    """The repository's own files that it wrote again, and whether each came out the same to the byte."""


class Artifact(Model):
    format: Literal[1] = 1
    name: Identifier
    verdict: Verdict
    """`runnable` says nothing of any number. `reproduced` needs claims, and every one of them reproduced."""
    tasks: tuple[Task, ...]
    claims: tuple[ClaimResult, ...]
    checks: tuple[Challenge, ...]
    specification: Specification
    plan: Plan
    """The frozen plan with the repairs, as in plan.yaml."""
    changes: tuple[Change, ...]
    ambiguities: tuple[Ambiguity, ...]
    attempts: tuple[Attempt, ...]
    runs: tuple[RunRecord, ...]
    """The scored runs on which the claims were judged."""
    evidence: dict[Sha256, InnerPath]
    """Where each of their files lies in the artifact."""
    has_environment: bool
    isolation: Literal["sandbox", "process"]
    smoke_seconds: float
    folder: str = ""
    """Where it was written. This is not stored in the artifact."""

    @property
    def exit_status(self) -> int:
        if self.verdict == "differs":
            return 1
        return 0 if self.verdict in ("runnable", "reproduced") and all(each.passed for each in self.checks) else 3

    def __str__(self) -> str:
        from reproof.workflows.artifacts.wording import artifact_text

        return artifact_text(self)


class Verified(Model):
    """What `reproof artifact verify` found."""

    name: Identifier
    verified: bool
    """Every check passed: the artifact is what its record says. That can be `blocked` in part, or `differs`."""
    verdict: Verdict
    """The artifact's own."""
    checks: tuple[Challenge, ...]
    isolation: Literal["sandbox", "process"]

    @property
    def exit_status(self) -> int:
        return 0 if self.verified else 1

    def __str__(self) -> str:
        from reproof.workflows.artifacts.wording import verified_text

        return verified_text(self)
