"""Independent checks. They trust nothing that a stage worked out, and go back to the files' own text."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from reproof.audit.repos.reading.tree import joined
from reproof.core.digests import digest_file, digest_json
from reproof.core.errors import InputError
from reproof.core.specs import CREDENTIALS
from reproof.core.text import counted
from reproof.papers.claims import Claim
from reproof.papers.expansion import expand
from reproof.papers.loading import load_plan
from reproof.papers.plan import Plan
from reproof.workflows.artifacts.conclusions import judged, verdict_of
from reproof.workflows.artifacts.reaches import Reach
from reproof.workflows.artifacts.records import (
    CODE,
    ORIGINAL,
    PLAN,
    SPECIFICATION,
    Artifact,
    Challenge,
    Change,
    Specification,
    Stage,
)
from reproof.workflows.artifacts.scripts import LOCK, SETUP, launcher_files, setup_script

_SHOWN = 5
Patched = Callable[[Path, Sequence[str]], str]
"""It gives the digest of a folder with these diffs applied."""


def challenge(stage: Stage, check: str, faults: Iterable[str], otherwise: str, claims: Iterable[str] = ()) -> Challenge:
    found = list(faults)
    detail = "; ".join(found[:_SHOWN]) + f"; and {len(found) - _SHOWN} more" * (len(found) > _SHOWN)
    return Challenge(stage=stage, check=check, passed=not found, detail=detail or otherwise, claims=tuple(claims))


def files_in(folder: Path) -> dict[str, Path]:
    return {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*")) if path.is_file()}


def tree_digest(folder: Path) -> str:
    return digest_json({name: digest_file(path) for name, path in files_in(folder).items()})


def frozen_digest(plan: Plan, source: str, changes: Sequence[Change]) -> str:
    return digest_json([plan.digest, source, [each.diff for each in changes]])


def after_specifying(plan: Plan, reach: Reach, tree: Path, paper: str | None) -> Iterator[Challenge]:
    """`tree` is the source with its patches."""
    lost, strange = [], {}
    for each in plan.experiments:
        scripts = [joined(each.workdir, word) for word in each.command[:2] if word.endswith((".py", ".sh"))]
        lost += [f"{each.id} runs {path}, which is not there" for path in scripts if not (tree / path).is_file()]
        paths = [*scripts, *(module.path for module in reach.modules(each))]
        code = "".join((tree / path).read_text(errors="replace") for path in paths if (tree / path).is_file())
        # Options that are made from a library's classes or from a file of settings stand nowhere in the code.
        if code and not re.search(
            r"HfArgumentParser|add_argparse_args|LightningCLI|add_argument\(\s*(?:f['\"]|[^'\"\s]|['\"]--['\"])", code
        ):
            flags = (found[1] for word in each.command if (found := re.match(r"--(?:no-?)?([A-Za-z][\w-]*)", word)))
            if unknown := [flag for flag in flags if flag.replace("-", "_") not in code.replace("-", "_")]:
                strange[each.id] = f"{each.id} passes --{unknown[0]}, which its code never names and may ignore"
    yield challenge("specify", "scripts", lost, "Each task runs a file of the source.")
    affected = (claim.id for claim in plan.claims if claim.experiment in strange)
    yield challenge("specify", "flags", strange.values(), "The code names each flag that a task passes.", affected)

    quoted = {claim.id: seen for claim in plan.claims if (seen := _is_quoted(claim, reach, paper)) is not None}
    wrong = [name for name, seen in quoted.items() if not seen]
    faults = (f"the value of {name} does not stand where the plan says" for name in wrong)
    found_text = f"{len(quoted)} of {counted(len(plan.claims), 'reported value')} could be looked up, and were found."
    yield challenge("specify", "quotations", faults, found_text, wrong)


def _is_quoted(claim: Claim, reach: Reach, paper: str | None) -> bool | None:
    """None if there is no text to look in."""
    path, _, line = (claim.paper_locator or "").rpartition(":")
    if line.isdecimal() and path in reach.repository.tree.files:
        text = reach.repository.tree.line(path, int(line[:9]))
    elif claim.read_in == "paper" and paper:
        text = paper
    else:
        return None
    values = [cell.reported.removesuffix("%").strip().lstrip("-") for cell in claim.cells if cell.reported]
    return all(re.search(rf"(?<![\d.]){re.escape(value)}(?!\.?\d)", text) for value in values)


def after_executing(artifact: Artifact, folder: Path, stage: Stage = "execute") -> Iterator[Challenge]:
    yield challenge(
        stage, "frozen plan", _thawed(artifact, folder), "It was frozen first, and its claims are unchanged."
    )
    yield challenge(stage, "task states", _unearned(artifact), "Each state rests on a recorded attempt.")
    again = judged(artifact.plan, artifact.runs, artifact.evidence, folder)
    wrong = [ours.id for ours, theirs in zip(artifact.claims, again, strict=False) if ours != theirs]
    faults = [f"the kept files do not give what the record says of {name}" for name in wrong]
    if len(again) != len(artifact.claims) or verdict_of(artifact.tasks, again) != artifact.verdict:
        faults.append(f"the verdict {artifact.verdict} does not follow from the tasks and the claims")
    numbers = counted(sum(len(value.values) for claim in again for value in claim.values), "measured number")
    yield challenge(stage, "numbers", faults, f"{numbers} read again from the kept files of scored runs.", wrong)


def _thawed(artifact: Artifact, folder: Path) -> Iterator[str]:
    frozen = artifact.specification
    if Specification.model_validate_json((folder / SPECIFICATION).read_bytes()) != frozen:
        yield f"{SPECIFICATION} is not the specification that was executed"
    if frozen_digest(frozen.plan, frozen.source, frozen.changes) != frozen.digest:
        yield "the frozen plan does not have its digest"
    if any(attempt.started < frozen.frozen_at for attempt in artifact.attempts):
        yield "something ran before the plan was frozen"

    def without_unit(claim: Claim, before: Claim) -> Claim:
        if claim.extract and before.extract and before.extract.scale is None and claim.extract.scale in (100, 0.01):
            return claim.model_copy(update={"extract": claim.extract.model_copy(update={"scale": None})})
        return claim

    claims = tuple(map(without_unit, artifact.plan.claims, frozen.plan.claims))
    if claims != frozen.plan.claims or len(claims) != len(artifact.plan.claims):
        yield "a claim or its check was changed after the plan was frozen"
    before, after = (
        {each.id: (each.command, each.seeds, each.repeats, each.grid, each.settings) for each in plan.experiments}
        for plan in (frozen.plan, artifact.plan)
    )
    if before.keys() != after.keys():
        yield "a task was added or removed after the plan was frozen"
    repaired = {each.run.partition("/")[0] for each in artifact.attempts if each.run and each.repair}
    changed = (name for name in after if name not in repaired and before.get(name) != after[name])
    yield from (f"{name} was changed, and no repair says so" for name in changed)


def _unearned(artifact: Artifact) -> Iterator[str]:
    seen = {(each.run, each.step, each.outcome) for each in artifact.attempts}
    scored = [run for run in expand(artifact.plan).runs.values() if not run.smoke]
    for task in artifact.tasks:
        needed = {
            "completed": {(run.id, "scored", "succeeded") for run in scored if run.experiment == task.id},
            "runnable": {(f"{task.id}/smoke", "smoke", "succeeded")},
            "started": {(f"{task.id}/smoke", "smoke", "still_running")},
        }
        if not needed.get(task.state, set()) <= seen:
            yield f"no attempt shows that {task.id} is {task.state}"
        if task.state != "completed" and not task.cause:
            yield f"{task.id} is {task.state} without a reason"
    for record in artifact.runs:
        if record.status == "succeeded" and (record.run, "scored", "succeeded") not in seen:
            yield f"no scored attempt stands behind {record.run}"


def after_preserving(
    artifact: Artifact, folder: Path, patched: Patched, variables: Mapping[str, str], stage: Stage = "preserve"
) -> Iterator[Challenge]:
    """`variables` are those that every run gets."""
    yield challenge(
        stage, "plan", _unloadable(artifact, folder), f"{PLAN} is a valid plan, and the one that was judged."
    )
    original, faults = folder / (ORIGINAL if artifact.changes else CODE), []
    if tree_digest(original) != artifact.specification.source:
        faults.append(f"{original.name}/ is not the source that was frozen")
    try:
        diffs = [(folder / each.patch.file).read_bytes().decode(errors="surrogateescape") for each in artifact.changes]
        if diffs and patched(original, diffs) != tree_digest(folder / CODE):
            faults.append(f"{CODE}/ has a change that no patch declares")
    except (InputError, OSError) as error:
        faults.append(str(error))
    yield challenge(stage, "patches", faults, f"{CODE}/ is the frozen source with the listed patches, if any.")
    yield challenge(
        stage, "launchers", _unplanned(artifact, folder, variables), "The scripts do what the plan says, and no more."
    )
    if artifact.has_environment:
        lines = (line for line in (folder / LOCK).read_text().splitlines() if line[:1] not in "# ")
        loose = (f"{line!r} is no exact pin" for line in lines if not re.match(r"[\w.-]+(==[^*\s]+( |$)| @ )", line))
        yield challenge(stage, "lock", loose, "Every package is pinned, and no index is named.")


def _unloadable(artifact: Artifact, folder: Path) -> Iterator[str]:
    try:
        if load_plan(folder / PLAN, with_source=True).plan.digest != artifact.plan.digest:
            yield f"{PLAN} is not the plan of the record"
    except InputError as error:
        yield str(error).replace(f"{folder}/", "")


def _unplanned(artifact: Artifact, folder: Path, variables: Mapping[str, str]) -> Iterator[str]:
    """To the byte: a script that did anything else could print the recorded numbers without running the code."""
    scripts = launcher_files(artifact.plan, artifact.smoke_seconds, variables)
    scripts |= {SETUP: setup_script(artifact.plan.environment.python)} if artifact.has_environment else {}
    for name, text in scripts.items():
        if not (folder / name).is_file() or (folder / name).read_bytes() != text.encode(errors="surrogateescape"):
            yield f"{name} is not the script that the plan gives"


def discretion(folder: Path, private: Sequence[str]) -> Challenge:
    """The authors' own files are theirs, and are not searched."""
    faults = []
    for name, path in files_in(folder).items():
        if name.partition("/")[0] not in (CODE, ORIGINAL) and "/outputs/" not in name:
            with path.open(errors="replace") as lines:
                if any(CREDENTIALS.search(line) or any(each in line for each in private) for line in lines):
                    faults.append(f"{name} holds a login, or a path or an index of the machine that made it")
    return challenge(
        "preserve", "discretion", faults, "No login, path or index of this machine is in the scripts or logs."
    )
