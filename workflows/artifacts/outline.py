"""What REPRODUCTION.md and environment/DATA.md say."""

import shlex
from collections.abc import Iterable, Iterator

from reproof.core import markdown
from reproof.core.outlines import Block, Heading, Item, Paragraph, facts, grid, section
from reproof.workflows.artifacts.benches import STDERR, STDOUT
from reproof.workflows.artifacts.records import RECORD, Artifact, Attempt, Proposer, mark_of
from reproof.workflows.artifacts.scripts import LOCK, SETUP, launcher
from reproof.workflows.artifacts.wording import MEANINGS, measured_text, tally

DATA = "environment/DATA.md"
_MOST_LINES = 60
_BY: dict[Proposer, str] = {"reproof": "Reproof's rules", "person": "a person", "model": "a language model"}
_STATES = (
    "A task is completed if its scored runs ended well, runnable if only its smoke test did, and started if it was "
    "merely seen to run for a while. None of these says that a result was reproduced."
)


def _text(blocks: Iterable[Block]) -> str:
    return "\n\n".join("\n".join(markdown.lines(block)) for block in blocks) + "\n"


def _link(path: str, text: str | None = None) -> Item:
    return Item(links=[(text or path, path)])


def report(artifact: Artifact) -> str:
    head = [Heading(1, artifact.plan.paper.title), *_summary(artifact)]
    rest = [
        *section("Tasks", _tasks(artifact)),
        *section("Claims", _claims(artifact)),
        *section("Patches", _patches(artifact)),
        *section("Changes to the requirements", _pins(artifact)),
        *section("Ambiguities", _ambiguities(artifact)),
        *section("Lines that were not run", _passed_over(artifact)),
        *section("Attempts", _attempts(artifact)),
        *section("Independent checks", _checks(artifact)),
    ]
    return "\n".join(filter(None, [_text(head), _usage(artifact), _text(rest)]))


def _usage(artifact: Artifact) -> str:
    if not (
        tasks := sorted((each for each in artifact.tasks if each.state != "blocked"), key=lambda each: not each.seconds)
    ):
        return ""
    commands = "".join(f"bash {path}\n" for path in (SETUP, launcher(tasks[0].id, True), launcher(tasks[0].id, False)))
    return (
        f"## Running it\n\n```sh\n{commands}```\n\n"
        "These scripts need no Reproof, and isolate nothing: the code runs as you. For a container, see "
        f"[environment/Dockerfile](environment/Dockerfile), and for data, [{DATA}]({DATA}).\n\n"
        "With Reproof, `reproof artifact verify .` checks this folder in a sandbox, and `reproof reproduce plan.yaml` "
        "runs every task and judges the claims.\n"
    )


def _summary(artifact: Artifact) -> Iterator[Block]:
    frozen, environment = artifact.specification, artifact.plan.environment
    yield Paragraph(
        f"{artifact.verdict.replace('_', ' ').capitalize()}. {MEANINGS[artifact.verdict]} {tally(artifact)}"
    )
    if any(mark_of(each.patch) == "correctness" or each.patch.kind == "scale" for each in artifact.changes):
        yield Paragraph("A patch changes what is computed, so these are not the results of the authors' code.", True)
    if failed := [each.check for each in artifact.checks if not each.passed]:
        yield Paragraph(f"These independent checks failed: {', '.join(dict.fromkeys(failed))}.", True)
    described = f"Python {environment.python}" + f", packages as of {environment.as_of}" * bool(environment.as_of)
    edits = "" if frozen.origin else ", with any uncommitted edits"
    yield facts(
        ("Source", frozen.origin),
        ("Commit", frozen.commit and f"{frozen.commit}, of {frozen.committed}{edits}"),
        ("Files", f"SHA-256 {frozen.source}"),
        ("Frozen plan", f"SHA-256 {frozen.digest}, at {frozen.frozen_at:%Y-%m-%d %H:%M:%S} UTC"),
        ("Environment", Item(f"{described}:", [("lock", LOCK)]) if artifact.has_environment else "None was found"),
        (
            "Run",
            "On the CPU, " + ("in a sandbox without a network" if artifact.isolation == "sandbox" else "not isolated"),
        ),
    )


def _tasks(artifact: Artifact) -> Iterator[Block]:
    rows = []
    for task, experiment in zip(artifact.tasks, artifact.plan.experiments, strict=True):
        cause = f"{task.cause.message} ({task.cause.category}; whose: {task.cause.whose})" if task.cause else None
        again = "; ".join(
            f"{path}: {'the same' if same else 'other'} bytes" for path, same in list(task.replaced.items())[:10]
        )
        links = Item(links=[("smoke", launcher(task.id, True)), ("scored", launcher(task.id, False))])
        command = shlex.join(
            [*(f"{name}={value}" for name, value in experiment.variables.items()), *experiment.command]
        )
        seconds = f"{task.seconds:g}" if task.seconds else None
        rows.append(
            [task.id, task.state, command, experiment.workdir, experiment.description, seconds, cause, again, links]
        )
    headings = (
        "Task",
        "State",
        "Command",
        "Folder",
        "From",
        "Seconds",
        "Why",
        "Shipped files written again",
        "Launchers",
    )
    yield from grid(headings, rows)
    yield Paragraph(_STATES if rows else "No command was found. Write the tasks into a plan, and give it with --plan.")


