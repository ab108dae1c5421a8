"""The profiles that wait for an approver."""

from fastapi import APIRouter, Response

from reproof.api.models import CampaignState, Rejection
from reproof.api.pages.forms import Field, Form
from reproof.api.pages.visits import IN_PROJECT, Approver, Viewer, Visit
from reproof.api.routes import approvals
from reproof.api.routes.campaigns import list_campaigns
from reproof.api.routes.parameters import Cursor, DigestInPath

router = APIRouter(prefix=f"{IN_PROJECT}/approvals")

_NAMED = 100
_REASON = [Field("reason", "Reason for rejecting", help="The submitter sees it.", required=True)]


def _show(visit: Visit, cursor: str | None = None, refused: Form | None = None) -> Response:
    found = approvals.list_approvals(visit.caller, cursor)
    forms = {each.digest: Form(_REASON, id=each.digest) for each in found.items} | (
        {refused.id: refused} if refused else {}
    )
    required = visit.caller.ledger.project(visit.caller.project).requires_approval
    waiting = list_campaigns(visit.caller, CampaignState.AWAITING_APPROVAL, limit=_NAMED).items
    status = refused.status if refused else 200
    return visit.page("approvals", status, found=found, forms=forms, required=required, waiting=waiting)


@router.get("")
def list_approvals(visit: Viewer, cursor: Cursor = None) -> Response:
    return _show(visit, cursor)


@router.post("/{digest}/approve")
def approve(visit: Approver, digest: DigestInPath) -> Response:
    approvals.approve(visit.caller, digest)
    return visit.go("/approvals")


@router.post("/{digest}/reject")
def reject(visit: Approver, digest: DigestInPath) -> Response:
    caller = visit.caller
    with (form := Form(_REASON, visit.sent, id=digest)).checking():
        caller.ledger.reject(caller.project, digest, caller.token.id, form.model(Rejection).reason)
        return visit.go("/approvals")
    return _show(visit, refused=form)
