"""Repeat what the search saw, in fresh processes with other hash seeds. What does not recur proves nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np

from reproof.core.arrays import Bools, Ints
from reproof.core.protocols import SIDES, Pair
from reproof.core.results import Results, Status
from reproof.search.lanes import MAX_BATCH_CELLS
from reproof.search.outcomes.judge import Finding
from reproof.search.searches import Search
from reproof.search.tallies import MAX_CONTROLS, Observation, failure_kind

PROCESSES = 3
LIMITS = (int(Status.TIMED_OUT), int(Status.OUT_OF_MEMORY))


@dataclass(frozen=True)
class Repeated:
    repeats: int
    """On the side that made fewer."""
    hash_seeds: tuple[int, ...]


class Unstable(Exception):
    """One environment gave two outcomes for one input."""

    def __init__(self, observation: Observation, side: str, again: Results, hash_seed: int, alone: bool) -> None:
        self.observation, self.side, self.again, self.hash_seed, self.alone = observation, side, again, hash_seed, alone


class Unsteady(Exception):
    """A time or memory limit was met on one try and not on another, which says more of the machine than the code."""


class Confirmer:
    def __init__(self, search: Search, pair: Pair, controls: Sequence[Observation]) -> None:
        self._search, self._pair, self._controls = search, pair, list(controls)
        self._hash_seeds = count(search.contract.hash_seed + 1)
        budget = search.contract.budget
        self._seconds = max(5.0, budget.seconds / 6, budget.call_seconds)
        self.evaluations = 0
        self.control_repeats = 0

    @staticmethod
    def allowance(repeats: int) -> int:
        """The most that one confirmation can cost."""
        return PROCESSES * len(SIDES) * (1 + repeats + MAX_CONTROLS)

    def confirm(self, finding: Observation | None) -> Repeated:
        """Each side must repeat its own outcome, first alone and then many times among the controls.

        The controls must repeat theirs too, which is the run of old against old, and of new against new. Without a
        finding, only they are run. Raises Unstable or Unsteady.
        """
        seeds, repeats = tuple(next(self._hash_seeds) for _ in range(PROCESSES)), 0
        for seed in seeds if finding or self._controls else ():
            self._pair.restart(seed)
            observations = [*self._controls, *([finding] if finding else [])]
            order = np.arange(len(self._controls))
            if finding:
                repeats += self._repeat(observations, np.array([len(self._controls)]), finding, seed, alone=True)
                order = np.concatenate([order, np.full(self._repeats_of(finding), len(self._controls))])
            repeats += self._repeat(observations, np.random.default_rng(seed).permutation(order), finding, seed, False)
        return Repeated(repeats, seeds)

    def _repeats_of(self, finding: Observation) -> int:
        # Each crash costs a new process, and each hang the whole time limit.
        worst = max(int(side.statuses[0]) for side in finding.sides())
        repeats = self._search.contract.budget.repeats
        return repeats if worst <= Status.RAISED else min(repeats, 2) if worst == Status.CRASHED else 0

    def _repeat(
        self, observations: list[Observation], order: Ints, finding: Observation | None, seed: int, alone: bool
    ) -> int:
        """Run the observations' inputs in this order, and return how often the finding was repeated."""
        search, repeats = self._search, 0
        rows = np.stack([observation.row for observation in observations])
        recorded = [Results.join(side) for side in zip(*(seen.sides() for seen in observations), strict=True)]
        size = max(1, MAX_BATCH_CELLS // max(search.domain.width, *(int(side.sizes.max()) for side in recorded)))
        for start in range(0, len(order), size):
            part = order[start : start + size]
            inputs, is_finding = rows[part], part == len(self._controls)
            batch = search.domain.batch(inputs)
            again = self._pair.evaluate(batch, batch, self._seconds * len(part) / len(order))
            made = np.array([side.statuses != int(Status.SKIPPED) for side in again])
            self.evaluations += int(made.sum())
            for side, before, after, ran in zip(SIDES, recorded, again, made, strict=True):
                before = before.take(part)
                differs = ran & self._differs(inputs, before, after)
                limited = np.isin(before.statuses, LIMITS) | np.isin(after.statuses, LIMITS)
                for at in np.flatnonzero(differs & ~limited)[:1]:
                    raise Unstable(observations[part[at]], side, after.take([at]), seed, alone)
                if (differs & is_finding).any():
                    raise Unsteady
            complete = made.all(axis=0)
            if finding:
                # Two sides can each stay within tolerance of the search's values, and yet come within it of each other.
                expected = search.judge.judge(finding.row[None], *finding.sides()).findings[0]
                lapsed = is_finding & complete & (search.judge.judge(inputs, *again).findings != expected)
                for at in np.flatnonzero(lapsed)[:1]:
                    moved = int(repr(again[0].value(at)) == repr(finding.old.value(0)))
                    raise Unstable(finding, SIDES[moved], again[moved].take([at]), seed, alone)
            repeats += int((complete & is_finding).sum())
            self.control_repeats += int((complete & ~is_finding).sum())
        return repeats

    def _differs(self, inputs: Ints, before: Results, after: Results) -> Bools:
        findings = self._search.judge.judge(inputs, before, after).findings
        differs: Bools = np.isin(findings, (Finding.CHANGED, Finding.BROKE, Finding.VALIDITY_DIFFERS))
        for at in np.flatnonzero(findings == Finding.BOTH_FAILED).tolist():
            differs[at] = failure_kind(before, at) != failure_kind(after, at)
        return differs
