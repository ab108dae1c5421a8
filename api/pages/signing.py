"""Signing in and out, and the choice between light and dark."""

import re
import secrets

from anyio import to_thread
from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse
from starlette.datastructures import FormData

from reproof.api import bodies
from reproof.api.pages import cookies
from reproof.api.pages.forms import Field, Form
from reproof.api.pages.job_forms import STARTS
from reproof.api.pages.rendering import ROOT, page
from reproof.api.pages.visits import Viewer
from reproof.api.service import service_of
from reproof.cluster.ledger import Unauthenticated

router = APIRouter()

_TOKEN = Field("token", "Token", "password", placeholder="reproof_…", required=True)


def _back_to(address: object) -> Response:
    """Only ever to one of these pages."""
    own = re.fullmatch(rf"{ROOT}/[\w/-][\w./-]*(\?[!-~]*)?", text := str(address), re.ASCII) and "/.." not in text
    return RedirectResponse(text if own else f"{ROOT}/", 303)


def _welcome(request: Request, form: Form, back: object) -> Response:
    session = cookies.session_of(request) or secrets.token_urlsafe(32)
    values = {"form": form, "next": back, "starts": STARTS, "csrf": cookies.token_for(session)}
    response = page(request, "welcome", form.status, **values)
    if not cookies.session_of(request):
        cookies.keep_session(request, response, session, ROOT)
    return response


@router.get("/")
async def home(visit: Viewer) -> Response:
    return visit.go("")


@router.get("/sign-in")
async def welcome(request: Request, next: str = "") -> Response:
    return _welcome(request, Form([_TOKEN]), next)


@router.post("/sign-in")
async def sign_in(request: Request) -> Response:
    cookies.require_own_origin(request)
    sent = await bodies.read_form(request, bodies.SMALL_BYTES, files=0, fields=3)
    cookies.require_csrf_token(request, sent)
    service, form = service_of(request), Form([_TOKEN], sent)

    def replace_session() -> str:
        secret = form.values["token"].strip()
        session = service.ledger.open_session(secret, cookies.SESSION_SECONDS, service.settings.rate)[1]
        service.ledger.close_session(cookies.session_of(request))
        return session

    try:
        session = await to_thread.run_sync(replace_session)
    except Unauthenticated as error:
        form.refuse("token", f"{error}; check that you copied all of it")
        return _welcome(request, form, sent.get("next", ""))
    cookies.keep_session(request, response := _back_to(sent.get("next")), session, ROOT)
    return response


@router.post("/sign-out")
def sign_out(visit: Viewer) -> Response:
    visit.caller.ledger.close_session(cookies.session_of(visit.request))
    cookies.keep_session(visit.request, response := RedirectResponse(f"{ROOT}/sign-in", 303), "", ROOT)
    return response


@router.post("/theme")
async def choose_theme(visit: Viewer) -> Response:
    sent = visit.sent or FormData()
    response = _back_to(sent.get("next"))
    if (theme := sent.get("theme")) in cookies.THEMES:
        response.set_cookie(cookies.THEME, str(theme), 365 * 86_400, path=ROOT, httponly=True)
    return response
