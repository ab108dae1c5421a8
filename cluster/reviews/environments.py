"""From a commit's files to the lock that it declares, and on to the lock that can run the project and its tests."""

import re
import tempfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from reproof.actors.images import Images
from reproof.core.blobs import Blobs
from reproof.core.documents import suggest, validate
from reproof.core.errors import InputError, Outage, StageError
from reproof.core.locks import Lock, Package
from reproof.core.scratch import scratch_folder
from reproof.core.specs import EnvironmentSpec
from reproof.workflows.reviews.declarations import Declaration
from reproof.workflows.reviews.projects import Project, names_of, parsed

# For a project that names no Python, each with the year from which packages had wheels for it. Those that came
# first have wheels for the widest range of releases.
_PYTHONS = {"3.12": 2024, "3.11": 2023, "3.13": 2025, "3.10": 2022, "3.9": 2021, "3.14": 2026, "3.8": 2020, "3.7": 0}
_MOST_PYTHONS = 3


@dataclass(frozen=True)
class Declared:
    """One commit's dependency file."""

    project: Project
    file: Path
    declaration: Declaration
    day: date

    @property
    def python(self) -> str | None:
        return self.declaration.python or self.project.python

    def admits(self, python: str) -> bool:
        # Any patch release will do, and the newest is taken.
        return all(each.contains(f"{python}.99") for each in (self.declaration.pythons, self.project.pythons))


@dataclass(frozen=True)
class Resolved:
    lock: Lock
    as_of: date | None


def pythons(sides: Sequence[Declared]) -> list[str]:
    """The versions to try for a side that names none. Both sides get the same."""
    if named := [side.python for side in sides if side.python and all(each.admits(side.python) for each in sides)]:
        return named[:1]
    year = min(side.day.year for side in sides)
    fitting = [python for python in _PYTHONS if all(side.admits(python) for side in sides)]
    if not fitting and not all(side.python for side in sides):
        raise InputError("no Python is known that both commits admit; name one with --python")
    return sorted(fitting, key=lambda python: _PYTHONS[python] > year)[:_MOST_PYTHONS] or [sides[0].python or ""]


def _with(lock: Lock, packages: Iterable[Package]) -> Lock:
    return lock.model_copy(update={"packages": tuple(sorted(packages, key=lambda package: package.name))})


def _names(lock: Lock) -> set[str]:
    return {package.name for package in lock.packages} | {canonicalize_name(package.name) for package in lock.conda}


def _sources(lock: Lock) -> list[str]:
    return [line for line in lock.requirements().splitlines() if line.startswith("--")]


def series(lock: Lock) -> str:
    return lock.python.rpartition(".")[0]


