"""From the trials to every number that a comparison states."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from statistics import fmean
from typing import Any

import numpy as np
from scipy import stats

from reproof.core.arrays import Floats
from reproof.core.text import counted, listed
from reproof.search.comparisons.results import LEVEL, Cell, ComparisonResult, Contest, Curve, Pair, Standing
from reproof.search.comparisons.significance import holm, rate_interval, sign_test
from reproof.search.comparisons.survival import Sample, gehan, mean_curve, median_of
from reproof.search.comparisons.trials import Trial
from reproof.search.coordinator import Ending
from reproof.search.verdicts import Verdict


@dataclass(frozen=True)
class _Group:
    trials: list[Trial]

    @cached_property
    def ran(self) -> list[Trial]:
        """One that met no valid input, or whose strategy raised, is `incomplete` too, but it ran, and it missed.

        To leave out those that raised would leave only the trials that found their witness before that.
        """
        return [trial for trial in self.trials if trial.ended_by or trial.raised]

    @cached_property
    def sample(self) -> Sample:
        return Sample(np.array([_time(trial) for trial in self.ran]), np.array([trial.found for trial in self.ran]))

    @cached_property
    def found(self) -> int:
        return sum(trial.found for trial in self.ran)

    @cached_property
    def mean(self) -> tuple[float, float]:
        """Rounded, so that equal means are a tie."""
        mean, error = self.sample.restricted_mean(self.trials[0].budget)
        return float(f"{mean:.12g}"), error

    def figures(self, times: Floats, left: Floats) -> dict[str, Any]:
        """What a cell and a standing have in common, given the curve."""
        low, high = rate_interval(self.found, len(self.ran))
        curve = Curve(evaluations=times.tolist(), found=(1 - left).tolist(), followed_to=int(self.sample.times.max()))
        return {
            "found": self.found,
            "cut_short": sum(not trial.found and _time(trial) < trial.budget for trial in self.ran),
            "rate": self.found / len(self.ran),
            "rate_low": low,
            "rate_high": high,
            "median": median_of(times, left),
            "curve": curve,
        }


_Table = Mapping[str, Mapping[str, _Group]]
"""By contract and strategy."""


def analyse(trials: Sequence[Trial]) -> ComparisonResult:
    """Contracts and strategies keep the order in which the trials first name them."""
    table = _grouped(trials)
    strategies = tuple(dict.fromkeys(trial.strategy for trial in trials))
    ran = {name: {s: row[s] for s in strategies if s in row and row[s].ran} for name, row in table.items()}
    # A strategy that never ran would otherwise leave nothing to compare the others on.
    runners = [strategy for strategy in strategies if any(strategy in row for row in ran.values())]
    common = {name: row for name, row in ran.items() if row and len(row) == len(runners)}
    ranks = {
        name: dict(zip(row, stats.rankdata([group.mean[0] for group in row.values()]).tolist(), strict=True))
        for name, row in common.items()
        if len(row) > 1 and any(group.found for group in row.values())
    }
    cells = [
        _cell(row[strategy], ranks.get(name, {}).get(strategy))
        for name, row in table.items()
        for strategy in strategies
        if strategy in row
    ]
    standings = sorted(
        (_standing(strategy, common, ranks) for strategy in runners if common),
        key=lambda standing: (standing.mean_rank or 0, -standing.rate),
    )
    pairs = _pairs(ran)
    return ComparisonResult(
        contracts=tuple(table),
        strategies=strategies,
        trials=len(trials),
        incomplete=sum(cell.not_run + cell.raised for cell in cells),
        ranked=tuple(ranks),
        standings=tuple(standings),
        contests=_contests([standing.strategy for standing in standings], ranks, pairs) if len(ranks) > 1 else (),
        cells=tuple(cells),
        pairs=pairs,
        notes=tuple(_notes(cells, ran, common)),
    )


def _grouped(trials: Sequence[Trial]) -> _Table:
    table: dict[str, dict[str, _Group]] = {}
    budgets, seen = dict[str, int](), set[tuple[str, str, int]]()
    for trial in trials:
        if budgets.setdefault(trial.contract, trial.budget) != trial.budget:
            raise ValueError(f"the trials of {trial.contract!r} have unequal budgets, so they cannot be compared")
        if (key := (trial.contract, trial.strategy, trial.trial)) in seen:
            raise ValueError(f"trial {trial.trial} of {trial.strategy!r} on {trial.contract!r} is given twice")
        seen.add(key)
        table.setdefault(trial.contract, {}).setdefault(trial.strategy, _Group([])).trials.append(trial)
    return table


def _time(trial: Trial) -> int:
    if trial.found:
        assert trial.first_witness_at
        return trial.first_witness_at
    # Only the time limit hides what a trial would have found. One that ended in any other way has missed for good.
    return trial.evaluations if trial.ended_by == Ending.SECONDS else trial.budget


def _cell(group: _Group, rank: float | None) -> Cell:
    first, ran = group.trials[0], group.ran
    known: dict[str, Any] = {
        "contract": first.contract,
        "strategy": first.strategy,
        "budget": first.budget,
        "trials": len(ran),
        "not_run": len(group.trials) - len(ran),
        "raised": sum(trial.raised for trial in ran),
        "cause": next((trial.cause for trial in group.trials if not trial.ended_by), None),
    }
    if not ran:
        return Cell(**known)
    sample, evaluations = group.sample, sum(trial.evaluations for trial in ran)
    last = sample.times.max()
    return Cell(
        **known,
        **group.figures(*sample.curve),
        unstable=sum(trial.verdict == Verdict.UNSTABLE for trial in ran),
        breaks=sum(trial.verdict == Verdict.BREAK for trial in ran),
        restricted_mean=group.mean[0],
        standard_error=group.mean[1] if group.found and len(ran) > 1 else None,
        extrapolated=bool(last < first.budget and not sample.found[sample.times == last].all()),
        rank=rank,
        seconds=fmean(trial.seconds for trial in ran),
        invalid_share=2 * sum(trial.invalid for trial in ran) / evaluations if evaluations else None,
    )


def _standing(strategy: str, common: _Table, ranks: Mapping[str, Mapping[str, float]]) -> Standing:
    pooled = _Group([trial for row in common.values() for trial in row[strategy].ran])
    mean_rank = fmean(row[strategy] for row in ranks.values()) if ranks else None
    figures = pooled.figures(*mean_curve([row[strategy].sample for row in common.values()]))
    return Standing(strategy=strategy, trials=len(pooled.ran), mean_rank=mean_rank, **figures)


def _adjusted(tests: list[dict[str, Any]], first_leads: list[bool]) -> Iterator[dict[str, Any]]:
    for test, leads, p in zip(tests, first_leads, holm([test["p"] for test in tests]), strict=True):
        yield test | {"adjusted_p": p, "better": test["first" if leads else "second"] if p <= LEVEL else None}


def _pairs(ran: _Table) -> tuple[Pair, ...]:
    tests: list[dict[str, Any]] = []
    for name, row in ran.items():
        for (first, a), (second, b) in combinations(row.items(), 2):
            if a.found or b.found:
                sooner, p = gehan(a.sample, b.sample)
                effects = {"sooner": sooner, "saved": b.mean[0] - a.mean[0]}
                tests.append({"contract": name, "first": first, "second": second, "p": p, **effects})
    return tuple(Pair(**test) for test in _adjusted(tests, [test["sooner"] > 0.5 for test in tests]))


def _contests(order: list[str], ranks: Mapping[str, Mapping[str, float]], pairs: Sequence[Pair]) -> tuple[Contest, ...]:
    sooner = {(pair.contract, pair.first, pair.second): pair.sooner for pair in pairs}
    sooner |= {(pair.contract, pair.second, pair.first): 1 - pair.sooner for pair in pairs}
    beat = Counter(
        (pair.first, pair.second) if pair.saved > 0 else (pair.second, pair.first)
        for pair in pairs
        if pair.contract in ranks and pair.saved and pair.better == (pair.first if pair.saved > 0 else pair.second)
    )
    tests: list[dict[str, Any]] = []
    for first, second in combinations(order, 2):
        wins = sum(row[first] < row[second] for row in ranks.values())
        losses = sum(row[first] > row[second] for row in ranks.values())
        tests.append(
            {
                "first": first,
                "second": second,
                "wins": wins,
                "losses": losses,
                "ties": len(ranks) - wins - losses,
                "significant_wins": beat[first, second],
                "significant_losses": beat[second, first],
                "sooner": fmean(sooner.get((name, first, second), 0.5) for name in ranks),
                "p": sign_test(wins, losses),
            }
        )
    return tuple(Contest(**test) for test in _adjusted(tests, [test["wins"] > test["losses"] for test in tests]))


def _notes(cells: list[Cell], ran: _Table, common: _Table) -> Iterator[str]:
    if failed := [cell for cell in cells if cell.not_run]:
        first = failed[0]
        yield (
            f"In no statistic: {counted(sum(cell.not_run for cell in failed), 'trial')} that could not run. "
            f"The first was {first.strategy} on {first.contract}: {first.cause or 'no cause was recorded'}"
        )
    if raised := [cell for cell in cells if cell.raised]:
        first = raised[0]
        yield (
            f"Counted as misses: {counted(sum(cell.raised for cell in raised), 'trial')} in which the strategy failed. "
            f"The first was {first.strategy} on {first.contract}: {first.cause}"
        )
    if partial := [name for name, row in ran.items() if row and name not in common]:
        yield f"Not in the overall figures, since some strategy has no trial there: {listed(partial)}."
    if unsolved := [name for name, row in common.items() if not any(group.found for group in row.values())]:
        yield f"No strategy found a witness, so these are in the rates and not in the ranks: {listed(unsolved)}."
    if unstable := [cell.contract for cell in cells if cell.unstable]:
        yield f"An unstable outcome counts as a miss. There were such on: {listed(unstable)}."
    if short := [cell for cell in cells if cell.cut_short]:
        yield (
            f"{counted(sum(cell.cut_short for cell in short), 'trial')} of {listed([c.strategy for c in short])} "
            "met the time limit without a witness. Rates count them as misses; curves, means and tests use them only "
            "as far as they looked."
        )
    if extrapolated := [cell.strategy for cell in cells if cell.extrapolated and cell.rank]:
        yield (
            f"On some ranked contracts no trial of {listed(extrapolated)} reached the end of the budget. The ranks "
            "take those to have found nothing later, which may be unfair to them: raise the time limit."
        )
