"""The three stages in order, each followed by its independent checks."""

from collections.abc import Callable, Sequence
from pathlib import Path

from reproof.workflows.artifacts import challenges, preservation
from reproof.workflows.artifacts.benches import Bench
from reproof.workflows.artifacts.conclusions import conclude, verdict_of
from reproof.workflows.artifacts.execution import Effort, Execution
from reproof.workflows.artifacts.reaches import Reach
from reproof.workflows.artifacts.records import SPECIFICATION, Artifact
from reproof.workflows.artifacts.specification import Specified, data_prose


def carry_out(
    specified: Specified, reach: Reach, bench: Bench, folder: Path, effort: Effort, say: Callable[[str], None]
) -> Artifact:
    frozen = specified.specification
    preservation.write(folder, {SPECIFICATION: preservation.record_text(frozen)})
    say(f"the plan is frozen as {frozen.digest[:12]}")

    executed = Execution(specified.recipe, reach, bench, folder, effort, say).finish()
    say("writing the artifact")
    preservation.write_code(folder, executed.recipe, bench)
    conclusion = conclude(executed, effort, bench, folder)
    artifact = Artifact(
        name=frozen.plan.paper.id,
        verdict=verdict_of(conclusion.tasks, conclusion.claims),
        tasks=conclusion.tasks,
        claims=conclusion.claims,
        checks=(),
        specification=frozen,
        plan=conclusion.recipe.plan,
        changes=conclusion.recipe.changes,
        ambiguities=conclusion.recipe.ambiguities,
        attempts=executed.attempts,
        runs=conclusion.runs,
        evidence=conclusion.evidence,
        has_environment=executed.lock is not None,
        isolation=bench.isolation,
        smoke_seconds=effort.smoke_seconds,
        folder=str(folder),
    )
    checks = [*specified.checks, *challenges.after_executing(artifact, folder)]

    def patched(_: Path, diffs: Sequence[str]) -> str:
        return challenges.tree_digest(bench.tree(diffs))

    preservation.write_scripts(folder, artifact, executed.lock, bench)
    preservation.write_report(folder, artifact, prose := list(data_prose(reach))[:20])
    checks += challenges.after_preserving(artifact, folder, patched, bench.variables)
    checks.append(challenges.discretion(folder, bench.private))
    preservation.write_report(folder, artifact := artifact.model_copy(update={"checks": tuple(checks)}), prose)
    preservation.seal(folder)
    return artifact
