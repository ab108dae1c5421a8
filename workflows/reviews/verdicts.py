"""What a review may claim."""

from collections.abc import Sequence

from reproof.core.text import counted
from reproof.workflows.reviews.results import Finding, Searched, SuiteSummary, Verdict


def conclude(
    findings: Sequence[Finding], searches: Sequence[Searched], suite: SuiteSummary | None
) -> tuple[Verdict, str]:
    """A draft that cannot be searched takes nothing away, since nobody asked for it."""
    firm = [finding for finding in findings if not finding.candidate]
    silent = {finding.subject for finding in firm if finding.kind != "break"}
    breaks = sum(finding.kind == "break" for finding in firm)
    problems = [f"{each.path}: {each.problem}" for each in searches if each.problem and not each.inferred]
    problems += [suite.problem] if suite and suite.problem else []
    culprits = ", ".join(dict.fromkeys(name for finding in firm for name in finding.culprits))
    candidates = len(findings) - len(firm)
    said: list[tuple[Verdict, str]] = []
    if silent:
        said.append(("changed", f"{counted(len(silent), 'result')} changed without an error."))
    if breaks:
        said.append(("break", f"{counted(breaks, 'break')} on one side only."))
    if culprits:
        said.append(("changed", f"Blamed: {culprits}."))
    if problems:
        said.append(("incomplete", f"Not finished: {problems[0].rstrip('.')}."))
    if candidates:
        said.append(("candidates", f"{counted(candidates, 'candidate')} from inferred domains."))
    if said:
        return said[0][0], " ".join(sentence for _, sentence in said)
    compared = sum(each.result.coverage.compared for each in searches if each.result and each.result.coverage)
    covered = [counted(suite.calls_compared, "recorded call")] if suite else []
    covered += [counted(compared, "searched input")] if compared else []
    # This may be all that a commit's status shows.
    left = f" Not compared: {', '.join(parts)}." if suite and (parts := _left_out(suite)) else ""
    return "no_change_found", f"No change was found in {' and '.join(covered)}.{left}"


def _left_out(suite: SuiteSummary) -> list[str]:
    counts = {
        "call": suite.calls_unmatched + suite.calls_unread,
        "varying function": len(suite.unstable),
        "failing test": suite.failed_on_both_sides,
        "flaky test": suite.flaky,
    }
    return [counted(count, noun) for noun, count in counts.items() if count]
