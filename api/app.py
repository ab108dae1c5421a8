"""The application: its routes, its description, and a span for each request."""

from functools import cache
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from pydantic.json_schema import models_json_schema
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from reproof.api import models, problems
from reproof.api.corpus import CorpusQuery
from reproof.api.pages.app import add_pages
from reproof.api.routes import (
    approvals,
    assistant,
    audits,
    campaigns,
    connections,
    corpus,
    files,
    health,
    projects,
    results,
    reviews,
    sharing,
    submissions,
    tokens,
    watching,
)
from reproof.api.service import Service
from reproof.audit.runs.options import Options
from reproof.cluster.connections.models import ConnectionChange, ConnectionRequest
from reproof.core import telemetry
from reproof.papers.reviews import Opinion, Policy
from reproof.search.contracts.model import Contract
from reproof.workflows.assistant.requests import NoteRequest, PolicyChange

_COMPONENTS = "#/components/schemas/"
# Routes read their own bodies, so FastAPI does not know these.
_NAMED = (
    *(ConnectionRequest, ConnectionChange),
    *(models.CampaignRequest, models.ProjectRequest, models.ProjectChange, models.TokenRequest, models.Rejection),
    *(models.Amount, models.Event, models.Problem, Contract, Opinion, Policy, CorpusQuery, Options),
    *(NoteRequest, PolicyChange),
)


def create_app(service: Service) -> FastAPI:
    problem = {"content": {problems.MEDIA_TYPE: {"schema": {"$ref": f"{_COMPONENTS}Problem"}}}}
    app = FastAPI(
        title="Reproof",
        summary="Find out by execution whether a computed result still holds.",
        version=version("reproof"),
        responses={"4XX": {"description": "Refused", **problem}, "5XX": {"description": "Unavailable", **problem}},
        generate_unique_id_function=lambda route: route.name,
        # FastAPI's own pages load scripts from other hosts, and its own spans record what requests hold.
        docs_url=None,
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.service = service
    # The route that FastAPI describes is shadowed by the same one without FastAPI's work, which it has no use for.
    app.add_route("/v1/campaigns", submissions.submit, ["POST"], include_in_schema=False)
    for routes in (
        submissions,
        campaigns,
        watching,
        files,
        sharing,
        results,
        corpus,
        audits,
        reviews,
        connections,
        assistant,
        approvals,
        projects,
        tokens,
        health,
    ):
        app.include_router(routes.router)
    add_pages(app, service)
    problems.handle_errors(app)
    if telemetry.configured("TRACES"):
        app.add_middleware(_Traced)
    generate = app.openapi
    app.openapi = cache(lambda: _completed(generate()))  # type: ignore[method-assign]
    return app


def _completed(document: dict[str, Any]) -> dict[str, Any]:
    _, named = models_json_schema([(model, "validation") for model in _NAMED], ref_template=_COMPONENTS + "{model}")
    components = document["components"]
    components["schemas"] |= named["$defs"]
    for request in ("CampaignRequest", "JobRequest"):
        components["schemas"][request]["properties"]["contract"]["anyOf"][0] = {"$ref": f"{_COMPONENTS}Contract"}
    components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    for path, operations in document["paths"].items():
        for operation in operations.values():
            operation["security"] = [{"token": []}] if path.startswith("/v1/") else []
    return document


class _Traced:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with telemetry.span(scope["method"], Headers(scope=scope)) as span:

            async def noting(message: Message) -> None:
                if message["type"] == "http.response.start":
                    # A plain Starlette route does not name itself, and those here have no parameter in their path.
                    route = getattr(scope.get("route"), "path", scope["path"] if "endpoint" in scope else None)
                    span.rename(f"{scope['method']} {route or ''}".strip())
                    span.set(**{"http.route": route, "http.response.status_code": message["status"]})
                await send(message)

            await self._app(scope, receive, noting)
