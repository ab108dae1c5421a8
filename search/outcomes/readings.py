"""What one side's results say on their own."""

from dataclasses import dataclass

import numpy as np

from reproof.core.arrays import Bools, Floats, Ints, scramble
from reproof.core.results import Kind, Results, Status
from reproof.search.outcomes.differences import per_row, text_hashes


@dataclass(frozen=True)
class Reading:
    """One entry for each result."""

    readable: Bools
    """It returned, and the rule could be applied to it."""
    label: Ints
    """Under a decision, the outcome. Otherwise a hash of all that is discrete in the result."""
    region: Ints
    """Which side of each threshold it lies on, which can differ while the outcome does not."""
    level: Floats
    """Under a decision, the signed margin to the nearest threshold. Otherwise the sum of the result's numbers."""
    tied: Bools

    def __getitem__(self, rows: Ints | slice) -> "Reading":
        return Reading(self.readable[rows], self.label[rows], self.region[rows], self.level[rows], self.tied[rows])


def read_without_decision(results: Results) -> Reading:
    numbers, marks = results.numbers, results.cells.copy()
    if results.texts:
        marks[results.is_text] = text_hashes(results.texts)[marks[results.is_text]]
    real = results.kinds <= Kind.COMPLEX
    with np.errstate(all="ignore"):
        # A float that is whole, rounded or not finite was chosen, not computed: its plateau has edges worth finding.
        size = np.abs(numbers)
        chosen = ((np.rint(numbers * 1e6) / 1e6 == numbers) & (size < 1e6)) | ((numbers % 1 == 0) & (size < 1e12))
        marks[real & ~chosen & np.isfinite(numbers)] = -2
        marks[real & np.isnan(numbers)] = -3
        level = per_row(np.add, np.where(np.isfinite(numbers), numbers, 0.0), results.sizes)
    places = np.arange(len(marks)) - np.repeat(results.starts, results.sizes)
    label = per_row(np.add, scramble(scramble(marks) + places), results.sizes)
    label = label + text_hashes(results.layouts)[results.layout_ids]
    return Reading(results.statuses == int(Status.RETURNED), label, label, level, np.zeros(len(label), bool))
