"""Reduction gives short, round inputs that are still valid and still witnesses."""

import math
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from reproof.search.contracts.inputs import Input
from reproof.search.domains.domain import Domain
from reproof.search.outcomes.judge import Finding
from reproof.search.reduction import reduce
from reproof.search.simplicity import Cells, complexity, rounded, simpler_values
from reproof.search.tallies import Observation
from tests.local import LocalPair, load, search_with

WIDE = '{ type = "float", min = -1e300, max = 1e300, nan = true }'
SHARE = '{ type = "float", min = 0.0, max = 1.0 }'


def digits(number):
    return len(Decimal(repr(number)).normalize().as_tuple().digits)


@pytest.fixture
def reduced(write_contract):
    """Reduce this input, or else the first witness of a search. The result is checked to be a witness."""

    def reduced(code, body, values=None, top="", allowance=2000):
        search, images = load(write_contract(code, "[inputs]\n" + body, top), 4000)
        domain = search.domain
        with LocalPair(search, images) as pair:

            def observe(row):
                return Observation(row, *pair.evaluate(*[domain.batch(row[None])] * 2), "given")

            start = observe(domain.row(values)) if values else search_with(search, pair).tally.witnesses[""].first
            found = reduce(search, pair, start, allowance, lambda: 600)
            simplest = domain.values(found.simplest.row)
            again = observe(domain.row(simplest))
        assert search.judge.judge(again.row[None], *again.sides()).findings[0] in (Finding.CHANGED, Finding.BROKE)
        assert found.evaluations <= allowance and found.largest.size >= found.simplest.size
        return simplest

    return reduced


@pytest.mark.parametrize(
    ("condition", "declared", "start", "simplest"),
    [
        ("0.637 < x < 0.71", SHARE, 0.641234, 0.7),
        ("0.1234 < x < 0.1236", SHARE, 0.12345678, 0.1235),
        ("x > 0", WIDE, 3.7e-250, 1.0),
        ("abs(x) > 5e10", WIDE, -7.123e250, 6e10),
        ("x != 0", WIDE, math.nan, 1.0),
        ("x != x", WIDE, math.nan, math.nan),
        ("x > 137", '{ type = "int", min = 0, max = 1000000 }', 987654, 200),
        ("x > 1", '{ type = "float", min = 0.0, max = 9.0, step = 0.25 }', 7.75, 2.0),
        ("x != 'a'", '{ type = "choice", values = ["a", "b", "c", "d"] }', "d", "b"),
        ("'/' in x", '{ type = "text", alphabet = "01/", min_length = 2, max_length = 20 }', "1101/11/0", "0/"),
        ("len(set(x)) < len(x) and min(x) > 0", f'{{ type = "list", of = {SHARE}, max_length = 9 }}', None, [1.0, 1.0]),
    ],
)
def test_a_wide_witness_becomes_the_shortest_and_roundest(reduced, condition, declared, start, simplest):
    found = reduced(f"def f(x): return NEW and {condition}", f"x = {declared}", start and {"x": start})["x"]
    assert repr(sorted(found) if isinstance(found, str) else found) == repr(
        sorted(simplest) if isinstance(simplest, str) else simplest
    )


def test_a_reduced_input_is_valid_and_in_order(reduced):
    code = "def f(v): return NEW and sum(v) > 20\ndef ok(v): return len(v) > 2"
    declared = (
        'v = { type = "list", of = { type = "int", min = 0, max = 99 }, max_length = 9, sorted = true, unique = true }'
    )
    found = reduced(code, declared, {"v": [13, 27, 44, 58, 91]}, "valid = 'target.py:ok'")
    assert found == {"v": [0, 1, 20]}


def test_lists_that_share_a_length_lose_the_same_positions(reduced):
    declared = 'a = { type = "list", of = { type = "int", min = 0, max = 9 }, length = "n" }\n'
    body = declared + declared.replace("a =", "b =", 1) + "[lengths]\nn = { min = 0, max = 9 }"
    found = reduced("def f(a, b): return NEW and (3, 8) in zip(a, b)", body, {"a": [1, 3, 5, 7], "b": [9, 8, 7, 6]})
    assert found == {"a": [3], "b": [8]}


