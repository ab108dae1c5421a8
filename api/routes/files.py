"""Uploading source and bundles, and downloading evidence."""

import os
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from urllib.parse import quote

from fastapi import APIRouter, Request
from fastapi.responses import StreamingResponse

from reproof.api import bodies
from reproof.api.callers import Caller, Submitter, Viewer
from reproof.api.models import Upload
from reproof.api.routes.downloads import BYTES, drained
from reproof.api.routes.parameters import DigestInPath
from reproof.cluster.archives import Contents
from reproof.core.programs import Digest
from reproof.core.scratch import scratch_folder

router = APIRouter(prefix="/v1", tags=["files"])

_TAKES_BYTES = {"requestBody": {"required": True, "content": BYTES}}


async def _receive(request: Request, caller: Caller, keep: Callable[[Path], tuple[str, Contents]]) -> Upload:
    await caller.require_project()
    with scratch_folder() as scratch:
        await bodies.save(request, file := scratch / "upload", caller.service.settings.max_archive_bytes)
        digest, contents = await caller.service.slowly(caller.project, lambda: keep(file))
    return Upload(digest=digest, files=contents.files, bytes=contents.bytes)


@router.post("/sources", status_code=201, openapi_extra=_TAKES_BYTES)
async def upload_source(request: Request, caller: Submitter) -> Upload:
    """Keep a ZIP or tar archive for later jobs. The same files give the same digest, however they were packed."""
    return await _receive(request, caller, lambda file: caller.service.uploads.add_archive(caller.project, file))


@router.post("/evidence", status_code=201, openapi_extra=_TAKES_BYTES)
async def upload_bundle(request: Request, caller: Submitter, digest: Digest | None = None) -> Upload:
    """Check a bundle, which must have `digest` if that is given, and keep it for a replay."""
    return await _receive(request, caller, lambda file: caller.service.uploads.add_bundle(caller.project, file, digest))


@router.get(
    "/evidence/{digest}", response_class=StreamingResponse, responses={200: {"content": {"application/zip": {}}}}
)
def download_bundle(caller: Viewer, digest: DigestInPath) -> StreamingResponse:
    """A job's `evidence`, or a bundle that this project uploaded."""
    file = caller.service.uploads.open_bundle(caller.project, digest)
    headers = {
        "Content-Length": str(os.fstat(file.fileno()).st_size),
        "Content-Disposition": f'attachment; filename="{digest}.zip"',
    }
    return StreamingResponse(drained(file, file), headers=headers, media_type="application/zip")


@router.get("/evidence/{digest}/{name:path}", response_class=StreamingResponse, responses={200: {"content": BYTES}})
def download_file(caller: Viewer, digest: DigestInPath, name: str) -> StreamingResponse:
    """One file of that archive, such as a comparison's `trials.csv` or `report.html`."""
    member = caller.service.uploads.open_member(caller.project, digest, name)
    # A bundle holds submitted files, so no browser may show one as a page of this server.
    headers = {
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(PurePosixPath(name).name, safe='')}",
        "X-Content-Type-Options": "nosniff",
    }
    return StreamingResponse(drained(member, member), headers=headers, media_type="application/octet-stream")
