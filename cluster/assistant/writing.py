"""From a request to a finished note, here or on a server."""

import secrets
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Protocol

from reproof.cluster.assistant.settings import AssistantSettings
from reproof.core.blobs import Blobs
from reproof.core.errors import StageError
from reproof.core.scratch import scratch_folder
from reproof.workflows.assistant import artifacts, audits, claims, plans, repositories, witnesses
from reproof.workflows.assistant.journals import Brief, Journal
from reproof.workflows.assistant.notes import Note
from reproof.workflows.assistant.requests import NoteRequest
from reproof.workflows.subjects import Subject

_BRIEFS: dict[str, Callable[[NoteRequest, Journal], Brief]] = {
    "audit": audits.brief,
    "claims": claims.brief,
    "review": plans.brief,
    "repository": repositories.brief,
    "unblock": artifacts.brief,
}


class BundleChecks(witnesses.Checks, Protocol):
    def subject(self, blobs: Blobs) -> Subject:
        """The bundle, with its files put into `blobs`."""


def blank_note(request: NoteRequest, settings: AssistantSettings) -> Note:
    return Note(
        id=f"n-{secrets.token_hex(8)}",
        task=request.task,
        about=request.about,
        model=settings.model or "",
        sent="source" if request.send_source else "numbers",
        question=request.question,
        budget=min(request.tokens or settings.tokens, settings.tokens),
        created_at=datetime.now(UTC),
    )


def write(
    request: NoteRequest,
    settings: AssistantSettings,
    journal: Journal,
    checks: BundleChecks | None,
    charge: Callable[[int, bool], None] = lambda tokens, ahead: None,
) -> None:
    """The note ends as `done` or `failed`, unless this raises. `checks` are those of a request's bundle."""
    from reproof.cluster.assistant.meters import metered
    from reproof.workflows.assistant.conversation import converse

    try:
        with metered(settings, journal, charge) as ask:
            brief = _explanation(request, journal, checks) if checks else _BRIEFS[request.task](request, journal)
            text = converse(brief, request.question, ask, journal)
    except StageError as error:
        journal.end("failed", error.cause if error.stage == "assistant" else str(error))
    else:
        journal.update(state="done", text=text, notices=(*journal.note.notices, *brief.closing()))


def _explanation(request: NoteRequest, journal: Journal, checks: BundleChecks) -> Brief:
    with scratch_folder() as scratch:
        blobs = Blobs(scratch)
        return witnesses.brief(request, checks.subject(blobs), blobs, checks, journal)
