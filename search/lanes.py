"""A lane asks its strategies for a batch, judges the results, and tells them. It does no I/O and reads no clock."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from reproof.core import records
from reproof.core.arrays import Ints
from reproof.core.results import Results, Status
from reproof.search.domains.extents import Extents
from reproof.search.outcomes.judge import Finding, Judged
from reproof.search.outcomes.kinds import kinds_of
from reproof.search.searches import Search
from reproof.search.strategies import DEFAULT
from reproof.search.strategies.given import Enumeration
from reproof.search.strategies.protocol import BOTH, NEW, OLD, Proposal
from reproof.search.strategies.sights import sight
from reproof.search.strategies.uniform import Uniform
from reproof.search.tallies import (
    MAX_BREAK_KINDS,
    MAX_CONTROLS,
    Group,
    Observation,
    Tally,
    failure_kind,
)

Evaluate = Callable[[Ints, Ints], tuple[Results, Results]]
"""Runs rows on the old side and rows on the new."""
MAX_BATCH_CELLS = 1 << 19
"""A round is played in several batches if its inputs or results would hold more values than this."""
GUIDED_EVALUATIONS = 1 << 16
"""Only a vectorised target has rounds larger than this. Choosing an input would cost several times what calling it
does, so the default search fills the rest of such a round with uniform samples, from which no strategy learns."""
_UNCOMPARED = (Finding.BOTH_FAILED, Finding.INVALID, Finding.VALIDITY_DIFFERS, Finding.UNDECIDED, Finding.TIED)


@dataclass
class _Memory:
    """What a lane remembers beside its strategies' states."""

    result_cells: int = 0
    largest_gap: float = 0.0
    controls: int = 0
    exemplified: list[int] = field(default_factory=list)
    strategies: list[bytes] = field(default_factory=list)


@dataclass(frozen=True)
class _Played:
    """A batch whose first `paired` rows went to both sides. `origins` has the index of each row's strategy."""

    rows: Ints
    origins: Ints
    paired: int
    old: Results
    new: Results
    judged: Judged


