"""From what was executed to the final plan, each task's state, and the claims' statuses."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from reproof.core.digests import digest_file
from reproof.core.locks import Lock
from reproof.papers.causes import Cause
from reproof.papers.expansion import Run, expand
from reproof.papers.judging import judge_paper
from reproof.papers.plan import Plan
from reproof.papers.records import File, RunRecord, RunStatus, Setup
from reproof.papers.results import ClaimResult
from reproof.papers.sources import Source
from reproof.workflows.artifacts.benches import OUTPUTS, STDERR, STDOUT, Bench
from reproof.workflows.artifacts.execution import Effort, Executed, runs_by_task
from reproof.workflows.artifacts.recipes import Recipe
from reproof.workflows.artifacts.records import CODE, ORIGINAL, Ambiguity, Task, Verdict
from reproof.workflows.artifacts.scripts import LOCK, conda_specs
from reproof.workflows.artifacts.tables import FRACTIONS, metrics_in

_MOST_OUTPUTS = 200
LARGEST_KEPT = 64 << 20
"""A larger output is kept only if a claim is read from it."""


@dataclass(frozen=True)
class Conclusion:
    recipe: Recipe
    tasks: tuple[Task, ...]
    claims: tuple[ClaimResult, ...]
    runs: tuple[RunRecord, ...]
    evidence: dict[str, str]


def judged(plan: Plan, runs: Sequence[RunRecord], evidence: Mapping[str, str], folder: Path) -> tuple[ClaimResult, ...]:
    def open_evidence(digest: str) -> IO[bytes]:
        if digest not in evidence or digest_file(folder / evidence[digest]) != digest:
            raise FileNotFoundError(digest)
        return (folder / evidence[digest]).open("rb")

    return judge_paper(expand(plan), {each.run: each for each in runs}, open_evidence).claims


def verdict_of(tasks: Sequence[Task], claims: Sequence[ClaimResult]) -> Verdict:
    states, statuses = {task.state for task in tasks}, {claim.status for claim in claims}
    if statuses & {"deviates", "not_reproduced"}:
        return "differs"
    if states <= {"blocked"}:
        return "blocked"
    if states & {"blocked", "started"}:
        return "partly_runnable"
    is_whole = states == {"completed"} and statuses == {"reproduced"} and all(each.scope == "full" for each in claims)
    return "reproduced" if is_whole else "runnable"


def conclude(executed: Executed, effort: Effort, bench: Bench, folder: Path) -> Conclusion:
    tasks = tuple(_tasks(executed, effort))
    recipe, evidence = _with_outputs(_locked(executed.recipe, executed.lock), executed), dict[str, str]()
    source = recipe.plan.source.path
    evidence |= {
        each.reported_file.sha256: f"{source}/{each.reported_file.path}"
        for each in recipe.plan.claims
        if each.reported_file
    }
    causes = {task.id: task.cause for task in tasks}
    scored = [run for run in expand(recipe.plan).runs.values() if not run.smoke]
    runs = tuple(_record(run, causes[run.experiment], executed, bench, folder, evidence) for run in scored)
    recipe = _with_units(recipe, judged(recipe.plan, runs, evidence, folder))
    claims = judged(recipe.plan, runs, evidence, folder)
    cited = {each.sha256 for claim in claims for each in claim.evidence}
    for path in folder.glob(f"record/attempts/*/{OUTPUTS}/**/*"):
        if path.is_file() and path.stat().st_size > LARGEST_KEPT and (digest := digest_file(path)) not in cited:
            path.unlink()
            evidence.pop(digest, None)
    return Conclusion(recipe, tasks, claims, runs, evidence)


def _tasks(executed: Executed, effort: Effort) -> Iterator[Task]:
    for name, runs in runs_by_task(executed.recipe.plan, effort.smoke_seconds).items():
        smoke, *scored = (executed.outcomes.get(run.id) for run in runs)
        ended = [each for each in scored if each]
        if name in executed.blocked or smoke is None:
            earlier = ", ".join(need.experiment for need in executed.recipe.experiment(name).needs)
            waiting = Cause(category="not_run", whose="nobody", message=f"it needs the scored runs of {earlier}")
            yield Task(id=name, state="blocked", cause=executed.blocked.get(name, waiting))
        elif len(ended) == len(scored) and not any(each.cause for each in ended):
            replaced = {path: same for each in ended for path, same in each.ran.replaced.items()}
            yield Task(id=name, state="completed", seconds=round(ended[0].ran.seconds, 2), replaced=replaced)
        else:
            skipped = Cause(category="smoke_only", whose="nobody", message="only its smoke test was asked for")
            cause = next((each.cause for each in ended if each.cause), skipped)
            yield Task(id=name, state="started" if smoke.cause else "runnable", cause=cause)


def _locked(recipe: Recipe, lock: Lock | None) -> Recipe:
    """With patches the plan starts from the original, so that no result of it passes for unmodified."""
    source = Source(path=ORIGINAL if recipe.changes else CODE, required_files=recipe.plan.source.required_files)
    recipe = recipe.with_plan(source=source)
    if lock is None:
        return recipe.with_environment(
            packages=tuple(each for each in recipe.plan.environment.packages if each in recipe.spec.packages)
        )
    return recipe.with_environment(python=lock.python, packages=(), lock=LOCK, conda=conda_specs(lock))


def _with_outputs(recipe: Recipe, executed: Executed) -> Recipe:
    """What a task was seen to create. The source has none of it, so declaring it changes no run."""
    declared: dict[str, list[str]] = {each.id: list(each.outputs) for each in recipe.plan.experiments}
    for run in expand(recipe.plan).runs.values():
        if not run.smoke and (outcome := executed.outcomes.get(run.id)):
            declared[run.experiment] += [
                path for path in outcome.ran.created if "*" not in path and not run.is_output(path)
            ]
    for name, paths in declared.items():
        recipe = recipe.with_experiment(name, outputs=tuple(dict.fromkeys(paths))[:_MOST_OUTPUTS])
    return recipe


def _record(
    run: Run, waiting: Cause | None, executed: Executed, bench: Bench, folder: Path, evidence: dict[str, str]
) -> RunRecord:
    if (outcome := executed.outcomes.get(run.id)) is None or executed.lock is None:
        return RunRecord(run=run.id, recipe=run.recipe, status="not_run", cause=waiting)
    attempt = executed.attempts[outcome.attempt - 1]

    def kept(name: str) -> File:
        path = folder / attempt.folder / name
        evidence.setdefault(digest := digest_file(path), f"{attempt.folder}/{name}")
        return File(sha256=digest, size=path.stat().st_size)

    status: RunStatus = "succeeded" if not outcome.cause else "timed_out" if outcome.ran.status is None else "failed"
    written = filter(run.is_output, outcome.ran.created)
    return RunRecord(
        run=run.id,
        recipe=run.recipe,
        status=status,
        cause=outcome.cause,
        exit_code=outcome.ran.status,
        stdout=kept(STDOUT),
        stderr=kept(STDERR),
        outputs={path: kept(f"{OUTPUTS}/{path}") for path in written},
        setup=Setup(python=executed.lock.python, isolation=bench.isolation),
        hardware=bench.hardware,
        started=attempt.started,
        seconds=attempt.seconds,
    )


def _with_units(recipe: Recipe, results: Sequence[ClaimResult]) -> Recipe:
    """Code does not tell whether it prints a fraction or a percentage. Nothing else of a claim may follow a result."""
    claims = []
    for claim, result in zip(recipe.plan.claims, results, strict=True):
        value = result.values[0] if len(result.values) == 1 and FRACTIONS.intersection(metrics_in(claim.id)) else None
        is_percentage = value is not None and 0 < (value.reported_number or 0) <= 1 < value.measured <= 100
        scale = (
            100
            if result.category == "wrong_unit"
            else 0.01
            if is_percentage and "%" not in str(claim.reported_value)
            else None
        )
        if scale and claim.extract and claim.extract.scale is None:
            claim = claim.model_copy(update={"extract": claim.extract.model_copy(update={"scale": scale})})
            entry = Ambiguity(
                question=f"Is {claim.id} printed in the unit in which it is reported?",
                origin=(claim.paper_locator or claim.id, f"the output of {claim.experiment}"),
                resolution=f"The printed number is multiplied by {scale:g}. This was settled after the run.",
                reason="One of the two is a fraction, and the other a percentage.",
                sensitivity="high",
                tasks=(claim.experiment or "",),
                by="reproof",
            )
            recipe = recipe.with_ambiguity(entry)
        claims.append(claim)
    return recipe.with_plan(claims=tuple(claims))
