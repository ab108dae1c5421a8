"""The result of a repository's audit. It has no score, since what can be read does not predict what will run."""

from typing import Literal

from reproof.audit.findings import Finding
from reproof.core.models import Model

Category = Literal[
    "missing-file",
    "missing-dependency",
    "unpinned-dependency",
    "uninstallable-dependency",
    "removed-api",
    "hard-coded-path",
    "readme-command-mismatch",
    "config-mismatch",
    "no-seed",
    "gpu-only",
    "missing-data",
    "missing-checkpoint",
]
TOP = 10


class Place(Model):
    path: str
    line: int
    evidence: str
    """The text of that line."""


class RepoFinding(Finding):
    subject: str = ""
    """What it is about, such as a package or a file. With the rule, it identifies the finding from commit to commit."""
    evidence: str = ""
    """The text at `path` and `line`."""
    count: int = 1
    """The number of places."""
    also: tuple[Place, ...] = ()
    """Other places, at most 15, with each file once before any is repeated."""


class RepoAudit(Model):
    format: Literal[1] = 1
    repository: str
    commit: str | None = None
    source: str | None = None
    """On a server, where it had the files from: a public URL, or the digest of the project's archive."""
    paper: str | None = None
    findings: tuple[RepoFinding, ...] = ()
    """Most important first."""
    left_out: int = 0
    """How many more there are, past the limit."""
    files: int = 0
    listed_by: Literal["git", "folder"] = "folder"
    python_lines: int = 0
    unread: dict[str, str] = {}  # noqa: RUF012
    """The files that were not read, or only in part, and why."""
    error: str | None = None
    """Among several repositories, why this one could not be audited."""

    @property
    def exit_status(self) -> int:
        return 3 if self.error else int(any(finding.severity == "serious" for finding in self.findings))

    def to_json(self) -> str:
        return self.model_dump_json(exclude_none=True)

    def __str__(self) -> str:
        from reproof.audit.repos.outputs import as_text

        return as_text(self)
