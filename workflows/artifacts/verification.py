"""Check an artifact from its files alone: read them again, rebuild, and run."""

import math
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from pydantic import ValidationError

from reproof.core.digests import digest_file
from reproof.core.errors import InputError
from reproof.core.markdown import escaped
from reproof.core.scratch import scratch_folder
from reproof.core.text import counted, printable
from reproof.papers.expansion import Run, expand
from reproof.papers.records import File, RunRecord
from reproof.papers.results import ClaimResult
from reproof.workflows.artifacts.benches import STDERR, STDOUT, Shell
from reproof.workflows.artifacts.challenges import Patched, after_executing, after_preserving, challenge, files_in
from reproof.workflows.artifacts.conclusions import judged
from reproof.workflows.artifacts.execution import hides_a_failure, runs_by_task
from reproof.workflows.artifacts.preservation import checksum_lines
from reproof.workflows.artifacts.records import CHECKSUMS, RECORD, REPORT, Artifact, Challenge
from reproof.workflows.artifacts.scripts import RUNS, SETUP, STARTED, launcher
from reproof.workflows.artifacts.wording import measured_text

_SETUP_SECONDS = 3600
# Arbitrary. It is room for another CPU's rounding.
_SAME_WITHIN = 0.01


def read_artifact(folder: Path) -> Artifact:
    try:
        return Artifact.model_validate_json((folder / RECORD).read_bytes()).model_copy(update={"folder": str(folder)})
    except OSError as error:
        raise InputError(
            f"{folder}: {RECORD}: {error.strerror}; name a folder that `reproof artifact` finished"
        ) from None
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise InputError(f"{folder}: {RECORD} is damaged ({where}: {first['msg']}); get a whole copy") from None


def on_paper(artifact: Artifact, folder: Path, patched: Patched, variables: Mapping[str, str]) -> Iterator[Challenge]:
    """What can be checked without running anything."""
    listed = (
        set((folder / CHECKSUMS).read_text(errors="surrogateescape").splitlines(True))
        if (folder / CHECKSUMS).is_file()
        else set()
    )
    changed = sorted({line[66:].strip() for line in listed.symmetric_difference(checksum_lines(folder))})
    faults = (f"{name} was changed, added or removed" for name in changed)
    yield (
        sums := challenge("verify", "checksums", faults, f"{counted(len(listed), 'file')} are as they were written.")
    )
    if sums.passed:
        try:
            yield from after_executing(artifact, folder, "verify")
            yield from after_preserving(artifact, folder, patched, variables, "verify")
            untrue = list(_misreported(artifact, (folder / REPORT).read_text(encoding="utf-8")))
        except (OSError, LookupError, ValueError, InputError) as error:
            yield challenge("verify", "record", [f"it does not hold together ({type(error).__name__}: {error})"], "")
            return
        yield challenge("verify", "report", untrue, f"The verdict and each claim in {REPORT} are the record's.")


def _misreported(artifact: Artifact, report: str) -> Iterator[str]:
    """By its tables' cells, so that the words around them can change from one release to the next."""
    if f"\n\n{artifact.verdict.replace('_', ' ').capitalize()}. " not in report.partition("\n## ")[0]:
        yield f"{REPORT} does not give the verdict {artifact.verdict}"
    table = report.partition("\n## Claims\n")[2].partition("\n## ")[0]
    rows = [line[2:-2].split(" | ") for line in table.splitlines() if line.startswith("| ")]
    said = [dict(zip(rows[0], row, strict=False)) for row in rows[1:]]
    if len(said) != len(artifact.claims):
        yield f"{REPORT} lists other claims than the record"
    for row, claim, result in zip(said, artifact.plan.claims, artifact.claims, strict=False):
        wanted = {"Claim": result.id, "Status": result.status, "Measured": measured_text(result)}
        wanted |= {"Reported": claim.reported_value} if isinstance(claim.reported_value, str) else {}
        if any(row.get(heading, "") != escaped(text) for heading, text in wanted.items()):
            yield f"{REPORT} does not say of {result.id} what the record says"


def _failure(script: str, status: int | None, printed: str, run: Run | None = None) -> Iterator[str]:
    last = printable(" | ".join(printed.strip().splitlines()[-3:]), one_line=True)[-600:]
    if status is None:
        yield f"{script} ran past its time; raise --seconds"
    elif status:
        yield f"{script} exited with {status}: {last}"
    elif run and hides_a_failure(run, printed.splitlines()):
        yield f"a command that {script} ran has failed: {last}"


