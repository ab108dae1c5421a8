import math
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.search.outcomes.judging import findings, judge_of, rows_of
from tests.wire import results_of

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
EDGES = [0, -0.0, 1, 1.0, 1 + 1e-7, 1.5, 2**53, 2**53 + 1, 2.0**53, 2**64, 2**64 + 1, 10**400, 1.7e308, -1.7e308]
EDGES += [math.nan, math.inf, -math.inf, 1 + 1j, 1 + 0j, 2**64 + 1j, 1.7e308 + 1.7e308j, Fraction(1, 3), 1 / 3]
leaves = st.sampled_from([*EDGES, True, False, None, "", "1", "a"]) | st.floats() | st.integers()
unrelated = st.tuples(leaves, leaves) | st.tuples(st.lists(leaves, max_size=2), st.lists(leaves, max_size=2))
near = st.builds(lambda x, e: (x, x * (1 + e)), st.floats(), st.sampled_from([1e-15, 1e-7, 1e-5, 0.4]))
pairs = st.recursive(
    st.one_of(leaves.map(lambda leaf: (leaf, leaf)), near, unrelated),
    lambda inner: (
        st.lists(inner, max_size=3).map(lambda items: tuple([item[side] for item in items] for side in (0, 1)))
        | st.dictionaries(st.sampled_from("abc"), inner).map(lambda d: tuple({k: d[k][s] for k in d} for s in (0, 1)))
    ),
    max_leaves=5,
)
limits = st.sampled_from([0.0, 1e-6, 0.5, 1.0, 3.0])
tolerances = st.fixed_dictionaries({"rtol": limits, "atol": limits})
keys = st.fixed_dictionaries(
    {}, optional={"a": tolerances, "a.b": tolerances | st.just({"ignore": True}), "c": st.just({"ignore": True})}
)


def changed(old, new, own, keys, slack, prefix=""):
    """The rule as the manual states it, with each tolerance scaled by `slack`."""
    if isinstance(old, dict) and isinstance(new, dict):
        names = {name for name in old | new if not keys.get(prefix + name, {}).get("ignore")}
        return any(
            name not in old.keys() & new.keys()
            or changed(old[name], new[name], keys.get(prefix + name, own), keys, slack, f"{prefix}{name}.")
            for name in names
        )
    if isinstance(old, list) and isinstance(new, list):
        return len(old) != len(new) or any(
            changed(*pair, own, keys, slack, prefix) for pair in zip(old, new, strict=True)
        )
    if any(isinstance(value, bool | str | list | dict | None) for value in (old, new)):
        return type(old) is not type(new) or old != new
    parts = [old.real, old.imag, new.real, new.imag]
    if any(isinstance(part, float) and not math.isfinite(part) for part in parts):
        return any(a != b and (a == a or b == b) for a, b in (parts[::2], parts[1::2]))
    a, b, c, d = map(Fraction, parts)
    size = Fraction(math.isqrt(int(max(a * a + b * b, c * c + d * d) * 4**1200)), 2**1200)
    allowed = (Fraction(own["atol"]) + Fraction(own["rtol"]) * size) * slack
    allowed += (slack - 1) * Fraction(1, 2**1020) * bool(own["rtol"])  # A subnormal product has fewer digits.
    return (a - c) ** 2 + (b - d) ** 2 > max(allowed, 0) ** 2


@given(st.lists(pairs, min_size=1, max_size=12), tolerances, keys)
def test_a_batch_is_judged_as_exact_arithmetic_judges_each_pair(batch, default, keys):
    for (old, new), finding in zip(batch, findings(batch, **default, keys=keys), strict=True):
        # Floats are judged in floats, so the two may differ within a rounding error of the tolerance itself.
        either = {changed(old, new, default, keys, 1 + sign * Fraction(1, 2**50)) for sign in (1, -1)}
        assert (finding == "CHANGED") in either


@pytest.mark.parametrize(
    "tolerance", [{"rtol": 0.0, "atol": 0.0}, {"rtol": 1e-6, "atol": 0.0}, {"rtol": 0.0, "atol": 1.0}]
)
def test_every_pair_of_awkward_numbers_is_judged_exactly(tolerance):
    batch = [(old, new) for old in EDGES for new in EDGES]
    expected = ["CHANGED" if changed(old, new, tolerance, {}, 1) else "SAME" for old, new in batch]
    wrong = [pair for pair, a, b in zip(batch, findings(batch, **tolerance), expected, strict=True) if a != b]
    assert wrong == []


@pytest.mark.parametrize(
    ("old", "new", "finding"),
    [
        (np.float32(0.1), 0.1, "CHANGED"),
        (np.float32(0.1), float(np.float32(0.1)), "SAME"),
        (np.float16(0.5), Decimal("0.5"), "SAME"),
        (np.array([2**64 - 1], np.uint64), [2**64 - 1], "SAME"),
        (np.array([2**63 - 1]), np.array([2**63 - 2]), "CHANGED"),
        (np.array([[1, 2]]), ((1.0, 2.0),), "SAME"),
        (np.zeros((2, 3)), np.zeros((3, 2)), "CHANGED"),
        (np.zeros(1), 0.0, "CHANGED"),
        (np.array([1 + 2j], np.complex64), [1 + 2j], "SAME"),
        (np.array([1 + 2j]), [1 - 2j], "CHANGED"),
        (np.bool_(True), True, "SAME"),
        (True, 1, "CHANGED"),
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}, "SAME"),
        (ValueError("x"), 1.0, "BROKE"),
        (ValueError("x"), KeyError("y"), "BOTH_FAILED"),
    ],
)
def test_results_are_widened_exactly_whatever_their_container(old, new, finding):
    assert findings([(old, new)], rtol=0.0) == [finding]


def test_the_default_is_a_millionth_and_one_tolerance_makes_the_other_zero():
    batch = [(1e6, 1e6 + 0.5), (1e6, 1e6 + 2), (0.0, 1e-9)]
    assert findings(batch) == ["SAME", "CHANGED", "CHANGED"]
    assert findings(batch, atol=0.1) == ["CHANGED", "CHANGED", "SAME"]


def test_an_ignored_key_may_change_its_shape_or_go():
    old = {"history": [1.0, 2.0], "root": 2j}
    batch = [(old, {"history": [1j], "root": 2j}), (old, {"root": 2j}), (old, {"history": None, "root": 3j})]
    assert findings(batch, keys={"history": {"ignore": True}}) == ["SAME", "SAME", "CHANGED"]


def test_a_gap_beyond_the_largest_float_stays_finite():
    judged = judge_of().judge(rows_of(1), results_of([1.7e308]), results_of([-1.7e308]))
    assert math.isfinite(judged.gap[0]) and judged.excess[0] > 1


def test_a_key_that_no_result_has_is_named():
    tolerances = judge_of(keys={"fit.slope": {"atol": 1}, "fit.slop": {"atol": 1}}).tolerances
    assert tolerances.unused_keys(set(results_of([{"fit": [{"slope": 1.0}]}]).layouts)) == ["fit.slop"]
