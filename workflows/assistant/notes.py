"""What the assistant gives, as every interface shows it. A note is no evidence, and no verdict or score reads one."""

import shutil
import textwrap
from collections.abc import Iterator
from typing import Any, Literal, Self

from pydantic import AwareDatetime, Field
from rich.cells import chop_cells

from reproof.core.models import Model
from reproof.core.text import counted, printable, printable_lines

Task = Literal["explain", "audit", "claims", "review", "repository", "unblock"]
Kind = Literal["intervention", "repair", "claim", "remark", "finding", "patch", "ambiguity"]
Status = Literal["supported", "rejected", "undecided", "located", "applies"]


class Step(Model):
    """One use of a tool."""

    tool: str
    arguments: str = ""
    """The model's, cut short."""
    state: Literal["running", "done", "refused", "stopped"] = "running"
    result: str = ""
    """In Reproof's words."""
    campaign: str | None = None
    """On a server, the one that ran it."""


class Proposal(Model):
    kind: Kind
    status: Status
    """The first three come from running it. For `located` and `applies`, only its place was checked."""
    title: str
    check: str
    """What was checked and what came of it, in Reproof's words."""
    text: str
    """The model's words."""
    path: str | None = None
    line: int | None = None
    quotation: str | None = None
    """As it stands there."""
    patch: str | None = None
    entry: dict[str, Any] | None = None
    """What to put under a plan's `claims`, or the `patches` or `ambiguities` of an artifact's amendments."""


class Note(Model):
    format: Literal[1] = 1
    id: str
    task: Task
    about: str
    """The digest of the bundle, audit, plan or files."""
    model: str
    sent: Literal["numbers", "source"]
    question: str | None = None
    state: Literal["running", "done", "failed", "cancelled"] = "running"
    cause: str | None = None
    """Why it has no text. Its proposals stand."""
    text: str = ""
    """The model's words. Nothing has checked them."""
    steps: tuple[Step, ...] = ()
    proposals: tuple[Proposal, ...] = ()
    notices: tuple[str, ...] = ()
    """What the model was not given or did not look at, in Reproof's words."""
    tokens: int = 0
    budget: int
    created_at: AwareDatetime
    files: dict[str, str] = Field(default_factory=dict)
    """Where the note and its patches and entries were written, if they were."""

    def ended(self, state: Literal["failed", "cancelled"], cause: str | None = None) -> Self:
        steps = (
            each.model_copy(update={"state": "stopped"}) if each.state == "running" else each for each in self.steps
        )
        return self.model_copy(update={"state": state, "cause": cause, "steps": tuple(steps)})

    @property
    def label(self) -> str:
        return f"Written by the model {self.model}. It is not a measurement."

    @property
    def exit_status(self) -> int:
        return 0 if self.state == "done" else 3

    def to_json(self) -> str:
        """In ASCII, since JSON lets some of a terminal's control characters stand."""
        return self.model_dump_json(ensure_ascii=True)

    def __str__(self) -> str:
        return printable_lines(self._lines())

    def _lines(self) -> Iterator[str]:
        yield f"Note {self.id}: {self.state}" + f": {self.cause}" * bool(self.cause)
        yield f"Lines with > are by the model {self.model}. They are not measurements."
        yield from ("", *_marked(self.text, ">")) if self.text else ()
        for each in self.proposals:
            yield from ("", f"{each.kind.capitalize()}, {each.status}: {each.title}", f"  {each.check}")
            yield from _marked(each.quotation or "", "  |")
            yield from _marked("\n".join(filter(None, (each.text, each.patch))), "  >")
        yield from ("", *self.notices)
        given = "source" if self.sent == "source" else "numeric summaries"
        yield f"It was sent {given}, and used {self.tokens:,} of {counted(self.budget, 'token')}."
        yield from (f"Wrote {path}" for path in self.files.values())


class AssistantStatus(Model):
    model: str | None
    off: str | None
    """Why there is no model."""
    note_tokens: int | None
    """The most for one note."""
    send_source: bool | None = None
    """Whether the project allows it. This and the next two are a server's."""
    tokens: int | None = None
    """The project's grant."""
    spent: int = 0

    def __str__(self) -> str:
        if self.off:
            return f"{self.off[0].upper()}{self.off[1:]}."
        lines = [f"The assistant uses the model {self.model}, with up to {self.note_tokens:,} tokens for a note."]
        if self.tokens is not None:
            lines.append(f"The project has used {self.spent:,} of {counted(self.tokens, 'token')}.")
            lines.append(f"It {'allows' if self.send_source else 'does not allow'} sending source.")
        return "\n".join(lines)


def _marked(text: str, mark: str) -> Iterator[str]:
    """Every line has the mark, and fits the terminal, so that the model cannot write one that passes for Reproof's."""
    width = max(10, min(shutil.get_terminal_size().columns, 120) - len(mark) - 1)
    for line in text.expandtabs(4).splitlines():
        for part in textwrap.wrap(printable(line), width, break_on_hyphens=False) or [""]:
            yield from (f"{mark} {row}".rstrip() for row in chop_cells(part, width) or [""])


def step_line(step: Step) -> str:
    line = f"{step.tool}({step.arguments})"
    words = [line, *[step.state] * (step.state in ("refused", "stopped")), step.result]
    return printable(": ".join(filter(None, words)), one_line=True)
