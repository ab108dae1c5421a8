import pytest

from reproof.cluster.ledger import Conflict, Cost, Job, LeaseLost, NotFound, Profile, Submission


@pytest.fixture
def books(ledger):
    ledger.create_project("one"), ledger.create_project("other")
    return ledger


def test_records_are_listed_newest_first_and_stay_in_their_project(books):
    for name in "abc":
        books.put_record("one", "thing", name, "1")
    with pytest.raises(Conflict):
        books.put_record("one", "thing", "a", "2")
    books.put_record("one", "thing", "a", "3", replace=True)
    books.drop_record("one", "thing", "b")
    first = books.records("one", "thing", limit=1)
    rest = books.records("one", "thing", cursor=first.cursor)
    assert [(each.name, each.value) for each in first.items + rest.items] == [("c", "1"), ("a", "3")]
    assert rest.cursor is None and books.records("other", "thing").items == []
    with pytest.raises(NotFound):
        books.record("other", "thing", "a")


def test_one_caller_at_a_time_tends_a_record_and_no_waking_is_lost(books):
    books.wake_record("one", "thing", "a", "first", "hook")
    turn = books.take_turn(60)
    books.wake_record("one", "thing", "a", "unused", "again")
    assert (turn.value, turn.reasons, books.take_turn(60)) == ("first", ("hook",), None)
    books.end_turn(turn, "second", None)
    lost = books.take_turn(0)
    taken = books.take_turn(60)
    assert (taken.value, taken.reasons) == ("second", ("again",))
    with pytest.raises(LeaseLost):
        books.keep_turn(lost, "stale", 60)
    books.end_turn(taken, "third", 60)
    assert books.take_turn(60) is None and books.record("one", "thing", "a").value == "third"


def test_a_submission_can_ask_for_approval_where_the_project_does_not(books):
    asked = Submission([Job("review", "x", "{}", Cost())], profile=Profile("p", "{}"), needs_approval=True)
    campaign = books.submit("one", asked).campaign
    assert campaign.state == "awaiting_approval" and books.claim() is None
    books.approve("one", "p", "me")
    books.fail(books.claim(), "no", retryable=False)
    books.reject("one", "p", "me", "second thoughts")
    with pytest.raises(Conflict, match="not approved"):
        books.retry("one", campaign.id)
