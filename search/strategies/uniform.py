"""Uniform samples, which give the only honest bound on how often ordinary inputs are hit."""

import numpy as np

from reproof.search.strategies.protocol import Proposal, Seen, Setting


class Uniform:
    name = "uniform"

    def __init__(self, setting: Setting) -> None:
        self._domain = setting.domain

    def start(self, lane: int) -> None:
        return None

    def ask(self, state: None, evaluations: int, rng: np.random.Generator) -> Proposal | None:
        return Proposal.both(self._domain.uniform(rng, evaluations // 2)) if evaluations > 1 else None

    def tell(self, state: None, seen: Seen, mine: slice, rng: np.random.Generator) -> None:
        pass
