"""Pages of works from OpenAlex, within its limits. This is the only place that knows the key."""

import os
import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any

import httpx
from pydantic import BaseModel, ValidationError

from reproof.core.addresses import refuse_plain_http
from reproof.core.errors import InputError, ReproofError
from reproof.papers.discovery.works import Work

URL_VARIABLE, KEY_VARIABLE = "REPROOF_OPENALEX_URL", "OPENALEX_API_KEY"
FIRST = "*"
PAGE_SIZE = 100
_BETWEEN_REQUESTS = 0.1  # A tenth of the rate that OpenAlex allows.
_TRIES = 6
_LONGEST_WAIT = 120


class Paused(ReproofError):
    """OpenAlex cannot be used now."""

    def __init__(self, cause: str, seconds: float = 0) -> None:
        super().__init__(cause)
        self.seconds = seconds


class BadRequest(InputError):
    pass


class _Meta(BaseModel):
    count: int
    next_cursor: str | None


class _Body(BaseModel):
    meta: _Meta
    results: list[Any]


@dataclass(frozen=True)
class Page:
    works: list[Work]
    unreadable: int
    matching: int
    cursor: str | None
    """Of the next page."""


def _asked_wait(response: httpx.Response) -> float:
    """Retry-After is a number of seconds or a date. Without it, a spent allowance says when it is renewed."""
    headers = response.headers
    text = headers.get("Retry-After", "").strip()
    if not text and _is_spent(headers):
        text = headers.get("X-RateLimit-Reset", "")
    with suppress(ValueError):
        seconds = (
            float(text) if re.fullmatch(r"[0-9.]+", text) else parsedate_to_datetime(text).timestamp() - time.time()
        )
        return min(max(seconds, 0), 86400)
    return 0


def _is_spent(headers: httpx.Headers) -> bool:
    with suppress(KeyError, ValueError):
        return float(headers["X-RateLimit-Remaining"]) < max(1, float(headers.get("X-RateLimit-Credits-Used", 1)))
    return False


class OpenAlex:
    def __init__(self, sleep: Callable[[float], None] = time.sleep) -> None:
        self._sleep, self._wait = sleep, 0.0
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        try:
            url = httpx.URL(os.environ.get(URL_VARIABLE) or "https://api.openalex.org")
        except httpx.InvalidURL:
            url = httpx.URL()
        if url.scheme not in ("http", "https") or not url.host or url.userinfo or url.query:
            raise InputError(f"{URL_VARIABLE}: give an address alone, and put any key in {KEY_VARIABLE}")
        if not re.fullmatch("[!-~]*", self._key):
            raise InputError(f"{KEY_VARIABLE}: it holds a character that no key has; copy the key again")
        if self._key:
            refuse_plain_http(URL_VARIABLE, url.scheme, url.host, "the key")
        self.caller = f"{url} {'with' if self._key else 'without'} a key"
        """Whose allowance is used."""
        # In a header, since URLs end up in logs.
        headers = {"User-Agent": "Reproof", **({"Authorization": f"Bearer {self._key}"} if self._key else {})}
        self._http = httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=url.scheme == "https")

    def close(self) -> None:
        self._http.close()

    def page(self, parameters: Mapping[str, str], cursor: str) -> Page:
        asked = {**parameters, "select": ",".join(Work.model_fields), "per_page": str(PAGE_SIZE), "cursor": cursor}
        try:
            body = _Body.model_validate_json(self._get(asked).content)
        except ValidationError:
            raise Paused("the answer is not one of OpenAlex's pages") from None
        if body.results and body.meta.next_cursor == cursor:
            raise Paused("OpenAlex gives the same page again and again")
        works = []
        for record in body.results:
            with suppress(ValidationError):
                works.append(Work.model_validate(record))
        following = body.meta.next_cursor if body.results else None
        return Page(works, len(body.results) - len(works), body.meta.count, following)

    def _get(self, parameters: Mapping[str, str]) -> httpx.Response:
        cause = "the day's allowance at OpenAlex is spent"
        for attempt in range(_TRIES):
            if self._wait > _LONGEST_WAIT:
                break
            self._sleep(self._wait)
            try:
                response = self._http.get("works", params=parameters)
            except httpx.RequestError as error:
                cause, self._wait = f"OpenAlex cannot be reached: {self._safe(str(error))}", 2**attempt
                continue
            if response.is_success:
                self._wait = max(_BETWEEN_REQUESTS, _asked_wait(response))
                return response
            cause = f"OpenAlex answered {response.status_code}: {self._message(response)}"
            if response.status_code == 400:
                raise BadRequest(f"{cause}; correct the criteria")
            if response.status_code != 429 and response.status_code < 500:
                raise InputError(f"{cause}; check {KEY_VARIABLE}, {URL_VARIABLE} and the criteria's `filters`")
            self._wait = max(2**attempt, _asked_wait(response))
        raise Paused(cause, self._wait if self._wait > _LONGEST_WAIT else 0)

    def _message(self, response: httpx.Response) -> str:
        with suppress(ValueError, KeyError, TypeError):
            return self._safe(str(response.json()["message"]))
        return httpx.codes.get_reason_phrase(response.status_code)

    def _safe(self, text: str) -> str:
        """A refusal may quote the key."""
        return (text.replace(self._key, "***") if self._key else text)[:500]
