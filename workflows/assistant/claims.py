"""Draft a plan's claims from a paper. Each has a quotation that is in the paper, and holds the claim's value."""

import re
from typing import Any

from reproof.papers.claims import Claim, Role
from reproof.workflows.assistant.files import Files, Place
from reproof.workflows.assistant.journals import Answer, Brief, Journal, Name, Refusal, Words, quoted
from reproof.workflows.assistant.notes import Proposal
from reproof.workflows.assistant.requests import NoteRequest

# A hyphen is a sign only at the start of a word, and a comma between digits belongs to the number.
_NUMBER = re.compile(
    r"(?:(?<![\w.%)])-)?(?<![\w.])(?:\d+(?:,\d+)*(?:\.\d+)?|\.\d+)(?:(?:[eE]| ?[x*\u00d7] ?10\^)[-+]?\d+)?(?: ?\\?%)?"
)
# Typesetters part thousands by a thin space, and LaTeX by `\,` or `{,}`.
_THOUSANDS = re.compile(r"(?<=\d)(?:[\u2009\u202f]|\\,|\{,\})(?=\d{3}(?!\d))")
_INSTRUCTIONS = """\
The material is the start of a paper. Read the rest, and add its main numerical results with `add_claim`: those on which
its conclusions rest, and not those that it cites from other work. Then say what you left out.
"""


def brief(request: NoteRequest, journal: Journal) -> Brief:
    files, paper = Files(request.files or {}), next(iter(request.files or {}))

    def add_claim(
        id: Name,
        statement: Words,
        value: Name,
        quotation: Words,
        locator: Name,
        role: Role = "supporting",
        spread: Name | None = None,
    ) -> Answer:
        """Add a claim.

        Args:
            id: A short name of letters, digits and underscores.
            statement: What is measured, of which method, on which data.
            value: One number, exactly as the paper prints it.
            quotation: The sentence or table row that holds the number, copied exactly.
            locator: Where it stands, such as "Table 2, row Ours".
            role: Its part in the paper.
            spread: The number after the plus-minus sign, if there is one.
        """
        if any(each.title == id for each in journal.note.proposals):
            raise Refusal("a claim has that id already")
        place = files.locate(paper, quotation)
        entry: dict[str, Any] = {"id": id, "statement": statement, "paper_locator": locator, "read_in": "paper"}
        entry |= {"role": role, "reported_value": _printed(value, place)}
        entry |= {"reported_spread": {"value": _printed(spread, place)}} if spread else {}
        entry["reported_text"] = " ".join(place.quotation.split())
        Claim.model_validate(entry)
        pages = [line[1:-1] for line in files.lines(paper)[: place.line] if re.fullmatch(r"\[page \d+\]", line)]
        where = f"on {pages[-1]}" if pages else f"at line {place.line}"
        check = f"The quotation is in {paper}, {where}, and holds {entry['reported_value']}."
        text = f"{statement} ({locator})"
        journal.propose(
            Proposal(kind="claim", status="located", title=id, check=check, text=text, entry=entry, **vars(place))
        )
        return Answer(check, "added")

    return Brief(
        _INSTRUCTIONS, {"paper": files.read_file(paper).told}, [files.read_file, files.search_files, add_claim]
    )


def _printed(value: str, place: Place) -> str:
    """The number as the quotation prints it, with any percent sign. Its digits set a claim's tolerance."""

    def plain(number: str) -> str:
        return re.sub(r"[\s\\]|,(?=\d{3}(?!\d))", "", number)

    quotation, wanted = (re.sub("[\u2212\u2013]", "-", _THOUSANDS.sub(",", text)) for text in (place.quotation, value))
    wanted = plain(wanted)
    quotation = re.sub(r"\+/?-", " ", quotation)
    numbers = [plain(each) for each in _NUMBER.findall(quotation)]
    for form in (wanted, f"{wanted}%", wanted.removesuffix("%")):
        if form in numbers:
            return form
    raise Refusal(
        f"the quotation does not hold the number {quoted(value)}; give it digit for digit as the paper prints it"
    )
