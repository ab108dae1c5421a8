"""What a task and the conversation share: the note as it grows, and what the model is given."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import Field

from reproof.workflows.assistant.discretion import Aliases
from reproof.workflows.assistant.notes import Note, Proposal, Step

Words = Annotated[str, Field(min_length=1, max_length=2000)]
Name = Annotated[str, Field(min_length=1, max_length=1000)]


def quoted(text: str) -> str:
    """The model's words where they stand among Reproof's. All but a single word is a JSON string, cut short."""
    return text if re.fullmatch(r"[\w$./-]{1,60}", text) else json.dumps(text[:60], ensure_ascii=not text.isprintable())


class Refusal(Exception):
    """A tool will not do what it was asked. The text goes to the model, which may try again."""


@dataclass(frozen=True)
class Answer:
    shown: str
    """For the trace."""
    told: object
    """For the model, as JSON."""


Tool = Callable[..., Answer]


@dataclass(frozen=True)
class Brief:
    """`material` and the tools' answers are all that the model learns. A tool's docstring describes it to the model."""

    instructions: str
    material: dict[str, Any]
    tools: Sequence[Tool]
    aliases: Aliases = field(default_factory=Aliases)
    secrets: Sequence[str] = ()
    """Texts to mask wherever they stand."""
    closing: Callable[[], list[str]] = list
    """It gives the note's notices, once the model has finished."""


class Journal:
    """`changed` gets the note after each change. `pulse` is called during each wait, and raises to end the work."""

    def __init__(self, note: Note, changed: Callable[[Note], None], pulse: Callable[[], None] = lambda: None) -> None:
        self.note, self._changed, self.pulse = note, changed, pulse

    def update(self, **fields: Any) -> None:
        self.note = self.note.model_copy(update=fields)
        self._changed(self.note)

    def end(self, state: Literal["failed", "cancelled"], cause: str | None = None) -> None:
        self.update(**dict(self.note.ended(state, cause)))

    def propose(self, proposal: Proposal) -> None:
        # Patches build on each other, so the same one may be needed twice.
        if proposal.patch or proposal not in self.note.proposals:
            self.update(proposals=(*self.note.proposals, proposal))

    def report(self, result: str, **fields: Any) -> None:
        """Of the step that is under way."""
        *earlier, last = self.note.steps
        self.update(steps=(*earlier, last.model_copy(update={"result": result[:600], **fields})))

    @contextmanager
    def step(self, tool: str, arguments: str = "") -> Iterator[None]:
        self.update(steps=(*self.note.steps, Step(tool=tool, arguments=arguments)))
        try:
            yield
        except Refusal as refusal:
            self.report(str(refusal), state="refused")
            raise
        self.report(self.note.steps[-1].result, state="done")
