"""Review a plan. The remarks count as no review: only people approve or reject."""

import re
from typing import Any, Literal

from reproof.papers.expansion import expand
from reproof.papers.gate import warnings_of
from reproof.papers.loading import parse_plan
from reproof.workflows.assistant.files import Files
from reproof.workflows.assistant.journals import Answer, Brief, Journal, Name, Refusal, Words
from reproof.workflows.assistant.notes import Proposal
from reproof.workflows.assistant.requests import NoteRequest

_INSTRUCTIONS = """\
The material is a plan for reproducing a paper: its experiments, its claims, and how each is checked. Look for what
would make a result misleading: a command or setting that is not the paper's, a value that is read from the wrong
place, a tolerance so wide that it cannot fail, too few seeds, a patch that changes the method, a missing
headline claim. Add each with `add_remark`, but for the warnings that are known. Then say whether you would run
the plan as it is.
"""


def brief(request: NoteRequest, journal: Journal) -> Brief:
    plan, files = parse_plan(request.plan or "", request.plan_format or "yaml", "plan"), Files(request.files or {})
    whole = plan.model_dump(mode="json")

    def add_remark(
        field: Name,
        severity: Literal["serious", "warning", "note"],
        remark: Words,
        path: Name | None = None,
        quotation: Words | None = None,
    ) -> Answer:
        """Add a remark.

        Args:
            field: The part of the plan, such as claims[0].suggested_check or experiments[1].seeds.
            severity: How much it matters.
            remark: What is wrong, and what to do.
            path: The file that shows it, if one does.
            quotation: The text in that file, copied exactly.
        """
        if not _has(whole, field):
            raise Refusal("the plan has no such field; write it as in claims[0].suggested_check")
        if bool(path) != bool(quotation):
            raise Refusal("give both `path` and `quotation`, or neither")
        place = files.locate(path, quotation) if path and quotation else None
        check = "The plan has this field" + (f", and the quotation is at {place.path}:{place.line}." if place else ".")
        text, where = f"{severity}: {remark}", vars(place) if place else {}
        journal.propose(Proposal(kind="remark", status="located", title=field, check=check, text=text, **where))
        return Answer(check, "added")

    material = {
        "plan": plan.model_dump(mode="json", exclude_unset=True),
        "known_warnings": [f"{field}: {text}" for field, text in warnings_of(expand(plan))][:50],
        "files": files.list_files().told,
    }
    return Brief(_INSTRUCTIONS, material, [*files.tools, add_remark], closing=lambda: ["This counts as no review."])


def _has(part: Any, field: str) -> bool:
    if not re.fullmatch(r"[\w-]+(\.[\w-]+|\[[0-9]{1,5}\])*", field):
        return False
    for key, index in re.findall(r"([\w-]+)|\[([0-9]+)\]", field):
        if not (key in part if isinstance(part, dict) else isinstance(part, list) and index and int(index) < len(part)):
            return False
        part = part[key or int(index)]
    return True
