"""The whole ledger as plain words, which any version of Redis takes back."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

_WRITERS: dict[bytes, tuple[str, ...]] = {
    b"string": ("SET",),
    b"hash": ("HSET",),
    b"set": ("SADD",),
    b"list": ("RPUSH",),
    b"zset": ("ZADD",),
    b"stream": ("XADD", "*"),
}
_WORDS_AT_ONCE = 10_000


class Key(NamedTuple):
    name: bytes
    kind: bytes
    words: list[bytes]

    def commands(self) -> Iterator[tuple[bytes | str, ...]]:
        """Raises ValueError if it is no key of a ledger."""
        if not self.name.startswith(b"reproof:") or self.kind not in _WRITERS:
            raise ValueError(f"{self.name[:80]!r} is no key of a ledger")
        command, *first = _WRITERS[self.kind]
        words = iter(self.words)
        while some := list(islice(words, _WORDS_AT_ONCE)):
            yield command, self.name, *first, *some
