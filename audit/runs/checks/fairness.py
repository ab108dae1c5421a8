"""Whether a comparison had enough seeds and equal budgets, and whether its winner's lead survives."""

from collections.abc import Iterator

import numpy as np

from reproof.audit.runs.checks.protocol import Case, Flaw, NotApplicable, NotCheckable, share
from reproof.audit.runs.groups import Flags, Groups, distinct, joined
from reproof.audit.runs.scales import resolution
from reproof.audit.runs.standings import MOST_SEEDS, Standings
from reproof.core.text import counted, listed

_ABLATION = 4
"""Up to so many configurations are a comparison that someone designed, and no search."""


def _of(case: Case, configurations: np.ndarray) -> Flags:
    """The scored runs of these."""
    chosen = np.zeros(len(case.runs.configurations), bool)
    chosen[configurations] = True
    return np.asarray(chosen[case.runs.configurations.codes] & case.runs.scored)


def is_summary(case: Case) -> bool:
    """Each row is a mean and a deviation over runs whose number is not given."""
    meanings = case.runs.meanings
    folds = any(metric.series for metric in meanings.metrics.values())
    return case.runs.spread is not None and not folds and not meanings.one("seed", "seed_count", "fold")


def few_seeds(case: Case) -> Iterator[Flaw]:
    runs, standings, least = case.runs, case.standings, case.runs.thresholds.seeds
    if is_summary(case):
        runs.meanings.ask(
            runs.column, "Rows give a mean and a deviation, but not over how many seeds.", "--column seed_count=NAME"
        )
        raise NotCheckable("the rows summarise an unknown number of runs")
    seeded = runs.present("seed").any() or runs.meanings.one("seed_count")
    if not (short := (standings.seeds > 0) & (standings.seeds < least)).any():
        if not seeded:
            raise NotCheckable("no seed is recorded, so repeats may share one")
        return
    counts, noun = standings.seeds[short], "seed" if seeded or runs.keys("fold") is not None else "run"
    each = ("only " if counts.min() == counts.max() else "at most ") + counted(int(counts.max()), noun)
    total = counted(int(np.count_nonzero(standings.seeds)), "configuration")
    decisive = short & (standings.contends | (standings.sign == 0))
    names = listed(map(runs.described, map(int, np.flatnonzero(decisive if decisive.any() else short))), len(counts), 2)
    message = f"{len(counts):,} of {total} {'has' if len(counts) == 1 else 'have'} {each}, of the {least} needed"
    message += f" ({names})." if len(runs.configurations) > 1 else "."
    if (column := runs.meanings.one("seed")) and (values := len(runs.table.values(column).drop_nulls())) < least:
        message += f" {column} takes only {counted(values, 'value')} in the whole table."
    yield Flaw("serious" if decisive.any() else "warning", message, _of(case, short))


def _require_whole(case: Case) -> None:
    """What is compared must be told apart, and must have ended."""
    runs, standings, codes = case.runs, case.standings, case.runs.configurations.codes
    if 4 * standings.repeats >= len(runs) and runs.keys("seed") is not None and "setting" not in runs.meanings.settled:
        slots = joined(len(runs), runs.alike.codes, runs.keys("seed"))[known := runs.scored & ~case.explained]
        if 4 * (hidden := distinct(joined(len(slots), slots, runs.score[known])) - distinct(slots)) >= len(runs):
            text = f"{hidden:,} runs have the configuration and the seed of another, but another score."
            options = "--column setting=NAME for what tells them apart, or --column setting= if they are repeats"
            runs.meanings.ask(runs.meanings.all("seed")[0], text, options)
            raise NotCheckable("runs that seem to be repeats may be different configurations")
    if standings.unscored.any() and (awaited := runs.statuses.awaited & standings.unscored[codes]).any():
        raise NotCheckable(f"no run of {runs.described(codes[awaited.argmax()])} has finished")


