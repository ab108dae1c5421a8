"""An investigation as one HTML page."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Literal

from matplotlib.figure import Figure

from reproof.core.pages import render
from reproof.core.plots import COLOURS, INK, plot
from reproof.core.protocols import SIDES
from reproof.core.text import printable
from reproof.search.wording import case_lines
from reproof.workflows.investigation import wording
from reproof.workflows.investigation.results import Investigation, Point, Surroundings

_MAX_LABELS = 12
# Matplotlib's arithmetic on an axis overflows near the largest float.
_LARGEST = 1e300


def _draw(found: Surroundings, points: Sequence[Point], origin: float, figure: Figure) -> None:
    axes = figure.add_subplot()
    points = [point for point in points if abs(point.x) < _LARGEST]
    xs = [point.x - origin for point in points]
    values = [[getattr(point, side) for point in points] for side in SIDES]
    if any(isinstance(value, str) for side in values for value in side):
        labels = list(dict.fromkeys(str(value) for side in values for value in side if value is not None))[:_MAX_LABELS]
        values = [[labels.index(str(value)) if str(value) in labels else None for value in side] for side in values]
        axes.set_yticks(range(len(labels)), [printable(label[:20], one_line=True) for label in labels])
    for side, own, colour, marker in zip(SIDES, values, COLOURS, "ox", strict=False):
        ys = [math.nan if value is None or abs(value) > _LARGEST else value for value in own]
        axes.plot(xs, ys, color=colour, marker=marker, markersize=3.5, fillstyle="none", linewidth=0.8, label=side)
    if found.has_threshold:
        axes.axhline(0, color=INK, dashes=(4, 2), linewidth=1, label="threshold")
    if abs(found.at) < _LARGEST:
        axes.axvline(found.at - origin, color=INK, dashes=(1, 2), linewidth=1, label="witness")
    if changed := [x for x, point in zip(xs, points, strict=True) if point.changed]:
        rug = axes.get_xaxis_transform()
        axes.plot(changed, [0.025] * len(changed), "|", color=COLOURS[7], transform=rug, label="outcome differs")
    axes.set_xlabel(printable(found.input[:60] + (f" minus {origin!r}" if origin else ""), one_line=True))
    axes.set_ylabel(printable(found.measure[:40], one_line=True))
    axes.locator_params(axis="x", nbins=6)
    axes.grid()
    figure.legend(loc="outside upper center", ncols=5, fontsize="small", columnspacing=1, handlelength=1.6)


def page(result: Investigation, part: Literal["whole", "plots", "causes"] = "whole") -> str:
    """The other parts are for a page that shows the witness already."""
    found, plots = result.surroundings, []
    for caption, points in (("Near the witness", found.near), ("Across the whole range", found.wide)):
        if points and part != "causes":
            # Neighbouring floats would all get one label.
            origin = found.at if points[-1].x - points[0].x < 1e-3 * abs(found.at) else 0.0
            description = f"{caption}: both environments along {found.input}"
            plots.append((caption, plot(partial(_draw, found, points, origin), description, (5.0, 3.4))))
    template, witness = Path(__file__).with_name("investigation.html.tmpl"), list(case_lines(result.witness))
    return render(template, result=result, words=wording, plots=plots, witness=witness, part=part)
