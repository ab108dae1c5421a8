"""A comparison in words and figures, for the terminal and the page."""

from collections.abc import Iterator, Sequence

from reproof.core.text import counted, listed, printable
from reproof.search.comparisons.results import Cell, ComparisonResult, Standing

MISSING = "-"


def percent(share: float | None) -> str:
    """Only none is 0%, and only all is 100%."""
    if share is None:
        return MISSING
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def figure(number: float | None, places: int = 0) -> str:
    return MISSING if number is None else f"{number:z,.{places}f}"


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def interval(row: Cell | Standing) -> str:
    return f"{percent(row.rate_low)} to {percent(row.rate_high)}" if row.trials else MISSING


def mean(cell: Cell) -> str:
    error = f" ± {figure(cell.standard_error)}" * (cell.standard_error is not None)
    return f"{'≤ ' * cell.extrapolated}{figure(cell.restricted_mean)}{error}"


def heading(result: ComparisonResult) -> str:
    strategies = f"{len(result.strategies)} {'strategy' if len(result.strategies) == 1 else 'strategies'}"
    return f"{strategies} on {counted(len(result.contracts), 'contract')}, {counted(result.trials, 'trial')}"


def conclusion(result: ComparisonResult) -> str:
    """No more than the tests bear out."""
    if not result.ranked:
        if not any(cell.trials for cell in result.cells):
            return "No trial ran."
        found = any(cell.found for cell in result.cells)
        return "There is nothing to rank." if found else "No trial found a witness, so there is nothing to rank."
    best, *others = (standing.strategy for standing in result.standings)
    if len(leaders := [s.strategy for s in result.standings if s.mean_rank == result.standings[0].mean_rank]) > 1:
        return f"The first rank is shared by {listed(leaders)}."
    tests = result.contests or [pair for pair in result.pairs if pair.contract in result.ranked]
    beaten = {name for test in tests if test.better == best for name in (test.first, test.second)}
    sooner = [test.better for test in tests if test.better not in (None, best) and best in (test.first, test.second)]
    where = f"over {len(result.ranked)} contracts" if result.contests else f"on {result.ranked[0]}"
    sentences = [f"{best} ranks first {where}."]
    if behind := [name for name in others if name in beaten]:
        sentences.append(f"It is significantly ahead of {listed(behind)}.")
    if level := [name for name in others if name not in beaten and name not in sooner]:
        sentences.append(
            f"Its lead over {listed(level)} is not significant{' across contracts' * bool(result.contests)}."
        )
    if contrary := [name for name in others if name in sooner]:
        measure = "mean rank" if result.contests else "restricted mean"
        sentences.append(f"That goes by the {measure}: head to head, it is significantly behind {listed(contrary)}.")
    return " ".join(sentences)


def _table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    shown = [[printable(text, one_line=True) for text in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*shown, strict=True)]
    for name, *rest in shown:
        yield "  ".join(["", name.ljust(widths[0]), *map(str.rjust, rest, widths[1:])])


def as_text(result: ComparisonResult) -> str:
    lines = [heading(result), printable(conclusion(result), one_line=True)]
    if result.standings:
        rows = [
            (s.strategy, f"{s.found:,} of {s.trials:,}", percent(s.rate), interval(s), figure(s.median), rank)
            for s in result.standings
            for rank in [figure(s.mean_rank, 2)]
        ]
        lines += ["", *_table([("", "found", "rate", "95% interval", "median evaluations", "mean rank"), *rows])]
    if len(result.contracts) > 1:
        found = {(cell.contract, cell.strategy): f"{cell.found}/{cell.trials}" for cell in result.cells if cell.trials}
        grid = [(name, *(found.get((name, s), MISSING) for s in result.strategies)) for name in result.contracts]
        lines += ["", *_table([("found", *result.strategies), *grid])]
    rest = [*result.notes, *(f"{name}: {place}" for name, place in (result.files or {}).items())]
    return "\n".join([*lines, *[""] * bool(rest), *(printable(line, one_line=True) for line in rest)])
