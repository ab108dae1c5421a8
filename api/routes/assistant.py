"""The assistant's notes, and a project's choices about it."""

import time
from typing import Annotated

import anyio
from anyio import to_thread
from fastapi import APIRouter, Query, Request

from reproof.api import bodies
from reproof.api.callers import Admin, Caller, Submitter, Viewer, secret_of
from reproof.api.models import Page, Role
from reproof.api.problems import Refused
from reproof.api.routes.parameters import Cursor, Name, PageSize, Wait
from reproof.cluster.faults import within
from reproof.cluster.ledger.notes import Notebook
from reproof.core.documents import validate
from reproof.core.programs import Digest
from reproof.workflows.assistant.notes import AssistantStatus, Note
from reproof.workflows.assistant.requests import NoteRequest, PolicyChange

router = APIRouter(prefix="/v1", tags=["assistant"])

_POLL_SECONDS = 0.2


@router.get("/assistant")
def assistant_status(caller: Viewer) -> AssistantStatus:
    """The model, or why there is none, and the project's policy and tokens."""
    return caller.service.desk.status(caller.project)


@router.patch("/assistant", openapi_extra=bodies.described(PolicyChange))
async def change_assistant(request: Request, caller: Admin) -> AssistantStatus:
    """A project's own admin chooses whether source may be sent. Its tokens are for a server-wide admin."""
    asked = await bodies.read_model(request, PolicyChange)
    return await to_thread.run_sync(changed, caller, asked)


def changed(caller: Caller, asked: PolicyChange) -> AssistantStatus:
    if asked.tokens is not None:
        caller.require(Role.ADMIN, None)
    Notebook(caller.ledger, caller.project).set_assistance(asked.send_source, asked.tokens)
    return assistant_status(caller)


@router.post("/notes", status_code=202, openapi_extra=bodies.described(NoteRequest))
async def ask_assistant(request: Request, caller: Submitter) -> Note:
    """Have the model write a note. It is `running`, and its steps can be read as they are made."""
    body = await bodies.read(request, caller.service.settings.max_body_bytes)

    def work() -> Note:
        document = bodies.whole(body)
        with within(""):
            asked = validate(NoteRequest, document, "")
        return start_note(caller, asked)

    return await caller.service.slowly(caller.project, work)


def start_note(caller: Caller, asked: NoteRequest, about: str | None = None) -> Note:
    service = caller.service
    if service.desk.off:
        raise Refused(409, "assistant-off", service.desk.off)
    if asked.bundle:
        service.require_isolation()
    return service.desk.start(caller.project, caller.token.id, asked, about)


@router.get("/notes")
def list_notes(
    caller: Viewer,
    about: Annotated[Digest | None, Query(description="The digest of a bundle, audit, plan or files.")] = None,
    cursor: Cursor = None,
    limit: PageSize = 50,
) -> Page[Note]:
    """Newest first."""
    page = caller.service.desk.notes(caller.project, about, cursor, limit)
    return Page[Note](items=page.items, cursor=page.cursor)


@router.get("/notes/{id}")
async def show_note(request: Request, caller: Viewer, id: Name, wait: Wait = 0) -> Note:
    """With `wait`, it answers once the note has ended, or after so many seconds."""
    service, deadline = caller.service, time.monotonic() + wait
    with service.watch.place(caller.project, needed=wait > 0):
        while (note := await to_thread.run_sync(service.desk.note, caller.project, id)).state == "running":
            if time.monotonic() >= deadline or service.stopping.is_set() or await request.is_disconnected():
                break
            await anyio.sleep(_POLL_SECONDS)
    if wait:
        await to_thread.run_sync(caller.ledger.authenticate, secret_of(request))
    return note


@router.post("/notes/{id}/cancel")
def cancel_note(caller: Submitter, id: Name) -> Note:
    """It also cancels the campaign that the note is waiting for. One that has ended is returned as it is."""
    return caller.service.desk.cancel(caller.project, id)
