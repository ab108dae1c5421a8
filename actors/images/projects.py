"""What a source tree needs in order to be built away from its repository, against one side's pins."""

import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from reproof.actors.images.errors import failure
from reproof.core.locks import Package


def _pyproject(tree: Path) -> dict[str, Any]:
    path = tree / "pyproject.toml"
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig")) if path.exists() else {}
    except ValueError as error:
        raise failure(f"the pyproject.toml of {tree.name} cannot be read: {error}") from None


def _build_requirements(tree: Path) -> list[Requirement]:
    try:
        return [Requirement(text) for text in _pyproject(tree).get("build-system", {}).get("requires", [])]
    except InvalidRequirement as error:
        raise failure(f"build-system.requires in the pyproject.toml of {tree.name} is wrong: {error}") from None


def takes_version_from_git(tree: Path) -> bool:
    names = {canonicalize_name(requirement.name) for requirement in _build_requirements(tree)}
    setup = tree / "setup.py"
    return bool(names & {"setuptools-scm", "hatch-vcs"}) or (
        setup.exists() and b"use_scm_version" in setup.read_bytes()
    )


def version_file(tag: str) -> dict[str, str]:
    """The file from which setuptools-scm reads the version when there is no repository."""
    version = re.search(r"[0-9]+(\.[0-9]+)*", tag)
    return {"PKG-INFO": f"Metadata-Version: 1.1\nVersion: {version[0] if version else 0}\n"}


def pins(packages: Iterable[Package], from_conda: Mapping[str, str]) -> dict[str, str]:
    """The side's versions of the packages that a build can fetch from an index."""
    from_index = [package for package in packages if not package.url and not package.blob]
    return {**from_conda, **{package.name: package.version for package in from_index if package.version}}


def declares_no_build_system(tree: Path) -> bool:
    return (tree / "setup.py").exists() and "build-system" not in _pyproject(tree)


def declare_build_system(copy: Path, pins: Mapping[str, str]) -> None:
    """A bare setup.py may import whatever is installed beside it, so let it have the side's packages."""
    wanted = ["setuptools", "wheel", *(f"{name}=={version}" for name, version in pins.items())]
    with (copy / "pyproject.toml").open("a", encoding="utf-8") as file:
        file.write(f"\n[build-system]\nrequires = {wanted}\nbuild-backend = 'setuptools.build_meta:__legacy__'\n")


def build_constraints(tree: Path, pins: Mapping[str, str]) -> list[str]:
    """The side's pin for each build requirement that admits it.

    A project that must be built against NumPy 2 and also runs with NumPy 1 is left to be built as it asks.
    """
    constraints = []
    for requirement in _build_requirements(tree):
        version = pins.get(canonicalize_name(requirement.name))
        if version and requirement.specifier.contains(version, prereleases=True):
            marker = f" ; {requirement.marker}" if requirement.marker else ""
            constraints.append(f"{requirement.name}=={version}{marker}")
    return constraints
