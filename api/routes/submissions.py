"""Submitting a campaign."""

from contextlib import suppress
from dataclasses import replace
from typing import Annotated

from anyio import to_thread
from fastapi import APIRouter, Header, Query, Request, Response

from reproof.api import bodies
from reproof.api.callers import Caller, NamedProject, authenticate, presume, secret_of
from reproof.api.models import Campaign, CampaignRequest, Quote
from reproof.api.problems import Refused
from reproof.api.routes.parameters import Wait
from reproof.api.routes.watching import rested
from reproof.cluster.ledger import Idempotency, Receipt, Role, Submission, limits
from reproof.core import telemetry
from reproof.core.digests import digest_bytes
from reproof.core.errors import ReproofError

router = APIRouter(tags=["campaigns"])

_LINES = {
    "schema": {
        "type": "string",
        "description": 'A JobRequest on each line. The first line may be {"campaign": a CampaignRequest without jobs}.',
    }
}


@router.post(
    "/v1/campaigns",
    status_code=201,
    response_model=Campaign,
    responses={200: {"model": Campaign | Quote, "description": "The key's earlier campaign, or a dry run's quote"}},
    openapi_extra=bodies.described(CampaignRequest, **{bodies.NDJSON: _LINES}),
)
async def submit(
    request: Request,
    project: NamedProject = None,
    wait: Wait = 0,
    dry_run: Annotated[bool, Query(description="Check the jobs and quote their cost, and enqueue nothing.")] = False,
    idempotency_key: Annotated[str | None, Header(min_length=1, max_length=limits.MAX_WORD)] = None,
) -> Response:
    """Reserve budget for the jobs and enqueue them: all, or none."""
    ndjson, length = bodies.is_ndjson(request), bodies.declared_length(request)
    body = submission = None

    # A small request like an earlier one takes a single round trip, in which the ledger checks the token.
    caller = None if dry_run or length is None or length > bodies.SMALL_BYTES else presume(request, project)
    if caller and not caller.service.refusal:
        body = await bodies.read(request, caller.service.settings.max_body_bytes)
        submission = _recalled(caller, body, ndjson)
    counted = submission is None
    if caller is None or body is None or submission is None:
        caller = await authenticate(request, project)
        body, submission = await _prepared(request, caller, body, ndjson)

    if dry_run:
        quote = await to_thread.run_sync(caller.ledger.quote, caller.project, submission)
        return _json(Quote.of(quote, len(submission.jobs)), 200)
    idempotency = Idempotency(idempotency_key, digest_bytes(body)) if idempotency_key else None
    submission = replace(submission, idempotency=idempotency, trace=telemetry.carrier())
    with caller.service.watch.place(caller.project, needed=wait > 0):
        receipt = await to_thread.run_sync(_submit, caller, secret_of(request), submission, counted)
        campaign = await rested(request, caller, receipt.campaign, wait)
    location = f"/v1/campaigns/{campaign.id}" + (f"?project={project}" if project else "")
    return _json(Campaign.of(campaign), 201 if receipt.created else 200, {"Location": location})


def _recalled(caller: Caller, body: bytes, ndjson: bool) -> Submission | None:
    with suppress(ReproofError):  # Only someone who is authenticated is told what is wrong.
        caller.require(Role.SUBMITTER, caller.project)
        draft = bodies.draft_of(body, ndjson, caller.service.settings.max_jobs)
        if len(draft.jobs or ()) <= 1:
            return caller.service.intake.recall(caller.project, draft)
    return None


async def _prepared(request: Request, caller: Caller, read: bytes | None, ndjson: bool) -> tuple[bytes, Submission]:
    service, project = caller.service, caller.project
    caller.require(Role.SUBMITTER, project)
    if service.refusal:
        raise Refused(403, "no-isolation", f"this server accepts no work, since {service.refusal}")
    await caller.require_project()
    body = await bodies.read(request, service.settings.max_body_bytes) if read is None else read

    def prepare() -> Submission:
        return service.intake.prepare(project, bodies.draft_of(body, ndjson, service.settings.max_jobs))

    return body, await service.slowly(project, prepare)


def _submit(caller: Caller, secret: str, submission: Submission, counted: bool) -> Receipt:
    rate = None if counted else caller.service.settings.rate
    return caller.ledger.submit_as(secret, submission, project=caller.project, rate=rate)


def _json(body: Campaign | Quote, status: int, headers: dict[str, str] | None = None) -> Response:
    return Response(body.model_dump_json(), status, headers, "application/json")
