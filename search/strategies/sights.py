"""Turn the two sides' results into what strategies are told."""

from functools import cache

import numpy as np

from reproof.core.arrays import Ints, scramble
from reproof.core.results import Results
from reproof.search.outcomes.behaviours import Behaviour, describe
from reproof.search.outcomes.judge import Finding, Judged
from reproof.search.strategies.protocol import Seen

# How much of a batch is looked at closely. More would slow a cheap target, and teach little more.
CLOSE_ROWS, CLOSE_CELLS = 512, 1 << 15


def sight(rows: Ints, sent: list[Ints], results: tuple[Results, Results], judged: Judged) -> Seen:
    """One entry for each row of the proposal, from whichever sides it went to."""
    count, paired = len(rows), len(judged.findings)
    label, region = np.zeros((2, count), np.int64)
    level, excess, gap = np.zeros((3, count))
    readable, evaluated = np.zeros((2, count), bool)
    for where, side, reading in zip(sent, results, (judged.old, judged.new), strict=True):
        readable[where], evaluated[where] = reading.readable, side.evaluated
        label[where], region[where], level[where] = reading.label, reading.region, reading.level
    both = sent[0][:paired]
    readable[both], evaluated[both] = judged.findings == Finding.SAME, judged.findings != Finding.SKIPPED
    with np.errstate(invalid="ignore"):
        level[both] = judged.old.level[:paired] / 2 + judged.new.level[:paired] / 2
    excess[both], gap[both] = judged.excess, judged.gap

    @cache
    def behaviour() -> Behaviour:
        cells = max(int(side.sizes[:paired].max(initial=1)) for side in results)
        stride = max(1, -(-paired // min(CLOSE_ROWS, max(8, CLOSE_CELLS // cells))))
        chosen = np.flatnonzero(judged.findings[::stride] != Finding.SKIPPED) * stride
        sides = [side.take(chosen) for side in results] if stride > 1 else results
        places = slice(None) if stride > 1 else chosen
        (old, old_form), (new, new_form) = ([column[places] for column in describe(side)] for side in sides)
        returned = (results[0].statuses[chosen] == 0) | (results[1].statuses[chosen] == 0)
        return Behaviour(both[chosen], scramble(old) + new, scramble(old_form) + new_form, returned, old != new)

    return Seen(rows, evaluated, readable, label, region, level, excess, gap, behaviour)
