import decimal
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest

from reproof.search.cases import describe, plain
from reproof.search.tallies import Observation
from tests.search.outcomes.judging import DOMAIN, judge_of, rows_of
from tests.wire import results_of


def case(old, new, **outcome):
    search = SimpleNamespace(domain=DOMAIN, judge=judge_of(**outcome))
    return describe(search, Observation(rows_of(1)[0], results_of([old]), results_of([new]), "uniform", 0.0))


def test_a_flipped_decision_shows_both_outcomes_and_margins():
    shown = case(1.25, 0.5, decision="value > 1")
    assert (shown.old_outcome, shown.new_outcome, shown.old_margin, shown.new_margin) == (True, False, 0.25, -0.5)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_neighbours_are_one_ulp_apart_in_their_own_precision(dtype):
    difference = case(dtype(1), np.nextafter(dtype(1), dtype(2))).difference
    assert (difference.ulps, difference.precision) == (1, dtype.__name__)


@pytest.mark.parametrize(
    ("old", "new", "absolute"), [(2**53 + 1, 2.0**53, 1), (3j, 4, 5), (1.7e308, -1.7e308, None), ("a", "b", None)]
)
def test_a_difference_has_its_exact_size_or_none(old, new, absolute):
    assert case(old, new, rtol=0.0).difference.absolute == absolute


def test_the_difference_shown_is_beyond_its_tolerance_and_not_ignored():
    old, new = {"a": [0.0], "b": 0.0, "c": [[1.0, 2.0]]}, {"a": [9.0, 9.0], "b": 5.0, "c": [[1.0, 2.5]]}
    difference = case(old, new, keys={"a": {"ignore": True}, "b": {"atol": 10}}).difference
    assert (difference.where, difference.old, difference.new) == ("['c'][0][1]", 2.0, 2.5)


def test_a_side_that_raised_shows_its_error_and_no_difference():
    shown = case(1.0, ValueError("no"))
    assert (shown.old, shown.new_error, shown.difference) == (1.0, "raised: no", None)


def test_numbers_that_json_lacks_become_exact_text_whatever_the_decimal_context():
    with decimal.localcontext():
        decimal.Decimal(1) / 3
        assert plain([Fraction(1, 8), Fraction(1, 3), 1j]) == ["0.125", "1/3", "1j"]
