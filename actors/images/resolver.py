"""From a spec to a lock."""

import os
import re
import shutil
import tomllib
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import (
    InvalidSdistFilename,
    InvalidWheelFilename,
    canonicalize_name,
    parse_sdist_filename,
    parse_wheel_filename,
)

from reproof.actors.images import projects, toml_locks, trees
from reproof.actors.images.bounds import Bounds
from reproof.actors.images.distributions import distributions
from reproof.actors.images.entries import site_packages
from reproof.actors.images.errors import failure
from reproof.actors.images.inputs import Inputs
from reproof.actors.images.interpreters import python_version
from reproof.actors.images.keys import this_platform
from reproof.actors.images.uv import as_of_arguments, index_lines
from reproof.actors.images.workshop import Workshop
from reproof.core.digests import digest_file
from reproof.core.locks import CondaPackage, Lock, Package
from reproof.core.secrecy import tell_left_out
from reproof.core.specs import EnvironmentSpec, without_credentials


def _preferences(archives: list[Path]) -> str:
    """A pylock.toml of these releases, newest first."""
    releases = set()
    for path in archives:
        with suppress(InvalidWheelFilename, InvalidSdistFilename):
            releases.add((parse_wheel_filename if path.suffix == ".whl" else parse_sdist_filename)(path.name)[:2])
    tables = [f'[[packages]]\nname = "{name}"\nversion = "{version}"' for name, version in sorted(releases)[::-1]]
    return "\n".join(['lock-version = "1.0"', 'created-by = "reproof"', *(tables or ["packages = []"])])