class Resolver:
    def __init__(self, images: Images, blobs: Blobs, root: Path | None = None) -> None:
        """With `root`, no file may name a path outside it."""
        self._images, self._blobs, self._root = images, blobs, root

    def _resolve(self, folder: Path, text: str | None, **fields: Any) -> Lock:
        with ExitStack() as stack:
            if text is not None:
                # Packing a project leaves out a file of this name, without a word.
                file = stack.enter_context(
                    tempfile.NamedTemporaryFile("w", dir=folder, prefix=".pins", suffix="_cache", encoding="utf-8")
                )
                file.write(text + "\n")
                file.flush()
                fields["lock"] = Path(file.name).name
            return self._images.resolve(validate(EnvironmentSpec, fields, "the environment"), folder, root=self._root)

    def declared(self, side: Declared, python: str) -> Resolved:
        declaration = side.declaration

        def resolve(as_of: date | None) -> Lock:
            fields = {"python": python, "packages": declaration.packages, "conda": declaration.conda, "as_of": as_of}
            if declaration.as_it_is:
                fields["lock"] = side.file.name
            if declaration.from_build:
                fields["project"] = "."
            return self._resolve(side.file.parent, declaration.text, **fields)

        def is_fixed(lock: Lock) -> bool:
            return not lock.conda and all(each.name in declaration.pinned or each.blob for each in lock.packages)

        # A date would shut out a pin on an index that gives no upload times, so it is used only where it decides.
        if declaration.exact:
            return Resolved(resolve(None), None)
        if declaration.pinned and declaration.direct <= declaration.pinned and not declaration.conda:
            try:
                if is_fixed(lock := resolve(None)):
                    return Resolved(lock, None)
            except Outage:
                raise
            except StageError:
                pass
        return Resolved(lock := resolve(side.day), None if is_fixed(lock) else side.day)

    def _pins(self, lock: Lock, scratch: Path) -> Iterator[tuple[str, str]]:
        """The name and the requirement of each package that is not a source tree."""
        for package in lock.packages:
            if package.blob and package.filename:
                (scratch / package.filename).write_bytes(self._blobs.path(package.blob).read_bytes())
                yield package.name, f"./{package.filename}"
            elif package.url and (package.url.startswith("git+") or not package.version):
                yield package.name, f"{package.name} @ {package.url}"
            elif not package.blob:
                yield package.name, f"{package.name}=={package.version}"

    def upgraded(self, lock: Lock, wishes: Sequence[Requirement], sources: Sequence[str]) -> Lock:
        """The same lock with these releases. Another package moves only if the resolver names it in a conflict."""
        today, wanted = datetime.now(UTC).date(), {str(canonicalize_name(wish.name)): wish for wish in wishes}
        for name in wanted.keys() - _names(lock):
            raise InputError(f"--upgrade: the project does not use {name}; {suggest(name, sorted(_names(lock)))}")
        for package in (package for package in lock.packages if package.name in wanted and not sources):
            if (package.blob or (package.url or "").startswith("git+")) and not wanted[package.name].url:
                # An index's package of that name may be a stranger's.
                raise InputError(f"--upgrade: {package.name} comes from no index; give it as NAME @ URL")
        by_conda = {str(canonicalize_name(package.name)): package for package in lock.conda if package.name != "python"}
        with scratch_folder(self._root) as scratch:

            def resolve(lines: Iterable[str], conda: Iterable[str]) -> Lock:
                text, python = (
                    "\n".join([*_sources(lock), *sources, *lines]),
                    lock.python if lock.conda else series(lock),
                )
                return self._resolve(scratch, text, python=python, conda=tuple(conda), as_of=today)

            newest = resolve(
                ["--no-deps", *(str(wish) for name, wish in wanted.items() if name not in by_conda)],
                [
                    f"{by_conda[name].name} {wish.specifier}".strip()
                    for name, wish in wanted.items()
                    if name in by_conda
                ],
            )
            pins = dict(self._pins(lock, scratch)) | dict(self._pins(newest, scratch))
            conda = {name: f"{each.name} =={each.version} {each.build}" for name, each in by_conda.items()}
            conda |= {n: f"{p.name} =={p.version}" for p in newest.conda if (n := canonicalize_name(p.name)) in wanted}
            freed = set(wanted)
            while True:
                try:
                    found = resolve(pins.values(), conda.values())
                    break
                except Outage:
                    raise
                except StageError as error:
                    words = {canonicalize_name(word) for word in re.findall(r"\w(?:[\w.-]*\w)?", error.cause)}
                    if not (named := words & (pins.keys() | conda.keys()) - freed):
                        raise
                    freed |= named
                    pins |= {name: name for name in named & pins.keys()}
                    conda |= {name: by_conda[name].name for name in named & conda.keys()}
        # What stays keeps its files and their hashes.
        kept = {(package.name, package.version): package for package in lock.packages}
        packages = [kept.get((package.name, package.version), package) for package in found.packages]
        return _with(found, [*packages, *(each for each in lock.packages if each.tree)])

    def project(self, side: Declared, lock: Lock) -> Package:
        """The project alone. What it requires is not looked at, since the old side need not meet that."""
        # A bare setup.py may import these.
        pins = [f"{each.name}=={each.version}" for each in lock.packages if each.version and not each.blob]
        text = "\n".join(["--no-deps", *_sources(lock), *(() if "build-system" in side.project.pyproject else pins)])
        found = self._resolve(side.project.folder, text, python=series(lock), project=".")
        return next(each for each in found.packages if each.tree)

    def extended(self, lock: Lock, wishes: Iterable[Requirement], side: Declared) -> Lock:
        """With those of the packages that it lacks. None of its own moves."""
        present = _names(lock)
        if not (lacking := [str(wish) for wish in wishes if not names_of([wish]) <= present]):
            return lock
        versions = {each.name: each.version for each in lock.packages} | {p.name: p.version for p in lock.conda}
        pins = parsed(f"{name}=={version}" for name, version in versions.items() if version)
        with scratch_folder(self._root) as scratch:
            (scratch / "pins.txt").write_text("\n".join(map(str, pins)), encoding="utf-8")
            folders = [line for line in side.declaration.sources if "--no-index" not in line]
            text = "\n".join([*_sources(lock), *folders, "-c pins.txt", *lacking])
            try:
                found = self._resolve(scratch, text, python=series(lock), as_of=side.day)
            except Outage:
                raise
            except StageError:  # The day is only a preference, for tools that fit the tests.
                found = self._resolve(scratch, text, python=series(lock))
        return _with(lock, [*lock.packages, *(package for package in found.packages if package.name not in present)])


def with_packages(lock: Lock, packages: Collection[Package]) -> Lock:
    """In place of any that have their names."""
    names = {package.name for package in packages}
    return _with(lock, [*(package for package in lock.packages if package.name not in names), *packages])
