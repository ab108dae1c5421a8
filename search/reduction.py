"""Reduce a finding to the simplest input that still shows it: shorter first, then rounder."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import count, islice

import numpy as np

from reproof.core.arrays import Floats, Ints
from reproof.core.protocols import Pair
from reproof.core.results import Results, Status
from reproof.search.domains.domain import Domain
from reproof.search.landings import Landing, Probe, land
from reproof.search.lanes import MAX_BATCH_CELLS
from reproof.search.outcomes.judge import Finding, Judged
from reproof.search.outcomes.kinds import kinds_of
from reproof.search.searches import Search
from reproof.search.simplicity import Cells, complexity, rounded, simpler_values
from reproof.search.tallies import Observation, failure_kind

# These were chosen by trial on the benchmark's cases.
BATCH = 8
MOST_PIECES = 32
"""A long list is not cut finer than this in one sweep, so that one sweep cannot take the whole allowance."""
LANDINGS = 6
"""How many go on at once. They share each exchange with the environments."""
IDLE_ROUNDS = 10
LONG_DIGITS = 5
"""A value that keeps so many digits suggests a thin band of witnesses."""


@dataclass(frozen=True)
class Reduced:
    simplest: Observation
    largest: Observation
    evaluations: int


def reduce(
    search: Search, pair: Pair, finding: Observation, evaluations: int, seconds_left: Callable[[], float]
) -> Reduced:
    reducer = _Reducer(search, pair, finding, evaluations, seconds_left)
    with reducer.spending(1 / 4):
        reducer.shorten()
    with reducer.spending(1 / 8):
        reducer.simplify(Cells.to_simplify(search.domain, reducer.best.row), thorough=False)
    with reducer.spending(5 / 6):
        reducer.land_simpler_inputs()
    before = None
    while reducer.best is not before:
        before = reducer.best
        with reducer.spending(3 / 4):
            reducer.simplify_in_pieces()
        with reducer.spending(1 / 2):
            reducer.shorten()
    return Reduced(reducer.best, reducer.largest, reducer.spent)


def _lengths(domain: Domain) -> list[int]:
    """The slots that hold a length which can vary, those of outer lists first."""
    slots = dict.fromkeys(slot for axis in reversed(domain.axes) for slot in axis.lengths.tolist())
    return [slot for slot in slots if domain.first[slot] < domain.last[slot]]


def _keeping(domain: Domain, row: Ints, slot: int, positions: Ints) -> Ints:
    """The input with only these elements in each list that has its length in this slot."""
    shorter = row.copy()
    for axis in domain.axes:
        lists = np.flatnonzero(axis.lengths == slot)
        if len(lists):
            shorter[axis.elements[lists, : len(positions)]] = row[axis.elements[lists[:, None], positions]]
    shorter[slot] = len(positions)
    return shorter


def _smallest_first(domain: Domain, row: Ints, slot: int) -> Ints:
    """The positions in the lists that have their length in this slot, by the largest number that each holds."""
    sizes = np.where(domain.numeric & domain.active(row[None])[0], np.abs(domain.reals(row[None])[0]), 0)
    lists = (axis.elements[axis.lengths == slot, : row[slot]] for axis in domain.axes if slot in axis.lengths)
    return np.argsort(
        np.max([sizes[elements].max(axis=(0, 2), initial=0) for elements in lists], axis=0), kind="stable"
    )


def _kind_of(found: Observation) -> tuple[object, ...]:
    """What must stay as it is, lest reduction slip to another fault."""
    return math.isinf(found.size), *map(failure_kind, found.sides())


class _Spent(Exception):
    """A stage has used its share of the allowance, or time is up."""


class _Reducer:
    def __init__(
        self, search: Search, pair: Pair, finding: Observation, allowance: int, seconds_left: Callable[[], float]
    ) -> None:
        self._domain, self._judge, self._pair = search.domain, search.judge, pair
        self._grouped, self._seconds_left = search.spec.options.exhaust, seconds_left
        self._judged = search.judge.judge(finding.row[None], *finding.sides())
        finding = replace(finding, size=float(self._judged.effect[0]))
        self._kind = _kind_of(finding)
        self._group = next(iter(self._groups(finding.row[None], finding.old, finding.new, self._judged)))
        self._least, self._tried = complexity(search.domain, finding.row), set[int]()
        self._rng = np.random.default_rng(search.spec.options.seed)
        cells = max(search.domain.width, *(int(side.sizes[0]) for side in finding.sides()))
        self._batch = max(1, min(BATCH, MAX_BATCH_CELLS // cells))
        self._allowance = self._limit = allowance
        self.best = self.largest = finding
        self.spent = 0

    @contextmanager
    def spending(self, share: float) -> Iterator[None]:
        """Leave the block before it spends more than this share of what is left."""
        self._limit = min(self._allowance, self.spent + 2 * BATCH + int(share * (self._allowance - self.spent)))
        with suppress(_Spent):
            yield

    def shorten(self) -> None:
        """Delete runs of elements, long runs first."""
        domain = self._domain
        for slot in _lengths(domain):
            run = int(self.best.row[slot] - domain.first[slot])
            if not (run and domain.active(self.best.row[None])[0, slot]):
                continue
            while run := min(run, int(self.best.row[slot] - domain.first[slot])):
                row, length = self.best.row, int(self.best.row[slot])
                starts = [*range(length - run, 0, -run)[: MOST_PIECES - 1], 0]
                kept = (np.r_[:start, start + run : length] for start in starts)
                if not self._attempt(_keeping(domain, row, slot, positions) for positions in kept):
                    run = run // 2 if len(starts) < MOST_PIECES else 0

    def simplify(self, cells: Cells, thorough: bool) -> bool:
        """Give these cells simpler values, all at once."""
        self._afford(2)
        row = self.best.row

        def candidates() -> Iterator[Ints]:
            for values in simpler_values(cells, row[cells.slots], thorough):
                simpler = row.copy()
                simpler[cells.slots] = values
                yield simpler

        return bool(len(cells)) and self._attempt(candidates())

    def simplify_in_pieces(self) -> None:
        """Halves, quarters and so on; then values of one magnitude, which may be ties or cancel; then each alone."""
        pieces = 2
        while pieces <= MOST_PIECES and len(cells := Cells.to_simplify(self._domain, self.best.row)) > 4 * pieces:
            for piece in np.array_split(np.arange(len(cells)), pieces):
                self.simplify(cells[piece], thorough=False)
            # Once many are gone, larger pieces of the rest are worth another try.
            pieces = pieces * 2 if 4 * len(Cells.to_simplify(self._domain, self.best.row)) > 3 * len(cells) else 2
        cells = Cells.to_simplify(self._domain, self.best.row)
        own = self.best.row[cells.slots]
        magnitudes = np.abs(cells.reals(own))
        distinct, counts = np.unique(magnitudes, return_counts=True)
        groups = [magnitudes == magnitude for magnitude in distinct[counts > 1][:MOST_PIECES]]
        singles = ([at] for at in np.argsort(-cells.digits(own), kind="stable"))
        for group in groups:
            while self.simplify(cells[group], thorough=True):
                pass
        for single in singles:
            while self.simplify(cells[single], thorough=True):
                pass

    def land_simpler_inputs(self) -> None:
        """Drop and round all values but one, and move that one until the input is on the boundary again."""
        idle, tries = 0, count()
        while idle < IDLE_ROUNDS:
            self._afford(2)
            cells = Cells.to_simplify(self._domain, self.best.row)
            if cells.digits(self.best.row[cells.slots]).max(initial=0) < LONG_DIGITS:
                return
            plans = list(islice(filter(None, map(self._plan, islice(tries, 6 * LANDINGS))), min(LANDINGS, self._batch)))
            if not plans:
                return
            idle = 0 if self._attempt(self._land(plans)) else idle + 1

    def _plan(self, number: int) -> tuple[Ints, int, Landing] | None:
        """A simpler input that need not be a witness, and the slot to move. Bold and cautious plans take turns."""
        domain, rng, row = self._domain, self._rng, self.best.row.copy()
        for slot in _lengths(domain)[:MOST_PIECES]:
            spare = int(row[slot] - domain.first[slot])
            drop = (spare, spare // 2, spare, min(spare, 1), 0)[number % 5]
            if drop:
                # The less is dropped from a sum, the likelier it is that one value can make up for it.
                order = _smallest_first(domain, row, slot) if number % 2 == 0 else rng.permutation(row[slot])
                row = _keeping(domain, row, slot, np.sort(order[drop:]))
        cells = Cells.to_simplify(domain, row)
        cells = cells[cells.numeric & np.isfinite(cells.reals(row[cells.slots]))]
        roomy = np.flatnonzero(domain.last[cells.slots] / 2 - domain.first[cells.slots] / 2 > 10**LONG_DIGITS)
        if not len(roomy):
            return None
        own, pivot = row[cells.slots], rng.choice(roomy, 1)

        def at_random(sizes: Floats) -> Floats:
            # Errors then tend to cancel, and each plan meets the boundary somewhere else.
            return np.floor(sizes + rng.uniform(0.01, 0.99, sizes.shape))

        # The more values there are, the finer each must be for one to make up for them all.
        ladder = (1, 2, 1, 3, 2, 1, 4) if len(cells) < 100 else (1, 2, 4, 6, 3, 8, 11)
        row[cells.slots] = cells.nearest(rounded(cells.reals(own), ladder[number % 7], at_random))
        (slot,), ((scalar, _),) = cells[pivot].slots.tolist(), cells[pivot].scalars()
        row[slot] = own[pivot[0]]
        # A new long value in place of the old one is no gain.
        bold, best = complexity(domain, row), self._least
        return (row, slot, land(scalar, int(row[slot]))) if bold[:2] < best[:2] else None

    def _land(self, plans: list[tuple[Ints, int, Landing]]) -> list[Ints]:
        """Run the landings in step, on the old side alone, and return the inputs at which they ended."""

        def moved(plan: int, cells: list[int]) -> Ints:
            rows = np.tile(plans[plan][0], (len(cells), 1))
            rows[:, plans[plan][1]] = cells
            return rows

        asked, landed = {at: next(plan[2]) for at, plan in enumerate(plans)}, list[Ints]()
        # Trying the ends is what the probes are for, so that much is kept back.
        while asked and self.spent + sum(map(len, asked.values())) + 4 * len(plans) <= self._limit:
            rows = self._domain.put_in_order(np.concatenate([moved(at, cells) for at, cells in asked.items()]))
            readings = iter(self._read_old(rows))
            for at, cells in list(asked.items()):
                slot, landing = plans[at][1:]
                reals = Cells(self._domain, np.array([slot])).reals(np.array(cells)[:, None])[:, 0].tolist()
                try:
                    asked[at] = landing.send([Probe(c, r, *next(readings)) for c, r in zip(cells, reals, strict=True)])
                except StopIteration as ended:
                    landed += list(moved(at, ended.value))
                    del asked[at]
        if asked:
            self._attempt(landed)
            raise _Spent
        return landed

    def _read_old(self, rows: Ints) -> list[tuple[object, float]]:
        """The old side's outcome and margin for each input."""
        old, _ = self._evaluate(rows, rows[:0])
        reading = self._judge.read(old, rows)
        if self._judge.decisions:
            outcomes, margins = reading.label, reading.level
        else:
            # A result that jumps is like one side's or like the other's, whether or not it is discrete.
            middle = self._judged.old.level[0] / 2 + self._judged.new.level[0] / 2
            discrete = self._judged.old.label[0] != self._judged.new.label[0]
            outcomes, margins = reading.label if discrete else reading.level > middle, np.full(len(rows), math.nan)
        return [
            (outcome, margin) if readable else (None if status == Status.INVALID else "failed", math.nan)
            for outcome, margin, readable, status in zip(
                outcomes.tolist(), margins.tolist(), reading.readable, old.statuses, strict=True
            )
        ]

    def _attempt(self, candidates: Iterable[Ints]) -> bool:
        """Try inputs in order until a batch of them holds a simpler finding, and say whether one did."""
        before, untried = self.best, filter(self._is_new, candidates)
        while self.best is before:
            self._afford(2)
            if not (rows := list(islice(untried, min(self._batch, (self._limit - self.spent) // 2)))):
                return False
            inputs = np.stack(rows)
            old, new = self._evaluate(inputs, inputs)
            judged = self._judge.judge(inputs, old, new)
            for at in map(int, self._groups(inputs, old, new, judged).get(self._group, ())):
                sides = old.take([at]), new.take([at])
                found = Observation(rows[at], *sides, before.strategy, float(judged.effect[at]))
                if _kind_of(found) == self._kind:
                    self.largest = found if found.size > self.largest.size else self.largest
                    if (measure := complexity(self._domain, found.row)) < self._least:
                        self.best, self._least = found, measure
        return True

    def _is_new(self, row: Ints) -> bool:
        """This also puts the input in order."""
        self._domain.put_in_order(row[None])
        known = len(self._tried)
        self._tried.add(hash(row[self._domain.active(row[None])[0]].tobytes()))
        return len(self._tried) > known

    def _groups(self, inputs: Ints, old: Results, new: Results, judged: Judged) -> dict[str, Ints]:
        """Reduction must not slip from one of the search's groups into another."""
        if self._grouped and self._judged.findings[0] == Finding.CHANGED:
            return kinds_of(self._judge, inputs, old, new, judged)
        return {"": np.flatnonzero(judged.findings == self._judged.findings[0])}

    def _afford(self, evaluations: int) -> None:
        if self.spent + evaluations > self._limit or self._seconds_left() <= 0:
            raise _Spent

    def _evaluate(self, old: Ints, new: Ints) -> tuple[Results, Results]:
        self._afford(len(old) + len(new))
        batch = self._domain.batch(old)
        results = self._pair.evaluate(batch, batch if new is old else self._domain.batch(new), self._seconds_left())
        self.spent += sum(side.evaluations for side in results)
        return results
