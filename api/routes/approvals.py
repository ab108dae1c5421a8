"""Approving and rejecting profiles."""

from anyio import to_thread
from fastapi import APIRouter, Request

from reproof.api import bodies
from reproof.api.callers import Approver, Viewer
from reproof.api.models import Approval, Page, Rejection
from reproof.api.routes.parameters import Cursor, DigestInPath, PageSize

router = APIRouter(prefix="/v1/approvals", tags=["approvals"])


@router.get("")
def list_approvals(caller: Viewer, cursor: Cursor = None, limit: PageSize = 50) -> Page[Approval]:
    """The profiles that campaigns are waiting for, oldest first."""
    page = caller.ledger.approvals(caller.project, cursor=cursor, limit=limit)
    return Page[Approval](items=list(map(Approval.of, page.items)), cursor=page.cursor)


@router.get("/{digest}")
def show_approval(caller: Viewer, digest: DigestInPath) -> Approval:
    return Approval.of(caller.ledger.approval(caller.project, digest))


@router.post("/{digest}/approve")
def approve(caller: Approver, digest: DigestInPath) -> Approval:
    """Start the campaigns that wait for this profile. Later ones with it do not wait."""
    return Approval.of(caller.ledger.approve(caller.project, digest, caller.token.id))


@router.post("/{digest}/reject", openapi_extra=bodies.described(Rejection))
async def reject(request: Request, caller: Approver, digest: DigestInPath) -> Approval:
    """End the campaigns that wait for this profile, with a full refund, and withdraw any approval of it."""
    reason = (await bodies.read_model(request, Rejection)).reason
    return Approval.of(await to_thread.run_sync(caller.ledger.reject, caller.project, digest, caller.token.id, reason))
