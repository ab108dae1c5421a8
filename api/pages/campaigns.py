"""A campaign: its progress while it runs, its result when it has one, and what changes its course."""

from typing import Literal

from fastapi import APIRouter, Response

from reproof.api.models import Amount, Campaign, Event, Job, JobState
from reproof.api.pages.forms import Form, amount_fields
from reproof.api.pages.rendering import attachment
from reproof.api.pages.results import result_of
from reproof.api.pages.visits import IN_PROJECT, Submitter, Viewer, Visit
from reproof.api.routes import campaigns
from reproof.api.routes.parameters import Cursor, Name
from reproof.audit.repos.outputs import as_html, as_sarif
from reproof.audit.repos.results import RepoAudit
from reproof.cluster.ledger import NotFound

router = APIRouter(prefix=f"{IN_PROJECT}/campaigns/{{id}}")

_EVENTS = 60
_GATHERING = ("comparison", "synthesis")


def _show(
    visit: Visit,
    id: str,
    index: int | None = None,
    state: JobState | None = None,
    verdict: str | None = None,
    cursor: str | None = None,
    top_up: Form | None = None,
) -> Response:
    ledger, project = visit.caller.ledger, visit.caller.project
    campaign = Campaign.of(ledger.campaign(project, id))
    listed = ledger.jobs(project, id, state=state, verdict=verdict, cursor=cursor) if index is None else None
    if index is None and (campaign.jobs == 1 or campaign.kind in _GATHERING):
        index = campaign.jobs - 1
    job = None if index is None else Job.of(ledger.job(project, id, index), str)
    events = ledger.events(project, id, after=max(0, campaign.last_event - _EVENTS)).items
    return visit.page(
        "campaign",
        top_up.status if top_up else 200,
        campaign=campaign,
        job=job,
        result=job and result_of(visit, job),
        jobs=listed and [Job.of(each, str) for each in listed.items],
        cursor=listed and listed.cursor,
        chosen=state or verdict,
        events=[Event.of(event) for event in reversed(events) if event.type != "progress"],
        top_up=top_up or Form(amount_fields()),
    )


@router.get("")
def show_campaign(
    visit: Viewer, id: Name, state: JobState | Literal[""] = "", verdict: str = "", cursor: Cursor = None
) -> Response:
    return _show(visit, id, None, state or None, verdict or None, cursor)


@router.get("/jobs/{index}")
def show_job(visit: Viewer, id: Name, index: int) -> Response:
    return _show(visit, id, index)


@router.get("/jobs/{index}/audit.{format}")
def download_audit(visit: Viewer, id: Name, index: int, format: Literal["html", "sarif", "json"]) -> Response:
    job = visit.caller.ledger.job(visit.caller.project, id, index)
    if job.kind != "repo-audit" or not job.result:
        raise NotFound("this job is no finished audit of a repository")
    audit = RepoAudit.model_validate_json(job.result)
    text = job.result if format == "json" else (as_html if format == "html" else as_sarif)([audit])
    return attachment(f"audit.{format}", text)


@router.post("/cancel")
def cancel(visit: Submitter, id: Name) -> Response:
    return visit.go(f"/campaigns/{campaigns.cancel(visit.caller, id).id}")


@router.post("/retry")
def retry(visit: Submitter, id: Name) -> Response:
    return visit.go(f"/campaigns/{campaigns.retry(visit.caller, id).id}")


@router.post("/top-up")
def top_up(visit: Submitter, id: Name) -> Response:
    with (form := Form(amount_fields(), visit.sent)).checking():
        visit.caller.ledger.top_up_campaign(visit.caller.project, id, form.model(Amount).cost())
        return visit.go(f"/campaigns/{id}")
    return _show(visit, id, top_up=form)
