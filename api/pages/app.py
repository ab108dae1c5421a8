"""The pages as an application of their own: its routes, its headers, and errors as pages."""

from urllib.parse import urlencode

from fastapi import FastAPI, Request, Response
from fastapi.responses import RedirectResponse
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from reproof.api import problems
from reproof.api.models import Problem
from reproof.api.pages import (
    approvals,
    assistant,
    audits,
    budgets,
    bundles,
    campaigns,
    connections,
    corpus,
    overview,
    papers,
    signing,
    starting,
    tokens,
)
from reproof.api.pages.rendering import ASSETS, ROOT, address_of, page
from reproof.api.service import Service
from reproof.cluster.ledger import NotFound

ROUTERS = [
    routes.router
    for routes in (
        *(overview, campaigns, signing, starting, bundles, papers, corpus, audits, assistant),
        *(connections, approvals, tokens, budgets),
    )
]
_HEADERS = {
    b"content-security-policy": b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    b"connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    b"x-content-type-options": b"nosniff",
    b"referrer-policy": b"same-origin",
    b"cross-origin-opener-policy": b"same-origin",
    b"cross-origin-resource-policy": b"same-origin",
    b"cache-control": b"no-store",
}


def add_pages(app: FastAPI, service: Service) -> None:
    pages = FastAPI(
        openapi_url=None, telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False}
    )
    pages.state.service = service
    for router in ROUTERS:
        pages.include_router(router)
    pages.add_route("/assets/{digest}/{name}", _asset)
    problems.handle_errors(pages, _explain)
    app.mount(ROOT, _Guarded(pages))
    app.add_route("/", lambda _: RedirectResponse(f"{ROOT}/"), include_in_schema=False)


async def _asset(request: Request) -> Response:
    if not (asset := ASSETS.get(request.path_params["name"])):
        raise NotFound("there is no such file")
    # During an upgrade, a page of one release may ask a process of the other.
    lasting = {"Cache-Control": "max-age=31536000, immutable"} if request.url.path == asset.url else None
    return Response(asset.content, 200, lasting, asset.media_type)


def _explain(request: Request, error: Exception) -> Response:
    answer = problems.explain(NotFound("there is no page here") if isinstance(error, HTTPException) else error)
    if answer.status_code == 401:
        query = urlencode({"next": back} if (back := address_of(request)) not in ("", f"{ROOT}/") else {})
        return RedirectResponse(f"{ROOT}/sign-in" + f"?{query}" * bool(query), 303)
    problem = Problem.model_validate_json(bytes(answer.body))
    return page(request, "error", answer.status_code, problem=problem)


class _Guarded:
    """Adds each header that a response has not set itself."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                own = {name for name, _ in message["headers"]}
                message["headers"] = [*message["headers"], *(each for each in _HEADERS.items() if each[0] not in own)]
            await send(message)

        await self._app(scope, receive, guarded)
