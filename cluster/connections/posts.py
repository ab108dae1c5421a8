"""What a request's comment and its commit's status say."""

from dataclasses import dataclass

from reproof.cluster.connections.forges import MAX_DESCRIPTION, Standing
from reproof.cluster.connections.models import FollowedRequest
from reproof.cluster.ledger import CampaignState
from reproof.workflows.reviews.outputs import MAX_COMMENT, as_markdown
from reproof.workflows.reviews.results import Review

_BY_EXIT: dict[int, Standing] = {0: "success", 1: "failure", 3: "error"}
_CANCELLED: tuple[Standing, str] = "cancelled", "The review was cancelled."
# A cause may name the server's folders or a reviewer's reasons, and a request may be public.
_WITHOUT_RESULT: dict[CampaignState | None, tuple[Standing, str]] = {
    CampaignState.AWAITING_APPROVAL: ("pending", "Waiting for an approver. None of this commit's code has run."),
    CampaignState.QUEUED: ("pending", "The review is queued."),
    CampaignState.PAUSED: ("pending", "Waiting for budget."),
    CampaignState.RUNNING: ("running", "The review is running."),
    CampaignState.CANCELLING: _CANCELLED,
    CampaignState.CANCELLED: _CANCELLED,
    CampaignState.REJECTED: ("cancelled", "An approver has declined to run this commit."),
}
_FAILED: tuple[Standing, str] = "error", "The review could not finish. Its campaign says why."


@dataclass(frozen=True)
class Post:
    standing: Standing
    description: str
    comment: str
    is_news: bool
    """Whether it deserves a comment where there is none yet."""


def marker(project: str, connection: str) -> str:
    """It starts the comment, and is not shown."""
    return f"<!-- reproof: {project}/{connection} -->\n"


def post_for(project: str, connection: str, request: FollowedRequest, review: Review | None) -> Post:
    """`review` is the campaign's result, if it has one."""
    start = marker(project, connection)
    end = f"\nCommit `{request.head}`, campaign `{request.campaign}`.\n"
    if review:
        text = as_markdown(review, MAX_COMMENT - len(start + end))
        is_news = review.eligibility != "no_dependency_change"
        return Post(_BY_EXIT[review.exit_status], _short(review.summary), start + text + end, is_news)
    (standing, words), advice = _WITHOUT_RESULT.get(request.state, _FAILED), ""
    if request.state == CampaignState.AWAITING_APPROVAL:
        command = f"reproof connections approve {connection} {request.number} {request.head}"
        advice = f"\nTo run it, an approver reads the change and gives `{command}`.\n"
    is_news = bool(advice) or standing == "error"
    return Post(standing, words, f"{start}# Dependency review\n\n{words}\n{advice}{end}", is_news)


def _short(text: str) -> str:
    """GitHub refuses some characters here."""
    text = " ".join(text.encode("ascii", "replace").decode().split()).replace("\0", "?")
    return text if len(text) <= MAX_DESCRIPTION else f"{text[: MAX_DESCRIPTION - 3]}..."
