"""The assistant's panel, which stands below a result and apart from it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import islice

from reproof.api.pages.visits import Visit
from reproof.core.digests import digest_json
from reproof.workflows.assistant.notes import AssistantStatus, Note, Task

_SHOWN, _WITNESSES = 5, 20


@dataclass(frozen=True)
class Panel:
    task: Task
    material: dict[str, str]
    """The hidden fields by which its form names or holds the result."""
    status: AssistantStatus
    notes: list[Note]
    witnesses: Mapping[str, str] = field(default_factory=dict)
    """Those to choose from, by their bundles' digests."""

    @property
    def live(self) -> bool:
        return any(note.state == "running" for note in self.notes)


def panel(visit: Visit, task: Task, about: str, **material: str) -> Panel:
    desk, project = visit.caller.service.desk, visit.caller.project
    return Panel(task, material, desk.status(project), desk.notes(project, about, None, _SHOWN).items)


def witnesses_panel(visit: Visit, subjects: Mapping[str, str]) -> Panel:
    """For a result with several bundles. The page of each bundle has its own panel too."""
    desk, project = visit.caller.service.desk, visit.caller.project
    offered = dict(islice(subjects.items(), _WITNESSES))
    notes = [note for digest in offered for note in desk.notes(project, digest, None, 1).items]
    notes.sort(key=lambda note: note.created_at, reverse=True)
    return Panel("explain", {}, desk.status(project), notes, offered)


def digest_of_job(campaign: str, index: int) -> str:
    """What the notes on a repository's audit are about. The digest of its files is not known until they are read."""
    return digest_json([campaign, index])
