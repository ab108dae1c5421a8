"""Audits as terminal text, a page and SARIF."""

from collections.abc import Iterator, Sequence

from reproof.audit.repos.results import TOP, RepoAudit, RepoFinding
from reproof.core import sarif
from reproof.core.outlines import Block, Heading, Paragraph, as_page, facts, grid, section
from reproof.core.text import counted

CAUTION = "None of the code was run, so an audit without findings does not show that it runs."
_LEVELS = {"serious": "error", "warning": "warning", "note": "note"}


def summary(audit: RepoAudit) -> str:
    if audit.error:
        return f"not audited: {audit.error}"
    serious = sum(finding.severity == "serious" for finding in audit.findings)
    found = counted(len(audit.findings) + audit.left_out, "finding")
    listed = "that git has" if audit.listed_by == "git" else "in the folder"
    return f"{found}, {serious} serious, in {counted(audit.files, 'file')} {listed}"


def _title(audit: RepoAudit) -> str:
    return audit.repository + (f" at {audit.commit[:7]}" if audit.commit else "")


def _elsewhere(finding: RepoFinding) -> str:
    shown = [f"{place.path}:{place.line}" for place in finding.also[:3]]
    rest = finding.count - 1 - len(shown)
    return ", ".join(shown) + (f" and {rest:,} more" if rest else "")


def as_text(audit: RepoAudit, most: int | None = TOP) -> str:
    lines = [f"{_title(audit)}: {summary(audit)}"]
    for rank, finding in enumerate(audit.findings[:most], 1):
        said = {"seen": finding.evidence, "also": _elsewhere(finding), "fix": finding.fix}
        lines += ["", f"{rank:2}. {finding.path}:{finding.line}  {finding.severity}  {finding.category}"]
        lines += [f"    {finding.message}", *(f"    {name + ':':5} {text}" for name, text in said.items() if text)]
    if audit.error:
        return lines[0]
    lines.append("")
    if rest := len(audit.findings) - len(audit.findings[:most]):
        lines.append(f"{counted(rest, 'more finding')} can be seen with --all.")
    if audit.unread:
        path, cause = next(iter(audit.unread.items()))
        lines.append(f"{counted(len(audit.unread), 'file')} could not be read whole, such as {path}: {cause}.")
    return "\n".join([*lines, CAUTION])


def _details(rank: int, finding: RepoFinding) -> Iterator[Block]:
    yield Heading(3, f"{rank}. {finding.category}: {finding.path}:{finding.line}")
    yield Paragraph(finding.message, warning=finding.severity == "serious")
    yield facts(
        ("Severity", finding.severity), ("Evidence", finding.evidence), ("Why", finding.reason), ("Fix", finding.fix)
    )
    rows = ((f"{place.path}:{place.line}", place.evidence) for place in finding.also)
    yield from grid(("Place", "Evidence"), rows, folded=counted(finding.count - 1, "other place"))


def outline(audit: RepoAudit) -> Iterator[Block]:
    yield facts(("Result", summary(audit)), ("Commit", audit.commit), ("Paper", audit.paper))
    yield Paragraph(CAUTION)
    yield from section("Findings", (block for each in enumerate(audit.findings, 1) for block in _details(*each)))
    yield from section("Not read whole", grid(("File", "Cause"), audit.unread.items()))


def as_html(audits: Sequence[RepoAudit]) -> str:
    blocks: list[Block] = []
    title = f"Audit of {_title(audits[0]) if len(audits) == 1 else f'{len(audits):,} repositories'}"
    if len(audits) > 1:
        blocks += [Heading(1, title), *grid(("Repository", "Result"), ((_title(a), summary(a)) for a in audits))]
    for audit in audits:
        blocks += [Heading(1, f"Audit of {_title(audit)}"), *outline(audit)]
    return as_page(title, blocks)


def _run(audit: RepoAudit) -> sarif.Run:
    results = [
        sarif.Result(
            finding.rule,
            _LEVELS[finding.severity],
            f"{finding.message} {finding.fix}",
            [(finding.path or "", finding.line or 1), *((place.path, place.line) for place in finding.also)],
            finding.subject,
        )
        for finding in audit.findings
    ]
    rules = {finding.rule: (finding.category, finding.reason) for finding in audit.findings}
    return sarif.Run(rules, results, audit.error, {"repository": audit.repository, "commit": audit.commit})


def as_sarif(audits: Sequence[RepoAudit]) -> str:
    return sarif.as_json(map(_run, audits))
