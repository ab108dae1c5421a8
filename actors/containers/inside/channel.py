"""Notes and several streams over one pair of pipes. Both ends use this file.

A stream's sender may be only so far ahead of its reader. So the thread that receives never has to wait, a child that
does not read cannot hold up the order to end it, and neither end can make the other keep more than a little.
"""

import io
import json
import socket
import struct
import threading
from collections import deque
from contextlib import suppress
from typing import IO, Any, Callable, Deque, Dict, Optional

Note = Dict[str, Any]

CHUNK_BYTES = 1 << 18
_WINDOW = 16
_HEADER = struct.Struct("<BII")
_NOTE, _DATA, _END, _CREDIT = range(4)


class Channel:
    def __init__(self, source: IO[bytes], write: Callable[[bytes], object]) -> None:
        self._source, self._write = source, write
        self._writing = threading.Lock()
        self.streams: Dict[int, Stream] = {}

    def send(self, kind: int, number: int, data: bytes = b"") -> None:
        with self._writing:
            self._write(_HEADER.pack(kind, number, len(data)) + data)

    def note(self, **note: Any) -> None:
        self.send(_NOTE, 0, json.dumps(note).encode())

    def open(self, number: int) -> "Stream":
        """Each end opens a stream for itself. What arrives for one that is not open is dropped."""
        stream = self.streams[number] = Stream(self, number)
        return stream

    def next_note(self) -> Note:
        """Deliver data to the streams until a note arrives. Raises EOFError, or ValueError for what is no frame."""
        while True:
            kind, number, size = _HEADER.unpack(self._read(_HEADER.size))
            if kind > _CREDIT or size > CHUNK_BYTES:
                raise ValueError("not a frame")
            data = self._read(size)
            if kind == _NOTE:
                return _note(data)
            stream = self.streams.get(number)
            if stream:
                stream.deliver(kind, data)

    def _read(self, size: int) -> bytes:
        data = self._source.read(size)
        if len(data) < size:
            raise EOFError
        return data


def _note(data: bytes) -> Note:
    with suppress(RecursionError):
        note = json.loads(data.decode())
        if isinstance(note, dict):
            return note
    raise ValueError("not a note")


class Stream:
    """It runs both ways. One thread may receive while another sends."""

    def __init__(self, channel: Channel, number: int) -> None:
        self._channel, self.number = channel, number
        self._changed = threading.Condition()
        self._chunks: Deque[bytes] = deque()
        self._credit, self._taken = _WINDOW, 0
        self._ended = self._refused = False
        self._error: Optional[Exception] = None

    def deliver(self, kind: int, data: bytes) -> None:
        with self._changed:
            if kind == _CREDIT:
                self._credit += _WINDOW // 2
            elif kind == _END:
                self._ended = True
            elif len(self._chunks) == _WINDOW:
                raise ValueError("more was sent than was asked for")
            else:
                self._chunks.append(data)
            self._changed.notify_all()

    def receive(self) -> bytes:
        """The next chunk, which is empty at the end."""
        with self._changed:
            self._changed.wait_for(lambda: self._chunks or self._ended)
            if self._error:
                raise self._error
            if not self._chunks:
                return b""
            chunk = self._chunks.popleft()
        self._taken += 1
        if self._taken % (_WINDOW // 2) == 0:
            self._send(_CREDIT)
        return chunk

    def send(self, data: Any) -> int:
        """Send the first chunk of the data, and return its size."""
        with self._changed:
            self._changed.wait_for(lambda: self._credit or self._refused)
            if self._refused:
                raise self._error or BrokenPipeError()
            self._credit -= 1
        chunk = bytes(data[:CHUNK_BYTES])
        self._send(_DATA, chunk)
        return len(chunk)

    def end(self) -> None:
        self._send(_END)

    def _send(self, kind: int, data: bytes = b"") -> None:
        # The thread that receives meets the same failure, and closes the streams with its cause.
        with suppress(OSError):
            self._channel.send(kind, self.number, data)

    def refuse(self) -> None:
        """Nothing more is read at the other end, so sending fails from now on."""
        with self._changed:
            self._refused = True
            self._changed.notify_all()

    def close(self, error: Optional[Exception] = None) -> None:
        """At this end alone, and at once. Whoever uses the stream then meets its end, or the error."""
        self._channel.streams.pop(self.number, None)
        with self._changed:
            self._chunks.clear()
            self._ended, self._refused, self._error = True, True, error
            self._changed.notify_all()

    def reader(self) -> IO[bytes]:
        return reader(self.receive)

    def writer(self) -> IO[bytes]:
        """Closing it ends the stream."""
        return io.BufferedWriter(_Writer(self), CHUNK_BYTES)


def reader(receive: Callable[[], bytes]) -> IO[bytes]:
    """A file of the chunks that `receive` returns."""
    return io.BufferedReader(_Reader(receive), CHUNK_BYTES)


class _Reader(io.RawIOBase):
    def __init__(self, receive: Callable[[], bytes]) -> None:
        self._receive, self._rest = receive, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        rest = self._rest or memoryview(self._receive())
        size = min(len(buffer), len(rest))
        buffer[:size], self._rest = rest[:size], rest[size:]
        return size


class _Writer(io.RawIOBase):
    def __init__(self, stream: Stream) -> None:
        self._stream = stream

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        return self._stream.send(data)

    def close(self) -> None:
        if not self.closed and self._stream.number in self._stream._channel.streams:
            self._stream.end()
        super().close()


def in_thread(work: Callable[..., object], *arguments: Any) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, name="container", daemon=True)
    thread.start()
    return thread


def splice(stream: Stream, connection: socket.socket) -> None:
    """Carry bytes both ways, until both ways have ended."""

    def outwards() -> None:
        with suppress(OSError):
            for data in iter(lambda: connection.recv(CHUNK_BYTES), b""):
                stream.send(data)
        stream.end()

    with connection:
        sending = in_thread(outwards)
        for data in iter(stream.receive, b""):
            with suppress(OSError):
                connection.sendall(data)
        with suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)
        sending.join()
    stream.close()
