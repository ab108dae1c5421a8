"""The job that audits one repository, as it lies in the ledger."""

from typing import Literal

from reproof.cluster.ledger import Cost
from reproof.cluster.rooms import BUILD
from reproof.core.models import Model
from reproof.core.programs import Digest, InnerPath

SECONDS = 120


class RepoAuditJob(Model):
    """It has one of `archive`, `git` and `local`."""

    kind: Literal["repo-audit"] = "repo-audit"
    name: str
    archive: Digest | None = None
    git: str | None = None
    """A submitter's URL, without a login. It is fetched by the job, so that one bad URL refuses no campaign."""
    local: str | None = None
    """A folder or URL of a local command, which is read with the user's own rights. No request can set it."""
    revision: str | None = None
    commit: str | None = None
    """Of the archive, if it was fetched at submission."""
    paper: InnerPath | None = None
    affinity: str = ""
    shape: str = BUILD

    def worst_case(self) -> Cost:
        return Cost(cpu_ms=SECONDS * 1000)
