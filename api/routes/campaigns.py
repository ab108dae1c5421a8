"""Listing campaigns and their jobs, and changing a campaign's course."""

from collections.abc import Iterator
from itertools import chain
from typing import Annotated, Literal

from anyio import to_thread
from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic_core import to_json

from reproof.api import bodies
from reproof.api.callers import Submitter, Viewer
from reproof.api.junit import junit
from reproof.api.models import Amount, Campaign, CampaignState, Job, JobState, Page
from reproof.api.routes.parameters import Cursor, Name, PageSize
from reproof.cluster.campaign_requests import Identifier, Word
from reproof.cluster.faults import Fault, Invalid
from reproof.core.programs import Digest

router = APIRouter(prefix="/v1/campaigns", tags=["campaigns"])

_XML = "application/xml"
_STREAMED_PAGE = 200


@router.get("")
def list_campaigns(
    caller: Viewer,
    state: CampaignState | None = None,
    label: Annotated[
        list[str] | None, Query(description="NAME=VALUE. A campaign must have all that are given.")
    ] = None,
    search: Annotated[Word | None, Query(description="Whole words of its jobs' names.")] = None,
    kind: Identifier | None = None,
    bundle: Annotated[Digest | None, Query(description="Those that replay, investigate or verify it.")] = None,
    cursor: Cursor = None,
    limit: PageSize = 50,
) -> Page[Campaign]:
    """Newest first."""
    labels: dict[str, str] = {}
    for name, equals, value in (text.partition("=") for text in label or ()):
        if not equals or labels.setdefault(name, value) != value:
            raise Invalid([Fault("label", "write NAME=VALUE, and give each name once")])
    page = caller.ledger.campaigns(
        caller.project, state=state, labels=labels, words=search, kind=kind, subject=bundle, cursor=cursor, limit=limit
    )
    return Page[Campaign](items=list(map(Campaign.of, page.items)), cursor=page.cursor)


@router.get("/{id}/jobs", response_model=Page[Job], responses={200: {"content": {bodies.NDJSON: {}, _XML: {}}}})
async def list_jobs(
    request: Request,
    caller: Viewer,
    id: Name,
    state: JobState | None = None,
    verdict: Identifier | None = None,
    cursor: Cursor = None,
    limit: PageSize = 50,
    format: Annotated[Literal["json", "ndjson", "junit"] | None, Query(description="By default, by Accept.")] = None,
    non_finite: Annotated[
        Literal["strings", "constants"],
        Query(description="How NaN and the infinities are written. `constants` is exact, but is not strict JSON."),
    ] = "strings",
) -> Response:
    """In the order of submission. JSON gives a page; NDJSON and JUnit give every job."""
    accepted, base = request.headers.get("accept", ""), request.base_url
    format = format or ("ndjson" if "ndjson" in accepted else "junit" if accepted.startswith(_XML) else "json")

    def evidence_url(digest: str) -> str:
        return f"{base}v1/evidence/{digest}?project={caller.project}"

    def page(cursor: str | None, limit: int) -> Page[Job]:
        found = caller.ledger.jobs(caller.project, id, state=state, verdict=verdict, cursor=cursor, limit=limit)
        return Page[Job](items=[Job.of(job, evidence_url) for job in found.items], cursor=found.cursor)

    def pages(current: Page[Job]) -> Iterator[list[Job]]:
        yield current.items
        while current.cursor is not None:
            yield (current := page(current.cursor, _STREAMED_PAGE)).items

    def written(reply: Job | Page[Job]) -> bytes:
        return to_json(reply.model_dump(), inf_nan_mode=non_finite)

    first = await to_thread.run_sync(page, cursor, limit if format == "json" else _STREAMED_PAGE)
    if format == "ndjson":
        lines = (b"".join(written(job) + b"\n" for job in jobs) for jobs in pages(first))
        return StreamingResponse(lines, media_type=bodies.NDJSON)
    if format == "junit":
        report = await caller.service.slowly(caller.project, lambda: junit(id, chain.from_iterable(pages(first))))
        return Response(report, media_type=_XML)
    return Response(await to_thread.run_sync(written, first), media_type="application/json")


@router.post("/{id}/cancel")
def cancel(caller: Submitter, id: Name) -> Campaign:
    """End the jobs that wait, stop those that run, and refund the rest. A campaign that has ended stays as it is."""
    return Campaign.of(caller.ledger.cancel(caller.project, id, f"cancelled by token {caller.token.id}"))


@router.post("/{id}/retry")
def retry(caller: Submitter, id: Name) -> Campaign:
    """Queue the failed, dead and skipped jobs again."""
    return Campaign.of(caller.ledger.retry(caller.project, id))


@router.post("/{id}/top-up", openapi_extra=bodies.described(Amount))
async def top_up_campaign(request: Request, caller: Submitter, id: Name) -> Campaign:
    """Raise the cap, and resume the jobs that it paused."""
    amount = await bodies.read_model(request, Amount)
    return Campaign.of(await to_thread.run_sync(caller.ledger.top_up_campaign, caller.project, id, amount.cost()))
