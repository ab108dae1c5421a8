"""Running the ledger's steps in Redis, through restarts.

redis-py is imported by the first connection, since it takes longer to import than the rest of the ledger.
"""

import os
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

import msgspec

from reproof.cluster.ledger import errors, suitability
from reproof.cluster.ledger.costs import Allowance, Cost
from reproof.cluster.ledger.library import library
from reproof.core.disks import disk_problem
from reproof.core.errors import InputError, ReproofError

T = TypeVar("T")

_PREFIX = "reproof:"
REPLY_SECONDS = 30
_LONGEST_PAUSE = 0.25
# A blocking read is cut into parts, so that a silent Redis can be told from an idle one.
_BLOCK_SECONDS = 10


class Connection:
    def __init__(self, url: str, patience: float) -> None:
        import redis

        try:
            self._pool = redis.ConnectionPool.from_url(
                url,
                protocol=2,
                driver_info=None,
                max_connections=2**20,
                socket_timeout=REPLY_SECONDS,
                socket_connect_timeout=5,
            )
        except ValueError:  # Its text may quote a part of the password.
            raise InputError("the Redis URL is not valid; use redis://HOST:PORT, rediss://… or unix:///PATH") from None
        self._errors = redis.exceptions
        self._patience = patience
        self._is_local = url.startswith("unix:")
        self._closed = False
        # Redis must remember a call for as long as it can be sent again.
        self._memory_ms = round((patience + 4 * REPLY_SECONDS) * 1000)

    def close(self) -> None:
        """Calls that other threads are making raise `Unavailable` when they next need Redis."""
        self._closed = True
        self._pool.disconnect(inuse_connections=False)

    def read(self, step: str, kind: type[T], /, **arguments: object) -> T:
        return self.exchange("read", step, kind, None, arguments)[0]

    def write(self, step: str, kind: type[T], data: bytes | None = None, /, **arguments: object) -> T:
        return self.exchange("write", step, kind, data, arguments)[0]

    def exchange(
        self, mode: str, step: str, kind: type[T], data: bytes | None, arguments: Mapping[str, object]
    ) -> tuple[T, Any]:
        """Bytes travel beside the msgpack in both directions, since Redis's msgpack has no type for them."""
        command = self.command(mode, step, arguments) + (() if data is None else (data,))
        return answer_in(self.call(command), kind)

    def call(self, command: tuple[object, ...]) -> Any:
        """The reply to a step's command, which is sent until Redis is there and has the library."""
        return self._patiently(lambda: self._call(command), self._patience)

    def ready(self) -> bool:
        try:
            return bool(self._patiently(lambda: self._call(self.command("write", "ping", {})), 0)[0] == b"ok")
        except errors.LedgerError:
            return False

    def check(self) -> None:
        def ask(*command: str) -> Any:
            return self._patiently(lambda: self._send(*command), self._patience)

        info = dict(line.split(":", 1) for line in ask("INFO").decode().splitlines() if ":" in line)
        try:
            words = [word.decode() for word in ask("CONFIG", "GET", *suitability.SETTINGS)]
            settings = dict(zip(words[::2], words[1::2], strict=True))
        except (errors.Unsuitable, self._errors.ResponseError):
            settings = None
        if faults := suitability.faults(info, settings):
            raise errors.Unsuitable("this Redis cannot hold the ledger:" + "".join(f"\n- {fault}" for fault in faults))

    def transact(self, commands: Iterable[tuple[bytes | str, ...]]) -> None:
        """All of them or none. They are not sent again."""

        def send() -> None:
            with self._borrowed() as connection:
                connection.send_packed_command(connection.pack_commands(every := [("MULTI",), *commands, ("EXEC",)]))
                for _ in every:
                    connection.read_response()

        self._patiently(send, 0)

    def last_commands(self) -> list[str]:
        """Of each client that is connected to this database, this one apart."""
        try:
            own, every = (self._patiently(partial(self._send, "CLIENT", word), 0).decode() for word in ("INFO", "LIST"))
        except self._errors.ResponseError as error:
            raise errors.Unsuitable(f"Redis does not list its clients ({error}); allow CLIENT LIST") from None
        me, *clients = (dict(re.findall(r"(\S+?)=(\S*)", line)) for line in (own, *every.splitlines()))
        return [client["cmd"] for client in clients if client["db"] == me["db"] and client["id"] != me["id"]]

    def wait_for_stream(self, key: str, seconds: float) -> bool:
        """Whether the stream has, or comes to have, an entry."""
        deadline = time.monotonic() + seconds

        def look() -> object:
            block_ms = round(_block_seconds(deadline) * 1000)
            return self._send("XREAD", "COUNT", 1, "BLOCK", block_ms, "STREAMS", _PREFIX + key, 0)

        while not self._patiently(look, self._patience):
            if time.monotonic() >= deadline:
                return False
        return True

    def watch(self, channel: str, look: Callable[[], T], enough: Callable[[T], bool], seconds: float) -> T:
        """Look again after each message on the channel, until what is seen is enough or the time is up."""
        deadline = time.monotonic() + seconds

        def listen() -> None:
            with self._borrowed() as connection:
                connection.send_command("SUBSCRIBE", _PREFIX + channel)
                connection.read_response()
                if not enough(look()):  # A change may have come just before the subscription.
                    connection.can_read(timeout=_block_seconds(deadline))
                connection.disconnect()

        while not enough(seen := look()) and time.monotonic() < deadline:
            self._patiently(listen, self._patience)
        return seen

    def command(self, mode: str, step: str, arguments: Mapping[str, object]) -> tuple[object, ...]:
        """It takes effect once, however often it is sent."""
        try:
            packed = _ENCODER.encode(arguments)
        except UnicodeEncodeError:
            raise InputError("some text holds half of a surrogate pair, which is not valid Unicode") from None
        return ("FCALL", f"{library().name}_{mode}", 0, step, os.urandom(12).hex(), self._memory_ms, packed)

    def _call(self, command: tuple[object, ...]) -> Any:
        try:
            return self._send(*command)
        except self._errors.ResponseError as error:
            if "Function not found" not in str(error):
                raise
        self._send("FUNCTION", "LOAD", "REPLACE", library().code)
        return self._send(*command)

    def _send(self, *command: object) -> Any:
        with self._borrowed() as connection:
            connection.send_command(*command)
            return connection.read_response()

    @contextmanager
    def _borrowed(self) -> Iterator[Any]:
        if self._closed:
            raise errors.Unavailable("the ledger was closed")
        connection: Any = self._pool.get_connection()
        try:
            yield connection
        except self._errors.ResponseError:
            raise
        except BaseException:  # Such as Ctrl-C between a command and its reply, which the next caller must not read.
            connection.disconnect()
            raise
        finally:
            if self._closed:
                connection.disconnect()
            self._pool.release(connection)

    def _patiently(self, attempt: Callable[[], T], patience: float) -> T:
        known = self._errors
        deadline, pause = None, 0.005
        while True:
            try:
                return attempt()
            except (known.AuthenticationError, known.NoPermissionError) as error:
                raise errors.Unsuitable(f"Redis refuses this user ({error}); check the URL and its rights") from None
            except known.OutOfMemoryError:
                raise errors.Unavailable("Redis is out of memory; raise its maxmemory") from None
            except (known.ConnectionError, known.TimeoutError, known.ReadOnlyError) as error:
                cause = error
            except known.ResponseError as error:
                if str(error).startswith("unknown command"):
                    raise errors.Unsuitable(
                        "this Redis lacks a command that the ledger needs; use Redis 7.0 or later"
                    ) from None
                if not str(error).startswith(("BUSY ", "MISCONF ")):
                    raise
                cause = error
            deadline = deadline or time.monotonic() + patience
            # A Redis on this machine ends itself when it cannot write, however often it is started again.
            if self._is_local and pause >= _LONGEST_PAUSE and (disk := disk_problem()):
                raise errors.Unavailable(f"Redis cannot write, because {disk.cause}") from None
            if time.monotonic() + pause > deadline:
                raise errors.Unavailable(f"Redis could not be used for {patience:g} seconds: {cause}") from None
            time.sleep(pause)
            pause = min(pause * 1.5, _LONGEST_PAUSE)


def _block_seconds(deadline: float) -> float:
    # Never zero, which to Redis means for ever.
    return min(max(deadline - time.monotonic(), 0.001), _BLOCK_SECONDS)


def _plain(value: Iterable[object]) -> object:
    return dict(value) if isinstance(value, Mapping) else list(value)


_ENCODER = msgspec.msgpack.Encoder(enc_hook=_plain)


def answer_in(reply: list[Any], kind: type[T]) -> tuple[T, Any]:
    """A step's answer and the bytes beside it. Its refusal is raised."""
    outcome, answer, *rest = reply
    if outcome != b"ok":
        raise _refusal(outcome.decode(), msgspec.msgpack.decode(answer))
    return msgspec.msgpack.decode(answer, type=kind), rest[0] if rest else None


def _refusal(name: str, arguments: list[Any]) -> ReproofError:
    if name == "OverBudget":
        project, needed, available = arguments
        return errors.OverBudget(project, Cost(**needed), Allowance(**available))
    kind: type[ReproofError] = InputError if name == "InputError" else getattr(errors, name)
    return kind(*arguments)
