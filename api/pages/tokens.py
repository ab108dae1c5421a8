"""A project's tokens, and for a server-wide admin those of the server."""

from fastapi import APIRouter, Response

from reproof.api.models import Role, TokenRequest
from reproof.api.pages.forms import Field, Form
from reproof.api.pages.visits import IN_PROJECT, Admin
from reproof.api.routes import tokens
from reproof.api.routes.parameters import Name

router = APIRouter(prefix=IN_PROJECT)

_ROLES = {
    Role.SUBMITTER: "Submitter: starts and cancels jobs",
    Role.VIEWER: "Viewer: reads",
    Role.APPROVER: "Approver: approves profiles",
    Role.ADMIN: "Admin: all of those, and tokens",
}
_FIELDS = [
    Field("name", "Name", help="Who or what will use it.", placeholder="nightly CI"),
    Field("role", "Role", "select", choices={role.value: label for role, label in _ROLES.items()}),
]


@router.api_route("/tokens", methods=["GET", "POST"])
def show_tokens(visit: Admin) -> Response:
    caller, form, new = visit.caller, Form(_FIELDS, visit.sent), None
    if visit.sent is not None:
        with form.checking():
            new, form = tokens.issued(caller, caller.project, form.model(TokenRequest)), Form(_FIELDS)
    admins = None if caller.token.project else tokens.list_admin_tokens(caller).items
    own = tokens.list_tokens(caller, caller.project).items
    return visit.page("tokens", form.status, form=form, new=new, tokens=own, admins=admins)


@router.post("/tokens/{id}/revoke")
def revoke_token(visit: Admin, id: Name) -> Response:
    tokens.revoke_token(visit.caller, visit.caller.project, id)
    return visit.go("/tokens")


@router.post("/admin-tokens/{id}/revoke")
def revoke_admin_token(visit: Admin, id: Name) -> Response:
    tokens.revoke_admin_token(visit.caller, id)
    return visit.go("/tokens")
