"""A dependency review's reports."""

from typing import Literal

from fastapi import APIRouter, Response

from reproof.api.callers import Viewer
from reproof.api.routes.downloads import INERT
from reproof.api.routes.parameters import Name
from reproof.cluster.ledger import NotFound
from reproof.workflows.reviews.outputs import FORMATS

router = APIRouter(tags=["campaigns"])


@router.get(
    "/v1/campaigns/{id}/review",
    response_class=Response,
    responses={200: {"content": {media: {} for _, media in FORMATS.values()}}},
)
def download_review(
    caller: Viewer, id: Name, format: Literal["json", "text", "md", "html", "junit", "sarif"] = "json", job: int = 0
) -> Response:
    """Of the campaign's first job, or of the one with this index. Each `bundle` in it is a digest."""
    found = caller.ledger.job(caller.project, id, job)
    if found.kind != "review" or not found.evidence:
        raise NotFound(f"this job is a {found.kind} that is {found.state}; ask for a review that is done")
    name, media = FORMATS[format]
    return Response(caller.service.uploads.member(caller.project, found.evidence, name), 200, INERT, media)
