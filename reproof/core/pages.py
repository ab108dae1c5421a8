"""Self-contained HTML pages: one file, with no script and nothing to fetch.

A page's template lies beside the module that renders it, is named `*.html.tmpl` so that it is packaged, and begins with
`{% extends "page.html.tmpl" %}`. It fills the blocks `title` and `body`. All style is in `page.css.tmpl`, since the
server shows the same bodies under a policy that forbids any other.
"""

from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup


@cache
def _environment(folder: Path) -> Environment:
    loader = FileSystemLoader([folder, Path(__file__).parent])
    return Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)


def render(template: Path, /, **values: Any) -> str:
    """Every value is escaped, except what `plots.plot` gave."""
    return _environment(template.parent).get_template(template.name).render(values)


def parts(page: str) -> tuple[Markup, Markup]:
    """The heading and the rest of a page that `render` gave, for the server's pages to show within their own."""
    before, _, rest = page.partition("<main>")[2].rpartition("</main>")[0].partition("<h1>")
    heading, _, after = rest.partition("</h1>")
    return Markup(heading), Markup(before + after)
