from itertools import count, takewhile

from hypothesis import given
from hypothesis import strategies as st

from reproof.search.schedules import FIRST_BATCH, LARGEST_BATCH, Schedule


def rounds(schedule):
    numbers = takewhile(schedule.lanes, count())
    return [[schedule.allowance(number, lane) for lane in range(schedule.lanes(number))] for number in numbers]


@given(st.integers(2, 50_000) | st.integers(2, 50_000_000), st.booleans())
def test_the_batches_add_up_to_the_budget_in_whole_pairs(budget, exhaust):
    batches = [batch for lanes in rounds(Schedule(budget, exhaust=exhaust)) for batch in lanes]
    assert sum(batches) == budget - budget % 2
    assert all(0 < batch <= LARGEST_BATCH and batch % 2 == 0 for batch in batches)


def test_lanes_and_batches_start_small_and_grow():
    played = rounds(Schedule(100_000_000))
    assert played[0] == [FIRST_BATCH]
    assert len(played[-2]) > 50 and set(played[-2]) == {LARGEST_BATCH}
