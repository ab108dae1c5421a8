"""A plan with its patches, as repairs change it step by step."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any, Self

from reproof.core.digests import digest_json
from reproof.core.specs import EnvironmentSpec
from reproof.papers.experiments import Experiment
from reproof.papers.plan import Plan
from reproof.papers.sources import Patch, Pin, package_name
from reproof.workflows.artifacts.pythons import minor_of
from reproof.workflows.artifacts.records import Ambiguity, Change, Proposer, Repair, mark_of
from reproof.workflows.repairs.diffs import unified_diff


def pinned_name(pin: Pin) -> str:
    return package_name(pin.add or pin.drop or pin.override or "")


def edited(tree: Path, paths: Collection[str], edit: Callable[[str, str], str]) -> str:
    """The diff that `edit` makes of these files. One that is not UTF-8 is left alone."""
    before = {}
    for path in paths:
        try:
            before[path] = (tree / path).read_bytes().decode()
        except (OSError, UnicodeError):
            continue
    return unified_diff(before, {path: edit(path, text) for path, text in before.items()})


@dataclass(frozen=True)
class Recipe:
    """In its plan, `environment.packages` is what the authors declare, and the `pins` apply to that."""

    plan: Plan
    changes: tuple[Change, ...] = ()
    ambiguities: tuple[Ambiguity, ...] = ()

    @property
    def _asked(self) -> EnvironmentSpec:
        environment = self.plan.environment
        return environment.model_copy(update={"packages": ()}).spec(environment.packages)

    @property
    def spec(self) -> EnvironmentSpec:
        """Before Python 3.12 every environment had `pkg_resources`, so packages import it without saying so."""
        spec = self._asked
        if not spec.packages or spec.conda or "setuptools" in self.requirements or minor_of(spec.python) >= 12:
            return spec
        return spec.model_copy(update={"packages": (*spec.packages, "setuptools<81")})

    @property
    def requirements(self) -> dict[str, str]:
        return {package_name(each): each for each in self._asked.packages}

    @property
    def diffs(self) -> tuple[str, ...]:
        return tuple(change.diff for change in self.changes)

    @property
    def key(self) -> str:
        """Two recipes with one key do the same, whatever their reasons."""
        experiments = [each.model_dump(mode="json") for each in self.plan.experiments]
        return digest_json([self.spec.model_dump(mode="json"), experiments, self.diffs])

    def experiment(self, name: str) -> Experiment:
        return next(each for each in self.plan.experiments if each.id == name)

    def with_plan(self, **fields: Any) -> Self:
        return replace(self, plan=self.plan.model_copy(update=fields))

    def with_environment(self, **fields: str | date | tuple[Pin | str, ...] | None) -> Self:
        return self.with_plan(environment=self.plan.environment.model_copy(update=fields))

    def with_experiment(self, name: str, **fields: Any) -> Self:
        experiments = self.plan.experiments
        return self.with_plan(
            experiments=tuple(e.model_copy(update=fields) if e.id == name else e for e in experiments)
        )

    def with_pin(self, pin: Pin) -> Self:
        """It replaces an earlier pin of the same package."""
        others = (each for each in self.plan.environment.pins if pinned_name(each) != pinned_name(pin))
        return self.with_environment(pins=(*others, pin))

    def with_patch(self, patch: Patch, diff: str, by: Proposer = "reproof") -> Self:
        """The patch is named by its place in the order and by its mark."""
        patch = patch.model_copy(update={"file": f"patches/{len(self.changes) + 1:02}-{mark_of(patch)}.patch"})
        changed = replace(self, changes=(*self.changes, Change(patch=patch, diff=diff, by=by)))
        return changed.with_plan(patches=tuple(each.patch for each in changed.changes))

    def with_ambiguity(self, ambiguity: Ambiguity) -> Self:
        """One that was resolved in the same way for other tasks is widened."""
        entries = list(self.ambiguities)
        for at, each in enumerate(entries):
            if each.model_copy(update={"origin": ambiguity.origin, "tasks": ambiguity.tasks}) == ambiguity:
                origin, tasks = (*each.origin, *ambiguity.origin), (*each.tasks, *ambiguity.tasks)
                wider = {"origin": tuple(dict.fromkeys(origin)), "tasks": tuple(dict.fromkeys(tasks))}
                entries[at] = each.model_copy(update=wider)
                return replace(self, ambiguities=tuple(entries))
        return replace(self, ambiguities=(*entries, ambiguity))


Remedy = tuple[Repair, Recipe]
