"""The assistant's panel, which stands below a result and apart from it."""

from dataclasses import dataclass

from reproof.api.pages.visits import Visit
from reproof.workflows.assistant.notes import AssistantStatus, Note, Task

_SHOWN = 5


@dataclass(frozen=True)
class Panel:
    task: Task
    material: dict[str, str]
    """The hidden fields by which its form names or holds the result."""
    status: AssistantStatus
    notes: list[Note]

    @property
    def live(self) -> bool:
        return any(note.state == "running" for note in self.notes)


def panel(visit: Visit, task: Task, about: str, **material: str) -> Panel:
    desk, project = visit.caller.service.desk, visit.caller.project
    return Panel(task, material, desk.status(project), desk.notes(project, about, None, _SHOWN).items)
