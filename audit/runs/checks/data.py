"""The train and the test data themselves: rows that are in both, and columns that differ."""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from reproof.audit.runs.checks.leakage import CHANCE
from reproof.audit.runs.checks.protocol import Case, Flaw, NotCheckable
from reproof.audit.runs.groups import Keys, distinct, joined, repeated
from reproof.audit.runs.names import words_of
from reproof.audit.runs.reading.tables import Table, folded
from reproof.audit.runs.results import MOST_LISTED, DataComparison, Shift
from reproof.core.errors import InputError
from reproof.core.text import listed

_MOST_CATEGORIES = 1000


def _columns(case: Case) -> dict[str, tuple[pl.Series, pl.Series]]:
    """The columns that both have, as numbers or as folded text. Row numbers and IDs would hide a copied row."""
    if not case.data:
        raise NotCheckable("no train and test data were given")
    train, test = case.data
    theirs = {words_of(name): name for name in train.frame.columns}
    pairs = {name: theirs[words] for name in test.frame.columns if (words := words_of(name)) in theirs}
    if not pairs:
        raise InputError(f"{train.origin} and {test.origin} have no column in common; give both the same header")

    def cells(table: Table, name: str, numeric: bool) -> pl.Series:
        # Adding zero makes one value of 0.0 and -0.0.
        numbers = pl.Series(table.numbers(name) + 0.0, nan_to_null=True) if numeric else None
        return folded(table.frame[name]).str.replace_all(r"\s+", " ") if numbers is None else numbers

    def is_number(table: Table, name: str) -> bool:
        return table.is_numeric(name) and not (np.isnan(table.numbers(name)) & table.present(name)).any()

    found = {}
    for name, other in pairs.items():
        label = re.fullmatch(r"(.* )?(id|idx|index|uuid)|column \d+|unnamed \d+|split|set", " ".join(words_of(name)))
        if not label or len(pairs) == 1:
            numeric = is_number(train, other) and is_number(test, name)
            found[name] = cells(train, other, numeric), cells(test, name, numeric)
    return found or {name: (folded(train.frame[other]), folded(test.frame[name])) for name, other in pairs.items()}


def overlap(case: Case) -> Iterator[Flaw]:
    columns = _columns(case)
    assert case.data

    def keys(side: int) -> Keys:
        assert case.data
        return joined(len(case.data[side]), *(pair[side].hash().to_numpy() for pair in columns.values()))

    train, test = keys(0), keys(1)
    flags = np.isin(test, train)
    count = int(flags.sum())
    case.compared = DataComparison(
        train_rows=len(train), test_rows=len(test), columns=tuple(columns), overlap=count, shifts=()
    )
    if count:
        message = f"{count:,} of {len(test):,} test rows ({flags.mean():.1%}) are also in the training data."
        # With a few columns of a few values each, independent rows must coincide.
        possible = np.prod([float(pair[0].n_unique()) for pair in columns.values()])
        coarse = 2 * max(pair[0].n_unique() for pair in columns.values()) < distinct(train) or possible < 100
        usual = float(repeated(train).mean())
        if (
            coarse
            and possible < 100 * len(train)
            and flags.mean() <= usual + 3 * np.sqrt(usual * (1 - usual) / len(test))
        ):
            message += (
                f" The columns have few values, and {usual:.1%} of training rows recur too, so chance explains it."
            )
            yield Flaw("note", message, flags, case.data[1])
        else:
            yield Flaw("serious", message, flags, case.data[1])


def shift(case: Case) -> Iterator[Flaw]:
    columns = _columns(case)
    assert case.compared
    tests = [found for name, pair in columns.items() if (found := _distance(name, *pair))]
    if not tests:
        raise NotCheckable("the data have no column of numbers or of categories")
    shifts = [each.model_copy(update={"p": min(1.0, each.p * len(tests))}) for each in tests]
    shifts.sort(key=lambda each: (each.p >= CHANCE, -each.distance, each.column))
    case.compared = case.compared.model_copy(update={"shifts": tuple(shifts[:MOST_LISTED])})
    if moved := [each for each in shifts if each.p < CHANCE and each.distance > case.runs.thresholds.shift]:
        names = listed((f"{each.column} (distance {each.distance:.2f})" for each in moved), len(moved), 3)
        yield Flaw("warning", f"The test data are distributed otherwise than the training data in {names}.")


def _distance(name: str, train: pl.Series, test: pl.Series) -> Shift | None:
    from scipy import stats

    if train.dtype == pl.Float64:
        if min(train.count(), test.count()) < 2:
            return None
        found = stats.ks_2samp(train.drop_nulls().to_numpy(), test.drop_nulls().to_numpy(), method="asymp")
        return Shift(
            column=name, test="kolmogorov_smirnov", distance=found.statistic, p=np.nan_to_num(found.pvalue, nan=1)
        )
    both = pl.concat([train.alias("value"), test.alias("value")]).fill_null("")
    if not 1 < (kinds := both.n_unique()) <= min(_MOST_CATEGORIES, len(both) / 5):
        return None
    codes = both.rank("dense").to_numpy() - 1
    counts = np.array([np.bincount(side, minlength=kinds) for side in np.split(codes, [len(train)])])
    distance = np.abs(counts[0] / len(train) - counts[1] / len(test)).sum() / 2
    # The test holds only where each category is expected about five times, so the rare ones are pooled.
    rare = counts.sum(0) * min(len(train), len(test)) / len(both) < 5
    pooled = np.column_stack([counts[:, ~rare], counts[:, rare].sum(1)]) if rare.any() else counts
    return Shift(column=name, test="chi_squared", distance=distance, p=stats.chi2_contingency(pooled).pvalue)
