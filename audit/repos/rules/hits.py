"""What a rule gives."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from reproof.audit.repos.results import Category


class Site(NamedTuple):
    path: str
    line: int
    weight: float = 1.0
    """Below 1 where it is less sure to matter, as inside a branch."""
    in_code: bool = False
    """The line is one of a module's, which in a notebook is not the file's."""


@dataclass(frozen=True)
class Rule:
    id: str
    category: Category
    strength: float
    """How surely it stops a run, up to 1."""
    reason: str

    def hit(
        self, subject: str, message: str, fix: str, sites: Iterable[Site], scale: float = 1, at: Site | None = None
    ) -> "Hit":
        return Hit(self, subject, message, fix, list(sites), scale, at)


@dataclass(frozen=True)
class Hit:
    """Hits with the same rule and subject become one finding, in the words of the one that matters most."""

    rule: Rule
    subject: str
    message: str
    fix: str
    sites: list[Site]
    scale: float = 1
    at: Site | None = None
    """Where to report it, if not at the site that matters most."""


def in_code(path: str, line: int, within: int = 0) -> Site:
    from_within = (1.0, 0.9, 0.85, 0.8)[within & 3]  # Neither, a function, a branch, or both.
    return Site(path, line, from_within, in_code=True)
