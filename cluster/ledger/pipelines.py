"""`Ledger.submit_as` for an event loop. Calls that arrive together share a round trip, and a sync of Redis's file."""

import asyncio
from typing import Any

from redis.asyncio import ConnectionPool
from redis.exceptions import RedisError

from reproof.cluster.ledger.connection import REPLY_SECONDS, answer_in
from reproof.cluster.ledger.ledger import Ledger, _hashed
from reproof.cluster.ledger.models import Rate, Receipt, Submission
from reproof.cluster.ledger.submissions import worst_case

_Command = tuple[Any, ...]

# When more than this wait, only a part goes at once: Redis then works on one part while the loop answers another.
_SMALLEST_BATCH = 8


class Pipeline:
    """`url` is the ledger's own. Each call is still an atomic step of its own, and takes effect once."""

    def __init__(self, ledger: Ledger, url: str) -> None:
        self._patient = ledger._redis
        pool = ConnectionPool.from_url(url, protocol=2, driver_info=None, socket_timeout=None)
        self._connection: Any = pool.make_connection()  # type: ignore[no-untyped-call]
        self._waiting: list[tuple[_Command, asyncio.Future[Any]]] = []
        self._sending: asyncio.Task[None] | None = None

    async def submit_as(self, secret: str, submission: Submission, *, project: str, rate: Rate | None) -> Receipt:
        patient = self._patient
        arguments = {"submission": submission, "worst": worst_case(submission), "project": project, "rate": rate}
        command = patient.command("write", "submit", arguments | {"token": _hashed(secret)})
        self._waiting.append((command, reply := asyncio.get_running_loop().create_future()))
        if self._sending is None or self._sending.done():
            self._sending = asyncio.create_task(self._send())
        return answer_in(await reply or await asyncio.to_thread(patient.call, command), Receipt)[0]

    async def _send(self) -> None:
        connection = self._connection
        while self._waiting:
            size = max(_SMALLEST_BATCH, len(self._waiting) // 2)
            batch, self._waiting = self._waiting[:size], self._waiting[size:]
            replies = []
            try:
                async with asyncio.timeout(REPLY_SECONDS):
                    await connection.send_packed_command(connection.pack_commands([each for each, _ in batch]))
                    for _ in batch:
                        replies.append(await connection.read_response())
            except (RedisError, OSError):
                await connection.disconnect(nowait=True)  # Other replies may be unread.
            finally:
                for index, (_, reply) in enumerate(batch):
                    if not reply.cancelled():
                        reply.set_result(replies[index] if index < len(replies) else None)
