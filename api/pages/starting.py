"""Starting a job: its form, then its cost, and only then the reservation."""

import secrets
from dataclasses import replace

from fastapi import APIRouter, Response

from reproof.api.models import Quote
from reproof.api.pages.forms import Field, Form
from reproof.api.pages.job_forms import CAP, FOLLOW_UPS, FORMS, OF_A_CAMPAIGN, STARTS, JobForm
from reproof.api.pages.visits import IN_PROJECT, Submitter, Visit
from reproof.api.routes.submissions import require_accepting
from reproof.cluster.ledger import Idempotency, NotFound
from reproof.cluster.submissions import Draft
from reproof.core import telemetry
from reproof.core.digests import digest_json

router = APIRouter(prefix=f"{IN_PROJECT}/new")

_QUOTED = (Field("quoted", "", "hidden"), Field("key", "", "hidden"))


@router.get("")
async def choose(visit: Submitter) -> Response:
    return visit.page("choose", starts=STARTS, follow_ups=FOLLOW_UPS)


@router.api_route("/{kind}", methods=["GET", "POST"])
async def start(visit: Submitter, kind: str) -> Response:
    if not (job := FORMS.get(kind)):
        raise NotFound("there is no such kind of job")
    await require_accepting(visit.caller)
    query = visit.request.query_params
    fields = [*job.material.fields(), *job.fields, *job.more, *OF_A_CAMPAIGN, *CAP, *_QUOTED]
    preset = {name: query.get(name) for name in ("bundle", "example")} | dict(
        job.presets.get(query.get("fill", ""), {})
    )
    form, quote = Form(fields, visit.sent, preset), None
    if visit.sent is not None:
        with form.checking(job.material.places(form)):
            caller = visit.caller
            quote = await caller.service.slowly(caller.project, lambda: _quote_or_submit(visit, kind, job, form))
    if isinstance(quote, str):
        return visit.go(f"/campaigns/{quote}")
    return visit.page("start", form.status, job=job, form=form, quote=quote, shared=OF_A_CAMPAIGN, cap=CAP)


def _quote_or_submit(visit: Visit, kind: str, job: JobForm, form: Form) -> Quote | str:
    """The new campaign's id, if the visitor has seen and accepted the cost of exactly this."""
    caller, ledger = visit.caller, visit.caller.ledger
    material = job.material.request(caller, form)
    request = form.document([*job.fields, *job.more, *OF_A_CAMPAIGN, *CAP], kind=kind, **material)
    submission = caller.service.intake.prepare(caller.project, Draft(request, request.pop("jobs", None)))
    quote = Quote.of(ledger.quote(caller.project, submission), len(submission.jobs))
    # The profile holds a repository's commit, so a branch that has moved is quoted again.
    profile = submission.profile and submission.profile.digest
    quoted = digest_json([ascii(request), quote.jobs, quote.reservation.model_dump(), profile])
    if form.values["quoted"] == quoted and "start" in (visit.sent or ()):
        once = Idempotency(f"page-{form.values['key']}"[:100], quoted)
        submission = replace(submission, idempotency=once, trace=telemetry.carrier())
        return ledger.submit(caller.project, submission, submitter=caller.token.id).campaign.id
    form.values |= {"quoted": quoted, "key": secrets.token_hex(16)}
    return quote
