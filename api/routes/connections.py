"""Connected repositories, their requests, and the webhooks that their services send."""

from typing import Annotated

from anyio import to_thread
from fastapi import APIRouter, Path, Request

from reproof.api import bodies
from reproof.api.callers import Admin, Caller, Submitter, Viewer
from reproof.api.models import Page, Reply
from reproof.api.routes.parameters import Cursor, Name, PageSize
from reproof.api.service import service_of
from reproof.cluster.connections import webhooks
from reproof.cluster.connections.models import (
    Connection,
    ConnectionChange,
    ConnectionRequest,
    FollowedRequest,
    NewConnection,
    Number,
)
from reproof.cluster.connections.registry import Connections

router = APIRouter(tags=["connections"])

NumberInPath = Annotated[Number, Path()]


class Delivery(Reply):
    request: int | None
    """The request that will be looked at. Null if the event is about something else."""


def _of(caller: Caller) -> Connections:
    return Connections(caller.ledger, caller.service.settings, caller.project)


@router.post("/v1/connections", status_code=201, openapi_extra=bodies.described(ConnectionRequest))
async def connect(request: Request, caller: Admin) -> NewConnection:
    """Check the token with the service, and keep it. No route gives it back."""
    await caller.require_project()
    asked = await bodies.read_model(request, ConnectionRequest)
    return await caller.service.slowly(caller.project, lambda: _of(caller).connect(asked))


@router.get("/v1/connections")
def list_connections(caller: Viewer, cursor: Cursor = None, limit: PageSize = 50) -> Page[Connection]:
    """Newest first."""
    page = _of(caller).connections(cursor, limit)
    return Page[Connection](items=page.items, cursor=page.cursor)


@router.get("/v1/connections/{name}")
def show_connection(caller: Viewer, name: Name) -> Connection:
    return _of(caller).connection(name)


@router.patch("/v1/connections/{name}", openapi_extra=bodies.described(ConnectionChange))
async def change_connection(request: Request, caller: Admin, name: Name) -> Connection:
    """Replace the token, or the settings of later reviews. The webhook stays as it is."""
    change = await bodies.read_model(request, ConnectionChange)
    return await caller.service.slowly(caller.project, lambda: _of(caller).change(name, change))


@router.delete("/v1/connections/{name}")
def disconnect(caller: Admin, name: Name) -> Connection:
    """Forget the token and the requests, and cancel their reviews. Comments and evidence stay."""
    return _of(caller).disconnect(name)


@router.get("/v1/connections/{name}/requests")
def list_requests(caller: Viewer, name: Name, cursor: Cursor = None, limit: PageSize = 50) -> Page[FollowedRequest]:
    """The pull or merge requests that the server has heard of, newest first."""
    page = _of(caller).requests(name, cursor, limit)
    return Page[FollowedRequest](items=page.items, cursor=page.cursor)


@router.get("/v1/connections/{name}/requests/{number}")
def show_request(caller: Viewer, name: Name, number: NumberInPath) -> FollowedRequest:
    return _of(caller).request(name, number)


@router.post("/v1/connections/{name}/requests/{number}/review", status_code=202)
def review_request(caller: Submitter, name: Name, number: NumberInPath) -> FollowedRequest:
    """Have it reviewed as it is now, unless that is under way. A fork still needs its approval."""
    return _of(caller).review(name, number)


@router.post("/webhooks/{project}/{name}", status_code=202)
async def receive_webhook(request: Request, project: Name, name: Name) -> Delivery:
    """For GitHub and GitLab, which prove themselves by the connection's secret."""
    service, body = service_of(request), await bodies.read(request, webhooks.MAX_BYTES)
    connections = Connections(service.ledger, service.settings, project)
    return Delivery(request=await to_thread.run_sync(connections.deliver, name, request.headers, body))
