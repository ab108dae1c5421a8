"""Read a run's files within fixed bounds of memory and time, whatever they hold."""

import io
import time
from collections.abc import Iterator
from typing import IO, Any

from reproof.core.text import encoding_of, printable
from reproof.papers.causes import Category, Cause, Whose

BLOCK = 1 << 18
MAX_LINE = 8 << 20
MAX_READ = 16 << 20


class Unmeasured(Exception):
    """No value can be taken from the evidence."""

    def __init__(self, category: Category, message: str, whose: Whose = "unknown") -> None:
        super().__init__(message)
        self.cause = Cause(category=category, whose=whose, message=printable(message[:2000], one_line=True)[:10_000])

    @classmethod
    def of(cls, cause: Cause) -> "Unmeasured":
        return cls(cause.category, cause.message, cause.whose)


class Allowance:
    """Seconds of this thread's processor time, so that a busy machine changes no result."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._end = seconds, time.thread_time() + seconds

    def check(self) -> None:
        if time.thread_time() > self._end:
            fix = "simplify the pattern, or have the run write the value to a small file"
            raise Unmeasured("timed_out", f"reading took more than {self._seconds:g} s; {fix}", "plan")


class Guarded(io.BufferedIOBase):
    """A file of which no single read is large, since archives and arrays state their own lengths."""

    def __init__(self, file: IO[bytes], allowance: Allowance) -> None:
        self._file, self.allowance = file, allowance

    def read(self, size: int | None = -1) -> bytes:
        self.allowance.check()
        data = self._file.read(MAX_READ + 1 if size is None or not 0 <= size <= MAX_READ else size)
        if len(data) > MAX_READ:
            fix = "have the run write JSON Lines, CSV or a smaller file"
            raise Unmeasured(
                "unreadable_output", f"more than {MAX_READ >> 20} MiB would be held at once; {fix}", "plan"
            )
        return data

    def read1(self, size: int = -1) -> bytes:
        return self.read(BLOCK if size < 0 else size)

    def seek(self, offset: int, whence: int = 0) -> int:
        # The system's own refusal would pass for an outage of the store.
        if whence == 0 and not 0 <= offset < 1 << 43:
            raise ValueError("it points outside itself")
        return self._file.seek(offset, whence)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True


def _text(file: Any) -> IO[str]:
    """A carriage return ends a line too, as it does in a progress bar."""
    encoding = encoding_of(file.read(2))
    file.seek(0)
    return io.TextIOWrapper(file, encoding=encoding, errors="replace")


def _line(text: IO[str]) -> str:
    if len(line := text.readline(MAX_LINE + 1)) > MAX_LINE:
        raise Unmeasured("unreadable_output", f"a line is longer than {MAX_LINE >> 20} MiB")
    return line


def lines(file: Guarded) -> Iterator[str]:
    text = _text(file)
    while line := _line(text):
        yield line


def blocks(file: Guarded) -> Iterator[bytes]:
    """Whole lines, many at a time, as UTF-8."""
    text = _text(file)
    while block := text.read(BLOCK):
        yield (block + _line(text)).encode()
