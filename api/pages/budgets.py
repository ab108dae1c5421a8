"""A project's budget and settings, and the server's projects."""

from fastapi import APIRouter, Response
from fastapi.responses import RedirectResponse

from reproof.api.models import Amount, ProjectChange, ProjectRequest, Role
from reproof.api.pages.forms import Field, Form, amount_fields
from reproof.api.pages.rendering import ROOT
from reproof.api.pages.visits import IN_PROJECT, Admin, Viewer, Visit
from reproof.api.routes import projects

router = APIRouter()

_GRANT = amount_fields("grant.", "No limit")
_WEIGHT = Field("weight", "Weight", "integer", "Its share of the workers, against other projects.", "1")
_APPROVAL = Field("requires_approval", "New sources, environments and limits need an approver", "flag")
_NEW = [
    Field("name", "Name", help="Letters, digits, dots, dashes and underscores.", required=True),
    _WEIGHT,
    *_GRANT,
    _APPROVAL,
]


def _settings(visit: Visit) -> list[Field]:
    return [_APPROVAL] if visit.caller.token.project else [*_GRANT, _WEIGHT, _APPROVAL]


def _show(visit: Visit, settings: Form | None = None, top_up: Form | None = None) -> Response:
    project = projects.show_project(visit.caller, visit.caller.project)
    settings = settings or Form.of(_settings(visit), project.model_dump())
    top_up = top_up or Form(amount_fields(), id="top-up")
    return visit.page("budget", max(settings.status, top_up.status), project=project, settings=settings, top_up=top_up)


@router.get(f"{IN_PROJECT}/budget")
def show_budget(visit: Viewer) -> Response:
    return _show(visit)


@router.post(f"{IN_PROJECT}/budget")
def change_project(visit: Admin) -> Response:
    # A box that is not ticked, or a grant with no limit, is not sent.
    unsent: dict[str, object] = {"requires_approval": False, "grant": None if visit.caller.token.project else {}}
    with (form := Form(_settings(visit), visit.sent)).checking():
        projects.changed(visit.caller, visit.caller.project, form.model(ProjectChange, **unsent))
        return visit.go("/budget")
    return _show(visit, settings=form)


@router.post(f"{IN_PROJECT}/budget/top-up")
def top_up_project(visit: Admin) -> Response:
    visit.caller.require(Role.ADMIN, None)
    with (form := Form(amount_fields(), visit.sent, id="top-up")).checking():
        visit.caller.ledger.top_up_project(visit.caller.project, form.model(Amount).cost())
        return visit.go("/budget")
    return _show(visit, top_up=form)


@router.api_route("/projects", methods=["GET", "POST"])
def show_projects(visit: Viewer) -> Response:
    form = Form(_NEW, visit.sent)
    if visit.sent is not None:
        visit.caller.require(Role.ADMIN, None)
        with form.checking(otherwise="name"):
            return RedirectResponse(
                f"{ROOT}/projects/{projects.created(visit.caller, form.model(ProjectRequest)).name}", 303
            )
    return visit.page("projects", form.status, form=form, projects=projects.list_projects(visit.caller).items)
