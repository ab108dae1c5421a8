"""Projects and their grants."""

from functools import partial

from anyio import to_thread
from fastapi import APIRouter, Request

from reproof.api import bodies
from reproof.api.callers import Anyone, Caller, ServerAdmin
from reproof.api.models import Amount, Page, Project, ProjectChange, ProjectRequest, Role
from reproof.api.routes.parameters import Name

router = APIRouter(prefix="/v1/projects", tags=["projects"])


@router.get("")
def list_projects(caller: Anyone) -> Page[Project]:
    """The token's own project, or every project for a server-wide admin."""
    found = [caller.ledger.project(caller.project)] if caller.token.project else caller.ledger.projects()
    return Page[Project](items=list(map(Project.of, found)), cursor=None)


@router.post("", status_code=201, openapi_extra=bodies.described(ProjectRequest))
async def create_project(request: Request, caller: ServerAdmin) -> Project:
    return await to_thread.run_sync(created, caller, await bodies.read_model(request, ProjectRequest))


def created(caller: Caller, asked: ProjectRequest) -> Project:
    create = partial(caller.ledger.create_project, weight=asked.weight, requires_approval=asked.requires_approval)
    return Project.of(create(asked.name, grant=asked.grant.allowance()))


@router.get("/{name}")
def show_project(caller: Anyone, name: Name) -> Project:
    caller.require(Role.VIEWER, name)
    return Project.of(caller.ledger.project(name))


@router.patch("/{name}", openapi_extra=bodies.described(ProjectChange))
async def change_project(request: Request, caller: Anyone, name: Name) -> Project:
    """A project's own admin may set `requires_approval`. Its grant and weight are for a server-wide admin."""
    caller.require(Role.ADMIN, name)
    return await to_thread.run_sync(changed, caller, name, await bodies.read_model(request, ProjectChange))


def changed(caller: Caller, name: str, asked: ProjectChange) -> Project:
    if asked.grant or asked.weight:
        caller.require(Role.ADMIN, None)
    update = partial(caller.ledger.update_project, weight=asked.weight, requires_approval=asked.requires_approval)
    return Project.of(update(name, grant=asked.grant.allowance() if asked.grant else None))


@router.post("/{name}/top-up", openapi_extra=bodies.described(Amount))
async def top_up_project(request: Request, caller: ServerAdmin, name: Name) -> Project:
    """Add to the grant. A unit with no limit stays so."""
    amount = await bodies.read_model(request, Amount)
    return Project.of(await to_thread.run_sync(caller.ledger.top_up_project, name, amount.cost()))
