"""A bundle's own page, and downloads of evidence."""

from fastapi import APIRouter, Response

from reproof.api.pages.results import searched
from reproof.api.pages.visits import IN_PROJECT, Viewer
from reproof.api.routes import files, sharing
from reproof.api.routes.parameters import DigestInPath

router = APIRouter(prefix=IN_PROJECT)


@router.get("/bundles/{digest}")
async def show_bundle(visit: Viewer, digest: DigestInPath) -> Response:
    caller = visit.caller

    def page() -> Response:
        result = caller.service.uploads.bundle(caller.project, digest).result
        return visit.page("result", title=result.name, section="Bundle", result=searched(visit, result, digest))

    return await caller.service.slowly(caller.project, page)


@router.get("/evidence/{digest}")
def download_bundle(visit: Viewer, digest: DigestInPath) -> Response:
    return files.download_bundle(visit.caller, digest)


@router.get("/evidence/{digest}/{name:path}")
def download_file(visit: Viewer, digest: DigestInPath, name: str) -> Response:
    return files.download_file(visit.caller, digest, name)


@router.get("/shared/{digest}")
def download_shared(visit: Viewer, digest: DigestInPath, inputs: bool = False, public: str = "") -> Response:
    return sharing.shared_report(visit.caller, digest, inputs, tuple(public.replace(",", " ").split()), "html")
