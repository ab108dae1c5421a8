from itertools import accumulate

from hypothesis import given
from hypothesis import strategies as st

from reproof.cluster.redis_tails import drop_torn_tail


def command(*words):
    return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(word), word) for word in words)


MULTI, EXEC = command(b"MULTI"), command(b"EXEC")
values = st.binary(max_size=12) | st.sampled_from([b"EXEC", b"MULTI", b"\r\n" + MULTI, b"\r\n" + EXEC, bytes(9)])
commands = values.map(lambda value: command(b"SET", b"key", value))
writes = commands | st.lists(commands, min_size=1, max_size=3).map(lambda inside: MULTI + b"".join(inside) + EXEC)


@given(writes=st.lists(writes, min_size=1, max_size=4), zeros=st.integers(0, 5), data=st.data())
def test_wherever_the_file_is_torn_exactly_the_whole_writes_remain(tmp_path, writes, zeros, data):
    content = b"".join(writes)
    tear = data.draw(st.integers(0, len(content)))
    (path := tmp_path / "file.aof").write_bytes(content[:tear] + bytes(zeros))
    drop_torn_tail(path)
    assert path.read_bytes() == content[: max(end for end in accumulate(map(len, writes), initial=0) if end <= tear)]


@given(st.lists(writes | st.binary(max_size=4) | st.sampled_from([MULTI, b"*0\r\n", b"$" + b"9" * 5000 + b"\r\n"])))
def test_of_any_file_nothing_is_lost_and_nothing_is_dropped_twice(tmp_path, parts):
    (path := tmp_path / "file.aof").write_bytes(content := b"".join(parts))
    (tail := tmp_path / "torn-tail").write_bytes(b"")
    for _ in range(2):
        drop_torn_tail(path)
        assert path.read_bytes() + tail.read_bytes() == content
