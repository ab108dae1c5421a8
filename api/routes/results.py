"""Papers' results: their reports, evidence, history and reviews."""

from contextlib import ExitStack
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse

from reproof.actors.tenants import Tenant
from reproof.api import bodies
from reproof.api.callers import Admin, Caller, Viewer
from reproof.api.models import Page
from reproof.api.results import ResultSummary, StoredResult
from reproof.api.routes.downloads import BYTES, INERT, drained
from reproof.api.routes.parameters import Cursor, DigestInPath
from reproof.cluster.ledger import Forbidden, NotFound, Role
from reproof.cluster.reproductions.catalogue import Catalogue
from reproof.cluster.reproductions.results import Evidence
from reproof.cluster.reproductions.shelves import Shelf
from reproof.papers import reports
from reproof.papers.reviews import Opinion, Policy, Standing

router = APIRouter(prefix="/v1", tags=["papers"])

_TYPES = {"html": "text/html", "md": "text/markdown", "json": "application/json"}


def catalogue_of(caller: Caller) -> Catalogue:
    return Catalogue(caller.service.store, caller.project)


@router.get("/results")
async def list_results(
    caller: Viewer,
    paper: str | None = None,
    standing: Annotated[Standing | None, Query(description="`disputed` lists what waits for an approver.")] = None,
    cursor: Cursor = None,
    limit: Annotated[int, Query(ge=1, le=100)] = 50,
) -> Page[ResultSummary]:
    """Oldest first. A better result replaces none."""

    def page() -> Page[ResultSummary]:
        catalogue, start = catalogue_of(caller), int(cursor or 0)
        entries = [entry for entry in catalogue.entries() if paper in (None, entry.paper)]
        found = catalogue.stored(entries[start : start + limit])
        items = [ResultSummary.of(each) for each in found if standing in (None, each.review.standing)]
        return Page[ResultSummary](items=items, cursor=str(start + limit) if start + limit < len(entries) else None)

    return await caller.service.slowly(caller.project, page)


@router.get("/results/{digest}")
async def show_result(caller: Viewer, digest: DigestInPath) -> StoredResult:
    found = await caller.service.slowly(caller.project, lambda: catalogue_of(caller).find(digest))
    return StoredResult.of(found)


@router.get("/results/{digest}/history")
async def result_history(caller: Viewer, digest: DigestInPath) -> Page[ResultSummary]:
    """What the result is based on, and what that is based on. Newest first."""
    catalogue = catalogue_of(caller)
    found = await caller.service.slowly(caller.project, lambda: list(catalogue.stored(catalogue.history(digest))))
    return Page[ResultSummary](items=list(map(ResultSummary.of, found)), cursor=None)


@router.get(
    "/results/{digest}/report", response_class=Response, responses={200: {"content": {t: {} for t in _TYPES.values()}}}
)
async def download_report(
    caller: Viewer, digest: DigestInPath, format: Literal["html", "md", "json"] = "html"
) -> Response:
    """With the present state of its reviews."""

    def link(file: str) -> str:
        return f"{reports.beside(file)}?project={caller.project}"

    def render() -> str:
        found = catalogue_of(caller).find(digest)
        if format == "json":
            return reports.as_json(found.result, found.review)
        return (reports.as_html if format == "html" else reports.as_markdown)(found.result, found.review, link)

    return Response(await caller.service.slowly(caller.project, render), media_type=_TYPES[format], headers=INERT)


@router.get("/results/{digest}/evidence/{file}", response_class=StreamingResponse, responses={200: {"content": BYTES}})
def download_evidence(caller: Viewer, digest: DigestInPath, file: DigestInPath) -> StreamingResponse:
    """The log, output, lock or patch with this SHA-256."""
    shelf, stack = Shelf(caller.service.store, caller.project, Tenant(caller.project)), ExitStack()
    try:
        content = stack.enter_context(Evidence.of(shelf, catalogue_of(caller).entry(digest).bundle).open(file))
    except FileNotFoundError:
        raise NotFound(f"the result has no evidence {file} in the store; copy a digest from its report") from None
    headers = {"Content-Disposition": f'attachment; filename="{file}"', **INERT}
    return StreamingResponse(drained(stack, content), headers=headers, media_type="application/octet-stream")


@router.post("/results/{digest}/reviews", openapi_extra=bodies.described(Opinion))
async def review_result(request: Request, caller: Viewer, digest: DigestInPath) -> ResultSummary:
    """Review the result, its plan, or one of its patches. Where reviewers disagree, an approver's review decides."""
    require_reviewer(caller)
    opinion = await bodies.read_model(request, Opinion)
    return await caller.service.slowly(caller.project, lambda: reviewed(caller, digest, opinion))


def require_reviewer(caller: Caller) -> None:
    if not any(caller.token.may(role, caller.project) for role in (Role.APPROVER, Role.SUBMITTER)):
        raise Forbidden(f"this token's role is {caller.token.role}; use one with the role submitter or approver")


def reviewed(caller: Caller, digest: str, opinion: Opinion) -> ResultSummary:
    approver = caller.token.may(Role.APPROVER, caller.project)
    return ResultSummary.of(catalogue_of(caller).review(digest, opinion, caller.token.id, approver))


@router.get("/review-policy")
def show_review_policy(caller: Viewer) -> Policy:
    return catalogue_of(caller).policy()


@router.put("/review-policy", openapi_extra=bodies.described(Policy))
async def set_review_policy(request: Request, caller: Admin) -> Policy:
    """How many reviews a result needs to count as verified. It applies to earlier results too."""
    await caller.require_project()
    policy = await bodies.read_model(request, Policy)
    await caller.service.slowly(caller.project, lambda: catalogue_of(caller).set_policy(policy, caller.token.id))
    return policy
