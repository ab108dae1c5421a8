"""A project's dashboard and its history."""

import re
from contextlib import suppress
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response

from reproof.api.models import Campaign, CampaignState, Job, JobState, Project
from reproof.api.pages.job_forms import STARTS
from reproof.api.pages.visits import IN_PROJECT, Viewer
from reproof.api.routes.campaigns import list_campaigns
from reproof.api.routes.parameters import Cursor
from reproof.cluster.capacity import capacity_of
from reproof.cluster.ledger import SHARED, NotFound, limits

router = APIRouter(prefix=IN_PROJECT)

_SHOWN = 8
_UNDER_WAY = ("running", "cancelling", "paused", "awaiting_approval", "queued")


@router.get("")
def dashboard(visit: Viewer) -> Response:
    caller, ledger, project = visit.caller, visit.caller.ledger, visit.caller.project
    active: list[Campaign] = []
    for state in _UNDER_WAY:
        if len(active) < _SHOWN:
            active += list_campaigns(caller, CampaignState(state), limit=_SHOWN - len(active)).items
    running = {
        campaign.id: Job.of(job, str)
        for campaign in active
        if campaign.state == CampaignState.RUNNING
        for job in ledger.jobs(project, campaign.id, state=JobState.RUNNING, limit=1).items
    }
    depths = [each for each in ledger.depths() if each.project == project]
    return visit.page(
        "dashboard",
        active=active,
        running=running,
        recent=[each for each in list_campaigns(caller, limit=2 * _SHOWN).items if each.state.ended][:_SHOWN],
        queued=sum(each.queued for each in depths),
        stranded=any(each.queued and each.queue == SHARED for each in depths),
        jobs_running=sum(each.running for each in depths),
        capacity=capacity_of(ledger.presences()),
        project=Project.of(ledger.project(project)),
        starts=STARTS,
    )


@router.get("/campaigns")
def history(
    visit: Viewer,
    q: Annotated[str, Query(max_length=limits.MAX_WORD)] = "",
    state: CampaignState | Literal[""] = "",
    kind: str = "",
    cursor: Cursor = None,
) -> Response:
    """`q` holds words of names and labels as NAME=VALUE, or one campaign's id."""
    if re.fullmatch("[0-9a-f]{24}", q := q.strip()):
        with suppress(NotFound):
            return visit.go(f"/campaigns/{visit.caller.ledger.campaign(visit.caller.project, q).id}")
    terms = re.findall(r'[^\s="]+="[^"]*"|\S+', q)
    labels = [term.replace('"', "") for term in terms if re.match(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}=", term)]
    search = " ".join(term for term in terms if term.replace('"', "") not in labels)
    found = list_campaigns(visit.caller, state or None, labels, search, kind or None, cursor=cursor)
    return visit.page("history", found=found, q=q, state=state, kind=kind, states=CampaignState, cursor=cursor)
