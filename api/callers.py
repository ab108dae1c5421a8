"""Who is calling, and whether they may. No route reads a body before this is settled."""

from dataclasses import dataclass
from typing import Annotated, Any

from anyio import to_thread
from fastapi import Depends, Query, Request

from reproof.api.service import Service, service_of
from reproof.cluster.access import DEFAULT_PROJECT
from reproof.cluster.campaign_requests import Identifier
from reproof.cluster.ledger import Forbidden, Ledger, Role, Token, Unauthenticated
from reproof.core.digests import digest_bytes

NamedProject = Annotated[Identifier | None, Query(description="By default the token's own, or else `default`.")]


@dataclass(frozen=True, slots=True)
class Caller:
    service: Service
    token: Token
    project: str

    @property
    def ledger(self) -> Ledger:
        return self.service.ledger

    def require(self, role: Role, project: str | None) -> None:
        """A `project` of None stands for the whole server."""
        token = self.token
        if token.project not in (None, project):
            raise Forbidden(f"this token belongs to project {token.project}; use one that reaches further")
        if not token.may(role, project):
            raise Forbidden(f"this token's role is {token.role}; use one with the role {role}")

    def acting_in(self, project: str | None, role: Role) -> "Caller":
        """This caller in the project that the request names, if it has the role there."""
        self.require(role, project := project or self.project)
        return Caller(self.service, self.token, project)

    async def require_project(self) -> None:
        """A server-wide admin can name a project that does not exist, and nothing may be stored for that."""
        if self.token.project is None:
            await to_thread.run_sync(self.ledger.project, self.project)


def secret_of(request: Request) -> str:
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not (secret := secret.strip()):
        raise Unauthenticated("there is no token; send the header `Authorization: Bearer TOKEN`")
    return secret


def caller_of(service: Service, token: Token) -> Caller:
    return Caller(service, token, token.project or DEFAULT_PROJECT)


async def authenticate(request: Request) -> Caller:
    service, secret = service_of(request), secret_of(request)
    try:
        token = await to_thread.run_sync(service.ledger.authenticate, secret, service.settings.rate)
    except Unauthenticated:
        service.seen.pop(digest_bytes(secret.encode()), None)
        raise
    service.seen[digest_bytes(secret.encode())] = token
    return caller_of(service, token)


def presume(request: Request) -> Caller | None:
    """Who this was when the token was last used. It is for a step in which the ledger checks the token again."""
    service = service_of(request)
    token = service.seen.get(digest_bytes(secret_of(request).encode()))
    return caller_of(service, token) if token else None


Anyone = Annotated[Caller, Depends(authenticate)]


def _in_project(role: Role) -> Any:
    async def caller(anyone: Anyone, project: NamedProject = None) -> Caller:
        return anyone.acting_in(project, role)

    return Depends(caller)


async def _server_admin(caller: Anyone) -> Caller:
    caller.require(Role.ADMIN, None)
    return caller


Viewer = Annotated[Caller, _in_project(Role.VIEWER)]
Submitter = Annotated[Caller, _in_project(Role.SUBMITTER)]
Approver = Annotated[Caller, _in_project(Role.APPROVER)]
Admin = Annotated[Caller, _in_project(Role.ADMIN)]
ServerAdmin = Annotated[Caller, Depends(_server_admin)]
