import decimal
import math
import struct
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reproof.search.domains.domain import DomainError
from tests.search.domains.declarations import domain_of
from tests.wire import received

LARGEST = 1.7976931348623157e308
DIGIT = {"type": "int", "min": 0, "max": 9}


def draws(spec, count=2000, **rest):
    domain = domain_of({"x": spec}, **rest)
    return [
        call["x"] for call in received(domain, domain.put_in_order(domain.uniform(np.random.default_rng(0), count)))
    ]


def arrives(spec, value):
    domain = domain_of({"x": spec})
    return received(domain, domain.row({"x": value})[None])[0]["x"]


@given(st.floats())
def test_any_float_arrives_with_its_bits(value):
    got = arrives({"type": "float", "min": -LARGEST, "max": LARGEST, "nan": True, "infinity": True}, value)
    assert math.isnan(got) if math.isnan(value) else struct.pack("d", got) == struct.pack("d", value)


@given(st.integers(-(2**63), 2**64 - 1))
def test_any_64_bit_integer_arrives_exactly(value):
    low = -(2**63) if value < 0 else 0
    assert arrives({"type": "int", "min": low, "max": low + 2**64 - 1}, value) == value


def test_steps_are_decimals_and_not_sums_of_floats():
    with decimal.localcontext(prec=2):
        values = draws({"type": "float", "min": 100.1, "max": 100.75, "step": 0.1})
    assert set(values) == {100.1, 100.2, 100.3, 100.4, 100.5, 100.6, 100.7}


@pytest.mark.parametrize("kind", ["float", "int"])
def test_a_log_scale_samples_each_order_of_magnitude_equally(kind):
    counts = Counter(int(math.log10(x)) for x in draws({"type": kind, "min": 10, "max": 10**5 - 1, "scale": "log"}))
    assert sorted(counts) == [1, 2, 3, 4] and min(counts.values()) > 400


@pytest.mark.parametrize(
    ("options", "odd"),
    [
        ({}, set()),
        ({"nan": True}, {"nan"}),
        ({"infinity": True}, {"inf"}),
        ({"infinity": True, "min": -1}, {"inf", "-inf"}),
    ],
)
def test_nan_and_infinity_come_only_when_asked_for(options, odd):
    assert {repr(x) for x in draws({"type": "float", "min": 0, "max": 1} | options) if not math.isfinite(x)} == odd


def test_a_unique_list_can_use_up_every_value():
    assert all(sorted(x) == list(range(10)) for x in draws({"type": "list", "of": DIGIT, "unique": True, "length": 10}))
    text = {"type": "text", "alphabet": "ab", "max_length": 10}
    assert all(len(set(x)) == 2047 for x in draws({"type": "list", "of": text, "unique": True, "length": 2047}, 3))


def test_an_example_may_lie_on_a_bound_that_its_dtype_rounds_outwards():
    (value,) = arrives({"type": "array", "dtype": "float32", "shape": [1], "min": 0, "max": 0.1}, [0.1]).tolist()
    assert 0.1 - 1e-8 < value <= 0.1


@pytest.mark.parametrize(
    ("spec", "value", "cause"),
    [
        (DIGIT, 10, r"not among the declared values \(0 to 9\)"),
        (DIGIT, 1.5, "not among"),
        (DIGIT, True, "not a number"),
        (DIGIT | {"step": 3}, 4, "not among"),
        ({"type": "float", "min": 0, "max": 1}, math.nan, "not among"),
        ({"type": "float", "min": 0, "max": 1}, 10**400, "not among"),
        ({"type": "float", "min": 0, "max": 1, "step": 0.1}, 0.1 + 0.2, "not among"),
        ({"type": "choice", "values": ["a"]}, "b", "not among"),
        ({"type": "text", "alphabet": "ab", "max_length": 3}, "abc", "'c' is not among"),
        ({"type": "text", "max_length": 3}, 12, "not text"),
        ({"type": "list", "of": DIGIT, "max_length": 1}, [1, 2], "length 2 is outside 0 to 1"),
        ({"type": "list", "of": DIGIT, "max_length": 2, "sorted": True}, [2, 1], "not sorted"),
        ({"type": "list", "of": DIGIT, "max_length": 2, "unique": True}, [1, 1], "not sorted or unique"),
        ({"type": "array", "dtype": "int8", "shape": [2, 2]}, [[1, 2], [3]], "length 1 is outside"),
    ],
    ids=lambda item: str(item)[:20],
)
def test_an_example_that_is_not_valid_is_refused(spec, value, cause):
    with pytest.raises(DomainError, match=cause):
        arrives(spec, value)


def test_an_example_must_keep_shared_lengths_equal():
    shared = {"type": "list", "of": DIGIT, "length": "n"}
    with pytest.raises(DomainError, match="shared, and elsewhere it is 1"):
        domain_of({"x": shared, "y": shared}, lengths={"n": {"min": 1, "max": 2}}).row({"x": [1], "y": [1, 2]})
