"""The result of a review, as every output gives it."""

from typing import Literal

from pydantic import Field

from reproof.core.models import Model
from reproof.search.reports import Report, SearchResult

Eligibility = Literal["eligible", "no_dependency_change", "cannot_be_built", "awaiting_approval"]
Verdict = Literal["changed", "break", "incomplete", "candidates", "no_change_found", "not_run"]
Kind = Literal["witness", "moved", "dtype", "break"]


class Side(Model):
    commit: str
    day: str
    """Of the commit, in UTC, such as 2025-06-01."""
    file: str | None = None
    """The one that declares the dependencies, from the top of the repository."""
    python: str | None = None
    as_of: str | None = None
    """Set if the file leaves versions open. They are then the newest of that day."""
    lock: str | None = None
    """The digest of all that ran, the project and the test tools included."""


class PackageChange(Model):
    name: str
    old: str | None
    new: str | None
    change: Literal["upgraded", "downgraded", "added", "removed", "replaced"]
    """It is replaced if the version stays and the build or the origin does not."""
    direct: bool | None
    """Whether the project asks for it by name. None if its files do not tell."""


class Finding(Model):
    kind: Kind
    """A witness comes from a search. A value that moved, or only its dtype, was seen in the suite."""
    subject: str
    """A function, a contract or a test."""
    message: str
    candidate: bool = False
    """Its input is from an inferred domain, and may be one that the function was never meant for."""
    path: str | None = None
    line: int | None = None
    input: str | None = None
    tests: tuple[str, ...] = ()
    """Those that showed it."""
    culprits: tuple[str, ...] = ()
    blame: str | None = None
    bundle: str | None = None


class Searched(Model):
    path: str
    """Of the contract, from the top of the repository; or the draft's file name."""
    inferred: bool
    result: SearchResult | None = None
    cause: str | None = None
    """Why there is no result."""

    @property
    def problem(self) -> str | None:
        """Why it says nothing about the change."""
        return self.cause or (self.result.summary if self.result and self.result.verdict.exit_status == 3 else None)


class SuiteSummary(Model):
    tests: int = 0
    passed_on_both_sides: int = 0
    failed_on_both_sides: int = 0
    skipped_on_one_side: int = 0
    flaky: int = 0
    """Tests whose outcome varied within one environment."""
    functions: int = 0
    calls_compared: int = 0
    calls_within_tolerance: int = 0
    """Of those, the ones whose numbers differ, but by too little to report."""
    calls_unmatched: int = 0
    """Made on one side only, or with other arguments."""
    calls_unread: int = 0
    """Their results are of a type that is not recorded."""
    unstable: tuple[str, ...] = ()
    """Functions whose results vary within one environment. None of their calls is compared."""
    problem: str | None = None
    """Why the suite is not full evidence."""


class Review(Report):
    format: Literal[1] = 1
    name: str
    verdict: Verdict
    summary: str
    eligibility: Eligibility
    reason: str | None = None
    """Why it is not eligible."""
    old: Side
    new: Side
    changes: tuple[PackageChange, ...] = ()
    other_files_changed: int = 0
    """Both environments run the new side's source, so these play no part in any finding."""
    findings: tuple[Finding, ...] = ()
    searches: tuple[Searched, ...] = ()
    suite: SuiteSummary | None = None
    notes: tuple[str, ...] = ()
    files: dict[str, str] = Field(default_factory=dict)
    """Where the reports and the drafts are."""

    @property
    def exit_status(self) -> int:
        if self.verdict == "not_run":
            return 0 if self.eligibility == "no_dependency_change" else 3
        return {"changed": 1, "break": 1, "incomplete": 3}.get(self.verdict, 0)

    def __str__(self) -> str:
        from reproof.workflows.reviews.outputs import as_text

        return as_text(self)
