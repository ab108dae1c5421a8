"""Requests to one server, sent again while it is away or busy, and the only place that knows the token."""

import os
import random
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar

import httpx
from pydantic import BaseModel, ValidationError

from reproof.api.models import Problem
from reproof.api.refusals import ServiceError, Unavailable, error_of
from reproof.core.addresses import refuse_plain_http
from reproof.core.blobs import chunks
from reproof.core.errors import InputError
from reproof.core.scratch import whole_file

T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)

CONNECT_SECONDS = 5
SILENCE_SECONDS = 120
_BUSY = (429, 502, 503, 504)
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)


def _server(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text.strip())
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or url.userinfo or url.query or url.fragment:
        raise InputError("REPROOF_URL: give the server's address alone, such as http://127.0.0.1:8000")
    return url


def _origin(url: httpx.URL) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port


class Transport:
    def __init__(self, url: str | None, token: str | None, patience: float, notice: Callable[[str], None]) -> None:
        usual = os.environ.get("REPROOF_URL", "")
        self.url = _server(url or usual)
        refuse_plain_http("REPROOF_URL", self.url.scheme, self.url.host, "the token and your source")
        if token is None and usual and _origin(_server(usual)) != _origin(self.url):
            raise InputError(f"REPROOF_TOKEN belongs to the server at REPROOF_URL; pass a token for {self.url}")
        token = (os.environ.get("REPROOF_TOKEN", "") if token is None else token).strip()
        if not re.fullmatch("[ -~]+", token):
            raise InputError(f"REPROOF_TOKEN: set it to a token for {self.url}, which its administrator gives out")
        self.patience, self._notice = patience, notice
        self._http = httpx.Client(
            base_url=self.url,
            headers={"Authorization": f"Bearer {token}"},
            timeout=httpx.Timeout(SILENCE_SECONDS, connect=CONNECT_SECONDS),
            follow_redirects=False,
            # A proxy that the machine's variables name could read the token of a plain HTTP request.
            trust_env=self.url.scheme == "https",
        )

    def close(self) -> None:
        self._http.close()

    def call(self, reply: type[M], method: str, path: str, **options: Any) -> M:
        return self.exchange(lambda response: self.parse(reply, response.read()), method, path, **options)

    def parse(self, reply: type[M], content: bytes) -> M:
        try:
            return reply.model_validate_json(content)
        except ValidationError:
            raise Unavailable(f"{self.url} does not answer as this version of Reproof does; check the URL") from None

    def exchange(
        self, read: Callable[[httpx.Response], T], method: str, path: str, *, repeatable: bool = True, **options: Any
    ) -> T:
        """What `read` makes of the answer. A call that is not `repeatable` is sent again only if it did nothing."""
        retries = self.retries(repeatable)
        while True:
            with retries.attempt(), self.open(method, path, **options) as response:
                return read(response)

    def download(self, path: str, target: Path, query: Mapping[str, Any]) -> Path:
        """The target appears whole, or not at all."""

        def save(response: httpx.Response) -> Path:
            with whole_file(target) as draft, draft.open("wb") as file:
                file.writelines(response.iter_bytes())
            return target

        return self.exchange(save, "GET", path, query=query)

    def retries(self, repeatable: bool = True) -> "Retries":
        return Retries(self, repeatable, self._notice)

    @contextmanager
    def open(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        body: BaseModel | Path | None = None,
        form: Mapping[str, BaseModel | Path] | None = None,
    ) -> Iterator[httpx.Response]:
        """One try. Use it within an attempt of `retries`."""
        query = {name: value for name, value in (query or {}).items() if value is not None}
        headers = dict(headers or {})
        with ExitStack() as stack:
            parts = {
                name: (part.name, stack.enter_context(part.open("rb")))
                if isinstance(part, Path)
                else (None, part.model_dump_json())
                for name, part in (form or {}).items()
            }
            content: Iterator[bytes] | str | None = None
            if isinstance(body, BaseModel):
                content, headers["Content-Type"] = body.model_dump_json(exclude_none=True), "application/json"
            elif body:
                file = stack.enter_context(body.open("rb"))
                size = os.fstat(file.fileno()).st_size
                content = chunks(file)
                headers |= {"Content-Type": "application/octet-stream", "Content-Length": str(size)}
            request = self._http.build_request(
                method, f"/v1/{path}", params=query, headers=headers, content=content, files=parts or None
            )
            with closing(self._http.send(request, stream=True)) as response:
                if not response.is_success:
                    error = self._error(response)
                    raise _Busy(error, response) if response.status_code in _BUSY else error
                yield response

    def _error(self, response: httpx.Response) -> ServiceError:
        try:
            return error_of(Problem.model_validate_json(response.read()))
        except ValidationError:
            fix = "redirects are not followed, so give the final URL" if response.is_redirect else "check the URL"
            return Unavailable(f"{self.url} answered {response.status_code} {response.reason_phrase}; {fix}")


class _Busy(Exception):
    def __init__(self, error: ServiceError, response: httpx.Response) -> None:
        self.error, self.harmless = error, response.status_code == 429
        wait = re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", response.headers.get("Retry-After", ""))
        self.seconds = float(wait[0]) if wait else 0.0


class Retries:
    """The attempts at one call. Patience counts from the first failure."""

    def __init__(self, transport: Transport, repeatable: bool, notice: Callable[[str], None]) -> None:
        self._transport, self._repeatable, self._notice = transport, repeatable, notice
        self.reset()

    def reset(self) -> None:
        self._since: float | None = None
        self._pause, self._told = 0.05, False

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Swallow a failure that may pass, and wait."""
        try:
            yield
        except _Busy as busy:
            self._wait(busy.error, busy.harmless, busy.seconds)
        except httpx.RequestError as failure:
            error = Unavailable(f"{self._transport.url} cannot be reached: {str(failure) or type(failure).__name__}")
            if "CERTIFICATE_VERIFY_FAILED" in str(failure):
                raise error from None
            self._wait(error, isinstance(failure, _NEVER_SENT), 0)

    def _wait(self, error: ServiceError, harmless: bool, asked: float) -> None:
        if not (self._repeatable or harmless):
            raise Unavailable(f"{error}; it may have taken effect, so look before you repeat it", error.problem)
        now, patience = time.monotonic(), self._transport.patience
        self._since = self._since or now
        # Clients that were turned away together should not come back together.
        pause = asked + self._pause * random.uniform(0.5, 1)
        if (waited := now + pause - self._since) > patience:
            raise error from None
        if waited > 1 and not self._told:
            self._notice(f"{error}. Trying again for up to {patience:g} seconds.")
            self._told = True
        self._pause = min(2 * self._pause, 2)
        time.sleep(pause)
