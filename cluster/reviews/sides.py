"""The two environments of a review: first as the commits declare them, then as they run."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from packaging.requirements import Requirement

from reproof.cluster.reviews.environments import Declared, Resolved, Resolver, pythons, series, with_packages
from reproof.core.errors import InputError, Outage, StageError
from reproof.core.locks import Lock
from reproof.workflows.reviews.options import ReviewOptions
from reproof.workflows.reviews.projects import parsed
from reproof.workflows.reviews.results import PackageChange


@contextmanager
def on_side(side: str) -> Iterator[None]:
    """What is wrong with a commit's files makes the review ineligible, and is no fault of the command line."""
    try:
        yield
    except Outage:
        raise
    except (InputError, StageError) as error:
        cause = error.cause if isinstance(error, StageError) else str(error)
        raise StageError("build", f"on the {side} side, {cause}") from None


def _with_python(
    resolver: Resolver, sides: Mapping[str, Declared], options: ReviewOptions, python: str
) -> dict[str, Resolved]:
    found = {}
    for side, declared in sides.items():
        with on_side(side):
            found[side] = resolver.declared(declared, options.python or declared.python or python)
    if options.upgrade:
        try:
            lock = resolver.upgraded(
                found["old"].lock, list(map(Requirement, options.upgrade)), sides["old"].declaration.sources
            )
        except StageError as error:
            raise error.reworded(f"on the new side, {error.cause}") from None
        found["new"] = Resolved(lock, found["old"].as_of)
    return found


def declared_locks(resolver: Resolver, sides: Mapping[str, Declared], options: ReviewOptions) -> dict[str, Resolved]:
    """Where no Python is named, the first for which nothing must be compiled, or else the one with the least."""
    results, errors = [], []
    with on_side("new"):
        candidates = [options.python] if options.python else pythons(list(sides.values()))
    for python in candidates:
        try:
            found = _with_python(resolver, sides, options, python)
        except Outage:
            raise
        except StageError as error:
            errors.append(error)
            continue
        compiled = [p for each in found.values() for p in each.lock.packages if p.from_source or _is_sdist(p.url)]
        results.append((len(compiled), found))
        if not compiled:
            break
    if not results:
        raise errors[0]
    found = min(results, key=lambda each: each[0])[1]
    # The repository's own packages are source, which is the same on both sides.
    trees = [each for each in found["new"].lock.packages if each.tree]
    return {side: Resolved(with_packages(each.lock, trees), each.as_of) for side, each in found.items()}


def _is_sdist(url: str | None) -> bool:
    return bool(url and url.endswith(".tar.gz"))


@dataclass(frozen=True)
class Runnable:
    locks: dict[str, Lock]
    project: str | None
    """The name under which it is installed."""
    notes: tuple[str, ...]


def runnable_locks(
    resolver: Resolver,
    new: Declared,
    locks: Mapping[str, Lock],
    changes: Sequence[PackageChange],
    *,
    built: bool,
    tests: bool,
) -> Runnable:
    """With the new side's source, and with what that and its tests need."""
    # Every version is fixed by now. A day would shut out later test tools, and give the sides other build tools.
    found, notes = {side: lock.model_copy(update={"as_of": None}) for side, lock in locks.items()}, []
    added = {change.name: change.direct for change in changes if change.change == "added"}
    given = [package for package in found["new"].packages if package.name in added]
    if any(added[package.name] for package in given) and series(found["old"]) == series(found["new"]):
        # The new source imports them. Their absence would show as a break that no bump has caused.
        found["old"] = with_packages(found["old"], given)
        notes.append(f"The old side was also given what is new: {', '.join(package.name for package in given)}.")
    with on_side("new"):
        project = [resolver.project(new, found["new"])] if built else []
        tools = new.project.test_requirements() if tests else []
    for side in found:
        with on_side(side):
            lock = with_packages(found[side], project)
            try:
                found[side] = resolver.extended(lock, tools, new)
            except Outage:
                raise
            except StageError as error:
                cause = " ".join(error.cause.split())[:300]
                found[side] = resolver.extended(lock, parsed(["pytest"]), new)
                notes.append(f"The {side} side has pytest alone, since its test requirements do not resolve: {cause}")
    return Runnable(found, project[0].name if project else None, tuple(notes))