def lead_within_noise(case: Case) -> Iterator[Flaw]:
    runs, standings = case.runs, case.standings
    _require_whole(case)
    if (runs.comparisons.total(standings.seeds > 0) < 2).all():
        raise NotApplicable("no two configurations are compared")
    if not runs.sign.any():
        raise NotCheckable(f"the direction of {runs.column} is not known")
    winner, rival, close, doubtful = standings.winner, standings.rival, standings.close, standings.doubtful
    if doubtful.any() and case.explained.any():
        doubtful = doubtful & Standings(runs, case.unexplained).doubtful
        if not doubtful.any():
            raise NotCheckable("the lead depends on runs that other findings put in doubt")
    if not doubtful.any():
        if standings.untested.any():
            raise NotCheckable("a winner or its rival has only one seed")
        # Scores of two digits can be equal by rounding.
        if (fixed := standings.decided & (standings.error[rival] == 0)).any() and resolution(runs.score) < 0.005:
            whose = runs.described(winner[fixed.argmax()])
            raise NotCheckable(f"no seed changes the score of {whose} or its rival's, so seeds may not be in use")
        return
    at = int(doubtful.argmax())
    a, b, needed = winner[at], rival[at], standings.needed[at]
    message = f"{runs.described(a)} leads {runs.label(b)} by {standings.lead[b]:.2g} in {runs.column}"
    fix = "Report a tie, or test on more data."
    if close[at]:
        message += f", while its own standard deviation is {standings.spread[a]:.2g}."
        fix = "Run both with several seeds, or report a tie."
    else:
        unit = "folds" if standings.paired[b] else "seeds"
        message += f", which the variance across {unit} can explain (p = {standings.p[b]:.2g})."
        if needed <= MOST_SEEDS:
            message += f" About {needed:.0f} seeds each would decide it."
            fix = "Run the seeds in the queue, all of them before looking again, or report a tie."
        elif not standings.paired[b]:
            message += f" Deciding it would take more than {MOST_SEEDS} seeds each."
    if (compared := int((rival >= 0).sum())) > 1:
        message = f"The lead is in doubt on {doubtful.sum():,} of {compared:,} data sets. First: {message}"
    # A tie within a search over one model's settings, or on a few of many data sets, is to be expected.
    matters = standings.across_models | (runs.meanings.one("model") is None) | (runs.comparisons.sizes <= _ABLATION)
    serious = 2 * int((doubtful & matters).sum()) >= compared
    yield Flaw(
        "serious" if serious else "warning", message, _of(case, np.append(winner[doubtful], rival[doubtful])), fix=fix
    )


def unequal_budgets(case: Case) -> Iterator[Flaw]:
    runs = case.runs
    columns = runs.meanings.all("budget") or runs.meanings.all("step")
    if not columns:
        raise NotCheckable("no column holds a training budget")
    for column in columns:
        if runs.table.keys(column) is not None and (flaws := list(_unequal(case, column))):
            yield from flaws
            return  # Epochs and steps would say the same twice.


def _unequal(case: Case, column: str) -> Iterator[Flaw]:
    runs, standings, groups, ratio = (
        case.runs,
        case.standings,
        case.runs.configurations,
        case.runs.thresholds.budget_ratio,
    )
    budgets = runs.table.numbers(column)
    budgets = np.where(runs.scored & (budgets > 0), budgets, np.nan)
    least, most = groups.least(budgets), groups.most(budgets)

    # Where most runs of a configuration agree, the others are astray. Where none do, they stopped early.
    usual = np.full(len(groups), np.nan)
    for end in (least, most):
        usual = np.where(2 * groups.total(budgets == end[groups.codes]) > groups.total(~np.isnan(budgets)), end, usual)
    astray = np.fmax(budgets / usual[groups.codes], usual[groups.codes] / budgets) > ratio
    if runs.meanings.roles[column][0] == "step" and (most > least).sum() > (most == least).sum():
        return
    if astray.any():
        first = int(astray.argmax())
        example = f"{runs.name(first)} has {budgets[first]:g}, and they have {usual[groups.codes[first]]:g}"
        case.explained |= astray
        message = f"In {share(astray)}, {column} differs from that of the configuration's other seeds: {example}."
        yield Flaw("warning", message, astray, rerun="replace")

    least, most = (np.where(np.isnan(usual), end, usual) for end in (least, most))
    leader, across = standings.leader, standings.across_models[runs.comparisons.codes]
    # Within one model, a budget that is searched over is a setting like any other.
    rivals = standings.contends & (leader >= 0) & (across | (column not in runs.settings))
    if not runs.sign.any() and (models := runs.keys("model")) is not None and column not in runs.settings:
        leader = Groups(runs.comparisons.codes, runs.comparisons.first).best(most)[runs.comparisons.codes]
        rivals = models[groups.first] != models[groups.first[leader]]
    favoured, hindered = rivals & (least[leader] > ratio * most), rivals & (least > ratio * most[leader])
    if (uneven := favoured if favoured.any() else hindered).any():
        b = int(uneven.argmax())
        a = leader[b]
        message = f"{column} is {most[a]:g} for {runs.described(a)}, and {most[b]:g} for {runs.label(b)}"
        if runs.sign.any():
            message += ": the winner had more." if favoured.any() else ": the winner had less."
        both = np.append(np.flatnonzero(uneven), leader[uneven])
        yield Flaw("serious" if favoured.any() else "warning", message.removesuffix(".") + ".", _of(case, both))
