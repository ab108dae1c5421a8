"""What to change when an environment cannot be resolved or built. Each rule reads the resolver's own words."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from datetime import date, timedelta

from packaging.requirements import Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from reproof.core.locks import Lock
from reproof.papers.sources import Pin, package_name
from reproof.workflows.artifacts import pythons
from reproof.workflows.artifacts.recipes import Recipe, Remedy
from reproof.workflows.artifacts.records import Ambiguity, Repair

_NAME, _VERSIONS = r"[A-Za-z0-9][\w.-]*", r"(?:[<>=!~]=?[\w.*+!]*[\w*],?)+"
# Their source releases take many minutes to compile, and seldom do so with today's compilers.
_COMPILED = {"numpy", "scipy", "pandas", "scikit-learn", "scikit-image", "matplotlib", "h5py", "grpcio", "llvmlite"}
_CPU_BUILDS = {"torch": "pytorch", "torchvision": "torchvision", "torchaudio": "torchaudio"}
_CUDA = "would install CUDA libraries of several GB"


def objection(lock: Lock) -> str | None:
    """Why a lock is not worth building, in words that the rules below understand."""
    # NCCL alone comes with XGBoost, and is small beside the rest.
    if cuda := [each.name for each in lock.packages if re.match(r"nvidia-cu(blas|dnn)", each.name)]:
        return f"the packages {_CUDA} ({', '.join(cuda)}), and an artifact is made on the CPU"
    for package in lock.packages:
        if package.from_source and package.name in _COMPILED:
            return f"Failed to build `{package.name}=={package.version}`: it has no wheel for Python {lock.python}"
    return None


@dataclass(frozen=True)
class Failure:
    recipe: Recipe
    error: str
    lock: Lock | None
    """If it was resolved."""
    imported: Collection[str]
    """The distributions that the tasks import."""

    def repaired(self, rule: str, action: str, evidence: str, recipe: Recipe) -> Remedy:
        return Repair(rule=rule, action=action, evidence=" ".join(evidence.split())[:500]), recipe


def with_python(failure: Failure, python: str | None, evidence: str) -> Iterator[Remedy]:
    if python and not f"{(was := failure.recipe.plan.environment.python)}.".startswith(f"{python}."):
        recipe = failure.recipe.with_environment(python=python)
        yield failure.repaired("python", f"Used Python {python} in place of {was}", evidence, recipe)


def with_older_python(failure: Failure, evidence: str) -> Iterator[Remedy]:
    minor = pythons.minor_of(failure.recipe.plan.environment.python) - 1
    return with_python(failure, pythons.nearest(minor, [minor]), evidence)


def with_requirement(failure: Failure, requirement: str, evidence: str) -> Remedy:
    name, reason = package_name(requirement), " ".join(evidence.split())[:500]
    declared = {package_name(each): each for each in failure.recipe.plan.environment.packages}
    if name not in declared:
        recipe = failure.recipe.with_pin(Pin(add=requirement, reason=reason))
        return failure.repaired("add", f"Added {requirement}", evidence, recipe)
    recipe = failure.recipe.with_pin(Pin(override=requirement, reason=reason))
    return failure.repaired("override", f"Used {requirement} in place of {declared[name]}", evidence, recipe)


def _dropped(failure: Failure, name: str, evidence: str) -> Iterator[Remedy]:
    """A frozen list can hold dozens that do not install. So the second to fail takes all that are unused with it."""
    recipe, names = failure.recipe, [name]
    if name not in recipe.requirements:
        return
    if name not in failure.imported and any(pin.drop for pin in recipe.plan.environment.pins):
        names += [each for each in recipe.requirements if each not in failure.imported and each != name]
    for each in names:
        reason = " ".join(evidence.split())[:500] if each == name else "No task imports it, and its list has failed."
        recipe = recipe.with_pin(Pin(drop=each, reason=reason))
    others = f", and {len(names) - 1} more that no task imports" if names[1:] else ""
    yield failure.repaired("drop", f"Left out {name}{others}", evidence, recipe)


def _loosened(failure: Failure, name: str, evidence: str) -> Iterator[Remedy]:
    """Dropped if it is unused. Otherwise the same series, and then any version."""
    if name not in failure.imported:
        yield from _dropped(failure, name, evidence)
    if (text := failure.recipe.requirements.get(name)) and ((asked := Requirement(text)).specifier or asked.url):
        if series := re.fullmatch(r"==(\d+\.\d+)(\.\d[^,]*)?", str(asked.specifier)):
            yield with_requirement(failure, f"{name}=={series[1]}.*", evidence)
        yield with_requirement(failure, name, evidence)


def _cpu_builds(failure: Failure) -> Iterator[Remedy]:
    locked = {each.name: each.version or "" for each in failure.lock.packages} if failure.lock else {}
    if _CUDA not in failure.error:
        return
    for asked in map(Requirement, failure.recipe.requirements.values()):
        if any("cuda" in extra for extra in asked.extras):
            yield with_requirement(failure, f"{asked.name}{asked.specifier}", failure.error)
    if "torch" not in locked:
        return
    # As of a day, conda-forge can be a release behind, so the series is an upper bound.
    bounds = {name: "<={}.{}.99".format(*locked[name].split(".")) for name in _CPU_BUILDS if name in locked}
    conda = [f'{_CPU_BUILDS[name]}[version="{bound}", build="*cpu*"]' for name, bound in bounds.items()]
    conda += [f"numpy={locked['numpy']}"] if "numpy" in locked else []
    recipe = failure.recipe.with_environment(conda=(*failure.recipe.plan.environment.conda, *conda))
    for name in sorted(bounds.keys() & recipe.requirements.keys()):
        recipe = recipe.with_pin(Pin(drop=name, reason="conda-forge's build for the CPU takes its place."))
    entry = Ambiguity(
        question=f"Which build of PyTorch is meant? That of torch {locked['torch']} on the index needs CUDA libraries.",
        origin=("the resolved requirements",),
        resolution="conda-forge's build for the CPU, of that series or the last before it.",
        reason="The tasks run on the CPU.",
        sensitivity="low",
        by="reproof",
    )
    yield failure.repaired("cpu_build", "Used PyTorch's CPU build", failure.error, recipe.with_ambiguity(entry))


def _interpreter(failure: Failure) -> Iterator[Remedy]:
    now = pythons.minor_of(failure.recipe.plan.environment.python)
    if found := re.search(r"only found wheels for .* ABI tags?: (.*)", failure.error):
        minors = [int(minor) for minor in re.findall(r"cp3(\d+)", found[1])]
        yield from with_python(failure, pythons.nearest(now, minors), found[0])
    if found := re.search(rf"does not satisfy Python ?({_VERSIONS})", failure.error):
        try:
            minors = pythons.admitted(SpecifierSet(found[1]))
        except InvalidSpecifier:
            return
        yield from with_python(failure, pythons.nearest(now, minors), found[0])


def _later_day(failure: Failure) -> Iterator[Remedy]:
    if (was := failure.recipe.plan.environment.as_of) and (found := re.search(".*`exclude-newer`.*", failure.error)):
        published = re.search(r"published at (\d{4}-\d\d-\d\d)", found[0])
        day = date.fromisoformat(published[1]) if published else was + timedelta(days=365)
        if was < day <= date.today():
            recipe = failure.recipe.with_environment(as_of=day)
            yield failure.repaired("as_of", f"Took packages as of {day} in place of {was}", found[0], recipe)


def _unknown_name(failure: Failure) -> Iterator[Remedy]:
    pattern = rf"({_NAME}) was not found in the package registry|there are no versions of ({_NAME})"
    for found in re.finditer(pattern, failure.error):
        yield from _dropped(failure, package_name(found[1] or found[2]), found[0])


def _conflict(failure: Failure) -> Iterator[Remedy]:
    """A library's own bounds say more of what worked with it than a pin beside it does."""
    for found in re.finditer(rf"\S+ depends on ({_NAME}?)({_VERSIONS}) and you require \1\b\S*", failure.error):
        yield with_requirement(failure, found[1] + found[2].rstrip(","), found[0].rstrip(","))


