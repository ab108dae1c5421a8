"""Asking a child, within the time and the size that its holder allows."""

from typing import IO, Self, cast

from reproof.actors import runner
from reproof.actors.holders import Child

# JSON takes many times its size once it is parsed.
_HEADER_WEIGHT = 8
# For what the runner does beside loading and calling, on a busy machine. Arbitrary.
_SPARE_SECONDS = 10


class Answer:
    """Entering it sends a request that may take `seconds`, and leaving it stops the clock."""

    def __init__(self, child: Child, request: bytes, seconds: float) -> None:
        self._child = child
        self._request = request
        self._seconds = seconds
        self._left = child.largest_answer

    def __enter__(self) -> Self:
        self._child.allow(self._seconds + _SPARE_SECONDS)
        runner.write_frame(self._child.stdin, self._request)
        return self

    def __exit__(self, *_: object) -> None:
        self._child.allow(float("inf"))

    def frame(self) -> tuple[runner.Header, list[memoryview]]:
        frame = runner.read_frame(cast(IO[bytes], self))
        self._spend((_HEADER_WEIGHT - 1) * runner.PREFIX.unpack_from(frame)[1])
        return runner.unpack_frame(frame)

    def read(self, size: int) -> bytes:
        self._spend(size)
        return self._child.stdout.read(size)

    def _spend(self, size: int) -> None:
        self._left -= size
        if self._left < 0:
            raise ValueError(f"one batch's results may take {self._child.largest_answer / 2**20:.0f} MiB; return less")
