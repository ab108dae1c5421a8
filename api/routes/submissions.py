"""Submitting a campaign."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Annotated

from anyio import to_thread
from fastapi import APIRouter, Request, Response
from pydantic import Field

from reproof.api import bodies
from reproof.api.callers import Caller, NamedProject, authenticate, presume, secret_of
from reproof.api.models import Campaign, CampaignRequest, Quote
from reproof.api.routes.parameters import Wait
from reproof.api.routes.watching import rested
from reproof.cluster.faults import within
from reproof.cluster.ledger import Idempotency, Receipt, Role, Submission, limits
from reproof.core import telemetry
from reproof.core.digests import digest_bytes
from reproof.core.documents import validate
from reproof.core.errors import ReproofError
from reproof.core.models import Model

router = APIRouter(tags=["campaigns"])

_KEY = "Idempotency-Key"


class _Parameters(Model):
    """FastAPI takes as long to read these as the rest of a submission takes, and would ignore a misspelt `dry_run`."""

    project: NamedProject = None
    wait: Wait = 0
    dry_run: bool = False
    """Check the jobs and quote their cost, and enqueue nothing."""
    key: Annotated[str | None, Field(alias=_KEY, min_length=1, max_length=limits.MAX_WORD)] = None
    """Sent again with the same body, it gives the same campaign."""


@dataclass(frozen=True, slots=True)
class _Prepared:
    caller: Caller
    asked: _Parameters
    idempotency: Idempotency | None
    outcome: Submission | Receipt
    """What to enqueue, or the campaign that the key made earlier."""


_LINES = 'A JobRequest on each line. The first line may be {"campaign": a CampaignRequest without jobs}.'
_DESCRIPTION = bodies.described(CampaignRequest, **{bodies.NDJSON: {"schema": {"description": _LINES}}}) | {
    "parameters": [
        {"name": name, "in": "header" if name == _KEY else "query", "schema": schema}
        for name, schema in _Parameters.model_json_schema()["properties"].items()
    ]
}


@router.post(
    "/v1/campaigns",
    status_code=201,
    response_model=Campaign,
    responses={200: {"model": Campaign | Quote, "description": "The key's earlier campaign, or a dry run's quote"}},
    openapi_extra=_DESCRIPTION,
)
async def submit(request: Request) -> Response:
    """Reserve budget for the jobs and enqueue them: all, or none."""
    recalled = await _recall(request)
    prepared = recalled or await _prepare(request)
    caller, asked, service, outcome = prepared.caller, prepared.asked, prepared.caller.service, prepared.outcome
    if asked.dry_run and isinstance(outcome, Submission):
        quote = await to_thread.run_sync(caller.ledger.quote, caller.project, outcome)
        return _json(Quote.of(quote, len(outcome.jobs)), 200)

    secret, project = secret_of(request), caller.project

    async def enqueue(submission: Submission) -> Receipt:
        submission = replace(submission, idempotency=prepared.idempotency, trace=telemetry.carrier())
        if recalled:
            return await service.pipeline.submit_as(secret, submission, project=project, rate=service.settings.rate)
        return await to_thread.run_sync(lambda: caller.ledger.submit_as(secret, submission, project=project))

    with service.watch.place(project, needed=asked.wait > 0):
        receipt = outcome if isinstance(outcome, Receipt) else await enqueue(outcome)
        campaign = await rested(request, caller, receipt.campaign, asked.wait)
    location = f"/v1/campaigns/{campaign.id}" + (f"?project={project}" if asked.project else "")
    return _json(Campaign.of(campaign), 201 if receipt.created else 200, {"Location": location})


async def _recall(request: Request) -> _Prepared | None:
    """A small job like an earlier one, from a token that was seen before.

    It takes a single round trip, in which the ledger checks the token, its role and its rate. Whatever is wrong is left
    for `_prepare` to tell, after authentication.
    """
    if not 0 < (bodies.declared_length(request) or 0) <= bodies.SMALL_BYTES or not (caller := presume(request)):
        return None
    service = caller.service
    with suppress(ReproofError):
        asked = _parameters(request)
        caller = caller.acting_in(asked.project, Role.SUBMITTER)
        if not (asked.dry_run or service.refusal or bodies.is_ndjson(request)):
            body = await bodies.read(request, service.settings.max_body_bytes)
            if submission := service.repeats.recall(caller.project, body):
                return _Prepared(caller, asked, _idempotency(asked, body), submission)
    return None


async def _prepare(request: Request) -> _Prepared:
    caller = await authenticate(request)
    asked, service = _parameters(request), caller.service
    caller = caller.acting_in(asked.project, Role.SUBMITTER)
    await require_accepting(caller)
    body = await bodies.read(request, service.settings.max_body_bytes)
    # Before the check, which fetches repositories: a branch may be gone by the time that a request is repeated.
    idempotency = _idempotency(asked, body)
    if idempotency and (earlier := await to_thread.run_sync(caller.ledger.earlier, caller.project, idempotency)):
        return _Prepared(caller, asked, idempotency, earlier)

    def check() -> Submission:
        draft = bodies.draft_of(body, bodies.is_ndjson(request), service.settings.max_jobs)
        submission = service.intake.prepare(caller.project, draft)
        if not bodies.is_ndjson(request):
            service.repeats.remember(caller.project, body, submission)
        return submission

    return _Prepared(caller, asked, idempotency, await service.slowly(caller.project, check))


async def require_accepting(caller: Caller) -> None:
    caller.service.require_isolation()
    await caller.require_project()


def _idempotency(asked: _Parameters, body: bytes) -> Idempotency | None:
    return Idempotency(asked.key, digest_bytes(body)) if asked.key and not asked.dry_run else None


def _parameters(request: Request) -> _Parameters:
    query = request.query_params if request.scope["query_string"] else {}
    with within(""):
        return validate(_Parameters, {**query, _KEY: request.headers.get(_KEY)}, "")


def _json(body: Campaign | Quote, status: int, headers: dict[str, str] | None = None) -> Response:
    return Response(body.model_dump_json(), status, headers, "application/json")
