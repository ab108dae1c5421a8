"""Put sorted and unique lists in order."""

from dataclasses import dataclass

import numpy as np

from reproof.core.arrays import Ints, scramble
from reproof.core.errors import StageError
from reproof.search.domains.nodes import ListNode, ScalarNode, TextNode


@dataclass(frozen=True)
class Order:
    node: ListNode
    sorted: bool
    unique: bool

    def enforce(self, rows: Ints) -> None:
        """Change the rows in place. Those that are in order stay as they are."""
        element = self.node.element
        if isinstance(element, ScalarNode):
            self._scalars(rows, element)
        else:
            assert isinstance(element, TextNode)
            for row in rows:
                for index in np.ndindex(self.node.length.slots.shape):
                    self._texts(row, index, element)

    def _scalars(self, rows: Ints, element: ScalarNode) -> None:
        cells, scalar = element.block.view(rows), element.scalar
        lengths, positions = self.node.length.of(rows)[..., None], np.arange(self.node.length.longest)
        live = positions < lengths
        order = np.argsort(np.where(live, cells, np.iinfo(np.int64).max), axis=-1, kind="stable")
        ranked = np.take_along_axis(cells, order, axis=-1)
        if self.unique:
            # Leave room for the others on both sides, then move each repeat up to its next free neighbour.
            room = np.clip(ranked, scalar.first + positions, scalar.last - (lengths - 1 - positions))
            ranked = np.where(live, np.maximum.accumulate(room - positions, axis=-1) + positions, ranked)
        if not self.sorted:
            np.put_along_axis(ranked, order, ranked.copy(), axis=-1)
        rows[:, element.block.span] = ranked.reshape(len(rows), element.block.size)

    def _texts(self, row: Ints, index: tuple[int, ...], element: TextNode) -> None:
        texts: list[str] = self.node.value(row, index)
        if self.unique and len(set(texts)) < len(texts):
            rng = np.random.default_rng(abs(int(scramble(row).sum())))
            seen: dict[str, None] = {}
            for at, text in enumerate(texts):
                shared = element.length.slots.size > 1 and len(set(element.length.slots.flat)) == 1
                for _ in range(10_000):
                    if text not in seen:
                        break
                    length = len(text) if shared else rng.integers(element.length.shortest, element.length.longest + 1)
                    text = "".join(element.alphabet[i] for i in rng.integers(len(element.alphabet), size=length))
                else:
                    raise StageError("search", "a unique list has too few texts to choose from; widen its elements")
                seen[text], texts[at] = None, text
        elif not self.sorted:
            return
        self.node.store(sorted(texts) if self.sorted else texts, row, index, {})
