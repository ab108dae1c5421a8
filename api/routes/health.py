"""For whatever supervises the server. These need no token."""

from fastapi import APIRouter, Request

from reproof.api.problems import Refused
from reproof.api.service import service_of

router = APIRouter(tags=["health"])


@router.get("/healthz")
async def healthz() -> dict[str, str]:
    """The process answers."""
    return {"status": "ok"}


@router.get("/readyz")
def readyz(request: Request) -> dict[str, str]:
    """The ledger answers too."""
    if not service_of(request).ledger.ready():
        raise Refused(503, "unavailable", "the ledger does not answer", {"Retry-After": "1"})
    return {"status": "ok"}
