"""Propose patches and ambiguity entries for a blocked artifact. Nothing is run, and the artifact is not changed."""

from typing import Annotated, Any, Literal

from pydantic import Field

from reproof.workflows.assistant.files import Edits, Files
from reproof.workflows.assistant.journals import Answer, Brief, Journal, Name, Refusal, Words
from reproof.workflows.assistant.notes import Proposal
from reproof.workflows.assistant.requests import NoteRequest

PatchKind = Literal["compatibility", "paths", "seed", "output", "scale", "bug_fix", "method"]
_INSTRUCTIONS = """\
Some tasks of a paper's code could not be run. The material gives the reason for each, and the end of its log. Find the
causes in the files. Propose the smallest patch that would let each run, and never make up data or results. Where the
paper or the README leaves open something that you had to choose, add an ambiguity. Then say what no patch can mend.
"""


def brief(request: NoteRequest, journal: Journal) -> Brief:
    files, blockers = Files(request.files or {}), request.blockers or ()
    blocked = [each.task for each in blockers]

    def propose_patch(edits: Edits, kind: PatchKind, reason: Words) -> Answer:
        """Propose a patch of the files as your earlier patches leave them. It is not run."""
        patch = files.diff(edits, keep=True)
        title = f"change {', '.join(dict.fromkeys(edit.path for edit in edits))}"
        check, entry = (
            "It applies to the source, after the patches above. It was not run.",
            {"kind": kind, "reason": reason},
        )
        journal.propose(
            Proposal(kind="patch", status="applies", title=title, check=check, text=reason, patch=patch, entry=entry)
        )
        return Answer(check, "added")

    def add_ambiguity(
        question: Words,
        choice: Words,
        reason: Words,
        sensitivity: Literal["none", "low", "high", "unknown"],
        tasks: Annotated[list[Name], Field(min_length=1, max_length=50)],
        path: Name,
        quotation: Words,
    ) -> Answer:
        """Record something that is left open.

        Args:
            question: What is left open.
            choice: What to assume.
            reason: Why.
            sensitivity: How much the results may depend on it.
            tasks: The blocked tasks that it bears on.
            path: The file in which it arises.
            quotation: The text there, copied exactly.
        """
        if not set(tasks) <= set(blocked):
            raise Refusal(f"`tasks` are some of: {', '.join(blocked)}")
        place = files.locate(path, quotation)
        title, check = f"at {path}:{place.line}", "The quotation is there. The choice was not tried."
        text = f"{question}\nChoice: {choice}\nReason: {reason}\nSensitivity: {sensitivity}\nTasks: {', '.join(tasks)}"
        entry: dict[str, Any] = {"question": question, "origin": [f"{path}:{place.line}"], "resolution": choice}
        entry |= {"reason": reason, "sensitivity": sensitivity, "tasks": tasks, "by": "model"}
        journal.propose(
            Proposal(
                kind="ambiguity", status="located", title=title, check=check, text=text, entry=entry, **vars(place)
            )
        )
        return Answer(title, "added")

    material = {"blocked": [each.model_dump() for each in blockers], "files": files.list_files().told}
    return Brief(_INSTRUCTIONS, material, [*files.tools, propose_patch, add_ambiguity])
