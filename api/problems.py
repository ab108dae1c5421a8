"""Every error as application/problem+json."""

import logging
import math
from collections.abc import Callable, Mapping
from dataclasses import asdict
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from reproof.api.models import Amount, Limit, Problem
from reproof.cluster import ledger
from reproof.cluster.faults import Fault, Invalid
from reproof.cluster.settings import TooLarge
from reproof.core.errors import InputError, ReproofError

MEDIA_TYPE = "application/problem+json"
_log = logging.getLogger("reproof")

# The first that fits applies.
_KINDS: list[tuple[type[Exception], int, str]] = [
    (TooLarge, 413, "too-large"),
    (InputError, 422, "invalid"),
    (ledger.Unauthenticated, 401, "unauthenticated"),
    (ledger.OverBudget, 402, "over-budget"),
    (ledger.Forbidden, 403, "forbidden"),
    (ledger.NotFound, 404, "not-found"),
    (ledger.KeyReused, 409, "key-reused"),
    (ledger.Conflict, 409, "conflict"),
    (ledger.RateLimited, 429, "rate-limited"),
]


class Refused(ReproofError):
    """A refusal that only HTTP has."""

    def __init__(self, status: int, word: str, detail: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(detail)
        self.status, self.word, self.headers = status, word, headers


def problem(status: int, word: str, detail: str, headers: Mapping[str, str] | None = None, **more: Any) -> Response:
    body = Problem(type=f"urn:reproof:{word}", title=HTTPStatus(status).phrase, status=status, detail=detail, **more)
    return Response(body.model_dump_json(exclude_unset=True), status, headers, MEDIA_TYPE)


def explain(error: Exception) -> Response:
    match error:
        case RequestValidationError():
            return explain(Invalid(Fault(str(each["loc"][1]), each["msg"]) for each in error.errors()))
        case HTTPException():
            word = HTTPStatus(error.status_code).name.lower().replace("_", "-")
            return problem(error.status_code, word, f"{error.detail}; /openapi.json lists the routes", error.headers)
        case ClientDisconnect():
            return problem(400, "malformed", "the body was cut short; send it again")
        case Refused():
            return problem(error.status, error.word, str(error), error.headers)
    for kind, status, word in _KINDS:
        if isinstance(error, kind):
            return problem(status, word, str(error), _headers(error), **_particulars(error))
    # These texts name the server's own addresses and folders, so they go to its log alone.
    if isinstance(error, ledger.LedgerError | OSError):
        _log.error("%s", error)
        part = "ledger" if isinstance(error, ledger.LedgerError) else "storage"
        detail = f"the server cannot use its {part} now; try again, with the same Idempotency-Key"
        return problem(503, "unavailable", detail, {"Retry-After": "1"})
    return problem(500, "internal", "the server failed; its log says why")


def _headers(error: Exception) -> dict[str, str]:
    if isinstance(error, ledger.RateLimited):
        return {"Retry-After": str(math.ceil(error.retry_after))}
    return {"WWW-Authenticate": "Bearer"} if isinstance(error, ledger.Unauthenticated) else {}


def _particulars(error: Exception) -> dict[str, object]:
    if isinstance(error, ledger.OverBudget):
        return {"needed": Amount.of(error.needed), "available": Limit.of(error.available)}
    return {"errors": list(map(asdict, error.faults))} if isinstance(error, Invalid) else {}


def handle_errors(
    app: FastAPI, answer: Callable[[Request, Exception], Response] = lambda _, error: explain(error)
) -> None:
    async def handle(request: Request, error: Exception) -> Response:
        return answer(request, error)

    for kind in (ReproofError, OSError, RequestValidationError, HTTPException, ClientDisconnect, Exception):
        app.add_exception_handler(kind, handle)
