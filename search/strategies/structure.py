"""Inputs with structure: ties, runs, cancellation, round numbers, limits, and the shortest and longest lists."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from reproof.core.arrays import Bools, Ints
from reproof.search.domains.domain import Axis
from reproof.search.domains.nodes import Block, TextNode
from reproof.search.strategies.moves import MOVES, Cells, Move
from reproof.search.strategies.protocol import Proposal, Seen, Setting
from reproof.search.strategies.specials import special_cells, special_texts

Edit = Callable[[Ints, Bools, np.random.Generator], None]
"""Changes rows in place, given their active cells."""
# The share of rows that get a first, a second and a third edit. These and all the weights are arbitrary.
EDITED = (1.0, 0.5, 0.2)
PARENTS = 16


@dataclass
class Parents:
    rows: Ints
    """Recent inputs that gave a result. Where few inputs are valid, variations of these are the way to more."""
    valid_share: float = 1.0


class Structure:
    name = "structure"

    def __init__(self, setting: Setting) -> None:
        self._setting, self._domain = setting, setting.domain
        domain = setting.domain
        self._lengths = [block for block in domain.variable if block.is_length]
        self._specials = {b: special_cells(b.scalar, setting.hints) for b in domain.variable if not b.is_length}
        self._numeric = [block for block in self._specials if block.scalar.numeric]
        self._runs = [np.array(run) for run in setting.hints.runs if len(run) <= domain.numeric.sum()]
        edits: list[tuple[Edit, float]] = []
        for block in self._specials:
            moves = [m for m in MOVES if m.needs_numbers <= block.scalar.numeric and m.needs_many <= (block.size > 1)]
            # A list has more ways to be odd than a number has, and a choice has hardly any.
            weight = (3 if block.size > 1 else 1) if block.scalar.numeric else (1.5 if block.size > 1 else 0.1)
            total = sum(move.weight for move in moves)
            edits += [(partial(self._move, block, move), weight * move.weight / total) for move in moves]
        for node in domain.texts:
            if node.characters.size:
                edits += [(partial(self._word, node, words), 1.5) for words in special_texts(node, setting.hints)]
        edits += [(partial(self._repeat, axis), 0.5) for axis in domain.axes if axis.elements.shape[2] > 1]
        if len(self._numeric) > 1:
            edits += [(self._copy, 0.2 * len(self._numeric)), (self._all_special, 0.15 * len(self._numeric))]
        if self._runs:
            edits.append((self._run, 0.2))
        self._edits = [edit for edit, _ in edits]
        self._cumulative = np.cumsum([weight for _, weight in edits])

    def start(self, lane: int) -> Parents:
        return Parents(self._setting.no_rows())

    def ask(self, state: Parents, evaluations: int, rng: np.random.Generator) -> Proposal | None:
        count = evaluations // 2
        if not count:
            return None
        rows = self._domain.uniform(rng, count)
        for block in self._lengths:
            how, first, last = rng.random((count, 1)), block.scalar.first, block.scalar.last
            short = np.minimum(first + rng.integers(4, size=(count, block.size)) * (how < 0.15), last)
            rows[:, block.span] = np.where(how < 0.3, short, np.where(how < 0.42, last, rows[:, block.span]))
        for parents, share in ((state.rows, 0.9 - 0.8 * state.valid_share), (self._setting.examples, 0.25)):
            if len(parents):
                varied = np.flatnonzero(rng.random(count) < share)
                rows[varied] = parents[rng.integers(len(parents), size=len(varied))]
        if self._edits:
            with np.errstate(all="ignore"):
                self._edit(rows, rng)
        return Proposal.both(rows)

    def _edit(self, rows: Ints, rng: np.random.Generator) -> None:
        active, draws = self._domain.active(rows), rng.random(len(rows))
        for share in EDITED:
            edited = np.flatnonzero(draws < share)
            choices = np.searchsorted(self._cumulative, rng.random(len(edited)) * self._cumulative[-1])
            for choice in sorted(set(choices.tolist())):
                chosen = edited[choices == choice]
                part = rows[chosen]
                self._edits[choice](part, active[chosen], rng)
                rows[chosen] = part

    def _move(self, block: Block, move: Move, rows: Ints, active: Bools, rng: np.random.Generator) -> None:
        values, live = rows[:, block.span], active[:, block.span]
        moved = move.apply(Cells(values, live, block.scalar, self._specials[block], rng))
        rows[:, block.span] = np.where(live, moved, values)

    def _all_special(self, rows: Ints, active: Bools, rng: np.random.Generator) -> None:
        for block in self._numeric:
            self._move(block, MOVES[0], rows, active, rng)

    def _copy(self, rows: Ints, active: Bools, rng: np.random.Generator) -> None:
        """Make one input equal to another, or opposite to it, or its double."""
        for part in np.array_split(np.arange(len(rows)), min(len(rows), 8)):
            source, target = (self._numeric[at] for at in rng.permutation(len(self._numeric))[:2])
            reals = source.scalar.real(rows[part, source.span])[:, np.arange(target.size) % source.size]
            factor = rng.choice([1, 1, 1, 1, 1, -1, 2, 0.5], (len(part), 1))
            rows[part, target.span] = target.scalar.nearest(reals * factor)

    def _run(self, rows: Ints, active: Bools, rng: np.random.Generator) -> None:
        """Put numbers that stand together in the source into neighbouring cells."""
        slots, reals = np.flatnonzero(self._domain.numeric), self._domain.reals(rows)
        run = self._runs[rng.integers(len(self._runs))]
        starts = (rng.random((len(rows), 1)) ** 3 * (len(slots) - len(run) + 1)).astype(np.int64)
        where = np.arange(len(rows))[:, None], slots[starts + np.arange(len(run))]
        reals[where] = run
        rows[where] = self._domain.nearest(reals)[where]

    def _repeat(self, axis: Axis, rows: Ints, active: Bools, rng: np.random.Generator) -> None:
        """Copy one element that has parts, such as a pair or a text, over others in its list."""
        lines, lists = np.arange(len(rows))[:, None], rng.integers(len(axis.lengths), size=len(rows))
        lengths = rows[lines, axis.lengths[lists, None]]
        sources, draws = (
            (rng.random((len(rows), 1)) * lengths).astype(np.int64),
            rng.random(axis.elements[lists].shape[:2]),
        )
        positions = np.where(draws < rng.random((len(rows), 1)), sources, np.arange(draws.shape[1]))
        slots, copied = (
            axis.elements[lists[:, None], at].reshape(len(rows), -1) for at in (np.arange(draws.shape[1]), positions)
        )
        rows[lines, slots] = rows[lines, copied]

    def _word(self, node: TextNode, words: Ints, rows: Ints, active: Bools, rng: np.random.Generator) -> None:
        """Make some texts special words, or begin them with one."""
        count, longest = len(rows), node.length.longest
        characters = node.characters.view(rows).reshape(count, -1, longest)
        lengths = node.length.slots.ravel()
        draws = rng.random((count, len(lengths))) + node.characters.view(active).reshape(characters.shape)[..., 0]
        chosen = (draws == draws.max(axis=1, keepdims=True)) | (draws > 2 - 1.3 * rng.random((count, 1)) ** 2)
        picked = words[rng.integers(len(words), size=chosen.shape)]
        start = characters[..., : picked.shape[2] - 1]
        start[:] = np.where(chosen[..., None] & (picked[..., 1:] >= 0), picked[..., 1:], start)
        rows[:, node.characters.span] = characters.reshape(count, -1)
        whole = chosen & (rng.random((count, 1)) < 0.85)
        rows[:, lengths] = np.where(whole, np.maximum(picked[..., 0], node.length.shortest), rows[:, lengths])

    def tell(self, state: Parents, seen: Seen, mine: slice, rng: np.random.Generator) -> None:
        readable = np.flatnonzero(seen.readable)
        state.valid_share += (len(readable) / len(seen.rows) - state.valid_share) / 4
        if len(readable):
            picked = seen.rows[readable[rng.integers(len(readable), size=min(len(readable), 4))]]
            state.rows = np.concatenate([picked, state.rows])[: self._setting.capacity(PARENTS)]
