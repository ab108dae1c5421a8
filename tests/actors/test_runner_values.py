"""Inputs and results cross the channel exactly, and equal values look alike in every version of a library."""

import collections
import contextlib
import io
import math
import struct
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reproof.actors import runner
from reproof.core.results import Kind, Results, Status
from tests.whole import NEWEST, NEWEST_PACKAGES, OLDEST, OLDEST_PACKAGES

NAN = math.nan
TENTH_32 = struct.unpack("f", struct.pack("f", 0.1))[0]
PLAIN = {
    "[-0.0, float('nan'), float('-inf'), 5e-324]": [-0.0, NAN, -math.inf, 5e-324],
    "[2**63 - 1, -2**63, 2**63, -10**30]": [2**63 - 1, -(2**63), 2**63, -(10**30)],
    "(True, 1, 1.0, None, 'é\\0\\ud800')": [True, 1, 1.0, None, "é\0\\ud800"],
    "[Decimal('0.1'), Decimal('1e30'), Decimal('sNaN'), Decimal('-Inf')]": [Fraction(1, 10), 10**30, NAN, -math.inf],
    "[Fraction(-1, 3), complex(-0.0, float('inf'))]": [Fraction(-1, 3), complex(-0.0, math.inf)],
    "[dt.datetime(2020, 1, 2, 3), dt.date(2020, 1, 2)]": ["2020-01-02T03:00:00", "2020-01-02"],
    "dt.timedelta(days=-1, microseconds=1)": Fraction(1, 10**6) - 86400,
    "{'b': {2, 1}, (1, 'a'): b'x', 2.0: range(2)}": {"(1, a)": "b'x'", "2": [0, 1], "b": [1, 2]},
    "[Colour.RED, Colour.RED | Colour.BLUE]": ["RED", 3],
    "[collections.namedtuple('P', 'x y')(1, 2), collections.deque([3]), (n for n in [4])]": [[1, 2], [3], [4]],
    "collections.OrderedDict(b=1, a=2).values()": [1, 2],
}
NUMPY = {
    "[np.float32(0.1), np.float16(0.5), np.int8(-3), np.bool_(True), np.str_('a')]": [TENTH_32, 0.5, -3, True, "a"],
    "[np.uint64(2**64 - 1), np.uint64(2**64 - 1), np.uint64(1)]": [2**64 - 1, 2**64 - 1, 1],
    "np.array([[2**64 - 1, 1]], 'u8')": [[2**64 - 1, 1]],
    "np.arange(4, dtype='>i2').reshape(2, 2).T": [[0, 2], [1, 3]],
    "[np.array(0.5), np.complex64(0.1 + 1j), np.array([1j])]": [0.5, complex(TENTH_32, 1), [1j]],
    "np.array([np.longdouble(1) / 4, np.longdouble('nan')])": [Fraction(1, 4), NAN],
    "np.ma.array([1, 2], mask=[0, 1])": [1, None],
    "np.array([(1, 'a')], 'i4, U1')": [[1, "a"]],
    "np.array([None, 2**70], object)": [None, 2**70],
    "[np.datetime64('2020-01-02', u) for u in ('D', 's', 'ns')]": ["2020-01-02T00:00:00"] * 3,
    "np.array(['2020-01-02T00:00:00.000000001', 'NaT'], 'M8[ns]')": ["2020-01-02T00:00:00.000000001", NAN],
    "[np.timedelta64(10**6, 'D'), np.timedelta64(1, 'ns')]": [864 * 10**8, Fraction(1, 10**9)],
    "{np.int64(1): 0, (np.float64(0.5), np.str_('a')): np.dtype('f4')}": {"(0.5, a)": "float32", "1": 0},
}
PANDAS = {
    "pd.DataFrame({'b': [1, 2**62 + 1], 'a': ['x', None]})": {
        "(columns)": ["b", "a"],
        "(index)": [0, 1],
        "a": ["x", NAN],
        "b": [1, 2**62 + 1],
    },
    "pd.Series([2**62 + 1, None], dtype='Int64')[1:]": {"index": [1], "values": [NAN]},
    "pd.array([2**62 + 1, pd.NA], dtype='Int64')": [2**62 + 1, NAN],
    "pd.to_datetime(['2020-01-02', None])": ["2020-01-02T00:00:00", NAN],
    "pd.Series(pd.to_timedelta([1500], 'ms'))": {"index": [0], "values": [Fraction(3, 2)]},
    "pd.Timestamp('2020-01-02', tz='UTC')": "2020-01-02T00:00:00+00:00",
    "pd.Series(['a', 'b']).unique()": ["a", "b"],
    "pd.Categorical(['a', None])": ["a", NAN],
    "pd.Index(['a', None])": ["a", NAN],
    "pd.cut([0.25], [0, 0.5, 1])": ["(0, 0.5]"],
    "pd.period_range('2020-01', periods=1, freq='M')": ["2020-01"],
    "pd.DataFrame({'k': [1], 'j': 'a', 'v': 0.5}).groupby(['k', 'j']).v.sum()": {"index": [[1, "a"]], "values": [0.5]},
    "pd.DataFrame([[1, 2]], columns=['a', 'a'])": {"(a, 1)": [2], "(columns)": ["a", "a"], "(index)": [0], "a": [1]},
    "pd.Series([1, 1]).value_counts().to_dict()": {"1": 2},
}
PRELUDE = """
import collections, datetime as dt, enum
from decimal import Decimal
from fractions import Fraction
Colour = enum.Flag("Colour", "RED BLUE")
"""