def _unbuildable(failure: Failure) -> Iterator[Remedy]:
    if found := re.search(rf"Failed to (?:download and )?(?:build|download) `({_NAME})[^`]*`.*", failure.error):
        name = package_name(found[1])
        if name not in failure.imported:
            yield from _dropped(failure, name, found[0])
        if re.search(r"no wheel for Python|gcc|compil|Python\.h|distutils|\bimp\b", failure.error):
            yield from with_older_python(failure, found[0])
        yield from _loosened(failure, name, found[0])


def _unsatisfiable(failure: Failure) -> Iterator[Remedy]:
    blamed = dict.fromkeys(map(package_name, re.findall(rf"(?:you require|no version of) ({_NAME})", failure.error)))
    cause = re.search(r"Because .*", failure.error)
    for name in sorted(blamed, key=failure.imported.__contains__):
        yield from _loosened(failure, name, cause[0] if cause else failure.error)


RULES: tuple[Callable[[Failure], Iterator[Remedy]], ...] = (
    _cpu_builds, _later_day, _interpreter, _unknown_name, _conflict, _unbuildable, _unsatisfiable,
)  # fmt: skip


def remedies(failure: Failure) -> Iterator[Remedy]:
    """The smallest change first."""
    for rule in RULES:
        yield from rule(failure)
