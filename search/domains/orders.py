"""Put sorted and unique lists in order."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from reproof.core.arrays import Ints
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
            # Each repeat becomes the simplest text that is free.
            taken, seen = set(texts), set[str]()
            own = range(element.length.shortest, element.length.longest + 1)
            lengths = [len(texts[0])] if element.shares_length else own
            every = ("".join(letters) for length in lengths for letters in product(element.alphabet, repeat=length))
            free = (text for text in every if text not in taken)
            for at, text in enumerate(texts):
                texts[at] = next(free) if text in seen else text
                seen.add(text)
        elif not self.sorted:
            return
        self.node.store(sorted(texts) if self.sorted else texts, row, index, {})