@pytest.mark.parametrize(
    ("python", "packages", "imports", "expected"),
    [
        (OLDEST, [], "", PLAIN),
        (NEWEST, [], "", PLAIN),
        (OLDEST, OLDEST_PACKAGES, "import numpy as np", PLAIN | NUMPY),
        ("3.10", ["numpy==1.22.4", "pandas==1.3.5"], "import numpy as np, pandas as pd", NUMPY | PANDAS),
        (NEWEST, NEWEST_PACKAGES, "import numpy as np, pandas as pd", PLAIN | NUMPY | PANDAS),
    ],
)
def test_results_arrive_exactly_and_alike_from_every_version(start, python, packages, imports, expected):
    running = start(f"{PRELUDE}{imports}\ndef f(n): return eval({list(expected)!a}[n])", python, packages)
    # Twice, since the runner takes a faster path for types that it has met.
    for _ in range(2):
        assert dict(zip(expected, map(repr, running.values(range(len(expected)))), strict=True)) == {
            code: repr(value) for code, value in expected.items()
        }


def test_a_result_that_cannot_be_compared_costs_its_own_input(start):
    results = {
        "object()": "a result of type object cannot be compared",
        "[1.5, object()]": "a result of type object cannot be compared",
        "{1: 0, '1': 0}": "read the same as text",
        "loop": "nested 32 deep",
        "np.zeros(5_000_000)": "may hold 4,194,304 values",
        "np.zeros((10**9, 0))": "may hold 4,194,304 values",
        "pd.DataFrame({'a': [1]}).groupby('a')": "cannot be compared",
    }
    code = (
        f"import numpy as np, pandas as pd\nloop = []\nloop.append(loop)\ndef f(n): return eval({[*results, '7']}[n])"
    )
    *messages, last = start(code, NEWEST, NEWEST_PACKAGES).values(range(len(results) + 1))
    assert all(part in message for part, message in zip(results.values(), messages, strict=True)), messages
    assert last == 7


