"""Dropping the torn end of Redis's append-only file. It was never synced, so it was never acknowledged.

Redis's own `aof-load-truncated` is not safe for this. When the tear is inside a command of a transaction, Redis 8.8
cuts off that command alone. The transaction stays open in the file, and a later start applies its first half.
"""

import re
from pathlib import Path

_HEADER = re.compile(rb"[*$]([0-9]{1,19})\r\n")
_TORN_HEADER = re.compile(rb"([*$][0-9]*\r?)?")


def drop_torn_tail(path: Path) -> None:
    """What is dropped is kept beside the file. Damage of any other kind is left for Redis to report."""
    content = path.read_bytes()
    # After a power cut a file can be longer than what was written to it, and the rest reads as zeros.
    length = _whole_length(content.rstrip(b"\0"))
    if length is not None and length < len(content):
        path.with_name("torn-tail").write_bytes(content[length:])
        with path.open("r+b") as file:
            file.truncate(length)


def _whole_length(content: bytes) -> int | None:
    """Where the last whole command or transaction ends, or None if this is not the start of a list of commands."""
    whole = position = words_left = 0
    in_transaction = alone = False
    while header := _HEADER.match(content, position):
        size, position = int(header[1]), header.end()
        if header[0].startswith(b"*") != (words_left == 0):
            return None
        if words_left == 0:
            words_left, alone = size, size == 1
            continue
        end = position + size
        if end + 2 > len(content):
            return whole
        if content[end : end + 2] != b"\r\n":
            return None
        if alone and content[position:end] in (b"MULTI", b"EXEC"):
            in_transaction = content[position:end] == b"MULTI"
        position, words_left = end + 2, words_left - 1
        if words_left == 0 and not in_transaction:
            whole = position
    return whole if _TORN_HEADER.fullmatch(content, position) else None
