"""The whole ledger as plain words, which any version of Redis takes back."""

import re
from collections.abc import Iterable, Iterator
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


def campaigns_in(keys: Iterable[Key]) -> dict[str, list[bytes]]:
    """The words of each campaign's records, specs, checkpoints and results, by its id."""
    return {
        found[1].decode(): key.words for key in keys if (found := re.fullmatch(rb"reproof:campaign:(\w+)", key.name))
    }


def memos_in(keys: Iterable[Key]) -> dict[str, dict[str, bytes]]:
    """By project, and then by the key that `finish` was given."""
    return {
        found[1].decode(): dict(zip(map(bytes.decode, key.words[::2]), key.words[1::2], strict=True))
        for key in keys
        if (found := re.fullmatch(rb"reproof:project:([^:]+):memos", key.name))
    }