def _claims(artifact: Artifact) -> Iterator[Block]:
    rows = []
    for claim, result in zip(artifact.plan.claims, artifact.claims, strict=True):
        cited = [
            (f"{each.run}, {each.place or each.file}", artifact.evidence[each.sha256]) for each in result.evidence[:10]
        ]
        reported = claim.reported_value if isinstance(claim.reported_value, str) else claim.reported_text
        runs = (
            f"{result.runs} of {result.reported_runs}"
            if result.runs and result.reported_runs
            else str(result.runs or "")
        )
        why = " ".join(filter(None, [result.cause, *result.notes]))
        check = result.check if result.values else None
        rows.append(
            [
                claim.id,
                result.status,
                reported,
                claim.paper_locator,
                measured_text(result),
                runs,
                check,
                Item(links=cited),
                why,
            ]
        )
    yield from grid(("Claim", "Status", "Reported", "At", "Measured", "Runs", "Check", "Read from", "Notes"), rows)
    yield Paragraph("What is not listed here was not tested." if rows else "No reported number was tested.")


def _patches(artifact: Artifact) -> Iterator[Block]:
    rows = [
        [_link(each.patch.file), mark_of(each.patch), each.patch.kind, each.patch.reason, _BY[each.by]]
        for each in artifact.changes
    ]
    yield from grid(("Patch", "Mark", "Kind", "Reason", "By"), rows)
    yield Paragraph(
        "code/ is original/ with these patches." if rows else "There is none: code/ is as the authors left it."
    )


def _pins(artifact: Artifact) -> Iterator[Block]:
    rows = ([pin.add, pin.override, pin.drop, pin.reason] for pin in artifact.plan.environment.pins)
    return grid(("Added", "Overridden", "Left out", "Reason"), rows)


def _ambiguities(artifact: Artifact) -> Iterator[Block]:
    if artifact.ambiguities:
        yield Paragraph(
            "A sensitivity is how far another resolution is expected to move a result. It was not measured."
        )
    for number, entry in enumerate(artifact.ambiguities, 1):
        yield Heading(3, f"A{number}. {entry.question}")
        yield facts(
            ("Origin", "; ".join(entry.origin)),
            ("Resolution", entry.resolution),
            ("Reason", entry.reason),
            ("Sensitivity", entry.sensitivity),
            ("Affected tasks", ", ".join(entry.tasks) or "all"),
            ("Resolved by", _BY[entry.by]),
        )


def _passed_over(artifact: Artifact) -> Iterator[Block]:
    lines = artifact.specification.passed_over
    yield from grid(("At", "Line", "Why"), ([each.place, each.text, each.reason] for each in lines[:_MOST_LINES]))
    if lines[_MOST_LINES:]:
        yield Paragraph(f"{RECORD} has {len(lines) - _MOST_LINES:,} more.")


def _attempts(artifact: Artifact) -> Iterator[Block]:
    def row(each: Attempt) -> list[Item | str | None]:
        names = (STDERR,) * bool(each.cause) if each.step == "environment" else (STDOUT, STDERR)
        logs = Item(links=[(name, f"{each.folder}/{name}") for name in names])
        what, cause = (
            each.run or f"Python {each.python}" + f", as of {each.as_of}" * bool(each.as_of),
            each.cause.message[:300] if each.cause else None,
        )
        return [
            str(each.number),
            each.step,
            what,
            each.outcome,
            f"{each.seconds:g}",
            cause,
            each.repair.action if each.repair else None,
            logs,
        ]

    return grid(("No.", "Step", "Of", "Outcome", "Seconds", "Cause", "Repair", "Logs"), map(row, artifact.attempts))


def _checks(artifact: Artifact) -> Iterator[Block]:
    rows = ([each.stage, each.check, "passed" if each.passed else "FAILED", each.detail] for each in artifact.checks)
    return grid(("After", "Check", "Result", "Detail"), rows)


def data_notes(artifact: Artifact, prose: Iterable[tuple[str, str]]) -> str:
    """`prose` is what the READMEs say of getting data, with the place of each line."""
    frozen = artifact.specification
    wanted = [
        [task.id, task.cause.message]
        for task in artifact.tasks
        if task.cause and task.cause.category in ("missing_file", "network")
    ]
    advice = (
        "All that the completed tasks read is in code/, and SHA256SUMS has its checksums. Nothing was downloaded. "
        "Put further data into code/, where a task looks for it; each run copies that folder."
    )
    commands = ([each.place, each.text] for each in frozen.passed_over if each.fetches_data)
    return _text(
        [
            Heading(1, "Data"),
            Paragraph(advice),
            *section("What tasks asked for in vain", grid(("Task", "Cause"), wanted)),
            *section(
                "Listed by the repository, but absent from this copy",
                grid(("File",), ([each] for each in frozen.absent[:200])),
            ),
            *section("What the READMEs say", grid(("At", "Text"), map(list, prose))),
            *section("Their commands, which were not run", grid(("At", "Command"), commands)),
        ]
    )
