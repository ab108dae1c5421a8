"""What a request's comment and its commit's status say."""

from dataclasses import dataclass

from reproof.cluster.connections.forges import MAX_DESCRIPTION, Standing
from reproof.cluster.connections.models import FollowedRequest
from reproof.cluster.ledger import CampaignState
from reproof.core.markdown import escaped
from reproof.workflows.reviews.outputs import MAX_COMMENT, as_markdown
from reproof.workflows.reviews.results import Review

_BY_EXIT: dict[int, Standing] = {0: "success", 1: "failure", 3: "error"}
_UNDER_WAY: dict[CampaignState | None, tuple[Standing, str]] = {
    CampaignState.AWAITING_APPROVAL: ("pending", "Waiting for an approver. None of this commit's code has run."),
    CampaignState.PAUSED: ("pending", "Waiting for budget."),
    CampaignState.RUNNING: ("running", "The review is running."),
}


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
    state, advice = request.state, ""
    standing, words = _UNDER_WAY.get(state, ("pending", "The review is queued."))
    if state == CampaignState.AWAITING_APPROVAL:
        command = f"reproof connections approve {connection} {request.number} {request.head}"
        advice = f"\nTo run it, an approver reads the change and gives `{command}`.\n"
    elif state and (state.ended or state == CampaignState.CANCELLING):
        standing = "error" if state in (CampaignState.FAILED, CampaignState.DONE) else "cancelled"
        words = f"There is no review: {(request.summary or state)[:1000]}"
    is_news = bool(advice) or standing == "error"
    return Post(standing, _short(words), f"{start}# Dependency review\n\n{escaped(words)}\n{advice}{end}", is_news)


def _short(text: str) -> str:
    """GitHub refuses some characters here."""
    text = " ".join(text.encode("ascii", "replace").decode().split()).replace("\0", "?")
    return text if len(text) <= MAX_DESCRIPTION else f"{text[: MAX_DESCRIPTION - 3]}..."
