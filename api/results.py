"""Papers' results as the server lists them."""

from datetime import datetime
from typing import Self

from reproof.api.models import Reply
from reproof.cluster.reproductions.catalogue import Stored
from reproof.papers.fields import Work
from reproof.papers.outline import count_line, review_line
from reproof.papers.results import PaperResult, Status, count
from reproof.papers.reviews import ReviewState, reviewed_claims


class ResultSummary(Reply):
    digest: str
    """Reviews, and a later submission's `based_on`, name the result by it."""
    paper: str
    plan_digest: str
    based_on: str | None
    campaign: str
    submitter: str | None
    at: datetime
    elsewhere: bool
    counts: dict[Work, dict[Status, int]]
    """With figures as reviewers judged them."""
    review: ReviewState

    @classmethod
    def of(cls, stored: Stored) -> Self:
        fields = stored.entry.model_dump(exclude={"format", "bundle"})
        counts = count(reviewed_claims(stored.result, stored.review))
        return cls(**fields, elsewhere=stored.result.elsewhere, counts=counts, review=stored.review)

    def __str__(self) -> str:
        marks = " [computed elsewhere]" * self.elsewhere
        lines = [f"{self.paper}{marks}: {self.digest}", f"  {self.at:%F %H:%M} UTC. {review_line(self.review)}"]
        return "\n".join([*lines, *(f"  {count_line(*each)}" for each in self.counts.items())])


class StoredResult(Reply):
    bundle: str
    result: PaperResult
    """As it was stored. It never changes."""
    review: ReviewState

    @classmethod
    def of(cls, stored: Stored) -> Self:
        return cls(bundle=stored.entry.bundle, result=stored.result, review=stored.review)
