"""Whether a run can be traced, and whether those that are compared had the same data and code."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

from reproof.audit.findings import Severity
from reproof.audit.runs.checks.protocol import Case, Flaw, NotCheckable, share, tally
from reproof.audit.runs.groups import Flags, Groups, Keys, Places, distinct, joined, repeated
from reproof.audit.runs.options import Role
from reproof.audit.runs.reading.tables import folded
from reproof.audit.runs.runs import Runs
from reproof.core.documents import without_passwords
from reproof.core.text import counted, listed

_FLOATING = "^(?:latest|main|master|head|dev|develop|nightly|current|newest)$|[-+.]dirty$"


def missing(role: Role, case: Case) -> Iterator[Flaw]:
    runs, words = case.runs, role.replace("_", " ")
    if not (absent := runs.ended & ~runs.present(role)).any():
        return
    severity: Severity = "serious" if role == "seed" else "warning"
    if (column := runs.meanings.one(role)) and runs.present(role).any():
        rerun = role != "timestamp"
        yield Flaw(severity, f"{column} is empty in {share(absent)}.", absent, rerun="replace" if rerun else None)
        return
    message = f"No {words} is recorded"
    if role == "seed" and runs.meanings.one("seed_count"):
        severity = "warning"
    elif role == "seed" and len(repeats := case.standings.seeds[case.standings.seeds > 1]):
        span = f"{repeats.min():.0f}" + f" to {repeats.max():.0f}" * bool(repeats.max() > repeats.min())
        message += f", although {counted(len(repeats), 'configuration')} ran {span} times{' each' * (len(repeats) > 1)}"
    yield Flaw(severity, f"{message}.", absent, rerun="replace" if role == "seed" else None)


def duplicate_ids(case: Case) -> Iterator[Flaw]:
    runs = case.runs
    if not (column := runs.meanings.one("run_id")):
        raise NotCheckable("no column holds run IDs")
    ids, twice = runs.table.repeats(column)
    if 3 * np.count_nonzero(twice) > len(runs):
        # One run can be scored on several folds or data sets, if that is how most of the table is laid out.
        finer = joined(len(runs), ids, runs.keys("fold"), runs.by_comparison.codes)
        if 2 * distinct(finer) > 3 * distinct(ids):
            twice = twice & repeated(finer)
    if twice.any():
        yield Flaw("serious", f"{share(twice)} share their {column} with another{tally(runs.name, ids, twice)}.", twice)
    if (doubled := runs.meanings.doubled) is not None and doubled.any():
        message = f"{counted(int(doubled.sum()), 'row')} give the same {column} different final scores."
        yield Flaw("serious", message, doubled, case.source)


def _by_model(runs: Runs, flags: Flags) -> str:
    model = runs.meanings.one("model")
    return tally(partial(runs.table.text, model), runs.table.key_of(model), flags) if model else ""


def floating_versions(case: Case) -> Iterator[Flaw]:
    runs, table = case.runs, case.runs.table
    if not (columns := runs.meanings.all("dataset_version", "commit", "version")):
        raise NotCheckable("no column holds a version")
    for column in columns:
        values = table.values(column)
        if len(loose := values.filter(folded(values).str.contains(_FLOATING))):
            flags = table.frame[column].is_in(loose.implode()).fill_null(False).to_numpy()
            whose = _by_model(runs, flags)
            yield Flaw(
                "warning",
                f"{column} is {listed(map(repr, loose.sort()), len(loose), 3)} in {share(flags)}{whose}.",
                flags,
            )


def _short(commits: pl.Series) -> pl.Series:
    return folded(commits).str.replace("^([0-9a-f]{7})[0-9a-f]+$", "${1}")


def _commonest(groups: Groups, keys: Keys, known: Flags) -> Places:
    """For each group, a member with its commonest key. Counting is needed only where the first has no majority."""
    usual = groups.first.copy()
    open_ = 2 * groups.total(known & (keys == keys[usual][groups.codes])) <= groups.total(known)
    if open_.any() and len(places := np.flatnonzero(known & open_[groups.codes])):
        kinds = Groups.of(joined(len(places), groups.codes[places], keys[places]))
        best = Groups(groups.codes[places[kinds.first]], groups.first).best(kinds.sizes)
        usual[best >= 0] = places[kinds.first[best[best >= 0]]]
    return usual


def usual_version(runs: Runs, role: Role) -> tuple[Places, Flags]:
    """For each comparison, a run with its commonest data version or commit; and the runs that have another."""
    [column], comparisons, known = runs.meanings.all(role), runs.by_comparison, runs.present(role) & runs.scored
    if (keys := runs.table.keys_by(column, _short) if role == "commit" else runs.keys(role)) is None:
        return comparisons.first, np.zeros(len(runs), bool)
    usual = _commonest(comparisons, keys, known)
    return usual, known & (keys != keys[usual][comparisons.codes])


def mixed(role: Role, case: Case) -> Iterator[Flaw]:
    runs, words = case.runs, role.replace("_", " ")
    if not (column := runs.meanings.one(role)) or not (known := runs.present(role) & runs.scored).any():
        raise NotCheckable(f"no {words} is recorded")
    usual, odd = usual_version(runs, role)
    if odd.any():
        first = int(odd.argmax())
        places = first, usual[runs.by_comparison.codes[first]]
        theirs, others = (without_passwords(runs.table.text(column, at))[:40] for at in places)
        message = f"In {share(odd)}, {column} differs from that of most runs that they are compared with"
        case.explained |= odd
        severity: Severity = "serious" if role == "dataset_version" else "warning"
        yield Flaw(
            severity, f"{message}: {runs.name(first)} has {theirs!r}, and they have {others!r}.", odd, rerun="replace"
        )
    if (unknown := case.compared_runs & ~known).any():
        raise NotCheckable(f"{counted(int(unknown.sum()), 'compared run')} recorded no {words}")


def failed_with_metrics(case: Case) -> Iterator[Flaw]:
    runs = case.runs
    if not runs.present("status").any():
        raise NotCheckable("no column holds a run's status")
    empty = np.isnan(runs.reported) & (runs.validation is None or np.isnan(runs.validation))
    if (flags := runs.statuses.failed & ~empty).any():
        message = f"{share(flags)} failed, yet carry a score. This audit's statistics leave them out."
        yield Flaw("serious", message, flags, rerun="replace")
    if unknown := runs.statuses.unknown:
        words = listed((repr(word[:40]) for word in unknown), len(unknown), 3)
        raise NotCheckable(f"runs with the status {words} are taken to have finished; write `failed` if they did not")


def missing_results(case: Case) -> Iterator[Flaw]:
    runs = case.runs
    flags = runs.ended & ~runs.scored
    if flags.any() and runs.validation is not None:
        # It is good practice to test only the configurations that validation chose.
        flags &= np.isnan(runs.validation) | (case.standings.seeds > 0)[runs.configurations.codes]
    if flags.any():
        places = np.flatnonzero(flags)
        whose = _by_model(runs, flags) if len(places) > 3 else f" ({', '.join(runs.names(places))})"
        yield Flaw("warning", f"{runs.column} has no value in {share(flags)}{whose}.", flags, rerun="replace")
    if (lost := runs.statuses.failed & np.isnan(runs.reported)).any():
        # A search tries settings that fail. But a contender's mean may be that of its luckier seeds.
        groups, standings = runs.configurations, case.standings
        often = standings.contends & (3 * groups.total(lost) >= groups.sizes)
        if (flags := lost & (often | standings.unscored)[groups.codes]).any():
            message = f"{share(flags)} failed without a score{_by_model(runs, flags)}"
            yield Flaw("warning", f"{message}: a third or more of those that are compared.", flags, rerun="replace")
