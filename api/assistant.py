"""The assistant, on the server at REPROOF_URL if that is set, and otherwise here."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ConfigDict, RootModel

from reproof.api.wording import log_notice
from reproof.audit.repos.reading.tree import Tree
from reproof.audit.runs.results import RunAudit
from reproof.cluster import outputs
from reproof.cluster.assistant import materials
from reproof.core.blobs import Blobs
from reproof.core.documents import validate
from reproof.core.errors import InputError
from reproof.core.paths import PathLike
from reproof.core.scratch import scratch_folder
from reproof.workflows.assistant.exports import NOTE, export
from reproof.workflows.assistant.notes import AssistantStatus, Note, Step, Task
from reproof.workflows.assistant.requests import NOT_CHOSEN, NoteRequest, PolicyChange

if TYPE_CHECKING:
    from reproof.api.client import Client

_POLL_SECONDS = 0.3


class _Whole(RootModel[Any]):
    """A body that keeps its nulls, which an audit and an investigation need."""

    model_config = ConfigDict(ser_json_inf_nan="constants")


class Assistant:
    """Each task gives a `Note`, which is also kept. One that the model could not finish is `failed`, with the cause.

    Without `send_source` the model gets numeric summaries alone, and only `explain` and `audit` work. `tokens` lowers
    the limit for each note. `trace` hears of each step as it begins and ends. A task's `output` is a folder for the
    note, its patches and its entries. A wrong file or option raises `InputError`, as does an assistant that is off.
    """

    def __init__(
        self,
        *,
        send_source: bool = False,
        tokens: int | None = None,
        trace: Callable[[Step], None] = lambda _: None,
        notice: Callable[[str], None] = log_notice,
    ) -> None:
        self._shared = {"send_source": send_source, "tokens": tokens}
        self._trace, self._notice, self._remote = trace, notice, bool(os.environ.get("REPROOF_URL"))

    def explain(
        self,
        bundle: PathLike,
        question: str | None = None,
        *,
        witness: int | None = None,
        investigation: PathLike | None = None,
        output: PathLike | None = None,
    ) -> Note:
        """Explain a witness, and have the model's hypotheses and repairs run. This runs the code in the bundle.

        `investigation` is the folder of an earlier one of that witness. Without it, one is run first.
        """
        from reproof.api.sharing import read_investigation

        folder = self._begin("explain", output)
        material = {"witness": witness, "investigation": investigation and read_investigation(Path(investigation))}
        return self._ask("explain", question, folder, Path(bundle), bundle=self._digest(bundle), **material)

    def audit(self, audit: RunAudit | PathLike, question: str | None = None, *, output: PathLike | None = None) -> Note:
        """Summarise an audit of runs, or answer a question from its findings. Give the audit, its JSON, or a table."""
        from reproof.api.audits import audit_runs

        folder = self._begin("audit", output)
        result = audit if isinstance(audit, RunAudit) else materials.stored_audit(audit) or audit_runs(audit)
        return self._ask("audit", question, folder, audit=result)

    def claims(self, paper: PathLike, question: str | None = None, *, output: PathLike | None = None) -> Note:
        """Draft a plan's claims from a paper."""
        folder = self._begin("claims", output)
        return self._ask("claims", question, folder, files=materials.paper(Path(paper)))

    def review(
        self,
        plan: PathLike,
        question: str | None = None,
        *,
        paper: PathLike | None = None,
        output: PathLike | None = None,
    ) -> Note:
        """Review a plan against its source, if that is a folder, and its paper."""
        folder = self._begin("review", output)
        return self._ask("review", question, folder, **materials.plan(Path(plan), paper, self._notice))

    def repository(self, folder: PathLike, question: str | None = None, *, output: PathLike | None = None) -> Note:
        """Look for what a repository's audit has missed."""
        from reproof.api.repo_audits import audit_repo

        out = self._begin("repository", output)
        material = materials.audited(Tree(Path(folder)), audit_repo(folder), self._notice)
        return self._ask("repository", question, out, **material)

    def unblock(self, artifact: PathLike, question: str | None = None, *, output: PathLike | None = None) -> Note:
        """Propose patches and ambiguity entries for an artifact's blocked tasks."""
        folder = self._begin("unblock", output)
        return self._ask("unblock", question, folder, **materials.artifact(Path(artifact), self._notice))

    def status(self) -> AssistantStatus:
        if self._remote:
            with self._client() as client:
                return client.transport.call(AssistantStatus, "GET", "assistant", query=client.scope)
        from reproof.cluster.assistant.settings import Off, read_assistant

        try:
            settings = read_assistant()
        except Off as off:
            return AssistantStatus(model=None, off=str(off), note_tokens=None)
        return AssistantStatus(model=settings.model, off=None, note_tokens=settings.tokens)

    def set_policy(self, *, send_source: bool | None = None, tokens: int | None = None) -> AssistantStatus:
        """Of the project on a server: whether it allows sending source, and its grant of tokens."""
        change = validate(PolicyChange, {"send_source": send_source, "tokens": tokens}, "options")
        with self._client() as client:
            return client.transport.call(AssistantStatus, "PATCH", "assistant", query=client.scope, body=change)

    def notes(self, about: str | None = None) -> Iterator[Note]:
        """Newest first. `about` is a digest, such as a bundle's."""
        if self._remote:
            from reproof.api.models import Page

            with self._client() as client:
                yield from client.listing(Page[Note], "notes", **client.scope, about=about)
        else:
            from reproof.cluster.assistant.local import read_notes

            yield from read_notes(about)

    def note(self, id: str, *, output: PathLike | None = None) -> Note:
        if self._remote:
            from reproof.api.client import route

            with self._client() as client:
                note = client.transport.call(Note, "GET", route("notes", id), query=client.scope)
        else:
            from reproof.cluster.assistant.local import read_note

            note = read_note(id)
        return note if output is None else export(note, outputs.claim(output, NOTE))

    def _client(self) -> "Client":
        from reproof.api.places import open_server

        return open_server(self._notice)

    def _begin(self, task: Task, output: PathLike | None) -> Path | None:
        """Refuse what would be refused anyway, before anything is read or uploaded."""
        if (status := self.status()).off:
            raise InputError(status.off + " where the server runs" * self._remote)
        if not self._shared["send_source"] and task not in ("explain", "audit"):
            raise InputError("for this the model must read your text; allow that with --send-source, or `send_source`")
        if self._shared["send_source"] and status.send_source is False:
            raise InputError(NOT_CHOSEN)
        return None if output is None else outputs.claim(output, NOTE)

    def _digest(self, bundle: PathLike) -> str:
        if self._remote:
            from reproof.api.remote import known_bundle

            with self._client() as client:
                return known_bundle(client, bundle)
        from reproof.cluster.bundles import local_path, read_bundle

        with scratch_folder() as scratch:
            return read_bundle(local_path(bundle), Blobs(scratch)).digest

    def _ask(
        self, task: Task, question: str | None, folder: Path | None, file: Path | None = None, /, **material: Any
    ) -> Note:
        request = validate(NoteRequest, {"task": task, "question": question, **self._shared, **material}, "options")
        seen: dict[int, Step] = {}

        def changed(note: Note) -> None:
            for number, step in enumerate(note.steps):
                if seen.get(number) != step:
                    seen[number] = step
                    self._trace(step)

        if self._remote:
            note = self._follow(request, changed)
        else:
            from reproof.cluster.assistant.local import write_note

            note = write_note(request, file, changed)
        return export(note, folder) if folder else note

    def _follow(self, request: NoteRequest, changed: Callable[[Note], None]) -> Note:
        from reproof.api.refusals import ServiceError

        with self._client() as client:
            call, scope = client.transport.call, client.scope
            note = call(Note, "POST", "notes", query=scope, body=_Whole(request.model_dump()), repeatable=False)
            try:
                while note.state == "running":
                    changed(note := call(Note, "GET", f"notes/{note.id}", query=scope | {"wait": _POLL_SECONDS}))
            except KeyboardInterrupt:
                client.transport.patience = 3
                with suppress(ServiceError):
                    call(Note, "POST", f"notes/{note.id}/cancel", query=scope)
                raise
        return note
