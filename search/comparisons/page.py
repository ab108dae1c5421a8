"""A comparison as one HTML page."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, NullLocator

from reproof.core.pages import render
from reproof.core.plots import COLOURS, plot
from reproof.search.comparisons import wording
from reproof.search.comparisons.results import Cell, ComparisonResult, Pair, Standing

# Curves often coincide, and colour alone does not serve every reader.
_DASHES = ((), (4, 1.5), (1, 1.5), (5, 1.5, 1, 1.5))
_LONGEST_LABEL = 20


@dataclass(frozen=True)
class _Pen:
    colour: str
    dashes: tuple[float, ...]


def _curves(rows: Sequence[Cell | Standing], budget: int, pens: Mapping[str, _Pen], figure: Figure) -> None:
    axes = figure.add_axes((0.14, 0.17, 0.8, 0.79), xscale="log", xlim=(1, max(budget, 10)), ylim=(-0.03, 1.03))
    for row in rows:
        if curve := row.curve:
            pen, shares = pens[row.strategy], (0.0, *curve.found)
            times = (1, *curve.evaluations, max(curve.followed_to, 1))
            axes.plot(
                times,
                (*shares, shares[-1]),
                drawstyle="steps-post",
                color=pen.colour,
                dashes=pen.dashes,
                marker="|",
                markevery=[len(times) - 1],
                clip_on=False,
            )
    digits = len(str(max(budget, 10)))
    axes.xaxis.set_major_locator(FixedLocator([10**power for power in range(0, digits, 1 + digits // 7)]))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.set_yticks([0, 0.5, 1], ["0%", "50%", "100%"])
    axes.set_xlabel("evaluations")
    axes.set_ylabel("trials with a witness", labelpad=0)
    axes.grid()


def _rates(standings: Sequence[Standing], pens: Mapping[str, _Pen], figure: Figure) -> None:
    axes = figure.add_subplot(xlim=(-0.03, 1.03), ylim=(len(standings) - 0.5, -0.5))
    for at, row in enumerate(standings):
        axes.plot((row.rate_low, row.rate, row.rate_high), [at] * 3, "o-", markevery=[1], c=pens[row.strategy].colour)
    names = [row.strategy for row in standings]
    axes.set_yticks(range(len(names)), [n if len(n) <= _LONGEST_LABEL else f"{n[:_LONGEST_LABEL]}…" for n in names])
    axes.xaxis.set_major_formatter("{x:.0%}")
    axes.set_xlabel("trials with a witness")
    axes.grid(axis="x")


def page(result: ComparisonResult, *, concluded: bool = True) -> str:
    """Without `concluded`, it is for a page that leads with the conclusion already."""
    pens = dict(zip(result.strategies, map(_Pen, cycle(COLOURS), cycle(_DASHES)), strict=False))
    cells: dict[str, dict[str, Cell]] = {name: {} for name in result.contracts}
    pairs: dict[str, list[Pair]] = defaultdict(list)
    for cell in result.cells:
        cells[cell.contract][cell.strategy] = cell
    for pair in result.pairs:
        pairs[pair.contract].append(pair)

    def curves(rows: Sequence[Cell | Standing], budget: int, where: str) -> str | None:
        if not any(row.found for row in rows):
            return None
        description = f"The share of trials with a witness against the evaluations spent, {where}"
        return plot(partial(_curves, rows, budget, pens), description, (4.8, 2.9), fit=False)

    def rates() -> str:
        size = 4.8, max(2.9, 0.7 + 0.25 * len(result.standings))
        return plot(partial(_rates, result.standings, pens), "Each strategy's success rate and its interval", size)

    budgets = {cell.contract: cell.budget for cell in result.cells}
    return render(
        Path(__file__).with_name("comparison.html.tmpl"),
        result=result,
        concluded=concluded,
        words=wording,
        pens=pens,
        cells=cells,
        pairs=pairs,
        budgets=budgets,
        rates=rates() if result.standings else None,
        overall=curves(result.standings, max(budgets.values(), default=0), "over all contracts"),
        curves={name: curves(list(row.values()), budgets[name], f"on {name}") for name, row in cells.items()},
    )
