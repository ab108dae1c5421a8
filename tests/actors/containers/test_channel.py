"""Both ends of the channel, over a pair of sockets."""

import socket
import struct
from contextlib import contextmanager, suppress
from io import BytesIO

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reproof.actors.containers.inside.channel import CHUNK_BYTES, Channel, in_thread


@contextmanager
def channels():
    """The two ends, and the notes that have arrived at either."""
    sockets, notes = socket.socketpair(), []
    ends = [Channel(each.makefile("rb"), each.sendall) for each in sockets]

    def listen(end):
        with suppress(EOFError, OSError):
            while True:
                notes.append(end.next_note())

    threads = [in_thread(listen, end) for end in ends]
    try:
        yield *ends, notes
    finally:
        for each, thread in zip(sockets, threads, strict=True):
            each.shutdown(socket.SHUT_RDWR)
            thread.join()
            each.close()


@settings(max_examples=20)
@given(
    st.lists(
        st.lists(st.sampled_from([0, 1, 1000, CHUNK_BYTES, CHUNK_BYTES + 1, 20 * CHUNK_BYTES]), max_size=4), max_size=3
    )
)
def test_each_stream_arrives_whole_in_whatever_order_they_are_read(sizes):
    def write(stream, pieces):
        with stream.writer() as file:
            for piece in pieces:
                file.write(piece)
                file.flush()

    contents = [[bytes([at + number]) * size for at, size in enumerate(each)] for number, each in enumerate(sizes)]
    with channels() as (here, there, _):
        readers = [there.open(number).reader() for number in range(len(sizes))]
        for number, pieces in enumerate(contents):
            in_thread(write, here.open(number), pieces)
        assert [reader.read() for reader in readers[::-1]] == [b"".join(pieces) for pieces in contents[::-1]]


def test_a_stream_that_nobody_reads_holds_up_its_sender_and_nothing_else():
    def flood(stream):
        with suppress(BrokenPipeError):
            while True:
                sent.append(stream.send(bytes(CHUNK_BYTES)))

    with channels() as (here, there, notes):
        there.open(0)
        other, sent = there.open(1), []
        flooding = in_thread(flood, stream := here.open(0))
        flooding.join(0.1)
        here.note(stop=0)
        here.open(1).send(b"after")
        assert other.receive() == b"after" and notes == [{"stop": 0}]
        assert flooding.is_alive() and sum(sent) <= 4 << 20
        stream.close()
        flooding.join()


@pytest.mark.parametrize(
    "received",
    [struct.pack("<BII", 1, 0, 1 << 31), struct.pack("<BII", 9, 0, 0), struct.pack("<BIIB", 1, 0, 1, 0) * 17],
)
def test_an_end_that_sends_too_much_or_nonsense_is_refused(received):
    channel = Channel(BytesIO(received), print)
    channel.open(0)
    with pytest.raises(ValueError):
        channel.next_note()


CONTENTS = st.binary(max_size=8) | st.sampled_from([b"1", b"null", b"[[1, 2]]", b"[" * 100_000, b'{"a": 1}'])


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 1), CONTENTS), max_size=4), st.binary(max_size=12))
def test_any_frames_give_notes_or_are_refused(frames, rest):
    received = b"".join(struct.pack("<BII", kind, number, len(data)) + data for kind, number, data in frames)
    channel = Channel(BytesIO(received + rest), print)
    channel.open(0)
    with pytest.raises((ValueError, EOFError)):
        while True:
            assert channel.next_note() == {"a": 1}