class Lane:
    def __init__(self, search: Search, index: int, saved: bytes | None = None) -> None:
        self._search, self._index = search, index
        self._memory = records.load(saved, _Memory) if saved else _Memory()
        self._states: list[Any] = [strategy.start(index) for strategy, _ in search.strategies]
        for at, data in enumerate(self._memory.strategies):
            self._states[at] = records.load(data, type(self._states[at]))

    def save(self) -> bytes:
        self._memory.strategies = [records.dump(state) for state in self._states]
        return records.dump(self._memory)

    def play(self, number: int, allowance: int, evaluate: Evaluate) -> Tally:
        """Spend exactly the allowance of a round, unless a witness ends the search or `evaluate` skips inputs."""
        rng, tally = np.random.default_rng([self._search.spec.options.seed, self._index, number]), Tally()
        while tally.evaluations < allowance:
            # Until a result has been seen its size is unknown, so the first batch is small.
            cells = max(self._search.domain.width, self._memory.result_cells or MAX_BATCH_CELLS // 16)
            size = min(allowance - tally.evaluations, max(2, MAX_BATCH_CELLS // cells) * 2, GUIDED_EVALUATIONS)
            sampling = tally.evaluations >= GUIDED_EVALUATIONS and self._search.spec.options.strategy == DEFAULT
            size = size if self._search.resumable else 2
            try:
                part = (self._sample if sampling else self._batch)(size, rng, evaluate)
            except BaseException:
                self._search.close()
                raise
            tally.add(part)
            if part.evaluations < size or (part.witnesses and not self._search.spec.options.exhaust):
                self._search.close()
                break
        return tally

    def _batch(self, size: int, rng: np.random.Generator, evaluate: Evaluate) -> Tally:
        domain, judge = self._search.domain, self._search.judge
        proposal, edges = self._ask(size, rng)
        rows = domain.put_in_order(proposal.rows)
        both, old_only, new_only = (np.flatnonzero(proposal.sides == side) for side in (BOTH, OLD, NEW))
        sent = [np.concatenate([both, only]) for only in (old_only, new_only)]
        inputs = [rows[where] for where in sent]
        old, new = evaluate(*inputs)
        judged = judge.compare(old, new, judge.read(old, inputs[0]), judge.read(new, inputs[1]), len(both))
        seen = sight(rows, sent, (old, new), judged)
        for at, (strategy, _) in enumerate(self._search.strategies):
            strategy.tell(self._states[at], seen, slice(edges[at], edges[at + 1]), rng)
        self._note_sizes(old, new)
        origins = np.searchsorted(edges, both, side="right") - 1
        return self._tally(_Played(inputs[0], origins, len(both), old, new, judged), rng)

    def _sample(self, size: int, rng: np.random.Generator, evaluate: Evaluate) -> Tally:
        domain, count = self._search.domain, size // 2
        rows = domain.put_in_order(domain.uniform(rng, count))
        old, new = evaluate(rows, rows)
        self._note_sizes(old, new)
        origins = np.full(count, len(self._search.strategies) - 1)  # Uniform, with which every mix ends.
        return self._tally(_Played(rows, origins, count, old, new, self._search.judge.judge(rows, old, new)), rng)

    def _note_sizes(self, *sides: Results) -> None:
        self._memory.result_cells = max(self._memory.result_cells, *(int(s.sizes.max(initial=1)) for s in sides))

    def _ask(self, size: int, rng: np.random.Generator) -> tuple[Proposal, list[int]]:
        """The batch, and where each strategy's rows begin."""
        parts, edges = [], [0]
        for (strategy, share), state in zip(self._search.strategies, self._states, strict=True):
            if part := strategy.ask(state, min(size, int(size * share + rng.random())), rng):
                parts.append(part)
                size -= part.cost
            edges.append(edges[-1] + (len(part.rows) if part else 0))
        proposal = Proposal.join(parts)
        if size:
            proposal.sides[np.argmin(proposal.sides)] = BOTH  # One evaluation is left over.
        return proposal, edges

    def _tally(self, played: _Played, rng: np.random.Generator) -> Tally:
        findings, memory = played.judged.findings, self._memory
        strategies = [strategy for strategy, _ in self._search.strategies]

        def observe(row: int | np.intp, size: float = 0.0) -> Observation:
            name, rows = strategies[played.origins[row]].name, [int(row)]
            return Observation(played.rows[row].copy(), played.old.take(rows), played.new.take(rows), name, float(size))

        tally = Tally(counts=np.bincount(findings, minlength=Finding.SKIPPED + 1).tolist())
        tally.evaluations = played.old.evaluations + played.new.evaluations
        for at, strategy in enumerate(strategies):
            if isinstance(strategy, Uniform):
                sampled = findings[played.origins == at]
                tally.uniform_compared = int(np.count_nonzero(sampled <= Finding.CHANGED))
                tally.uniform_changed = int(np.count_nonzero(sampled == Finding.CHANGED))
            elif isinstance(strategy, Enumeration):
                tally.enumerated = 0 < self._states[at].total == self._states[at].done
        if tally.counts[Finding.CHANGED]:
            effect, search = played.judged.effect, self._search
            kinds: dict[str, Ints] = {"": np.flatnonzero(findings == Finding.CHANGED)}
            if exhaust := search.spec.options.exhaust:
                kinds = kinds_of(search.judge, played.rows, played.old, played.new, played.judged)
            for kind, rows in kinds.items():
                largest = rows[np.argmax(effect[rows])]
                first = observe(rows[0], effect[rows[0]])
                tally.witnesses[kind] = Group(
                    len(rows),
                    first,
                    first if largest == rows[0] else observe(largest, effect[largest]),
                    Extents.of(search.domain, played.rows[rows]) if exhaust else None,
                )
        if tally.counts[Finding.BROKE]:
            for kind, rows in _break_kinds(played).items():
                first = observe(rows[0])
                tally.breaks[kind] = Group(len(rows), first, first)
        gaps = np.where(findings == Finding.SAME, played.judged.gap, 0.0)
        tally.differing = int(np.count_nonzero(gaps))
        if tally.differing and gaps.max() > memory.largest_gap:
            memory.largest_gap = float(gaps.max())
            tally.harmless = observe(np.argmax(gaps), memory.largest_gap)
        for finding in _UNCOMPARED:
            if tally.counts[finding] and finding not in memory.exemplified:
                memory.exemplified.append(finding)
                tally.uncompared[finding] = observe(np.argmax(findings == finding))
        most = min(MAX_CONTROLS, max(2, MAX_BATCH_CELLS // max(self._search.domain.width, memory.result_cells)))
        # The other lanes give two each, since they may be the only ones to find a valid input.
        if memory.controls < (most := most if self._index == 0 else 2):
            # Half come at once, so that an early witness has company. The rest come from all along the search.
            wanted = max(most // 2 - memory.controls, int(rng.random() < 0.2))
            tally.controls = [observe(row) for row in np.flatnonzero(findings <= Finding.CHANGED)[::-1][:wanted]]
            memory.controls += len(tally.controls)
        return tally


def _break_kinds(played: _Played) -> dict[str, Ints]:
    kinds: dict[str, Ints] = {}
    broke = played.judged.findings == Finding.BROKE
    for side, results in (("old", played.old), ("new", played.new)):
        rows = np.flatnonzero(broke & (results.statuses[: played.paired] != int(Status.RETURNED)))
        messages = results.cells[results.starts[rows]]
        _, first, which = np.unique(messages, return_index=True, return_inverse=True)
        names = np.array([f"{side} {failure_kind(results, int(row))}" for row in rows[first]], object)
        for name in list(dict.fromkeys(names[np.argsort(first)]))[:MAX_BREAK_KINDS]:
            kinds[name] = rows[(names == name)[which]]
    return kinds
