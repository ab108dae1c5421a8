"""Notes on a server. A thread of the API's process writes each, so the provider's key reaches no worker."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from reproof.cluster.assistant.settings import AssistantSettings, Off, read_assistant
from reproof.cluster.bundles import read_bundle
from reproof.cluster.investigations import folders
from reproof.cluster.investigations.intake import subject_of
from reproof.cluster.ledger import CampaignState, Conflict, Forbidden, Ledger, LedgerError, OverBudget, Page
from reproof.cluster.ledger.notes import Notebook, StoredNote
from reproof.cluster.submissions import Draft, Intake
from reproof.core.blobs import Blobs
from reproof.core.errors import InputError, StageError
from reproof.workflows.assistant.journals import Journal
from reproof.workflows.assistant.notes import AssistantStatus, Note
from reproof.workflows.assistant.requests import NOT_CHOSEN, NoteRequest
from reproof.workflows.investigation.questions import Questions
from reproof.workflows.investigation.results import Investigation
from reproof.workflows.repairs.results import Verification
from reproof.workflows.subjects import Subject

T = TypeVar("T")
# These are arbitrary: a project's notes that one process writes at once, and the wait for one campaign.
MAX_AT_ONCE, _CAMPAIGN_SECONDS, _PULSE_SECONDS = 4, 7200, 1
_STOPPED = "the server stopped while it was being written; ask again"
_log = logging.getLogger("reproof")


class _Ended(Exception):
    """The note was cancelled, or the server is stopping."""


class Desk:
    """Wrong settings raise InputError. If the assistant is off, `settings` is None and `off` says why."""

    def __init__(self, ledger: Ledger, intake: Intake, stopping: threading.Event) -> None:
        self._ledger, self._intake, self._stopping = ledger, intake, stopping
        self._writers: dict[threading.Thread, str] = {}
        self._counting = threading.Lock()
        self.settings: AssistantSettings | None = None
        self.off: str | None = None
        try:
            self.settings = read_assistant()
        except Off as off:
            self.off = str(off)

    def status(self, project: str) -> AssistantStatus:
        policy = Notebook(self._ledger, project).assistance()
        usual = self.settings.project_tokens if self.settings else 0
        return AssistantStatus(
            model=self.settings.model if self.settings else None,
            off=self.off,
            note_tokens=self.settings.tokens if self.settings else None,
            send_source=policy.send_source,
            tokens=usual if policy.grant is None else policy.grant,
            spent=policy.spent,
        )

    def start(self, project: str, token: str, request: NoteRequest, about: str | None = None) -> Note:
        """`token` is the id of the asker's, under which the note's campaigns are submitted.

        A note on a repository is listed under `about`, if that is given.
        """
        from reproof.cluster.assistant.writing import blank_note
        from reproof.workflows.assistant import witnesses

        assert self.settings
        status = self.status(project)
        if request.send_source and not status.send_source:
            raise Forbidden(NOT_CHOSEN)
        if status.spent >= (status.tokens or 0):
            raise Conflict(_spent(project))
        if request.bundle:
            witnesses.checked(request, subject_of(self._intake.uploads.bundle(project, request.bundle)))
        note = blank_note(request, self.settings)
        if about and request.task == "repository":
            note = note.model_copy(update={"about": about})
        with self._counting:
            self._writers = {thread: whose for thread, whose in self._writers.items() if thread.is_alive()}
            if list(self._writers.values()).count(project) >= MAX_AT_ONCE:
                raise Conflict(f"project {project} has {MAX_AT_ONCE} notes under way; wait for one, or cancel it")
            Notebook(self._ledger, project).add(note.id, note.about, note.to_json())
            (thread := threading.Thread(target=self._write, args=(project, token, request, note))).start()
            self._writers[thread] = project
        return note

    def close(self) -> None:
        """End the notes that are under way, and cancel their campaigns."""
        self._stopping.set()
        for thread in list(self._writers):
            thread.join()

    def note(self, project: str, id: str) -> Note:
        return _read(Notebook(self._ledger, project).note(id))

    def notes(self, project: str, about: str | None, cursor: str | None, limit: int) -> Page[Note]:
        page = Notebook(self._ledger, project).notes(about, cursor, limit)
        return Page(list(map(_read, page.items)), page.cursor)

    def cancel(self, project: str, id: str) -> Note:
        Notebook(self._ledger, project).save(id, "cancelled")
        return self.note(project, id)

    def _write(self, project: str, token: str, request: NoteRequest, note: Note) -> None:
        from reproof.cluster.assistant.writing import write

        settings = self.settings
        assert settings
        notebook, due = Notebook(self._ledger, project), 0.0

        def pulse() -> None:
            nonlocal due
            if self._stopping.is_set():
                raise _Ended(_STOPPED)
            if time.monotonic() > due:
                due = time.monotonic() + _PULSE_SECONDS
                if notebook.save(note.id, "running") != "running":
                    raise _Ended("cancelled")

        def charge(tokens: int, ahead: bool) -> None:
            if ahead and request.send_source and not notebook.assistance().send_source:
                raise StageError("assistant", "the project no longer allows sending source")
            if not notebook.charge(tokens, settings.project_tokens if ahead else None):
                raise StageError("assistant", _spent(project))

        def changed(now: Note) -> None:
            notebook.save(now.id, now.state, now.to_json())

        journal = Journal(note, changed, pulse)
        checks = _Checks(self._ledger, self._intake, project, token, journal) if request.bundle else None
        try:
            write(request, settings, journal, checks, charge)
        except Exception as error:
            if not (known := isinstance(error, _Ended | InputError)):
                _log.exception("The note %s failed.", note.id)
            with suppress(LedgerError):
                journal.end("failed", str(error) if known else "the server failed; its log says why")


def _spent(project: str) -> str:
    return f"project {project} has too few tokens left; a server-wide admin can grant more"


def _read(stored: StoredNote) -> Note:
    note = Note.model_validate_json(stored.document)
    if stored.state in ("lost", "cancelled"):
        return note.ended("failed", _STOPPED) if stored.state == "lost" else note.ended("cancelled")
    return note


@dataclass(frozen=True)
class _Checks:
    """Ordinary campaigns: they are charged to the project, need its approval, and run in its sandboxes."""

    ledger: Ledger
    intake: Intake
    project: str
    token: str
    journal: Journal

    def subject(self, blobs: Blobs) -> Subject:
        digest = self.journal.note.about
        with self.intake.store.local(self.project, digest) as path:
            return subject_of(read_bundle(path, blobs, digest))

    def investigate(self, questions: Questions) -> Investigation:
        return self._run(folders.read_investigation, kind="investigate", questions=questions.model_dump(mode="json"))

    def verify(self, patch: str) -> Verification:
        return self._run(folders.verification, kind="verify", patch=patch)

    def _run(self, read: Callable[[Path], T], **job: object) -> T:
        ledger, project, note = self.ledger, self.project, self.journal.note
        submission = self.intake.prepare(project, Draft({**job, "bundle": note.about}))
        labels = {**submission.labels, "note": note.id, "model": note.model}
        try:
            campaign = ledger.submit(project, replace(submission, labels=labels), submitter=self.token).campaign
        except OverBudget as error:
            raise StageError("budget", str(error)) from None
        deadline, shown = time.monotonic() + _CAMPAIGN_SECONDS, None
        try:
            while not campaign.state.ended:
                if campaign.state != shown:
                    shown = campaign.state
                    self.journal.report(f"campaign {campaign.id} is {shown.replace('_', ' ')}", campaign=campaign.id)
                if campaign.state == CampaignState.PAUSED or time.monotonic() > deadline:
                    raise StageError("wait", f"campaign {campaign.id} did not end in time")
                self.journal.pulse()
                campaign = ledger.wait(project, campaign.id, _PULSE_SECONDS)
        except BaseException:
            ledger.cancel(project, campaign.id, "its note no longer waits for it")
            raise
        if not (status := ledger.job(project, campaign.id, 0)).evidence:
            raise StageError(status.kind, status.cause or campaign.cause or campaign.state)
        with self.intake.store.local(project, status.evidence) as path:
            return read(path)
