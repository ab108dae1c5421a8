"""A project's dependency file, in the terms of an environment spec."""

import re
from dataclasses import dataclass, field

from packaging.specifiers import SpecifierSet

from reproof.core.requirements import versions_of


@dataclass(frozen=True, kw_only=True)
class Declaration:
    as_it_is: bool = False
    """A spec's `lock` reads the file itself."""
    text: str | None = None
    """Otherwise, a requirements file or an explicit conda lock that says the same, to be read from the same folder."""
    packages: tuple[str, ...] = ()
    conda: tuple[str, ...] = ()
    from_build: bool = False
    """Only the project's build can tell its dependencies."""
    exact: bool = True
    """The file fixes every version. If that is not known, the resolution tells."""
    python: str | None = None
    pythons: SpecifierSet = field(default_factory=SpecifierSet)
    direct: frozenset[str] = frozenset()
    """The packages that the file says were asked for by name."""
    pinned: frozenset[str] = frozenset()
    """In a file that is not exact, the packages that have one version."""
    sources: tuple[str, ...] = ()
    """Its options on where packages are looked for, as far as a lock does not record them."""
    note: str | None = None
    """How the environment differs from the one that the file's own tool would make."""


def python_in(text: str) -> tuple[str | None, SpecifierSet]:
    """The one series that conda's or Poetry's constraint names, or else the versions that it admits."""
    series = re.fullmatch(r"=*(3\.\d+)(\.[\d*]+)*", text)
    return (series[1], SpecifierSet()) if series else (None, versions_of(text))
