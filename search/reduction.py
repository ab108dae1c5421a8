"""Reduce a finding to the simplest input that still shows it: shorter first, then rounder."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from reproof.core.arrays import Ints
from reproof.core.protocols import Pair
from reproof.core.results import Status
from reproof.search.domains.domain import Domain
from reproof.search.lanes import MAX_BATCH_CELLS
from reproof.search.searches import Search
from reproof.search.tallies import Observation, failure_kind

BATCH = 16


def complexity(domain: Domain, row: Ints) -> tuple[int, int, float]:
    """The order that "simpler" means: fewer values, then fewer digits, then values nearer to zero."""
    active, reals = domain.active(row[None])[0], domain.reals(row[None])[0]
    odd = active & (row != domain.origin)
    digits = sum(
        len(f"{real:.17g}" if real % 1 == 0 else repr(real)) for real in reals[odd & domain.numeric].tolist()
    ) - sum(_trailing_zeros(real) for real in reals[odd & domain.numeric].tolist())
    size = float(np.log1p(np.abs(np.nan_to_num(reals[odd]))).sum())
    return int(active.sum()), digits + int((odd & ~domain.numeric).sum()), size


def _trailing_zeros(real: float) -> int:
    text = f"{real:.17g}"
    return len(text) - len(text.rstrip("0")) if real % 1 == 0 and "e" not in text else 0


def _shorter(domain: Domain, row: Ints) -> Iterator[Ints]:
    """Delete runs of elements, long runs first. Lists that share a length lose the same positions."""
    active = domain.active(row[None])[0]
    slots = dict.fromkeys(int(slot) for axis in reversed(domain.axes) for slot in axis.lengths)
    for slot in filter(active.__getitem__, slots):
        length = int(row[slot])
        run = length - int(domain.first[slot])
        while run:
            for start in dict.fromkeys([*range(length - run, -1, -run), 0]):
                shorter = row.copy()
                for axis in domain.axes:
                    elements = axis.elements[axis.lengths == slot]
                    shorter[elements[:, start : length - run]] = shorter[elements[:, start + run : length]]
                shorter[slot] -= run
                yield shorter
            run //= 2


def _rounder(domain: Domain, row: Ints) -> Iterator[Ints]:
    """Simplify all cells at once, then halves, and so on down to each cell alone."""
    reals = domain.reals(row[None])
    with np.errstate(all="ignore"):
        origin = domain.reals(domain.origin[None])
        versions = [domain.origin, *domain.nearest(np.concatenate([origin + 1, origin + (reals - origin) / 10]))]
        for digits in (1, 2, 3, 4, 5, 6, 7, 8, 9, 11, 13, 15):
            rounded = [float(f"{real:.{digits}g}") for real in reals[0].tolist()]
            versions.append(np.where(np.isfinite(reals[0]), domain.nearest(np.array([rounded]))[0], row))
        versions += [*domain.nearest(np.concatenate([origin + (reals - origin) * share for share in (0.5, 0.9)]))]
    is_length = np.repeat([block.is_length for block in domain.blocks], [block.size for block in domain.blocks])
    slots = np.flatnonzero(domain.active(row[None])[0] & ~is_length & (row != domain.origin))
    run = len(slots)
    while run:
        for start in range(0, len(slots), run):
            chosen = slots[start : start + run]
            for version in versions if run in (1, len(slots)) else versions[:4]:
                simpler = row.copy()
                simpler[chosen] = version[chosen]
                yield simpler
        run //= 2


@dataclass(frozen=True)
class Reduced:
    simplest: Observation
    largest: Observation
    evaluations: int


def reduce(
    search: Search, pair: Pair, finding: Observation, evaluations: int, seconds_left: Callable[[], float]
) -> Reduced:
    """Greedy: each pass starts again from any simpler input that shows the same kind of finding."""
    domain, judge = search.domain, search.judge
    original = judge.judge(finding.row[None], *finding.sides())
    best, largest, spent = finding, finding, 0
    least, tried = complexity(domain, finding.row), set[int]()
    size = max(1, min(BATCH, MAX_BATCH_CELLS // max(domain.width, *(int(s.sizes[0]) for s in finding.sides()))))

    def simpler(rows: Iterator[Ints]) -> Iterator[Ints]:
        for row in rows:
            domain.put_in_order(row[None])
            if seconds_left() <= 0:
                return
            if (key := hash(row.tobytes())) not in tried and complexity(domain, row) < least:
                tried.add(key)
                yield row

    def same_kind(candidate: Observation, old_label: int, new_label: int) -> bool:
        if judge.decisions and (old_label, new_label) != (original.old.label[0], original.new.label[0]):
            return False
        return np.isinf(candidate.size) == np.isinf(finding.size) and all(
            failure_kind(mine) == failure_kind(theirs)
            for mine, theirs in zip(candidate.sides(), finding.sides(), strict=True)
        )

    improved = True
    while improved:
        improved = False
        for propose in (_shorter, _rounder):
            candidates = simpler(propose(domain, best.row))
            while rows := list(islice(candidates, min(size, (evaluations - spent) // 2))):
                inputs = np.stack(rows)
                old, new = pair.evaluate(batch := domain.batch(inputs), batch, seconds_left())
                spent += sum(int((side.statuses != int(Status.SKIPPED)).sum()) for side in (old, new))
                judged, before = judge.judge(inputs, old, new), best
                for at in np.flatnonzero(judged.findings == original.findings[0]).tolist():
                    found = Observation(
                        rows[at], old.take([at]), new.take([at]), finding.strategy, float(judged.effect[at])
                    )
                    if same_kind(found, judged.old.label[at], judged.new.label[at]):
                        largest = found if found.size > largest.size else largest
                        if (measure := complexity(domain, found.row)) < least:
                            best, least = found, measure
                if best is not before:
                    improved, candidates = True, simpler(propose(domain, best.row))
    return Reduced(best, largest, spent)
