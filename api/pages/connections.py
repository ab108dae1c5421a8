"""Connected repositories, and the requests that were reviewed for them."""

from collections.abc import Callable

from fastapi import APIRouter, Response

from reproof.api.pages.forms import Field, Form
from reproof.api.pages.job_forms import OF_A_REVIEW
from reproof.api.pages.visits import IN_PROJECT, Admin, Submitter, Viewer, Visit
from reproof.api.routes.parameters import Cursor, Name
from reproof.cluster.connections.models import ConnectionChange, ConnectionRequest, NewConnection, Number
from reproof.cluster.connections.registry import Connections
from reproof.core.models import Model

router = APIRouter(prefix=f"{IN_PROJECT}/sources")

_RIGHTS = "It must read the repository, and write comments and statuses. It is never shown again."
_SERVICES = {"": "github.com or gitlab.com", "github": "GitHub Enterprise", "gitlab": "Your own GitLab"}
_NEW = (
    Field("name", "Name", help="Letters, digits, dots and dashes.", required=True),
    Field("url", "Address", placeholder="https://github.com/OWNER/NAME", required=True),
    Field("service", "Service", "select", choices=_SERVICES),
    Field("token", "Access token", "secret", _RIGHTS, required=True),
)
_MORE = (Field("base_url", "GitLab's own address", help="If it is served under a path."), *OF_A_REVIEW)
_CHANGE = (Field("token", "New access token", "secret", "Leave it empty to keep the present one."), *OF_A_REVIEW)
_NUMBER = (Field("number", "Number of a request", "integer", required=True),)


class _Chosen(Model):
    number: Number


def _of(visit: Visit) -> Connections:
    return Connections(visit.caller.ledger, visit.caller.service.settings, visit.caller.project)


def _list(visit: Visit, form: Form, cursor: str | None = None) -> Response:
    return visit.page("sources", form.status, found=_of(visit).connections(cursor), form=form, new=_NEW, more=_MORE)


def _show(
    visit: Visit, name: str, cursor: str | None = None, *, made: NewConnection | None = None, **sent: Form
) -> Response:
    connection = _of(visit).connection(name)
    forms = {"change": Form.of(_CHANGE, connection.model_dump()), "asked": Form(_NUMBER, id="request")} | sent
    found, status = _of(visit).requests(name, cursor), max(form.status for form in forms.values())
    origin = visit.request.headers.get("origin") or str(visit.request.base_url).rstrip("/")
    return visit.page("source", status, connection=connection, found=found, made=made, origin=origin, **forms)


async def _slowly(visit: Visit, work: Callable[[], Response]) -> Response:
    return await visit.caller.service.slowly(visit.caller.project, work)


@router.get("")
def list_connections(visit: Viewer, cursor: Cursor = None) -> Response:
    return _list(visit, Form([*_NEW, *_MORE]), cursor)


@router.post("")
async def connect(visit: Admin) -> Response:
    def work() -> Response:
        with (form := Form([*_NEW, *_MORE], visit.sent)).checking(otherwise="name"):
            made = _of(visit).connect(form.model(ConnectionRequest))
            return _show(visit, made.name, made=made)
        return _list(visit, form)

    return await _slowly(visit, work)


@router.get("/{name}")
def show_connection(visit: Viewer, name: Name, cursor: Cursor = None) -> Response:
    return _show(visit, name, cursor)


@router.post("/{name}")
async def change_connection(visit: Admin, name: Name) -> Response:
    def work() -> Response:
        with (form := Form(_CHANGE, visit.sent)).checking():
            _of(visit).change(name, form.model(ConnectionChange, review={}))
            return visit.go(f"/sources/{name}")
        return _show(visit, name, change=form)

    return await _slowly(visit, work)


@router.post("/{name}/disconnect")
def disconnect(visit: Admin, name: Name) -> Response:
    _of(visit).disconnect(name)
    return visit.go("/sources")


@router.post("/{name}/review")
def review_request(visit: Submitter, name: Name) -> Response:
    with (form := Form(_NUMBER, visit.sent, id="request")).checking():
        _of(visit).review(name, form.model(_Chosen).number)
        return visit.go(f"/sources/{name}")
    return _show(visit, name, asked=form)
