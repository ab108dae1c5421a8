"""Add findings to a repository's audit, each at a file and a line that exist."""

from reproof.audit.repos.results import Category
from reproof.core.text import counted
from reproof.workflows.assistant.files import Files
from reproof.workflows.assistant.journals import Answer, Brief, Journal, Name, Refusal, Words
from reproof.workflows.assistant.notes import Proposal
from reproof.workflows.assistant.requests import NoteRequest

_LISTED = 40
_INSTRUCTIONS = """\
The material is a research repository, and what an audit has found in it. Read the README and the code that it runs, and
look for what else would stop someone from reproducing the results. Add each with `add_finding`. Then answer the user's
question, or, if there is none, say what to mend first.
"""


def brief(request: NoteRequest, journal: Journal) -> Brief:
    files, known = Files(request.files or {}), request.findings or ()

    def add_finding(path: Name, line: int, quotation: Words, category: Category, message: Words, fix: Words) -> Answer:
        """Add a finding. `quotation` is text from that one line of that file, copied exactly."""
        place = files.at_line(path, line, quotation)
        if any((each.path, each.line, each.category) == (path, line, category) for each in known):
            raise Refusal("the audit has found that already")
        title, check = f"{category} at {path}:{line}", "The line exists and holds the quotation. Nothing was run."
        text = f"{message}\nFix: {fix}"
        journal.propose(Proposal(kind="finding", status="located", title=title, check=check, text=text, **vars(place)))
        return Answer(title, "added")

    material = {
        "files": files.list_files().told,
        "findings": [each.model_dump(include={"category", "path", "line", "message"}) for each in known[:_LISTED]],
    }

    def closing() -> list[str]:
        return [f"The model opened {len(files.opened):,} of {counted(len(files), 'file')}."]

    return Brief(_INSTRUCTIONS, material, [*files.tools, add_finding], closing=closing)
