"""Who is looking at a page, and whether they may. No form is read before this is settled."""

from collections.abc import AsyncIterator
from dataclasses import dataclass, replace
from typing import Annotated, Any
from urllib.parse import urlencode

from anyio import to_thread
from fastapi import Depends, Request, Response
from fastapi.responses import RedirectResponse
from starlette.datastructures import FormData

from reproof.api import bodies
from reproof.api.callers import Caller, caller_of
from reproof.api.pages import cookies
from reproof.api.pages.rendering import ROOT, page
from reproof.api.service import service_of
from reproof.cluster.ledger import Role

IN_PROJECT = "/projects/{project}"
_MAX_FIELDS, _MAX_UPLOADS = 200, 200


@dataclass(frozen=True, slots=True)
class Visit:
    request: Request
    caller: Caller
    sent: FormData | None = None
    """The form of a POST, whose origin and CSRF token hold."""

    @property
    def base(self) -> str:
        return f"{ROOT}/projects/{self.caller.project}"

    def may(self, role: str) -> bool:
        return self.caller.token.may(Role(role), self.caller.project)

    def page(self, template: str, status: int = 200, /, **values: Any) -> Response:
        return page(self.request, template, status, **values)

    def go(self, path: str) -> Response:
        """To another page of the project."""
        return RedirectResponse(self.base + path, 303)

    def again(self, **changed: str | None) -> str:
        """This page's address with another query."""
        query = {name: value for name, value in {**self.request.query_params, **changed}.items() if value}
        return f"{self.request.url.path}?{urlencode(query)}"


def _admit(request: Request, role: Role) -> Caller:
    service = service_of(request)
    caller = caller_of(service, service.ledger.resume_session(cookies.session_of(request), service.settings.rate))
    request.scope["reproof.visit"] = Visit(request, caller)  # So that the page of a refusal has a way on.
    caller = caller.acting_in(request.path_params.get("project"), Role.VIEWER)
    if caller.token.project is None:
        caller.ledger.project(caller.project)
    request.scope["reproof.visit"] = Visit(request, caller)
    return caller.acting_in(None, role)


def _visiting(role: Role, *, uploads: bool = False) -> Any:
    async def visit(request: Request) -> AsyncIterator[Visit]:
        found = Visit(request, await to_thread.run_sync(_admit, request, role))
        if request.method != "POST":
            yield found
            return
        cookies.require_own_origin(request)
        most = found.caller.service.settings.max_archive_bytes if uploads else bodies.SMALL_BYTES * 8
        sent = await bodies.read_form(request, most, files=_MAX_UPLOADS * uploads, fields=_MAX_FIELDS)
        try:
            cookies.require_csrf_token(request, sent)
            yield replace(found, sent=sent)
        finally:
            await sent.close()

    return Depends(visit)


Viewer = Annotated[Visit, _visiting(Role.VIEWER)]
Submitter = Annotated[Visit, _visiting(Role.SUBMITTER, uploads=True)]
Approver = Annotated[Visit, _visiting(Role.APPROVER)]
Admin = Annotated[Visit, _visiting(Role.ADMIN)]
