"""The part of the ledger that holds the assistant's notes and tokens. Its steps keep the contract of `Ledger`."""

from dataclasses import dataclass
from typing import Literal

from reproof.cluster.ledger.ledger import Ledger, _paging
from reproof.cluster.ledger.models import Page

NoteState = Literal["running", "done", "failed", "cancelled", "lost"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Assistance:
    send_source: bool
    grant: int | None = None
    """In tokens. None until an administrator sets it."""
    spent: int


@dataclass(frozen=True, slots=True, kw_only=True)
class StoredNote:
    state: NoteState
    """It overrides the document's. A running note is `lost` once it has not been saved for a minute."""
    document: str


class Notebook:
    """One project's."""

    def __init__(self, ledger: Ledger, project: str) -> None:
        self._redis, self._project = ledger._redis, project

    def assistance(self) -> Assistance:
        return self._redis.read("assistance", Assistance, project=self._project)

    def set_assistance(self, send_source: bool | None, grant: int | None) -> Assistance:
        """Change the settings that are given."""
        settings = {"send_source": send_source, "grant": grant}
        return self._redis.write("set_assistance", Assistance, project=self._project, **settings)

    def charge(self, tokens: int, usual_grant: int | None = None) -> bool:
        """With `usual_grant`, only if that fits the project's grant, or else this one. A negative charge refunds."""
        return self._redis.write("charge_tokens", bool, project=self._project, tokens=tokens, usual_grant=usual_grant)

    def add(self, id: str, about: str, document: str) -> None:
        self._redis.write("add_note", str, project=self._project, id=id, about=about, document=document)

    def save(self, id: str, state: NoteState, document: str | None = None) -> str:
        """The note's state afterwards. One that has ended keeps its state."""
        return self._redis.write("save_note", str, project=self._project, id=id, state=state, document=document)

    def note(self, id: str) -> StoredNote:
        return self._redis.read("note", StoredNote, project=self._project, id=id)

    def notes(self, about: str | None, cursor: str | None, limit: int) -> Page[StoredNote]:
        """Newest first."""
        return self._redis.read("notes", Page[StoredNote], project=self._project, about=about, **_paging(cursor, limit))
