"""A review as terminal text, Markdown, a page, JSON, JUnit and SARIF."""

from collections.abc import Callable, Iterator

from reproof.core import junit, markdown, sarif
from reproof.core.outlines import Block, Facts, Grid, Heading, Paragraph, as_page
from reproof.core.text import printable_lines
from reproof.workflows.reviews.outline import KINDS, outline, title
from reproof.workflows.reviews.results import Finding, Review

MAX_COMMENT = 65_536
"""GitHub's limit for a comment, in characters."""
JSON = "review.json"
_RULES = {
    "witness": "A valid input changes a contract's outcome between the two environments.",
    "moved": "A call that the tests make gives another result in the new environment.",
    "dtype": "A call that the tests make gives the same numbers in another dtype.",
    "break": "Something fails in one environment and not in the other.",
}


def _lines(block: Block) -> Iterator[str]:
    match block:
        case Heading():
            yield from ("", block.text) if block.level == 2 else (f"  {block.text}",)
        case Paragraph():
            yield from (f"    {line}" for line in block.text.splitlines())
        case Facts():
            yield from (f"    {name}: {item.text}" for name, item in block.facts)
        case Grid():
            rows = [block.headings, *([item.text for item in row] for row in block.rows)]
            widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
            yield from ("    " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def as_text(review: Review) -> str:
    lines = [title(review), *(line for block in outline(review) for line in _lines(block))]
    if review.files:
        lines += ["", f"Reports and drafts: {review.files[JSON].removesuffix(JSON)}"]
    return printable_lines(lines)


def as_markdown(review: Review, most: int = MAX_COMMENT) -> str:
    """It fits a comment. What is left out for that is left out in whole blocks, from the end."""
    ending = "The rest is too long for a comment, and is in the JSON.\n"
    text = ""
    for block in (Heading(1, title(review)), *outline(review)):
        part = "\n".join(markdown.lines(block)) + "\n\n"
        if len((text + part + ending).encode()) > most:
            return text + ending
        text += part
    return text.removesuffix("\n")


def _details(finding: Finding) -> str:
    named = {"Input": finding.input, "Tests": ", ".join(finding.tests), "Blame": finding.blame}
    return "\n".join([finding.message, *(f"{name}: {text}" for name, text in named.items() if text)])


def as_junit(review: Review) -> str:
    """Only what ran and found no change passes. A candidate is skipped."""
    cases = []

    def case(group: str, name: str, fault: junit.Fault | None = None, words: str = "") -> None:
        cases.append(junit.Case(f"reproof.{group}", name, fault, words.partition("\n")[0], words))

    if review.reason:
        case("review", "eligibility", "error" if review.exit_status else "skipped", review.reason)
    for finding in review.findings:
        group = "candidate" if finding.candidate else finding.kind
        case(group, finding.subject, "skipped" if finding.candidate else "failure", _details(finding))
    if review.suite and review.suite.problem:
        case("suite", "recorded calls", "error", review.suite.problem)
    elif review.suite and not any(finding.bundle is None for finding in review.findings):
        case("suite", "recorded calls")
    for each in review.searches:
        if each.problem:
            case("contract", each.path, "skipped" if each.inferred else "error", each.problem)
        elif each.result and not each.result.verdict.exit_status:
            case("contract", each.path)
    return junit.as_xml("reproof.review", cases)


def _sarif_result(finding: Finding, review: Review) -> sarif.Result:
    caution = "Candidate, from an inferred domain. " * finding.candidate
    return sarif.Result(
        finding.kind,
        "note" if finding.candidate else "error",
        f"{caution}{finding.subject}: {_details(finding)}",
        [(finding.path or review.new.file or "", finding.line or 1)],
        finding.subject,
    )


def as_sarif(review: Review) -> str:
    rules = {kind: (KINDS[kind], text) for kind, text in _RULES.items()}
    results = [_sarif_result(finding, review) for finding in review.findings]
    return sarif.as_json([sarif.Run(rules, results, review.summary if review.exit_status == 3 else None)])


OUTPUTS: dict[str, Callable[[Review], str]] = {
    JSON: lambda review: review.to_json() + "\n",
    "review.txt": lambda review: as_text(review) + "\n",
    "review.md": as_markdown,
    "review.html": lambda review: as_page(title(review), [Heading(1, title(review)), *outline(review)]),
    "junit.xml": as_junit,
    "review.sarif": as_sarif,
}
FORMATS = {
    "json": (JSON, "application/json"),
    "text": ("review.txt", "text/plain"),
    "md": ("review.md", "text/markdown"),
    "html": ("review.html", "text/html"),
    "junit": ("junit.xml", "application/xml"),
    "sarif": ("review.sarif", "application/sarif+json"),
}
"""Each with its file and its media type."""
