"""Answers that are files. They hold what was submitted, so no browser may run one as a page of this server."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import IO

from reproof.core.blobs import chunks

INERT = {
    "Content-Security-Policy": "sandbox allow-downloads; default-src 'none'; style-src 'unsafe-inline'; img-src data:",
    "X-Content-Type-Options": "nosniff",
}
BYTES = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}


def drained(owner: AbstractContextManager[object], content: IO[bytes]) -> Iterator[bytes]:
    """`owner` is closed once the content has been sent."""
    with owner:
        yield from chunks(content)
