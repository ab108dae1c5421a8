"""Many callers' submissions in one round trip, and so in one sync of Redis's file. Each is still a step of its own."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec
from redis.exceptions import ResponseError

from reproof.cluster.ledger.connection import Connection, _refusal
from reproof.cluster.ledger.ledger import Ledger, _hashed
from reproof.cluster.ledger.models import Rate, Receipt, Submission
from reproof.cluster.ledger.submissions import worst_case
from reproof.core.errors import ReproofError

_RECEIPTS = msgspec.msgpack.Decoder(Receipt)


@dataclass(frozen=True, slots=True)
class Call:
    command: tuple[object, ...]


def submission_call(ledger: Ledger, secret: str, submission: Submission, project: str, rate: Rate | None) -> Call:
    """What `Ledger.submit_as` would send. Raises InputError for a submission that is past a limit."""
    arguments = {"submission": submission, "worst": worst_case(submission), "project": project, "rate": rate}
    return Call(ledger._redis._command("write", "submit", arguments | {"token": _hashed(secret)}))


def submit_together(ledger: Ledger, calls: Sequence[Call]) -> list[Receipt | ReproofError]:
    """Each call's receipt or refusal. Raises `Unavailable`, after which any of them may have happened."""
    redis = ledger._redis
    replies = redis._patiently(lambda: _pipelined(redis, calls), redis._patience)
    return [
        _RECEIPTS.decode(answer) if outcome == b"ok" else _refusal(outcome.decode(), msgspec.msgpack.decode(answer))
        for outcome, answer in replies
    ]


def _pipelined(redis: Connection, calls: Sequence[Call]) -> list[Any]:
    with suppress(ResponseError), redis._borrowed() as connection:
        try:
            connection.send_packed_command(connection.pack_commands([call.command for call in calls]))
            return [connection.read_response() for _ in calls]
        except ResponseError:
            connection.disconnect()  # The other replies are unread.
            raise
    # One by one, the library is loaded if Redis lacks it. A call that has taken effect does not do so again.
    return [redis._call(call.command) for call in calls]
