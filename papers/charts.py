"""Plots of reported against measured."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

from reproof.core.plots import COLOURS, INK, plot
from reproof.core.text import elided
from reproof.papers.claims import Claim
from reproof.papers.printed import read_printed
from reproof.papers.results import ClaimResult, Value

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MARKS = {"agrees": (COLOURS[2], "o"), "unsure": (COLOURS[4], "s"), "differs": (COLOURS[7], "X")}
_MOST_POINTS = 2000


def _marks(axes: Any, points: Sequence[tuple[float, float, Value]], **style: Any) -> None:
    """Shape tells what colour does. Of very many points, those that agree are the ones left out."""
    points = sorted(points, key=lambda point: point[2].agreement == "agrees")[:_MOST_POINTS]
    for agreement, (colour, marker) in _MARKS.items():
        if own := [(x, y) for x, y, value in points if value.agreement == agreement]:
            label = f"measured, {agreement}"
            axes.plot(*zip(*own, strict=True), marker, color=colour, label=label, zorder=3, **style)


def _short(text: str) -> str:
    return elided(text, 44)


def scalars(results: Sequence[ClaimResult], caption: str) -> Markup:
    """Claims have different units, so each is drawn as its distance from the reported value."""

    def draw(figure: "Figure") -> None:
        axes, points = figure.subplots(), []
        bands: list[tuple[int, float | None, float | None]] = []
        for row, result in enumerate(results):
            value = result.values[0]
            paper = value.reported_number or 1

            def gap(number: float, paper: float = paper) -> float:
                return max(-1e9, min(1e9, 100 * (number - paper) / abs(paper)))

            singles = [gap(each) for each in value.values[:100]] if len(value.values) > 1 else []
            axes.plot(singles, [row] * len(singles), "|", color=INK, alpha=0.6, label="single runs" if singles else "")
            points.append((gap(value.measured), float(row), value))
            if value.accepted:
                low, high = (None if end is None else gap(end) for end in value.accepted)
                bands.append((row, low, high))
        _marks(axes, points)
        axes.axvline(0, color=INK, linewidth=0.8, label="reported")
        reach = 1.15 * max(*map(abs, axes.get_xlim()), 0.5)
        for number, low, high in bands:
            low, high = -reach if low is None else max(low, -reach), reach if high is None else min(high, reach)
            axes.barh(number, high - low, 0.55, low, color=COLOURS[0], alpha=0.2, label="accepted")
        axes.set(xlim=(-reach, reach), ylim=(len(results) - 0.4, -0.6), xlabel="Difference from the reported value (%)")
        axes.set_yticks(range(len(results)), [_short(result.id) for result in results])
        _legend(figure, axes)

    return plot(draw, caption, (6.4, 1.4 + 0.3 * len(results)))


def many(claim: Claim, result: ClaimResult, caption: str) -> Markup:
    """A curve along its x; a table as measured against reported."""

    def draw(figure: "Figure") -> None:
        axes, values = figure.subplots(), result.values
        reported = [each.reported_number or 0 for each in values]
        if claim.kind == "curve":
            xs = [read_printed(x).value for x in claim.x] or [float(number) for number in range(1, len(values) + 1)]
            axes.plot(*zip(*sorted(zip(xs, reported, strict=True)), strict=True), color=INK, label="reported")
            axes.set(xlabel=_short(claim.x_label or ("x" if claim.x else "Point")), ylabel=_short(claim.unit or ""))
        else:
            xs = reported
            axes.plot([min(xs), max(xs)], [min(xs), max(xs)], color=INK, linewidth=0.8, label="equal to reported")
            axes.set(xlabel="Reported", ylabel="Measured")
        _marks(axes, [(x, each.measured, each) for x, each in zip(xs, values, strict=True)], markersize=5)
        axes.grid()
        _legend(figure, axes)

    return plot(draw, caption, (6.4, 3.4))


def _legend(figure: "Figure", axes: Any) -> None:
    handles, labels = axes.get_legend_handles_labels()
    once = dict(zip(labels, handles, strict=True))
    figure.legend(list(once.values()), list(once), loc="outside upper right", ncols=3, fontsize="small")
