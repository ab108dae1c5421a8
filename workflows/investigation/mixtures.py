"""Environments between the old and the new one."""

import shutil
import zipfile
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from reproof.core.errors import StageError
from reproof.core.locks import Lock, Package
from reproof.core.protocols import SIDES, Lab, Setup
from reproof.core.scratch import scratch_folder
from reproof.core.specs import EnvironmentSpec
from reproof.workflows.investigation.changes import (
    ENVIRONMENT,
    PYTHON,
    RESOURCES,
    can_mix,
    changes_between,
    conda_pin,
    minor,
)
from reproof.workflows.subjects import Subject

Release = tuple[str, str]
"""A package or the interpreter, and a version of it."""


class Mixer:
    """Every mixture goes through the resolver, so one that contradicts its packages' requirements is never built."""

    def __init__(self, subject: Subject, lab: Lab) -> None:
        self._subject, self._lab = subject, lab
        self.old, self.new = (subject.locks[side] for side in SIDES)
        self.changes = {change.name: change for change in changes_between(subject.search.contract, subject.locks)}
        self._installed = {
            name for name, change in self.changes.items() if change.kind not in ("variable", "resources")
        }
        self._sources = {
            "default_index": self.new.default_index or self.old.default_index,
            "indexes": tuple(dict.fromkeys(self.new.indexes + self.old.indexes)),
            "find_links": tuple(dict.fromkeys(self.new.find_links + self.old.find_links)),
            "as_of": self.old.as_of and self.new.as_of and max(self.old.as_of, self.new.as_of),
        }

    def setup(self, chosen: Collection[str], release: Release | None = None) -> Setup:
        """The old side with these changes, and `release` in place of one's new version. Raises StageError."""
        variables = dict(self._subject.search.contract.environment("old").variables)
        for name in set(chosen) - self._installed - {RESOURCES}:
            variables.pop(name[1:], None)
            variables |= {} if (value := self.changes[name].new) is None else {name[1:]: value}
        lock = self._lock(self._installed & set(chosen), release)
        return replace(self._subject.setup("new" if RESOURCES in chosen else "old", variables=variables), lock=lock)

    def extended(self, requirements: Sequence[str]) -> Lock:
        """The new environment, with these packages too."""
        if requirements and self.new.image:
            raise StageError("build", "nothing can be installed into an `image`")
        return self._mixed(self._installed, None, requirements) if requirements else self.new

    def from_an_index(self, name: str) -> bool:
        found = [package for lock in (self.old, self.new) for package in lock.packages if package.name == name]
        return len(found) == 2 and not any(package.url or package.blob for package in found)

    def newest(self, name: str, versions: str, chosen: Collection[str]) -> str:
        """The newest of a package's `versions` that has a wheel for the Python of a mixture."""
        python = (self.new if PYTHON in chosen else self.old).python
        lock = self._resolve(minor(python), [], ["--no-deps", *self._wheels_only([name]), name + versions])
        return next(package.version or "" for package in lock.packages if package.name == name)

    def newest_python(self, series: str) -> str:
        return self._resolve(series, [], []).python

    def _lock(self, chosen: set[str], release: Release | None) -> Lock:
        if not release and chosen in (set(), self._installed):
            return self.new if chosen else self.old
        return self._mixed(chosen, release, ())

    def _mixed(self, chosen: set[str], release: Release | None, more: Sequence[str]) -> Lock:
        def origin(name: str) -> Lock:
            return self.new if (name if can_mix(self.old, self.new) else ENVIRONMENT) in chosen else self.old

        base, (moved, version) = origin(PYTHON), release or ("", "")
        python = version if moved == PYTHON else base.python
        packages = {p.name: p for lock in (self.old, self.new) for p in lock.packages if origin(p.name) is lock}
        packages |= {moved: Package(name=moved, version=version)} if moved not in ("", PYTHON) else {}
        conda = [
            f"{package.name} {conda_pin(package, self.old, self.new)}"
            for lock in (self.old, self.new)
            for package in lock.conda
            if origin(package.name) is lock and package.name != PYTHON
        ]
        # Each patch release that is named costs a solve and an installation, and resolves as its series does.
        own_python = bool(conda) or moved == PYTHON
        resolved = self._resolve(python if own_python else minor(python), list(packages.values()), more, conda)
        if not (release or more) and (lacking := [p.name for p in resolved.packages if p.name not in packages]):
            raise StageError("build", f"it also needs {', '.join(lacking)}")

        def pinned(found: Package) -> Package:
            """The files that were searched, unless this Python takes others."""
            known = packages.get(found.name)
            fits = found.name != moved and minor(origin(found.name).python) == minor(python)
            return known if known and (fits or known.url or known.blob) else found

        contents = {"packages": tuple(map(pinned, resolved.packages)), **self._sources}
        return (resolved if own_python else base).model_copy(update=contents)

    def _wheels_only(self, names: Iterable[str]) -> list[str]:
        """Compiling an old release for a Python that it never knew takes minutes, and mostly fails."""
        compiled = {package.name for lock in (self.old, self.new) for package in lock.packages if package.from_source}
        return [f"--only-binary {name}" for name in names if name not in compiled]

    def _resolve(self, python: str, packages: list[Package], more: Sequence[str], conda: Sequence[str] = ()) -> Lock:
        released = [package for package in packages if not package.blob]
        listing = self.new.model_copy(update={"packages": released, "conda": (), "image": None, **self._sources})
        lines = [listing.requirements(), *self._wheels_only(p.name for p in released if not p.url), *more]
        with scratch_folder() as scratch:
            lines += [self._put(package, package.blob, scratch) for package in packages if package.blob]
            Path(scratch, "mixture.txt").write_text("\n".join(lines), encoding="utf-8")
            spec = EnvironmentSpec(python=python, lock="mixture.txt", conda=tuple(conda))
            return self._lab.resolve(spec, scratch)

    def _put(self, package: Package, blob: str, scratch: Path) -> str:
        """Write the files of a package that came from no index, and give its requirement."""
        (folder := scratch / "packages" / package.name).mkdir(parents=True)
        if package.filename:
            shutil.copyfile(self._lab.blobs.path(blob), folder / package.filename)
        else:
            with zipfile.ZipFile(self._lab.blobs.path(blob)) as archive:
                archive.extractall(folder)
        return f"./packages/{package.name}/{package.filename or package.subdirectory or ''}"
