"""uvicorn, as Reproof runs it."""

import gc
import socket
import threading
from contextlib import AbstractContextManager, nullcontext
from http import HTTPStatus

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from reproof.api.problems import problem
from reproof.core.errors import InputError

MAX_HEAD_BYTES = 65_536
_GRACE_SECONDS = 3


def listening(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise InputError(f"cannot listen on {host}:{port}: {error.strerror}; choose another --port or --host") from None


def answer(app: ASGIApp, listener: socket.socket, stop: threading.Event) -> None:
    """Serve until `stop` is set. Requests that are under way then have a few seconds to finish."""

    class Server(uvicorn.Server):
        def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
            return nullcontext()

        async def on_tick(self, counter: int) -> bool:
            return await super().on_tick(counter) or stop.is_set()

    config = uvicorn.Config(
        app,
        loop="uvloop",
        http=_Protocol,
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )
    # By default the collector runs every few requests, and now and then walks all that was ever imported.
    gc.freeze()
    gc.set_threshold(20_000)
    Server(config).run([listener])


class _Protocol(HttpToolsProtocol):
    """httptools keeps headers of any length, from anyone, and uvicorn's own refusal is plain text."""

    _head_bytes: int | None = 0
    """None while a body is being read."""

    def data_received(self, data: bytes) -> None:
        if self._head_bytes is not None:
            room = MAX_HEAD_BYTES - self._head_bytes
            head, data = data[:room], data[room:]
            self._head_bytes += len(head)
            super().data_received(head)
            if self._head_bytes == MAX_HEAD_BYTES:
                self._refuse(431, "too-large", f"the URL and headers pass {MAX_HEAD_BYTES:,} bytes; shorten them")
        if data and not self.transport.is_closing():
            super().data_received(data)

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        super().on_message_complete()

    def send_400_response(self, msg: str) -> None:
        self._refuse(400, "malformed", "this is not a valid HTTP/1.1 request")

    def _refuse(self, status: int, word: str, detail: str) -> None:
        if not self.transport.is_closing():
            response = problem(status, word, detail, {"Connection": "close"})
            lines = [f"HTTP/1.1 {status} {HTTPStatus(status).phrase}".encode(), *map(b": ".join, response.raw_headers)]
            self.transport.write(b"\r\n".join([*lines, b"", bytes(response.body)]))
            self.transport.close()
