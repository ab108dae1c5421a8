"""From a plan's file to a checked plan."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from reproof.core.digests import digest_file
from reproof.core.documents import (
    Problem,
    Refusal,
    Written,
    parse_document,
    read_document,
    refuse,
    unreadable,
    validate,
    without_schema,
)
from reproof.papers.causes import Cause
from reproof.papers.plan import Plan
from reproof.papers.references import problems_of
from reproof.papers.salvage import further_problems
from reproof.papers.sources import Environment

MAX_PROBLEMS = 200


@dataclass(frozen=True)
class LoadedPlan:
    plan: Plan
    folder: Path


def load_plan(path: Path, with_source: bool = False) -> LoadedPlan:
    """Check the plan and the files beside it.

    What the source itself lacks is refused only `with_source`. When a plan is run, that is a result: `source_causes`.
    """
    folder = path.absolute().parent

    def examine(plan: Plan) -> Iterator[Problem]:
        yield from problems_of(plan)
        yield from file_problems(plan, folder)
        if with_source and plan.source.path and (root := folder / plan.source.path).is_dir():
            yield from ((field, cause.message) for field, cause in source_causes(plan, root))

    try:
        return LoadedPlan(_checked(read_document(path, Written), path, examine), folder)
    except OSError as error:
        raise unreadable(path, error) from None


def parse_plan(text: str, language: str, origin: object) -> Plan:
    return plan_of(parse_document(text, language, origin, Written), origin)


def plan_of(document: object, origin: object) -> Plan:
    """All the checks that need no file. A plain float has lost its trailing zeros, so prefer `parse_plan`."""
    return _checked(document, origin, problems_of)


def _checked(document: object, origin: object, examine: Callable[[Plan], Iterable[Problem]]) -> Plan:
    document = without_schema(document)
    try:
        plan = validate(Plan, document, origin, MAX_PROBLEMS)
    except Refusal as refusal:
        others = further_problems(document, refusal.problems, examine)
        refuse(origin, itertools.chain(refusal.problems, others), MAX_PROBLEMS)
        raise
    refuse(origin, examine(plan), MAX_PROBLEMS)
    return plan


def named_paths(plan: Plan) -> Iterator[tuple[str, str]]:
    """(field, path) for all that is relative to the plan and could lead out of its folder."""
    if plan.source.path:
        yield "source.path", plan.source.path
    yield from ((f"data[{number}].file", each.file) for number, each in enumerate(plan.data) if each.file)
    for field, environment in _environments(plan).items():
        paths = [("lock", environment.lock), ("project", environment.project)]
        paths += [("wheels", each) for each in environment.wheels]
        yield from ((f"{field}.{key}", path) for key, path in paths if path)


def _environments(plan: Plan) -> dict[str, Environment]:
    return {
        "environment": plan.environment,
        **{f"environments.{name}": each for name, each in plan.environments.items()},
    }


def file_problems(plan: Plan, folder: Path) -> Iterator[Problem]:
    """What is wrong with the files that the plan brings along."""
    fix = "give its path relative to the plan"
    if plan.source.path and not (folder / plan.source.path).is_dir():
        yield "source.path", f"there is no folder {plan.source.path}; {fix}"
    for field, environment in _environments(plan).items():
        yield from ((f"{field}.{key}", text) for key, text in environment.problems(folder))
    named = {f"launchers[{number}]": path for number, path in enumerate(plan.launchers)}
    named |= {f"patches[{number}].file": patch.file for number, patch in enumerate(plan.patches)}
    named |= {f"data[{number}].file": each.file for number, each in enumerate(plan.data) if each.file}
    for field, path in named.items():
        if not (folder / path).is_file():
            yield field, f"there is no file {path}; {fix}"
    for number, data in enumerate(plan.data):
        if data.file and (file := folder / data.file).is_file() and (digest := digest_file(file)) != data.sha256:
            yield f"data[{number}].sha256", f"{data.file} has the digest {digest}; restore the file, or put that here"
    for number, path in enumerate(plan.launchers if plan.source.path else ()):
        if (own := folder / (plan.source.path or "") / path).exists() and own.resolve() != (folder / path).resolve():
            yield f"launchers[{number}]", f"it would replace the source's own {path}; rename it, or make it a patch"


def source_causes(plan: Plan, root: Path) -> Iterator[tuple[str, Cause]]:
    """(field, cause) for each file that the unpatched source at `root` should hold and does not."""
    wanted = {
        f"source.required_files[{n}]": (each.path, each.sha256) for n, each in enumerate(plan.source.required_files)
    }
    for number, claim in enumerate(plan.claims):
        if claim.reported_file:
            wanted[f"claims[{number}].reported_file"] = claim.reported_file.path, claim.reported_file.sha256
    for field, environment in _environments(plan).items():
        if environment.manifest:
            wanted[f"{field}.manifest"] = environment.manifest, None
    for field, (path, sha256) in wanted.items():
        file = root / path
        if not file.is_file() or not file.resolve().is_relative_to(root.resolve()):
            message = f"our copy of the source has no file {path}; get a whole copy, or correct the path"
            yield field, Cause(category="missing_file", whose="copy", message=message)
        elif sha256 and (digest := digest_file(file)) != sha256:
            message = f"our copy of {path} has the digest {digest}; restore the file, or correct the checksum"
            yield field, Cause(category="checksum_mismatch", whose="copy", message=message)


def own_files(plan: Plan, folder: Path) -> dict[str, str]:
    """The digest of each patch and launcher."""
    return {path: digest_file(folder / path) for path in (*(each.file for each in plan.patches), *plan.launchers)}
