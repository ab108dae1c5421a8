"""What a review says, for the terminal, Markdown and the page."""

from collections.abc import Iterator

from reproof.core.outlines import Block, Heading, Paragraph, facts, grid, section
from reproof.core.text import counted
from reproof.workflows.reviews.results import Finding, Review, Side, SuiteSummary

# So many are shown. The JSON has all.
MOST_CHANGES, MOST_FINDINGS = 100, 25
KINDS = {"witness": "Witness", "moved": "Value moved", "dtype": "dtype changed", "break": "Break"}


def title(review: Review) -> str:
    return f"Review of {review.name}: {review.verdict.replace('_', ' ')}"


def _side(side: Side) -> str:
    parts = [f"{side.commit[:12]} of {side.day}", side.file, side.python and f"Python {side.python}"]
    parts.append(side.as_of and f"open versions resolved as of {side.as_of}")
    return ", ".join(str(part) for part in parts if part)


def place(finding: Finding) -> str:
    return ":".join(str(part) for part in (finding.path, finding.line) if part)


def _more(count: int, most: int) -> Iterator[Block]:
    if count > most:
        yield Paragraph(f"{count - most:,} more are in the JSON.")


def _findings(findings: list[Finding]) -> Iterator[Block]:
    for finding in findings[:MOST_FINDINGS]:
        yield Heading(3, f"{KINDS[finding.kind]}: {finding.subject}")
        yield Paragraph(finding.message[:1000])
        yield facts(
            ("Where", place(finding)),
            ("Input", finding.input),
            ("Tests", ", ".join(finding.tests)[:500]),
            ("Blame", finding.blame),
            ("Bundle", finding.bundle),
        )
    yield from _more(len(findings), MOST_FINDINGS)


def _suite(suite: SuiteSummary) -> Block:
    tests = [f"{suite.passed_on_both_sides:,} of {suite.tests:,} pass on both sides"]
    tests += [f"{suite.failed_on_both_sides:,} failing on both"] * bool(suite.failed_on_both_sides)
    tests += [f"{suite.skipped_on_one_side:,} skipped on one side only"] * bool(suite.skipped_on_one_side)
    tests += [f"{suite.flaky:,} flaky"] * bool(suite.flaky)
    calls = [f"{suite.calls_compared:,} compared, of {counted(suite.functions, 'function')}"]
    calls += [f"{suite.calls_within_tolerance:,} differ within the tolerance"] * bool(suite.calls_within_tolerance)
    calls += [f"{suite.calls_unmatched:,} more had no match with the same arguments"] * bool(suite.calls_unmatched)
    calls += [f"{suite.calls_unread:,} more gave a type that is not recorded"] * bool(suite.calls_unread)
    return facts(
        ("Tests", "; ".join(tests)),
        ("Calls", "; ".join(calls)),
        ("Not compared, since they vary on one side", ", ".join(suite.unstable)[:1000]),
        ("Not finished", suite.problem),
    )


def outline(review: Review) -> Iterator[Block]:
    yield Paragraph(review.summary, warning=bool(review.exit_status))
    others = f"{counted(review.other_files_changed, 'other file')} changed too. Both sides run the new source."
    yield facts(
        ("Eligibility", review.eligibility.replace("_", " ")),
        ("Old", _side(review.old)),
        ("New", _side(review.new)),
        ("Code", others if review.other_files_changed and review.eligibility == "eligible" else None),
    )
    yield from section("Findings", _findings([each for each in review.findings if not each.candidate]))
    if candidates := [each for each in review.findings if each.candidate]:
        caution = "These inputs are from inferred domains, and may not be valid. They count once you accept the draft."
        yield from section("Candidates", [Paragraph(caution), *_findings(candidates)])
    asked = {True: "direct", False: "transitive", None: ""}
    rows = [(each.name, each.old, each.new, each.change, asked[each.direct]) for each in review.changes]
    changes = grid(("Package", "Old", "New", "Change", "Dependency"), rows[:MOST_CHANGES])
    yield from section("What changed", [*changes, *_more(len(rows), MOST_CHANGES)])
    yield from section("The suite", [_suite(review.suite)] if review.suite else [])
    searches = [
        (
            each.path,
            "inferred" if each.inferred else "declared",
            each.result.verdict if each.result else "incomplete",
            f"{each.result.evaluations:,}" if each.result else "",
            (each.problem or "")[:200],
        )
        for each in review.searches
    ]
    table = grid(("Contract", "Domain", "Verdict", "Evaluations", "Cause"), searches[:MOST_CHANGES])
    yield from section("Searches", [*table, *_more(len(searches), MOST_CHANGES)])
    yield from section("Notes", map(Paragraph, review.notes))
