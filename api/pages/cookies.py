"""The session's cookie, and the proof that a form was sent from one of these pages."""

import hmac
from urllib.parse import urlsplit

from fastapi import Request, Response
from starlette.datastructures import FormData

from reproof.api.problems import Refused

SESSION_SECONDS = 12 * 3600
THEME, THEMES = "reproof-theme", ("system", "light", "dark")


def _name(request: Request) -> str:
    """Cookies know no ports, so two servers on one machine would sign each other's visitors out."""
    port = request.headers.get("host", "").rpartition(":")[2]
    return f"reproof-{port}" if port.isascii() and port.isdigit() else "reproof"


def session_of(request: Request) -> str:
    """Before sign-in it is a random text that the ledger does not know, and that the sign-in form is bound to."""
    return request.cookies.get(_name(request), "")


def keep_session(request: Request, response: Response, session: str, path: str) -> None:
    # Behind a proxy the server sees plain HTTP, but the browser's `Origin` says what the browser sees.
    secure = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")
    age = SESSION_SECONDS if session else 0
    response.set_cookie(_name(request), session, age, path=path, secure=secure, httponly=True, samesite="lax")


def theme_of(request: Request) -> str:
    return theme if (theme := request.cookies.get(THEME, "")) in THEMES else THEMES[0]


def token_for(session: str) -> str:
    return hmac.new(session.encode(errors="replace"), b"form", "sha256").hexdigest()


def csrf_token(request: Request) -> str:
    return token_for(session_of(request))


def require_own_origin(request: Request) -> None:
    """A page on another port of this host is of the same site, and can even set this one's cookies."""
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
    if site != "same-origin" if site else origin and urlsplit(origin).netloc != request.headers.get("host"):
        raise Refused(403, "forbidden", "this form was sent from another site, so nothing was done")


def require_csrf_token(request: Request, form: FormData) -> None:
    sent = str(form.get("csrf", "")).encode(errors="replace")
    if not (session_of(request) and hmac.compare_digest(sent, csrf_token(request).encode())):
        detail = "this form belongs to another sign-in, so nothing was done; go back, reload it and send it again"
        raise Refused(403, "forbidden", detail)
