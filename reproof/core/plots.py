"""Matplotlib figures as SVG for a page: the same bytes each time, in the page's own ink."""

import io
import re
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

if TYPE_CHECKING:
    from matplotlib.figure import Figure

INK = "#010203"
"""Draw in this colour to get that of the page's text, light or dark."""
COLOURS = ("#2f7ed8", "#e0701a", "#1aa179", "#cc5fa5", "#b39500", "#3db4d6", "#8f6fdc", "#d9484f", "#858c96")
"""They show on a light page and on a dark one."""

_STYLE: dict[Any, Any] = {
    **dict.fromkeys(("text.color", "axes.edgecolor", "axes.labelcolor", "xtick.color", "ytick.color"), INK),
    **dict.fromkeys(("figure.facecolor", "axes.facecolor", "svg.fonttype"), "none"),
    **dict.fromkeys(("axes.spines.top", "axes.spines.right", "legend.frameon", "text.parse_math"), False),
    "axes.prop_cycle": f"cycler(color={list(COLOURS)})",
    "axes.axisbelow": True,
    "font.sans-serif": ["DejaVu Sans"],
    "grid.color": INK,
    "grid.alpha": 0.12,
    "svg.hashsalt": "reproof",
}
# Matplotlib's settings belong to the process, and it opens its fonts again for each thread. Jobs run in many.
_DRAWER = ThreadPoolExecutor(1, "plots")


def plot(
    draw: Callable[["Figure"], object], description: str, size: tuple[float, float] = (5.6, 3.4), *, fit: bool = True
) -> Markup:
    """Call `draw` with an empty figure of `size` inches. `description` is for those who cannot see it.

    Text is never read as mathematics, so a logarithmic axis needs a plain formatter, such as "{x:g}". Fitting the axes
    to their labels doubles the time; without `fit`, `draw` places them.
    """
    drawn = _DRAWER.submit(_drawn, draw, size, fit).result()
    # Angle brackets in text are escaped, so this touches tags alone.
    svg = re.sub("<style.*?</style>", "", drawn.partition("<svg ")[2], count=1)
    svg = re.sub("<[^>]*>", lambda tag: _for_page(tag[0]), svg)
    return Markup('<svg role="img" aria-label="{}" stroke-linejoin="round" ').format(description) + Markup(svg)


def _drawn(draw: Callable[["Figure"], object], size: tuple[float, float], fit: bool) -> str:
    from matplotlib import style
    from matplotlib.figure import Figure

    with style.context(_STYLE, after_reset=True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The browser draws the text, with its own fonts.
        figure, out = Figure(size, layout="constrained" if fit else None), io.StringIO()
        draw(figure)
        figure.savefig(out, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return out.getvalue()


def _for_page(tag: str) -> str:
    """Groups are numbered alike in every figure, and a page may hold an id only once. Nor may it hold inline style."""
    tag = re.sub('style="([^"]*)"', lambda style: re.sub(r"([\w-]+): ([^;]*);?", r'\1="\2"', style[1]), tag)
    return re.sub('^<g id="[^"]*"', "<g", tag).replace(INK, "currentColor")