def test_reduction_does_not_slip_to_another_error(reduced):
    code = "def f(x): return 1 / x + [0][x > 0.5] if NEW else 0"
    assert reduced(code, f"x = {SHARE}", {"x": 0.87654}) == {"x": 1.0}


@pytest.mark.parametrize(
    ("result", "outcome"),
    [("total", 'decision = "value > 3.21"'), ("'high' if total > 3.21 else 'low'", "atol = 0.0")],
    ids=["a margin", "labels alone"],
)
def test_a_witness_on_a_boundary_keeps_one_long_value_at_most(reduced, result, outcome):
    code = f"""
        import math
        def f(v):
            total = (math.fsum if NEW else sum)(math.sqrt(item) * 0.7 for item in v)
            return {result}
    """
    body = f'v = {{ type = "list", of = {SHARE}, min_length = 8, max_length = 24 }}\n[outcome]\n{outcome}'
    found = reduced(code, body)["v"]
    assert len(found) == 8 and sorted(map(digits, found))[-2] <= 3


@pytest.mark.parametrize("length", ["max_length = 100000", "length = 100000"])
def test_two_values_are_found_among_a_hundred_thousand(write_contract, length):
    body = f'[inputs]\nv = {{ type = "list", of = {{ type = "float", min = -9, max = 9 }}, {length} }}'
    search, images = load(write_contract("def f(v): return NEW and max(v, default=0) > 5 > -5 > min(v)", body))
    domain = search.domain
    row = domain.nearest(np.random.default_rng(0).random((1, domain.width)))[0]
    row[[0, 12_345, 77_777]] = [100_000, *domain.blocks[1].scalar.nearest(np.array([7.654321, -8.7654321]))]
    with LocalPair(search, images) as pair:
        start = Observation(row, *pair.evaluate(*[domain.batch(row[None])] * 2), "given")
        found = reduce(search, pair, start, 2000, lambda: 600)
    cells = Cells.to_simplify(domain, found.simplest.row)
    assert cells.reals(found.simplest.row[cells.slots]).tolist() == [6, -6]
    assert found.simplest.row[0] == (2 if "max" in length else 100_000)
    assert found.evaluations < 1000


@pytest.mark.parametrize("allowance", [0, 1, 7, 50])
def test_a_small_allowance_is_kept(reduced, allowance):
    body = f'v = {{ type = "list", of = {SHARE}, max_length = 9 }}'
    start = {"v": [0.123456789] * 9}
    assert (reduced("def f(v): return NEW and len(v) > 1", body, start, allowance=allowance) == start) == (
        allowance < 2
    )


def domain_of(**declared):
    return Domain({"x": TypeAdapter(Input).validate_python(declared)})


FLOATS = domain_of(type="float", min=-1.7e308, max=1.7e308, nan=True, infinity=True)


@given(st.integers(-(10**13), 10**13).filter(bool), st.integers(-290, 290))
def test_digits_are_those_of_the_shortest_decimal(whole, power):
    number = float(f"{whole}e{power}")
    assert complexity(FLOATS, FLOATS.row({"x": number})).digits == digits(number)
    assert rounded(np.array([number]), digits(number))[0] == number


def test_a_narrow_float_counts_the_digits_of_its_own_type():
    domain = domain_of(type="array", dtype="float32", shape=[1], min=0, max=1)
    assert complexity(domain, domain.row({"x": [0.1]})).digits == 1


@given(st.floats(-1.7e308, 1.7e308) | st.sampled_from([math.nan, math.inf]), st.booleans())
def test_each_proposed_value_is_valid_and_simpler(number, thorough):
    row = FLOATS.row({"x": number})
    cells = Cells.to_simplify(FLOATS, row)
    for proposed in simpler_values(cells, row, thorough) if len(cells) else ():
        assert complexity(FLOATS, FLOATS.row(FLOATS.values(proposed))) < complexity(FLOATS, row)
