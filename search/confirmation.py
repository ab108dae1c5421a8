"""Repeat what the search saw, in fresh processes with other hash seeds. What does not recur proves nothing."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, islice

import numpy as np

from reproof.core.arrays import Bools, Ints
from reproof.core.protocols import SIDES, Pair
from reproof.core.results import Results, Status
from reproof.search.lanes import MAX_BATCH_CELLS
from reproof.search.outcomes.judge import Finding
from reproof.search.searches import Search
from reproof.search.tallies import MAX_CONTROLS, Observation, failure_kind

PROCESSES = 3
"""On each side, for a finding or for the control. A finding that is reduced gets as many again."""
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


class _Recorded:
    """Observations as columns. The findings come last."""

    def __init__(self, search: Search, controls: Sequence[Observation], findings: Sequence[Observation] = ()) -> None:
        self.observations = [*controls, *findings]
        self.controls = len(controls)
        self.rows = np.stack([seen.row for seen in self.observations])
        self.sides = [Results.join(side) for side in zip(*(seen.sides() for seen in self.observations), strict=True)]
        cells = max(search.domain.width, *(int(side.sizes.max()) for side in self.sides))
        self._size = max(1, MAX_BATCH_CELLS // cells)

    def batches(self, order: Ints) -> Iterator[Ints]:
        return (order[start : start + self._size] for start in range(0, len(order), self._size))


class Confirmer:
    def __init__(
        self, search: Search, pair: Pair, controls: Sequence[Observation], kinds: int = 1, searches: int = 1
    ) -> None:
        """So many kinds of finding share the time. Searches that are confirmed together each bring their own."""
        self._search, self._pair, self._controls = search, pair, list(controls)
        self._hash_seeds = count(search.contract.hash_seed + 1)
        # With the nine processes that one kind can take, that is about as long as the search. The floor is arbitrary.
        self._seconds = searches * max(2.0, search.contract.budget.seconds / 10 / max(kinds, 1))
        self.evaluations = 0
        self.control_repeats = 0

    @staticmethod
    def allowance(repeats: int, witness_kinds: int, break_kinds: int) -> int:
        """A kind of witness is confirmed up to three times and one of break twice. The control costs as much as two."""
        return (3 * witness_kinds + 2 * break_kinds + 2) * PROCESSES * len(SIDES) * (1 + repeats + MAX_CONTROLS)

    def confirm(self, finding: Observation) -> Repeated:
        """Each side must repeat its own outcome, first alone and then many times among the controls.

        The controls must repeat theirs too. Raises Unstable or Unsteady.
        """
        return self.confirm_together([finding])[0]

    def confirm_together(self, findings: Sequence[Observation]) -> list[Repeated]:
        """As `confirm`, in the same processes for all. Only one can be alone in each, so they take turns."""
        recorded, seeds = _Recorded(self._search, self._controls, findings), self._next_seeds(PROCESSES)
        repeats = np.array([self._repeats(finding) for finding in findings])
        turns = np.random.default_rng(seeds).permutation(len(findings))
        made = np.zeros(len(recorded.observations), np.int64)
        for seed in seeds:
            rng, own = np.random.default_rng(seed), recorded.controls + turns
            others = rng.permutation(recorded.controls)
            first = np.concatenate([own, others[:1], own[repeats[turns] > 0]])
            rest = np.concatenate([others[1:], np.repeat(own, np.maximum(repeats[turns] - 1, 0))])
            made += self._run(recorded, np.append(first, rng.permutation(rest)), (seed, seed), 2 * len(own) + 1)
            turns = np.roll(turns, -1)
        if made[recorded.controls :].min() < PROCESSES:
            raise Unsteady
        return [Repeated(times, seeds) for times in made[recorded.controls :].tolist()]

    def _repeats(self, finding: Observation) -> int:
        """Each crash costs a new process, and each hang the whole time limit."""
        worst, repeats = max(int(side.statuses[0]) for side in finding.sides()), self._search.contract.budget.repeats
        return repeats if worst <= Status.RAISED else min(repeats, 2) if worst == Status.CRASHED else 0

    def control(self) -> None:
        """Run old against old and new against new, on the controls alone. Raises Unstable."""
        if self._controls:
            recorded = _Recorded(self._search, self._controls)
            # As many calls as a finding gets, since some targets go wrong only after a number of them.
            calls = self._search.contract.budget.repeats + max(MAX_CONTROLS, recorded.controls)
            # The sides take different hash seeds, which samples twice as many orders for the same processes.
            for seeds in zip(self._next_seeds(PROCESSES), self._next_seeds(PROCESSES), strict=True):
                order = np.random.default_rng(seeds).permutation(recorded.controls)
                self._run(recorded, np.resize(order, calls), seeds)

    def observe(self, observations: Sequence[Observation]) -> list[Observation]:
        """What the present processes make of the same inputs."""
        if not observations:
            return []
        recorded, fresh = _Recorded(self._search, observations), list[Observation]()
        for part in recorded.batches(np.arange(len(observations))):
            batch = self._search.domain.batch(recorded.rows[part])
            old, new = self._pair.evaluate(batch, batch, math.inf)
            fresh += [replace(observations[i], old=old.take([at]), new=new.take([at])) for at, i in enumerate(part)]
        return fresh

    def _next_seeds(self, number: int) -> tuple[int, ...]:
        return tuple(islice(self._hash_seeds, number))

    def _run(self, recorded: _Recorded, order: Ints, seeds: tuple[int, int], least: int = 3) -> Ints:
        """Run inputs in a fresh process, and return how often each observation was repeated.

        However slow the target, the first runs alone and more follow up to `least`. The rest run as far as time allows.
        """
        self._pair.restart(*seeds)
        deadline, made = time.monotonic() + self._seconds, np.zeros(len(recorded.observations), np.int64)
        for stage, inputs in enumerate((order[:1], order[1:least], order[least:])):
            for part in recorded.batches(inputs):
                seconds = deadline - time.monotonic() if stage == 2 else math.inf
                if seconds > 0:
                    np.add.at(made, part, self._repeat(recorded, part, seconds, seeds, alone=stage == 0))
        return made

    def _repeat(self, recorded: _Recorded, part: Ints, seconds: float, seeds: tuple[int, int], alone: bool) -> Bools:
        search, inputs, is_finding = self._search, recorded.rows[part], part >= recorded.controls
        batch, earlier = search.domain.batch(inputs), [column.take(part) for column in recorded.sides]
        again = self._pair.evaluate(batch, batch, seconds)
        matched, unsteady = np.ones(len(part), bool), False
        self.evaluations += sum(side.evaluations for side in again)
        for side, seed, before, after in zip(SIDES, seeds, earlier, again, strict=True):
            ran = after.evaluated
            differs = ran & self._differs(inputs, before, after)
            limited = np.isin(before.statuses, LIMITS) | np.isin(after.statuses, LIMITS)
            for at in np.flatnonzero(differs & ~limited)[:1]:
                raise Unstable(recorded.observations[part[at]], side, after.take([at]), seed, alone)
            unsteady |= bool((differs & is_finding).any())
            matched &= ran & ~differs
        if unsteady:
            raise Unsteady
        if is_finding.any():
            # Two sides can each stay within tolerance of the search's values, and yet come within it of each other.
            expected = search.judge.judge(inputs, *earlier).findings
            lapsed = is_finding & matched & (search.judge.judge(inputs, *again).findings != expected)
            for at in np.flatnonzero(lapsed)[:1]:
                finding = recorded.observations[part[at]]
                moved = int(again[0].take([at]).buffers() == finding.old.buffers())
                raise Unstable(finding, SIDES[moved], again[moved].take([at]), seeds[moved], alone)
        self.control_repeats += int((matched & ~is_finding).sum())
        return matched

    def _differs(self, inputs: Ints, before: Results, after: Results) -> Bools:
        findings = self._search.judge.judge(inputs, before, after).findings
        differs: Bools = np.isin(findings, (Finding.CHANGED, Finding.BROKE, Finding.VALIDITY_DIFFERS))
        for at in np.flatnonzero(findings == Finding.BOTH_FAILED).tolist():
            differs[at] = failure_kind(before, at) != failure_kind(after, at)
        return differs
