"""A campaign's status, now or once it rests, and its events."""

import time
from collections.abc import AsyncIterator
from contextlib import suppress
from functools import partial
from typing import Annotated

from anyio import to_thread
from fastapi import APIRouter, Depends, Header, Query, Request
from fastapi.responses import StreamingResponse

from reproof.api.callers import Caller, Viewer, secret_of
from reproof.api.models import Campaign, Event
from reproof.api.routes.parameters import Name, Wait
from reproof.cluster import ledger

router = APIRouter(tags=["campaigns"])

# How soon a waiting call is found to have lost its client, and a stream its token.
_CHECK_SECONDS = 5
_LAST_EVENT = 10**15


def _at_rest(campaign: ledger.Campaign) -> bool:
    return campaign.state.at_rest


async def rested(request: Request, caller: Caller, campaign: ledger.Campaign, seconds: float) -> ledger.Campaign:
    """The campaign once it has ended or is paused, or else as it is after that time or when the server stops."""
    if not seconds or _at_rest(campaign):
        return campaign
    service, deadline = caller.service, time.monotonic() + seconds
    while (left := deadline - time.monotonic()) > 0 and not service.stopping.is_set():
        rests = await service.watch.until(caller.project, campaign.id, _at_rest, min(left, _CHECK_SECONDS))
        if rests or await request.is_disconnected():
            break
    await to_thread.run_sync(caller.ledger.authenticate, secret_of(request))
    return await to_thread.run_sync(caller.ledger.campaign, caller.project, campaign.id)


@router.get("/v1/campaigns/{id}")
async def status(request: Request, caller: Viewer, id: Name, wait: Wait = 0) -> Campaign:
    """The campaign's state, counts of job states and verdicts, and budget."""
    with caller.service.watch.place(caller.project, needed=wait > 0):
        campaign = await to_thread.run_sync(caller.ledger.campaign, caller.project, id)
        return Campaign.of(await rested(request, caller, campaign, wait))


async def _place(caller: Viewer) -> AsyncIterator[None]:
    with caller.service.watch.place(caller.project):
        yield


@router.get(
    "/v1/campaigns/{id}/events",
    dependencies=[Depends(_place)],
    response_class=StreamingResponse,
    responses={200: {"content": {"text/event-stream": {}}, "description": "Each event's data is an Event"}},
)
async def events(
    request: Request,
    caller: Viewer,
    id: Name,
    after: Annotated[int, Query(ge=0, le=_LAST_EVENT)] = 0,
    last_event_id: Annotated[int | None, Header(ge=0, le=_LAST_EVENT)] = None,
) -> StreamingResponse:
    """Server-sent events, until the campaign ends. A stream that breaks off resumes with Last-Event-ID."""
    service, secret = caller.service, secret_of(request)

    def read(position: int) -> ledger.Events:
        caller.ledger.authenticate(secret)
        return caller.ledger.events(caller.project, id, after=position)

    def passed(position: int, campaign: ledger.Campaign) -> bool:
        return campaign.last_event > position or campaign.state.ended

    async def stream(batch: ledger.Events, position: int) -> AsyncIterator[str]:
        # The status has been sent, so all that can be done about an error is to end, and explain it to the next call.
        with suppress(ledger.LedgerError):
            while True:
                yield "".join(map(_as_text, batch.items)) or ":\n\n"
                if batch.ended or service.stopping.is_set():
                    return
                position = batch.items[-1].id if batch.items else position
                await service.watch.until(caller.project, id, partial(passed, position), _CHECK_SECONDS)
                batch = await to_thread.run_sync(read, position)

    start = after if last_event_id is None else last_event_id
    headers = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
    return StreamingResponse(stream(await to_thread.run_sync(read, start), start), 200, headers, "text/event-stream")


def _as_text(event: ledger.Event) -> str:
    return f"id: {event.id}\nevent: {event.type}\ndata: {Event.of(event).model_dump_json(exclude_none=True)}\n\n"
