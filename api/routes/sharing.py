"""Redacted reports."""

import json
from contextlib import suppress
from typing import Annotated, Literal

from fastapi import APIRouter, Query
from fastapi.responses import Response

from reproof.api.callers import Viewer
from reproof.api.routes.parameters import DigestInPath
from reproof.cluster.investigations.folders import shared_bundle
from reproof.cluster.investigations.handlers import INVESTIGATION
from reproof.cluster.ledger import NotFound
from reproof.workflows.investigation.results import Investigation
from reproof.workflows.sharing import SharedReport, share_investigation

router = APIRouter(prefix="/v1", tags=["files"])


@router.get("/shared/{digest}", response_model=SharedReport, responses={200: {"content": {"text/html": {}}}})
def shared_report(
    caller: Viewer,
    digest: DigestInPath,
    inputs: bool = False,
    public: Annotated[tuple[str, ...], Query(max_length=100)] = (),
    format: Literal["json", "html"] = "json",
) -> Response:
    """A redacted report of a bundle, or of an investigation's `evidence`. `public` names packages that may be named."""
    uploads = caller.service.uploads
    report = None
    # Other evidence, such as a paper's outputs, is refused below as no bundle.
    with suppress(NotFound, ValueError):
        stored = json.loads(uploads.member(caller.project, digest, INVESTIGATION))
        report = share_investigation(Investigation.model_validate(stored), inputs=inputs, public=public)
    if report is None:
        report = shared_bundle(uploads.bundle(caller.project, digest), inputs, public)
    if format == "json":
        return Response(report.to_json(), media_type="application/json")
    disposition = {"Content-Disposition": 'attachment; filename="shared.html"'}
    return Response(report.html().encode(errors="backslashreplace"), headers=disposition, media_type="text/html")
