"""A review, as it lies in the ledger."""

from datetime import date
from typing import Annotated, Literal

from pydantic import Field

from reproof.cluster.amounts import Amount, Evaluations, Seconds
from reproof.cluster.ledger import Cost
from reproof.cluster.rooms import REVIEW
from reproof.core.models import Model
from reproof.core.programs import Digest, InnerPath
from reproof.workflows.reviews.options import ReviewOptions

CommitId = Annotated[str, Field(pattern=r"^([0-9a-f]{40}|[0-9a-f]{64})$")]


class ReviewBudget(Model):
    """All of it is reserved, and what is not used comes back. The defaults are arbitrary."""

    evaluations: Evaluations = 2_000_000
    cpu_seconds: Seconds = 4 * 3600
    gpu_seconds: Seconds = 0


class ReviewSettings(ReviewOptions):
    folder: Annotated[InnerPath, Field(max_length=1024)] = "."
    """The project's, within the repository."""
    budget: ReviewBudget = Field(default_factory=ReviewBudget)


class Snapshot(Model):
    commit: CommitId
    archive: Digest | None = None
    """Its files, in the project's part of the store. If there is none, the job fetches them."""
    day: date | None = None


class ReviewJob(Model):
    kind: Literal["review"] = "review"
    name: str
    old: Snapshot
    new: Snapshot
    connection: str | None = None
    """Its name. The token stays in the connection's own record."""
    settings: ReviewSettings
    affinity: str = ""
    shape: str = REVIEW

    def worst_case(self) -> Cost:
        return Amount(**self.settings.budget.model_dump()).cost()
