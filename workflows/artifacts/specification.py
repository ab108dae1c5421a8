"""The first stage: draft a plan, or take the user's, challenge it, and freeze it. Nothing of the repository runs."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import reduce
from pathlib import Path

from reproof.core.documents import read_document, refuse, validate
from reproof.core.errors import InputError
from reproof.core.specs import without_credentials
from reproof.papers.causes import Cause
from reproof.papers.loading import load_plan, plan_of, source_causes
from reproof.papers.plan import Paper, Plan
from reproof.papers.sources import Patch, Source
from reproof.workflows.artifacts import setups
from reproof.workflows.artifacts.benches import Bench
from reproof.workflows.artifacts.challenges import after_specifying, frozen_digest, tree_digest
from reproof.workflows.artifacts.claims import draft_claims
from reproof.workflows.artifacts.reaches import Reach
from reproof.workflows.artifacts.recipes import Recipe
from reproof.workflows.artifacts.records import Ambiguity, Amendments, Challenge, Passed, Specification
from reproof.workflows.artifacts.requirements import as_requirement, draft_environment, with_includes
from reproof.workflows.artifacts.tasks import draft_tasks, identifier
from reproof.workflows.texts import read_text

_MOST_PATCH_BYTES = 4 << 20


@dataclass(frozen=True)
class Specified:
    specification: Specification
    recipe: Recipe
    checks: tuple[Challenge, ...]


def draft(reach: Reach) -> tuple[Recipe, list[Passed]]:
    tasks, name = draft_tasks(reach.repository), reach.survey.name
    environment, open_versions = draft_environment(reach, tasks.experiments)
    claims = list(draft_claims(reach, tasks.experiments))
    text = "".join(each.text for each in reach.repository.documents[:1])
    title = re.match(r"\s*#{1,3}[^\S\n]+([^\n\[<]{1,200})", text) or re.match(r"\s*(\w[^\n]{0,200})\n=+\n", text)
    plan = Plan(
        paper=Paper(id=identifier(name, set()), title=(title and title[1].strip(" #")) or name or "Untitled"),
        source=Source(path="."),
        environment=environment,
        experiments=tuple(tasks.experiments),
        claims=tuple(claim for claim, _ in claims),
    )
    entries = (*tasks.ambiguities, *open_versions, *(entry for _, entry in claims if entry))
    recipe = reduce(Recipe.with_ambiguity, entries, Recipe(plan))
    for step in (setups.with_papers_setup, setups.with_seeds, setups.with_smoke_tests):
        recipe = step(recipe, reach)
    return recipe, tasks.passed_over


def _unsupported(plan: Plan) -> Iterator[tuple[str, str]]:
    for field in ("launchers", "environments", "data", "robustness"):
        if getattr(plan, field):
            fix = "put the files into the source" if field in ("launchers", "data") else "remove it"
            yield field, f"an artifact cannot carry this; {fix}, or run the plan with `reproof reproduce`"
    for field in ("lock", "project", "wheels", "indexes", "image"):
        if getattr(plan.environment, field):
            yield (
                f"environment.{field}",
                "an artifact is built from public packages; use `manifest`, `packages` and `pins`",
            )
    for number, experiment in enumerate(plan.experiments):
        if experiment.resources.gpus and not experiment.resources.gpus_optional:
            yield f"experiments[{number}].resources.gpus", "an artifact is made on the CPU; set `gpus_optional`"


def _diff(folder: Path, patch: Patch) -> str:
    return read_text(folder / patch.file, _MOST_PATCH_BYTES)


def _given(path: Path, reach: Reach, source: Path) -> Recipe:
    loaded = load_plan(path)
    plan = loaded.plan.model_copy(update={"source": Source(path=".", required_files=loaded.plan.source.required_files)})
    refuse(path, [*_unsupported(plan), *((field, cause.message) for field, cause in source_causes(plan, source))])
    packages, repository = plan.environment.packages, reach.repository
    if name := plan.environment.manifest:
        if not (manifest := next((each for each in repository.manifests if each.path == name), None)):
            raise InputError(f"{path}: environment.manifest: {name} is not a kind that is read; list `packages`")
        packages += tuple(as_requirement(each) for each in with_includes(manifest, repository) if each.name != "python")
    tasks = {claim.id: claim.experiment for claim in plan.claims}
    entries = (
        Ambiguity(
            question=each.question,
            origin=("the given plan",),
            resolution=each.choice,
            reason="The plan says so.",
            tasks=tuple(dict.fromkeys(filter(None, map(tasks.get, each.claims)))),
        )
        for each in plan.ambiguities
    )
    recipe = Recipe(plan, ambiguities=tuple(entries)).with_environment(
        packages=packages, manifest=None, manifest_syntax="pip"
    )
    for patch in plan.patches:
        recipe = recipe.with_patch(patch, _diff(loaded.folder, patch), "person")
    return recipe


def _amended(recipe: Recipe, path: Path) -> Recipe:
    amendments = validate(Amendments, read_document(path), path)
    known = {each.id for each in recipe.plan.experiments}
    for number, entry in enumerate(amendments.ambiguities):
        if unknown := sorted({*entry.tasks} - known):
            refuse(
                path,
                [
                    (
                        f"ambiguities[{number}].tasks",
                        f"there is no task {unknown[0]}; name some of {', '.join(sorted(known))}",
                    )
                ],
            )
        recipe = recipe.with_ambiguity(entry.model_copy(update={"by": amendments.by}))
    for patch in amendments.patches:
        recipe = recipe.with_patch(patch, _diff(path.parent, patch), amendments.by)
    for pin in amendments.pins:
        proposer = " A language model proposed this." * (amendments.by == "model")
        recipe = recipe.with_pin(pin.model_copy(update={"reason": pin.reason + proposer}))
    return recipe


def _without(recipe: Recipe, checks: Sequence[Challenge]) -> Recipe:
    """A claim that a check has struck is not measured, so that it cannot pass or fail by accident."""
    struck = {name: each for each in checks if not each.passed for name in each.claims}
    claims = []
    for claim in recipe.plan.claims:
        if claim.id in struck:
            cause = Cause(category="wrong_setup", whose="plan", message=struck[claim.id].detail)
            claim = claim.model_copy(update={"experiment": None, "not_evaluable": cause})
        elif claim.conclusion and struck.keys() & {*claim.conclusion.claims}:
            claim = claim.model_copy(update={"conclusion": None})
        claims.append(claim)
    return recipe.with_plan(claims=tuple(claims))


def specify(reach: Reach, bench: Bench, origin: str | None, plan: Path | None, amend: Path | None) -> Specified:
    if plan:
        recipe = _given(plan, reach, bench.tree(()))
        passed_over = [each for each in draft_tasks(reach.repository).passed_over if each.fetches_data]
    else:
        recipe, passed_over = draft(reach)
    recipe = _amended(recipe, amend) if amend else recipe
    recipe = recipe if plan else setups.with_saved_figures(recipe, reach, bench.tree(recipe.diffs))
    paper = " ".join(reach.survey.paper.pages) if reach.survey.paper else None
    checks = tuple(after_specifying(recipe.plan, reach, bench.tree(recipe.diffs), paper))
    recipe, source, tree = _without(recipe, checks), tree_digest(bench.tree(())), reach.repository.tree
    plan_of(recipe.plan.model_dump(mode="json", exclude_defaults=True), plan or amend or "the drafted plan")
    specification = Specification(
        origin=origin and without_credentials(origin),
        commit=tree.commit,
        committed=tree.date,
        source=source,
        absent=tuple(sorted(reach.absent)),
        plan=recipe.plan,
        changes=recipe.changes,
        ambiguities=recipe.ambiguities,
        passed_over=tuple(passed_over),
        digest=frozen_digest(recipe.plan, source, recipe.changes),
        frozen_at=datetime.now(UTC),
    )
    return Specified(specification, recipe, checks)


def data_prose(reach: Reach) -> Iterator[tuple[str, str]]:
    for document in reach.repository.documents[:3]:
        for number, line in document.prose:
            if re.search(r"(?i)download|data ?sets?\b.*https?://", line):
                yield f"{document.path}:{number}", without_credentials(line)[:500]
