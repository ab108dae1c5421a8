import pytest
from hypothesis import given
from hypothesis import strategies as st

from reproof.search.statistics import rate_excluded


@given(st.integers(1, 10**6))
def test_at_the_excluded_rate_no_hit_has_one_chance_in_twenty(trials):
    assert (1 - rate_excluded(trials)) ** trials == pytest.approx(0.05, rel=1e-6)


@given(st.integers(100, 10**15))
def test_the_bound_is_just_below_the_rule_of_three(trials):
    assert 2.95 < trials * rate_excluded(trials) < 3


def test_no_trials_exclude_nothing():
    assert rate_excluded(0) == 1