class Resolver:
    """One resolution. The interpreter is installed first, since markers, wheel tags and builds depend on it."""

    def __init__(
        self, spec: EnvironmentSpec, inputs: Inputs, tools: Workshop, skip: Collection[Path], *, refresh: bool
    ) -> None:
        self._spec = spec
        self._inputs = inputs
        self._tools = tools
        self._skip = skip
        self._refresh = refresh
        self._copies: dict[Path, str] = {}
        # What uv prints is its build code's to forge, so the paths in it are held to what that code may see.
        self._printed = Bounds(tools.uv.scratch if tools.isolated else None)
        self._conda = self._conda_environment()
        self._interpreter_packages: tuple[CondaPackage, ...] = ()
        self._from_conda: dict[str, str] = {}
        if self._conda:
            self._interpreter = tools.interpreters.install(self._conda)
            installed = distributions(site_packages(self._interpreter.prefix, self._interpreter.version))
            self._from_conda = {name: distribution.version for name, distribution in installed.items()}
        else:
            self._interpreter_packages, self._interpreter = tools.interpreters.choose(spec.python, refresh=refresh)

    def lock(self, folder: Path) -> Lock:
        inputs = self._inputs
        if inputs.toml_lock and self._spec.lock:
            path = (folder / self._spec.lock).resolve()
            toml_locks.add_pins(inputs.toml_lock, path, inputs, self._interpreter, self._tools.uv)
        resolved = self._compile([*inputs.requirements, *self._local_requirements()])
        return Lock(
            platform=this_platform(),
            python=self._interpreter.version,
            interpreter=self._interpreter_packages,
            conda=self._conda,
            packages=tuple(self._package(entry) for entry in resolved if entry["name"] not in self._from_conda),
            default_index=inputs.default_index,
            indexes=tuple(dict.fromkeys(inputs.indexes)),
            find_links=tuple(inputs.find_links),
            as_of=self._spec.as_of,
        )

    def _conda_environment(self) -> tuple[CondaPackage, ...]:
        spec = self._spec
        if self._inputs.conda_lock is None:
            return self._tools.conda.solve([f"python={spec.python}", *spec.conda], spec.as_of) if spec.conda else ()
        packages = self._tools.conda.read_explicit(self._inputs.conda_lock)
        if not f"{python_version(packages)}.".startswith(f"{spec.python}."):
            raise failure(f"{spec.lock} holds Python {python_version(packages)}; change `python` to match")
        return packages

    def _local_requirements(self) -> list[str]:
        """A line for each local package. A tree is resolved from a copy, since a build backend writes into it."""
        places: dict[Path, Path] = {}
        for path in dict.fromkeys(local.path for local in self._inputs.locals):
            if not path.is_dir():
                places[path] = self._within_reach(path.parent, [path]) / path.name
            else:
                copy = places[path] = self._tools.uv.scratch / f"source-{len(self._copies)}" / path.name
                self._copies[copy] = self._pack(path, self._inputs.bounds)
                trees.unpack(self._tools.blobs.path(self._copies[copy]), copy)
        if bare := [copy for copy in self._copies if projects.declares_no_build_system(copy)]:
            pinned = [self._package(entry) for entry in self._compile(self._inputs.requirements)]
            for copy in bare:
                projects.declare_build_system(copy, projects.pins(pinned, self._from_conda))
        return [f"{places[local.path].as_uri()}{local.extras} {local.marker}" for local in self._inputs.locals]

    def _within_reach(self, folder: Path, files: list[Path]) -> Path:
        """A folder in which uv can find these files of `folder`."""
        if not self._tools.isolated:
            return folder
        (copy := self._tools.uv.scratch / f"files-{os.urandom(4).hex()}").mkdir()
        for file in files:
            shutil.copyfile(file, copy / file.name)
        return copy

    def _pack(self, tree: Path, bounds: Bounds) -> str:
        (files, secrets), added = trees.files_and_secrets(tree, self._skip, bounds), {}
        tell_left_out(secrets, tree)
        if projects.takes_version_from_git(tree) and not (tree / "PKG-INFO").exists():
            # A repository's settings can make git run any command, so it never runs in a submitted one.
            tag = "" if self._tools.isolated else self._git(tree, "describe", "--tags", "--abbrev=0", required=False)
            added = projects.version_file(tag)
        return trees.pack(tree, files, self._tools.blobs, logins=self._inputs.logins, added=added)

    def _git(self, folder: Path, *arguments: str | Path, required: bool = True) -> str:
        done = self._tools.uv.children.run(["git", *arguments], folder=folder, variables=os.environ)
        if done.returncode and required:
            raise failure(done.stderr.strip())
        return done.stdout

    def _compile(self, requirements: list[str]) -> list[Any]:
        """The `packages` of the pylock.toml that uv resolves these requirements to."""
        if not requirements:
            return []
        inputs, uv = self._inputs, self._tools.uv
        pinned_by_conda = [f"{name}=={version}" for name, version in self._from_conda.items()]
        arguments = [
            *uv.constraints("--constraints", [*inputs.constraints, *pinned_by_conda]),
            *as_of_arguments(self._spec.as_of),
        ]
        if self._refresh:
            arguments.append("--refresh")
        options = [option for option in inputs.options if option != "--no-deps"]
        # A lock file is complete, and may owe its versions to overrides that a resolver would refuse.
        if options != inputs.options or (inputs.toml_lock and not self._spec.packages and self._spec.project is None):
            arguments.append("--no-deps")
        # uv keeps to the versions in its output file where they fit. Without that, a stranger's higher version on the
        # public index would win over the user's own wheel of the same name.
        output = uv.scratch / "pylock.toml"
        wheels = {folder: inputs.archives(folder) for folder in inputs.wheel_folders}
        output.write_text(_preferences([path for paths in wheels.values() for path in paths]), encoding="utf-8")
        links = [*inputs.find_links, *(self._within_reach(*found).as_uri() for found in wheels.items())]
        resolved = uv.run(
            *("pip", "compile", "-", f"--output-file={output.name}", "--no-header", "--no-sources", *arguments),
            python=self._interpreter.python,
            base=self._interpreter.prefix,
            requirements=[*index_lines(inputs.default_index, inputs.indexes, links), *options, *requirements],
        )
        return list(tomllib.loads(resolved).get("packages", []))

    def _package(self, entry: dict[str, Any]) -> Package:
        name, version = entry["name"], entry.get("version")
        scratch = self._tools.uv.scratch
        if directory := entry.get("directory"):
            tree = self._printed.location(scratch, directory["path"])
            return Package(name=name, blob=self._copies.get(tree) or self._pack(tree, self._printed))
        if vcs := entry.get("vcs"):
            url, commit = without_credentials(vcs["url"]), vcs["commit-id"]
            origin = {"url": f"git+{url}@{commit}"}
            if url.startswith("file:") and not self._tools.isolated:
                # No other machine has this repository, so its commit travels as a source tree.
                clone = scratch / f"clone-{os.urandom(4).hex()}"
                self._git(scratch, "clone", "--no-checkout", "--", self._printed.location(scratch, url), clone)
                self._git(clone, "checkout", "--detach", commit)
                origin = {"blob": self._pack(clone, self._printed)}
            return Package.model_validate(
                {"name": name, "version": version, "subdirectory": vcs.get("subdirectory"), **origin}
            )
        archive = entry.get("archive")
        wheels, sdists = entry.get("wheels", []), [entry["sdist"]] if "sdist" in entry else []
        allowed = self._allowed_hashes(name, version)
        local = [
            self._printed.location(scratch, file.get("path") or file["url"])
            for file in ([archive] if archive else wheels or sdists)
            if not file.get("url", "").startswith("http")
        ]
        if local:
            # A compiled wheel before a pure one, as an installer would choose.
            path = min(local, key=lambda path: (path.name.endswith("-any.whl"), path.name))
            if allowed and digest_file(path) not in allowed:
                raise failure(f"{path.name} has none of the hashes that {self._spec.lock} allows; lock it again")
            return Package(name=name, version=version, blob=self._tools.blobs.add_file(path), filename=path.name)
        files = [archive] if archive else [*wheels, *sdists]
        offered = {file["hashes"]["sha256"] for file in files if "sha256" in file.get("hashes", {})}
        if allowed and offered and not allowed & offered:
            raise failure(f"no file of {name} {version} has a hash that {self._spec.lock} allows; lock it again")
        return Package(
            name=name,
            version=version,
            from_source=not archive and not wheels,
            hashes=tuple(sorted(allowed & offered or allowed or offered)),
            url=without_credentials(archive["url"]).partition("#")[0] if archive else None,
            subdirectory=archive.get("subdirectory") if archive else None,
        )

    def _allowed_hashes(self, name: str, version: str | None) -> set[str]:
        """The hashes that the user's file gives for this release. uv's resolver does not check them."""
        allowed = set()
        for line, hashes in self._inputs.hashes.items():
            is_named = canonicalize_name(re.split(r"[^\w.-]", line)[0]) == name
            if is_named and (version is None or Requirement(line).specifier.contains(version, prereleases=True)):
                allowed.update(hashes)
        return allowed