def in_a_shell(artifact: Artifact, shell: Shell, seconds: float, say: Callable[[str], None]) -> Iterator[Challenge]:
    if not artifact.has_environment:
        yield challenge("verify", "set-up", ["no environment was found for it, so nothing can be run"], "")
        return
    say(f"running {SETUP}")
    faults = _failure(SETUP, *shell.run(SETUP, seconds=_SETUP_SECONDS, installs=True))
    yield (built := challenge("verify", "set-up", faults, "The environment was built afresh from the lock."))
    if not built.passed:
        return
    runs = runs_by_task(artifact.plan, artifact.smoke_seconds)
    for task in artifact.tasks:
        say(f"running {(script := launcher(task.id, True))}")
        status, printed = shell.run(script, seconds=seconds + artifact.smoke_seconds)
        failed = list(_failure(script, status, printed, runs[task.id][0]))
        if task.state == "blocked":
            detail = "It is blocked, as recorded." if failed else "It is recorded as blocked. Its smoke test passed."
            yield challenge("verify", f"smoke test of {task.id}", (), detail)
        else:
            detail = f"{STARTED}." if STARTED in printed else "It ended well."
            yield challenge("verify", f"smoke test of {task.id}", failed, detail)
    yield _repetition(artifact, shell, seconds, say)


def _repetition(artifact: Artifact, shell: Shell, seconds: float, say: Callable[[str], None]) -> Challenge:
    """Of the cheapest run that yields a number, or else of the cheapest."""
    runs, cited = expand(artifact.plan).runs, {each.run for claim in artifact.claims for each in claim.evidence}
    if not (done := [record for record in artifact.runs if record.status == "succeeded"]):
        return challenge("verify", "repetition", ["no scored run has ever ended, so there is none to repeat"], "")
    record = min(done, key=lambda each: (each.seconds > seconds, each.run not in cited, each.seconds))
    run, check = runs[record.run], f"repetition of {record.run}"
    number = [each.id for each in runs.values() if each.experiment == run.experiment and not each.smoke].index(
        run.id
    ) + 1
    say(f"running {(script := launcher(run.experiment, False))} {number}")
    if faults := list(_failure(script, *shell.run(script, str(number), seconds=seconds), run)):
        return challenge("verify", check, faults, "")
    with scratch_folder() as scratch:
        shell.fetch(f"{RUNS}/scored/{run.experiment}/{number}", scratch)
        fresh, evidence = _fresh(record, run, scratch)
        others = [fresh if each is record else each for each in artifact.runs]
        again = judged(artifact.plan, others, {**artifact.evidence, **evidence}, Path(artifact.folder))
    pairs = [
        pair
        for pair in zip(artifact.claims, again, strict=True)
        if any(each.run == run.id for each in pair[0].evidence)
    ]
    faults = [f"it wrote no output, and the recorded run wrote {len(record.outputs)}"] * bool(
        record.outputs and not fresh.outputs
    )
    noisy = {claim.id for claim in artifact.plan.claims if claim.noisy}
    faults += [_compared(*pair) for pair in pairs if _contradicts(*pair, pair[0].id in noisy)]
    detail = "; ".join(_compared(*pair) for pair in pairs[:5]) or "It ended well. No claim is read from it"
    return challenge("verify", check, faults, f"{detail}.")


def _fresh(record: RunRecord, run: Run, folder: Path) -> tuple[RunRecord, dict[str, str]]:
    paths = {
        name: path
        for name, path in files_in(folder).items()
        if name in (STDOUT, STDERR) or (name.startswith("work/") and run.is_output(name[5:]))
    }
    files = {name: File(sha256=digest_file(path), size=path.stat().st_size) for name, path in paths.items()}
    outputs = {name[5:]: file for name, file in files.items() if name.startswith("work/")}
    fresh = record.model_copy(update={"stdout": files.get(STDOUT), "stderr": files.get(STDERR), "outputs": outputs})
    return fresh, {file.sha256: str(paths[name]) for name, file in files.items()}


def _contradicts(recorded: ClaimResult, again: ClaimResult, is_noisy: bool) -> bool:
    """One draw of a quantity that varies can land on either side of its check. Any other number must come again."""
    if is_noisy:
        return recorded.status != again.status and {recorded.status, again.status} != {"reproduced", "inconclusive"}
    old, new = ([number for value in claim.values for number in value.values] for claim in (recorded, again))
    same = (math.isclose(*pair, rel_tol=_SAME_WITHIN, abs_tol=1e-9) for pair in zip(old, new, strict=False))
    return recorded.status != again.status or not all(same)


def _compared(recorded: ClaimResult, again: ClaimResult) -> str:
    now = f"{measured_text(again)} ({again.status})" if again.values else f"{again.status} ({again.cause})"
    return f"{recorded.id} is {now}, and was recorded as {measured_text(recorded) or 'a figure'} ({recorded.status})"
