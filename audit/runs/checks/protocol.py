"""What a check is given, and what it gives."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from reproof.audit.findings import Severity
from reproof.audit.runs.groups import Flags, Floats
from reproof.audit.runs.reading.tables import Table
from reproof.audit.runs.results import DataComparison, Drift, SubgroupGap
from reproof.audit.runs.runs import Runs
from reproof.audit.runs.standings import Standings
from reproof.core.text import counted, listed


class NotCheckable(Exception):
    """The table lacks what the check needs. The text says what."""


class NotApplicable(Exception):
    """The flaw cannot occur in this table."""


@dataclass(frozen=True)
class Flaw:
    severity: Severity
    message: str
    where: Flags | None = None
    """The runs that it is about, or the rows of `table`."""
    table: Table | None = None
    fix: str | None = None
    """In place of the rule's."""
    rerun: Literal["replace", "repeat"] | None = None
    """Whether running those again would help, and whether the new runs then take their place."""


@dataclass
class Case:
    runs: Runs
    standings: Standings
    source: Table
    """With every row, as of each checkpoint."""
    data: tuple[Table, Table] | None
    """The train and the test data."""
    explained: Flags
    """The runs whose score an earlier check has put in doubt. Later ones do not report the same cause again."""
    drift: Drift | None = None
    subgroups: list[SubgroupGap] = field(default_factory=list)
    compared: DataComparison | None = None

    @cached_property
    def compared_runs(self) -> Flags:
        """The scored runs on which the conclusion rests."""
        standings = self.standings
        compared: Flags = standings.contends | (standings.sign == 0)
        return self.runs.scored & compared[self.runs.configurations.codes]

    @property
    def unexplained(self) -> Floats:
        return np.where(self.explained, np.nan, self.runs.score) if self.explained.any() else self.runs.score


@dataclass(frozen=True)
class Rule:
    name: str
    category: str
    check: Callable[[Case], Iterable[Flaw]]
    reason: str
    fix: str
    essential: bool = False


def share(flags: Flags) -> str:
    count = int(np.count_nonzero(flags))
    return f"{count:,} of {counted(len(flags), 'run')}"


def amount(difference: float, bounded: bool) -> str:
    """A difference that is measured as thresholds are."""
    return f"{100 * difference:.1f} points" if bounded else f"{difference:.1%}"


def tally(names: Callable[[int], str], keys: np.ndarray, flags: Flags) -> str:
    """Such as " (car 33, segment 3)". `names` gives a run's, and `keys` are equal where those are."""
    places = np.flatnonzero(flags)
    _, first, counts = np.unique(keys[places], return_index=True, return_counts=True)
    order = np.lexsort((first, -counts))
    if not names(places[0]):
        return ""
    return f" ({listed((f'{names(places[first[at]])} {counts[at]:,}' for at in order), len(order), 3)})"


def binomial_error(rate: Floats, examples: Floats | None) -> Floats:
    """How much a share of so many examples varies by chance. Zero if their number is not known."""
    if examples is None:
        return np.zeros(len(rate))
    return np.nan_to_num(np.sqrt(np.clip(rate * (1 - rate), 0, None) / examples))
