"""Climb towards a threshold that is rarely reached, or towards a larger difference where there is no decision."""

from dataclasses import dataclass

import numpy as np

from reproof.core.arrays import Floats, Ints
from reproof.search.strategies.protocol import Proposal, Seen, Setting

# These three are arbitrary.
ELITES = 12
PATIENCE = 30
"""Rounds without real progress, after which the climb starts again elsewhere."""
SHARE_ONCE_CROSSED = 0.3


@dataclass
class Climb:
    rows: Ints
    """The best inputs so far, best first."""
    scores: Floats
    labels: Ints
    """Up to two of the outcomes seen."""
    stalled: int = 0


class Climbing:
    name = "climbing"

    def __init__(self, setting: Setting) -> None:
        self._setting = setting
        self._domain = domain = setting.domain
        self._movable = domain.first < domain.last
        self._half_span = domain.reals(domain.last[None])[0] / 2 - domain.reals(domain.first[None])[0] / 2
        self._elites = setting.capacity(ELITES)

    def start(self, lane: int) -> Climb:
        return Climb(self._setting.no_rows(), np.zeros(0), np.zeros(0, np.int64))

    def ask(self, state: Climb, evaluations: int, rng: np.random.Generator) -> Proposal | None:
        if len(state.rows) < 2 or state.scores[0] == state.scores[-1]:
            return None
        if not self._setting.has_decision:
            return Proposal.both(self._children(state.rows, evaluations // 2, rng)) if evaluations > 1 else None
        # A margin shows on one side alone. Once a threshold has been crossed, bisection does better.
        count = int(evaluations * SHARE_ONCE_CROSSED + rng.random()) if len(state.labels) > 1 else evaluations
        return Proposal.alternating(self._children(state.rows, count, rng), rng) if count else None

    def _children(self, elites: Ints, count: int, rng: np.random.Generator) -> Ints:
        domain, reals = self._domain, self._domain.reals(elites)
        parents = (rng.random(count) ** 2 * len(elites)).astype(np.int64)
        start, noise = reals[parents], rng.standard_normal((count, domain.width))
        how, size, reach = rng.random((3, count, 1))
        # One cell, or about half of them, or all.
        draws = np.where((domain.active(elites) & self._movable)[parents], rng.random(start.shape), 2.0)
        moved = (draws == draws.min(axis=1, keepdims=True)) | (draws < np.floor(reach * 3) / 2)
        with np.errstate(all="ignore"):
            # The difference of two elites points along a ridge, at about the right scale.
            ridge = reals[rng.integers(len(elites), size=count)] - reals[rng.integers(len(elites), size=count)]
            step = np.where(how < 0.5, self._half_span * 10 ** (-3.5 * size), np.abs(start) * 10 ** (-2 * size)) * noise
            along = how > 0.75
            children = domain.nearest(start + np.where(along, ridge * 2 * size + step / 50, step))
        return np.where((moved | along) & np.isfinite(start), children, elites[parents])

    def tell(self, state: Climb, seen: Seen, mine: slice, rng: np.random.Generator) -> None:
        scores = -np.abs(seen.level) if self._setting.has_decision else seen.excess
        usable = np.flatnonzero(seen.readable & np.isfinite(scores))
        if len(state.labels) < 2:
            state.labels = np.union1d(state.labels, seen.label[usable])[:2]
        if len(usable) > self._elites:
            usable = usable[np.argsort(-scores[usable], kind="stable")[: self._elites]]
        best = state.scores[0] if len(state.scores) else None
        progress = len(usable) and (best is None or scores[usable].max() > best + abs(best) / 100)
        state.stalled = 0 if progress else state.stalled + 1
        if state.stalled > PATIENCE:
            state.rows, state.scores, state.stalled = state.rows[:0], state.scores[:0], 0
            return
        # Equal scores are mostly one input seen twice, so each is kept once.
        negated, chosen = np.unique(-np.concatenate([scores[usable], state.scores]), return_index=True)
        state.rows = np.concatenate([seen.rows[usable], state.rows])[chosen[: self._elites]]
        state.scores = -negated[: self._elites]