@pytest.mark.parametrize(("python", "packages"), [(OLDEST, OLDEST_PACKAGES), (NEWEST, NEWEST_PACKAGES)])
def test_inputs_arrive_exactly_and_as_plain_values(start, python, packages):
    inputs = """
        [inputs]
        x = { type = "float", min = -1.0, max = 1.0, nan = true, infinity = true }
        n = { type = "int", min = 0, max = 18446744073709551615 }
        flag = { type = "bool" }
        s = { type = "text", alphabet = "aé\\U0001F600\\u0000", max_length = 3 }
        v = { type = "list", of = { type = "list", of = { type = "float", min = 0, max = 1 }, max_length = 2 }, max_length = 2 }
        a = { type = "array", dtype = "float32", shape = [2, "k"], min = 0, max = 1 }
        [lengths]
        k = { min = 0, max = 2 }
    """  # noqa: E501
    code = "def f(a, **rest): return dict(rest, a=a, types=[type(v).__name__ for v in rest.values()] + [a.dtype.name])"
    sent = [
        {"a": [[], []], "flag": False, "n": 0, "s": "", "v": [], "x": -0.0},
        {"a": [[TENTH_32], [1.0]], "flag": True, "n": 2**64 - 1, "s": "\0😀é", "v": [[], [5e-324, 0.1]], "x": NAN},
    ]
    running = start(code, python, packages, inputs)
    for batch in (sent, sent[:1]):
        results = running.send(batch)
        for row, values in enumerate(batch):
            arrived = results.value(row)
            assert arrived.pop("types") == ["float", "int", "bool", "str", "list", "float32"]
            assert repr(arrived) == repr(values)


def received(*values):
    part = runner.Part()
    for value in values:
        part.add(value)
    return read(part.frame(True))


def read(frame):
    header, buffers = runner.unpack_frame(runner.read_frame(io.BytesIO(frame)))
    return Results.from_buffers(header["layouts"], header["texts"], buffers)


def in_key_order(items):
    return dict(sorted(items.items()))


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.complex_numbers() | st.text(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(), inner, max_size=4).map(in_key_order),
)


@given(st.lists(VALUES, min_size=1, max_size=5))
def test_any_results_survive_a_frame(values):
    results = received(*values)
    assert repr([results.value(row) for row in range(len(values))]) == repr(values)


@given(st.lists(st.lists(st.floats(), min_size=2, max_size=2), min_size=1, max_size=4))
def test_lists_tuples_and_arrays_of_equal_numbers_look_alike(rows):
    forms = [rows, tuple(map(tuple, rows)), np.array(rows), list(np.array(rows)), collections.deque(rows)]
    results = received(*forms)
    assert len(set(results.layout_ids.tolist())) == 1
    assert len({repr(results.value(row)) for row in range(len(forms))}) == 1


def test_the_two_ends_of_the_channel_use_the_same_numbers():
    assert all(getattr(runner, status.name) == status for status in Status)
    assert all(getattr(runner, name) == number for name, number in vars(Kind).items() if name.isupper())


@given(VALUES, st.randoms(use_true_random=True))
def test_a_damaged_frame_is_refused_or_gives_results_that_can_be_read(value, random):
    part = runner.Part()
    part.add(value)
    part.add([2**70, "text", 1j])
    part.add("Error: message", runner.RAISED)
    frame = part.frame(True)
    for _ in range(40):
        damaged = bytearray(frame)
        for _ in range(random.randint(1, 3)):
            damaged[random.randrange(len(frame))] = random.choice(b'\0\1\2\5\7\xff0189-.,[]"e')
        results = None
        with contextlib.suppress(ValueError, EOFError, KeyError):
            results = read(bytes(damaged[: random.choice([len(frame)] * 9 + [random.randrange(len(frame))])]))
        for row in range(len(results or ())):
            assert repr(results.take([row]).value(0)) == repr(results.value(row))
            assert results.statuses[row] == Status.RETURNED or isinstance(results.value(row), str | None)


@given(st.binary(max_size=60) | VALUES.map(lambda value: ascii(value).replace("'", '"').encode()))
def test_a_header_that_is_not_the_runners_is_refused(text):
    with pytest.raises(ValueError):
        runner.unpack_frame(runner.PREFIX.pack(runner.MAGIC, len(text), 1) + text + b"x")
