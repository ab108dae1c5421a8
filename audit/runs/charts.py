"""The plots of a report. They are drawn from the result alone."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from reproof.audit.runs.results import Configuration, Drift, Lead, Shift, SubgroupGap
from reproof.core.plots import COLOURS, INK, plot
from reproof.core.text import elided

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_ROWS = 12
_WIDTH = 7.5


def _short(text: str) -> str:
    return elided(text, 48)


def _rows(figure: "Figure", names: Sequence[str], label: str) -> Any:
    axes = figure.add_subplot(ylim=(len(names) - 0.5, -0.5))
    axes.set_yticks(range(len(names)), list(map(_short, names)), fontsize=9)
    axes.set_xlabel(_short(label))
    axes.locator_params(axis="x", nbins=5)
    axes.grid(axis="x")
    return axes


def _size(rows: int) -> tuple[float, float]:
    return _WIDTH, 0.9 + 0.3 * rows


def means(configurations: Sequence[Configuration], metric: str, caption: str) -> str:
    def draw(figure: "Figure") -> None:
        axes = _rows(figure, [each.name for each in configurations], metric)
        for at, each in enumerate(configurations):
            axes.plot(each.scores, [at] * len(each.scores), "|", color=INK, alpha=0.6, markersize=11)
            if each.low is not None:
                axes.plot((each.low, each.high), (at, at), color=COLOURS[0], linewidth=2)
            axes.plot(each.mean, at, "o", color=COLOURS[0])

    return plot(draw, caption, _size(len(configurations)))


def leads(tested: Sequence[Lead], metric: str, caption: str) -> str:
    def draw(figure: "Figure") -> None:
        axes = _rows(
            figure, [each.dataset or f"{each.winner} over {each.rival}" for each in tested], f"lead in {metric}"
        )
        axes.axvline(0, color=INK, linewidth=1)
        for at, each in enumerate(tested):
            colour, mark = (COLOURS[2], "o") if each.survives else (COLOURS[1], "s")
            axes.plot((each.low, each.lead, each.high), [at] * 3, f"{mark}-", markevery=[1], color=colour)

    return plot(draw, caption, _size(len(tested)))


def drift(found: Drift, bounded: bool, caption: str) -> str:
    def draw(figure: "Figure") -> None:
        axes, (seconds, offsets) = figure.add_subplot(), zip(*found.points, strict=True)
        start, span = min(seconds), max(seconds) - min(seconds)
        unit, length = ("days", 86400) if span > 200_000 else ("hours", 3600) if span > 7200 else ("minutes", 60)
        axes.axhline(0, color=INK, linewidth=1)
        axes.plot(
            [(each - start) / length for each in seconds],
            [100 * each for each in offsets],
            "o",
            markersize=4,
            alpha=0.7,
        )
        since = f"{datetime.fromtimestamp(start, UTC):%Y-%m-%d %H:%M}" if 0 < start < 1e10 else "the first run"
        axes.set_xlabel(f"{unit} since {since}")
        axes.set_ylabel("points from the mean" if bounded else "% from the mean")
        axes.grid()

    return plot(draw, caption, (_WIDTH, 2.8))


def subgroups(gap: SubgroupGap, metric: str, caption: str) -> str:
    ordered = sorted(gap.means.items(), key=lambda pair: -pair[1])
    shown = ordered if len(ordered) <= MOST_ROWS else ordered[: MOST_ROWS // 2] + ordered[-MOST_ROWS // 2 :]

    def draw(figure: "Figure") -> None:
        _rows(figure, [name for name, _ in shown], metric).plot([mean for _, mean in shown], range(len(shown)), "o")

    return plot(draw, caption, _size(len(shown)))


def shifts(columns: Sequence[Shift], threshold: float, caption: str) -> str:
    def draw(figure: "Figure") -> None:
        axes = _rows(figure, [each.column for each in columns], "distance between train and test")
        axes.barh(range(len(columns)), [each.distance for each in columns], 0.6)
        axes.axvline(threshold, color=INK, linewidth=1, dashes=(4, 2))

    return plot(draw, caption, _size(len(columns)))
