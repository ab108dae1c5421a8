"""Asking the assistant, a note as it is written, and the project's notes and policy."""

import json
import re
from contextlib import suppress

from fastapi import APIRouter, Response
from starlette.datastructures import FormData

from reproof.api.callers import Caller
from reproof.api.pages.forms import Field, Form
from reproof.api.pages.panels import digest_of_job
from reproof.api.pages.visits import IN_PROJECT, Admin, Submitter, Viewer, Visit
from reproof.api.routes import assistant, results
from reproof.api.routes.parameters import Cursor, Name
from reproof.audit.repos.reading.tree import Tree
from reproof.audit.repos.results import RepoAudit
from reproof.cluster import jobs
from reproof.cluster.assistant import materials
from reproof.cluster.investigations.handlers import INVESTIGATION
from reproof.cluster.ledger import NotFound
from reproof.cluster.repo_audits.checkouts import is_url
from reproof.core.errors import InputError
from reproof.workflows.assistant.requests import NoteRequest, PolicyChange

router = APIRouter(prefix=IN_PROJECT)

_ASKED = [Field(name, name) for name in ("task", "question", "bundle")] + [Field("send_source", "", "flag")]
_SOURCE = Field("send_source", "A request may send code, names and text to the model", "flag")
_TOKENS = Field("tokens", "Grant of tokens", "integer", "What is used counts towards it.")


def _policy(visit: Visit) -> list[Field]:
    return [_SOURCE] if visit.caller.token.project else [_TOKENS, _SOURCE]


def _overview(visit: Visit, cursor: str | None = None, form: Form | None = None) -> Response:
    status = assistant.assistant_status(visit.caller)
    form = form or Form(_policy(visit), None, {"tokens": status.tokens, "send_source": "on" * bool(status.send_source)})
    notes = assistant.list_notes(visit.caller, cursor=cursor)
    return visit.page("assistant", form.status, assistance=status, form=form, notes=notes)


@router.get("/assistant")
def show_assistant(visit: Viewer, cursor: Cursor = None) -> Response:
    return _overview(visit, cursor)


@router.post("/assistant")
def change_assistant(visit: Admin) -> Response:
    with (form := Form(_policy(visit), visit.sent)).checking():
        assistant.changed(visit.caller, form.model(PolicyChange, send_source=False))
        return visit.go("/assistant")
    return _overview(visit, form=form)


@router.post("/notes")
async def ask_assistant(visit: Submitter) -> Response:
    def work() -> Response:
        job = re.fullmatch(r"([\w-]{1,64})/([0-9]{1,9})", str((visit.sent or FormData()).get("job")))
        material = _repository(visit.caller, job[1], int(job[2])) if job else _material(visit)
        asked = Form(_ASKED, visit.sent).model(NoteRequest, **material)
        about = digest_of_job(job[1], int(job[2])) if job else None
        return visit.go(f"/notes/{assistant.start_note(visit.caller, asked, about).id}")

    return await visit.caller.service.slowly(visit.caller.project, work)


def _repository(caller: Caller, campaign: str, index: int) -> dict[str, object]:
    """The files that were audited. A job keeps nothing of a public URL, so that commit is fetched again."""
    project, intake = caller.project, caller.service.intake
    job = caller.ledger.job(project, campaign, index)
    audit = RepoAudit.model_validate_json(job.result) if job.kind == "repo-audit" and job.result else None
    if not audit or not (archive := audit.source):
        raise NotFound("this job is no finished audit of a repository")
    if is_url(archive):
        archive = intake.uploads.add_commit(project, archive, audit.commit or "")[0]
    tree = Tree(intake.trees.root(project, jobs.Tree(archive=archive)), git=False)
    return materials.audited(tree, audit, lambda _: None)


def _material(visit: Visit) -> dict[str, object]:
    sent, caller = visit.sent or FormData(), visit.caller
    with suppress(ValueError, RecursionError):
        # A table's audit is not stored, so its page sends it back.
        if audit := sent.get("audit"):
            return {"audit": json.loads(str(audit))}
        if evidence := sent.get("investigation"):
            stored = caller.service.uploads.member(caller.project, str(evidence), INVESTIGATION)
            return {"investigation": json.loads(stored)}
        if paper := sent.get("paper"):
            plan = results.catalogue_of(caller).find(str(paper)).result.plan
            return {"plan": plan.model_dump_json(exclude_defaults=True), "plan_format": "json"}
        return {}
    raise InputError("the form does not hold a result; ask from the result's own page")


@router.get("/notes/{id}")
def show_note(visit: Viewer, id: Name) -> Response:
    caller = visit.caller
    return visit.page("note", note=caller.service.desk.note(caller.project, id))


@router.post("/notes/{id}/cancel")
def cancel_note(visit: Submitter, id: Name) -> Response:
    return visit.go(f"/notes/{assistant.cancel_note(visit.caller, id).id}")
