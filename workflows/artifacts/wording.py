"""An artifact's results in a few lines, for a terminal."""

from collections import Counter
from collections.abc import Iterable, Iterator

from reproof.core.text import counted
from reproof.papers.results import ClaimResult
from reproof.workflows.artifacts.records import REPORT, Artifact, Challenge, Verdict, Verified, mark_of

MEANINGS: dict[Verdict, str] = {
    "blocked": "No task runs.",
    "partly_runnable": "Some tasks run, and others are blocked or were only seen to start.",
    "runnable": "Every task runs. That alone reproduces no result.",
    "differs": "A reported number did not come out again.",
    "reproduced": "Every task ran in full, and every listed claim came out again.",
}


def measured_text(claim: ClaimResult) -> str:
    if len(claim.values) == 1:
        return claim.values[0].shown(claim.values[0].measured)
    return counted(len(claim.values), "value") if claim.values else ""


def tally(artifact: Artifact) -> str:
    def counts(words: Iterable[str]) -> str:
        return ", ".join(f"{count} {word.replace('_', ' ')}" for word, count in Counter(words).items()) or "none"

    tasks, claims = counts(task.state for task in artifact.tasks), counts(claim.status for claim in artifact.claims)
    return f"Tasks: {tasks}. Claims: {claims}."


def _checks(checks: Iterable[Challenge]) -> Iterator[str]:
    return (f"  {'passed' if each.passed else 'FAILED'}  {each.check}: {each.detail}" for each in checks)


def artifact_text(artifact: Artifact) -> str:
    lines = [f"{artifact.name}: {artifact.verdict}. {MEANINGS[artifact.verdict]}", tally(artifact)]
    if repairs := [each.repair.action for each in artifact.attempts if each.repair]:
        lines += ["Repairs", *(f"  {action}" for action in repairs)]
    if artifact.changes:
        lines += ["Patches", *(f"  {mark_of(each.patch)}: {each.patch.reason}" for each in artifact.changes)]
    lines += ["Tasks"] * bool(artifact.tasks)
    lines += [
        f"  {task.id}: {task.state}" + f" ({task.cause.message})" if task.cause else f"  {task.id}: {task.state}"
        for task in artifact.tasks
    ]
    lines += ["Claims"] * bool(artifact.claims)
    for claim in artifact.claims:
        against = f"{measured_text(claim)} against {claim.values[0].reported}" if len(claim.values) == 1 else ""
        lines.append(f"  {claim.id}: {claim.status} ({against or claim.cause or measured_text(claim)})")
    if failed := [each for each in artifact.checks if not each.passed]:
        lines += ["Checks", *_checks(failed)]
    return "\n".join([*lines, f"Report: {artifact.folder}/{REPORT}"])


def verified_text(result: Verified) -> str:
    head = f"{result.name}: {'verified' if result.verified else 'not verified'}. Its verdict is {result.verdict}."
    return "\n".join([f"{head} {MEANINGS[result.verdict]}", *_checks(result.checks)])
