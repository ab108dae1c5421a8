"""Notes on this machine. They lie in a folder of their own, and only an explanation starts Redis and Ray."""

import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from reproof.cluster.assistant.settings import read_assistant
from reproof.cluster.assistant.writing import blank_note, write
from reproof.cluster.bundles import read_bundle
from reproof.cluster.investigations.intake import investigate_job, subject_of, verify_job
from reproof.core.blobs import Blobs
from reproof.core.errors import InputError
from reproof.core.home import home, made_home
from reproof.core.scratch import whole_file
from reproof.workflows.assistant.journals import Journal
from reproof.workflows.assistant.notes import Note
from reproof.workflows.assistant.requests import NoteRequest
from reproof.workflows.investigation.questions import Questions
from reproof.workflows.investigation.results import Investigation
from reproof.workflows.repairs.results import Verification
from reproof.workflows.subjects import Subject

if TYPE_CHECKING:
    from reproof.cluster.sessions import Session


class _Checks:
    def __init__(self, session: "Session", bundle: Path) -> None:
        self._session, self._bundle = session, bundle

    def subject(self, blobs: Blobs) -> Subject:
        return subject_of(read_bundle(self._bundle, blobs))

    def investigate(self, questions: Questions) -> Investigation:
        from reproof.cluster.investigations import folders, local

        job = partial(investigate_job, questions=questions)
        return folders.read_investigation(local.examine(self._session, self._bundle, job))

    def verify(self, patch: str) -> Verification:
        from reproof.cluster.investigations import folders, local

        # The user has chosen to run the bundle's code, and not the model's.
        with self._session.isolating(self._bundle):
            job = partial(verify_job, patch=patch, seconds=None)
            return folders.verification(local.examine(self._session, self._bundle, job))


def write_note(request: NoteRequest, bundle: Path | None, changed: Callable[[Note], None]) -> Note:
    """The note is kept however it ends. `bundle` is the file that the request names by digest."""
    settings = read_assistant()
    journal = Journal(blank_note(request, settings), changed)
    try:
        with ExitStack() as stack:
            checks = None
            if bundle:
                from reproof.cluster.sessions import Session

                checks = _Checks(stack.enter_context(Session()), bundle)
            write(request, settings, journal, checks)
    except KeyboardInterrupt:
        journal.end("cancelled")
        raise
    finally:
        if journal.note.state != "running":
            _keep(journal.note)
    return journal.note


def _keep(note: Note) -> None:
    (folder := made_home() / "notes").mkdir(parents=True, exist_ok=True, mode=0o700)
    with whole_file(folder / f"{note.id}.json") as draft:
        draft.write_text(note.to_json(), encoding="utf-8")


def read_note(id: str) -> Note:
    if not re.fullmatch(r"[\w-]{1,64}", id) or not (path := home() / "notes" / f"{id}.json").is_file():
        raise InputError(f"there is no note {id[:80]!r}; `reproof assistant notes` lists them")
    return Note.model_validate_json(path.read_bytes())


def read_notes(about: str | None) -> Iterator[Note]:
    """Newest first."""
    paths = sorted((home() / "notes").glob("*.json"), key=lambda path: path.stat().st_mtime_ns, reverse=True)
    return (note for path in paths if about in (None, (note := read_note(path.stem)).about))
