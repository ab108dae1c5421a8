"""From measured values to a claim's status.

A value *agrees* if the plan's check accepts its statistic. A miss *differs* only if chance cannot explain it; otherwise
it is *unsure*. So few runs never refute a paper by accident, and more runs settle the matter.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from reproof.core.text import counted
from reproof.papers.checks import Curve, Interval, PredictionInterval, Table
from reproof.papers.claims import Claim, Conclusion
from reproof.papers.measurements import Sample
from reproof.papers.printed import read_printed
from reproof.papers.results import Status, Value
from reproof.papers.samples import LEVEL, STATISTICS, Noise, reach, student

Standing = Literal["holds", "seems_to_hold", "seems_to_fail", "fails"]
_FIRST_WORST: tuple[Standing, ...] = ("fails", "seems_to_fail", "seems_to_hold", "holds")


@dataclass(frozen=True)
class Estimate:
    """One of our statistics, and how far below and above it the chance in our own runs reaches."""

    value: float
    below: float = 0
    above: float = 0


def noise_of(claim: Claim) -> Noise:
    runs, spread = claim.reported_runs, claim.reported_spread
    if spread is None or not (size := abs(read_printed(spread.value).value)):
        return Noise(claim.noisy or (spread is None and (runs or 1) > 1), runs)
    if spread.kind in ("sd", "unknown"):
        return Noise(True, runs, deviation=size)
    error = size / student(0.95, runs - 1 if runs and runs > 1 else math.inf) if spread.kind == "ci95" else size
    return Noise(True, runs, deviation=error * math.sqrt(runs)) if runs else Noise(True, error=error)


def _ends(interval: Interval) -> tuple[float | None, float | None]:
    low, high = (end if math.isfinite(end) else None for end in (interval.low, interval.high))
    return low, high


def compare(claim: Claim, samples: Sequence[Sample]) -> list[Value]:
    """Raises ValueError if the check cannot be applied to a reported value."""
    check, paper = claim.value_check, noise_of(claim)
    # Among many values, some stray by chance alone (Bonferroni).
    level = 1 - (1 - LEVEL) / len(samples)
    allows_for_chance = isinstance(check, PredictionInterval)
    values = []
    for sample in samples:
        reported = None if sample.reported is None else read_printed(sample.reported)
        measured = STATISTICS[claim.statistic](sample.values)
        accepted = check.accepts(reported, sample.values)
        margins = None if allows_for_chance else reach(sample.values, claim.statistic, paper, level)
        chance = Interval(measured - margins[0], measured + margins[1]) if margins else None
        agreement: Literal["agrees", "differs", "unsure"] = "differs"
        if accepted and measured in accepted:
            agreement = "agrees"
        elif accepted is None or (chance and chance.meets(accepted)):
            agreement = "unsure"
        values.append(
            Value(
                label=sample.label,
                reported=sample.reported,
                reported_number=reported.value if reported else None,
                measured=measured,
                values=sample.values,
                evidence=sample.evidence,
                accepted=_ends(accepted) if accepted else None,
                uncertainty=_ends(chance) if chance else None,
                agreement=agreement,
            )
        )
    return values


def estimates(claim: Claim, samples: Sequence[Sample]) -> list[Estimate]:
    paper, statistic = noise_of(claim), STATISTICS[claim.statistic]
    return [
        Estimate(statistic(each.values), *(reach(each.values, claim.statistic, paper, both=False) or (0, 0)))
        for each in samples
    ]


def standing(conclusion: Conclusion, ours: Sequence[Estimate], rivals: Mapping[str, Estimate]) -> Standing:
    """The worst standing of any value against any bound."""
    found: list[Standing] = []
    for bound, must_exceed in ((conclusion.above, True), (conclusion.below, False)):
        if bound is None:
            continue
        other = rivals[bound] if isinstance(bound, str) else Estimate(bound)
        for each in ours:
            larger, smaller = (each, other) if must_exceed else (other, each)
            if (lead := larger.value - smaller.value) > 0:
                found.append("holds" if lead > math.hypot(larger.below, smaller.above) else "seems_to_hold")
            else:
                found.append("fails" if -lead >= math.hypot(larger.above, smaller.below) else "seems_to_fail")
    return min(found, key=_FIRST_WORST.index)


def status_of(claim: Claim, values: Sequence[Value], conclusion: Standing | None) -> tuple[Status, str | None]:
    """The status, and unless it is `reproduced`, the reason."""
    check = claim.suggested_check
    needed = math.ceil(round((check.share if isinstance(check, Curve | Table) else 1) * len(values), 9)) or 1
    agreeing, unsure = (sum(each.agreement == wanted for each in values) for wanted in ("agrees", "unsure"))
    if len(values) == 1:
        reported = values[0].reported or claim.reported_text
        fact = f"measured {values[0].shown(values[0].measured)} against the reported {reported}"
        fact += "" if agreeing or not values[0].accepted else f", which is not {check.describe()}"
    else:
        fact = f"{agreeing:,} of {len(values):,} values agree, and the check wants {check.describe()}"

    if conclusion == "fails":
        return "not_reproduced", f"{fact}; the conclusion does not hold"
    if agreeing >= needed:
        if conclusion == "seems_to_fail":
            return "inconclusive", f"{fact}; the conclusion seems not to hold, but the runs are too few to tell"
        return "reproduced", None
    if agreeing + unsure >= needed:
        runs = len(values[0].values)
        why = "the check needs more runs" if values[0].accepted is None else "chance could explain that"
        return "inconclusive", f"{fact}; with {counted(runs, 'run')}, {why}. Add seeds"
    if conclusion is None:
        return "not_reproduced", fact
    if conclusion == "holds":
        return "deviates", f"{fact}; the conclusion holds"
    return "inconclusive", f"{fact}; the number is off, but the runs are too few to tell whether the conclusion holds"
