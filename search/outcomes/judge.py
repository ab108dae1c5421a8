"""Say of each input what the two sides' results amount to."""

from dataclasses import dataclass

import numpy as np

from reproof.core.arrays import Floats, Ints
from reproof.core.results import Results, Status
from reproof.search.contracts.model import KeyTolerance, Outcome
from reproof.search.domains.domain import Domain
from reproof.search.outcomes.decisions import Decisions
from reproof.search.outcomes.differences import Tolerances
from reproof.search.outcomes.readings import Reading, read_without_decision


class Finding:
    """Plain integers, since NumPy is slow to compare an array with an enum."""

    SAME, CHANGED, BROKE, BOTH_FAILED, INVALID, VALIDITY_DIFFERS, UNDECIDED, TIED, SKIPPED = range(9)


def _finding(old: Status, new: Status) -> int:
    if Status.SKIPPED in (old, new):
        return Finding.SKIPPED
    if Status.INVALID in (old, new):
        return Finding.INVALID if old == new else Finding.VALIDITY_DIFFERS
    return (Finding.BOTH_FAILED, Finding.BROKE, Finding.SAME)[(old, new).count(Status.RETURNED)]


_FINDINGS = np.array([[_finding(old, new) for new in Status] for old in Status], np.int64)


@dataclass(frozen=True)
class Judged:
    """One entry for each input that went to both sides. The readings go on to those that went to one."""

    findings: Ints
    gap: Floats
    """The largest |old - new| between finite numbers."""
    excess: Floats
    """That difference as a multiple of the tolerance."""
    effect: Floats
    """How large a change is. One that has no size, such as a number that became NaN, is infinite."""
    old: Reading
    new: Reading


class Judge:
    def __init__(self, outcome: Outcome, domain: Domain) -> None:
        self.decisions = Decisions(outcome.decisions, outcome.ties, domain) if outcome.decisions else None
        self.tolerances = Tolerances(KeyTolerance() if self.decisions else outcome.tolerance, outcome.keys)

    def read(self, results: Results, inputs: Ints) -> Reading:
        if self.decisions:
            return self.decisions.read(results, inputs)
        return read_without_decision(self.tolerances.compared(results))

    def judge(self, inputs: Ints, old: Results, new: Results) -> Judged:
        return self.compare(old, new, self.read(old, inputs), self.read(new, inputs), len(inputs))

    def compare(self, old: Results, new: Results, old_reading: Reading, new_reading: Reading, count: int) -> Judged:
        """Judge the first `count` results of each side."""
        findings = _FINDINGS[old.statuses[:count], new.statuses[:count]]
        rows = np.flatnonzero(findings == Finding.SAME)
        differences = self.tolerances.compare(old, new, rows)
        gap, excess, effect = np.zeros((3, count))
        gap[rows], excess[rows] = differences.gap, differences.excess
        effect[rows] = np.where(differences.mismatch, np.inf, differences.gap)
        if self.decisions:
            a, b = old_reading[:count], new_reading[:count]
            decided = np.where(a.label != b.label, Finding.CHANGED, Finding.SAME)
            decided[a.tied | b.tied] = Finding.TIED
            decided[~(a.readable | b.readable)] = Finding.UNDECIDED
            findings[rows] = decided[rows]
        else:
            findings[rows[differences.beyond]] = Finding.CHANGED
        return Judged(findings, gap, excess, effect, old_reading, new_reading)
