"""The tokens of a project, and those of server-wide admins."""

from anyio import to_thread
from fastapi import APIRouter, Request

from reproof.api import bodies
from reproof.api.callers import Anyone, Caller
from reproof.api.models import NewToken, Page, Role, Token, TokenRequest
from reproof.api.routes.parameters import Name

router = APIRouter(prefix="/v1", tags=["tokens"])


def _list(caller: Caller, project: str | None) -> Page[Token]:
    caller.require(Role.ADMIN, project)
    return Page[Token](items=list(map(Token.of, caller.ledger.tokens(project))), cursor=None)


async def _create(request: Request, caller: Caller, project: str | None) -> NewToken:
    caller.require(Role.ADMIN, project)
    return await to_thread.run_sync(issued, caller, project, await bodies.read_model(request, TokenRequest))


def issued(caller: Caller, project: str | None, asked: TokenRequest) -> NewToken:
    token, secret = caller.ledger.create_token(project, asked.role, asked.name)
    return NewToken.of(token, secret=secret)


def _revoke(caller: Caller, project: str | None, id: str) -> Token:
    caller.require(Role.ADMIN, project)
    return Token.of(caller.ledger.revoke_token(project, id))


@router.get("/whoami")
async def whoami(caller: Anyone) -> Token:
    return Token.of(caller.token)


@router.get("/projects/{name}/tokens")
def list_tokens(caller: Anyone, name: Name) -> Page[Token]:
    """Oldest first, revoked ones included."""
    return _list(caller, name)


@router.post("/projects/{name}/tokens", status_code=201, openapi_extra=bodies.described(TokenRequest))
async def create_token(request: Request, caller: Anyone, name: Name) -> NewToken:
    return await _create(request, caller, name)


@router.delete("/projects/{name}/tokens/{id}")
def revoke_token(caller: Anyone, name: Name, id: Name) -> Token:
    return _revoke(caller, name, id)


@router.get("/tokens")
def list_admin_tokens(caller: Anyone) -> Page[Token]:
    return _list(caller, None)


@router.post("/tokens", status_code=201, openapi_extra=bodies.described(TokenRequest))
async def create_admin_token(request: Request, caller: Anyone) -> NewToken:
    """A server-wide token. Its role must be admin."""
    return await _create(request, caller, None)


@router.delete("/tokens/{id}")
def revoke_admin_token(caller: Anyone, id: Name) -> Token:
    return _revoke(caller, None, id)
