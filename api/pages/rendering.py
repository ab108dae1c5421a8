"""Templates and assets. Every value is escaped, except what a report's own template gave."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fastapi import Request, Response
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from reproof.api.pages import words
from reproof.api.pages.cookies import csrf_token, theme_of
from reproof.core import pages as reports
from reproof.core.digests import digest_bytes
from reproof.core.text import counted

ROOT = "/ui"
_HERE = Path(__file__).parent


@dataclass(frozen=True)
class Asset:
    url: str
    """It changes with the content, so a browser may keep that for good."""
    media_type: str
    content: bytes


def _asset(name: str, media_type: str, before: str = "") -> tuple[str, Asset]:
    content = before.encode() + (_HERE / "assets" / name).read_bytes()
    return name, Asset(f"{ROOT}/assets/{digest_bytes(content)[:12]}/{name}", media_type, content)


ASSETS = dict(
    [
        _asset("pages.css", "text/css", reports.render(Path(reports.__file__).with_name("page.css.tmpl"))),
        _asset("pages.js", "text/javascript"),
        _asset("icon.svg", "image/svg+xml"),
    ]
)

_TEMPLATES = Environment(
    loader=FileSystemLoader(_HERE / "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.globals.update(root=ROOT, assets=ASSETS, words=words, counted=counted)


def attachment(name: str, text: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(text.encode(errors="backslashreplace"), 200, headers, "application/octet-stream")


def address_of(request: Request) -> str:
    """Where the same page can be had again. Empty for the answer to a form."""
    return request.url.path + f"?{request.url.query}" * bool(request.url.query) if request.method == "GET" else ""


def page(request: Request, template: str, status: int = 200, /, **values: Any) -> Response:
    """A template also gets `visit`, which is None before sign-in, `csrf`, `theme` and `here`."""
    given = {
        "visit": request.scope.get("reproof.visit"),
        "csrf": csrf_token(request),
        "theme": theme_of(request),
        "here": address_of(request),
    }
    text = _TEMPLATES.get_template(f"{template}.html.tmpl").render(given | values)
    return Response(text.encode(errors="backslashreplace"), status, media_type="text/html")
