import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from reproof.cluster.ledger import Cost, LeaseLost, Ledger
from tests.cluster.ledger.steps import balance, drain, finish, job, submit


def test_a_lease_carries_the_job_its_trace_and_any_bytes_that_were_saved(lab):
    submitted = job("né", affinity="numpy", max_attempts=2)
    submit(lab, submitted, trace={"traceparent": "00-ab"})
    lease = lab.claim()
    assert (lease.job, lease.trace, lease.checkpoint) == (submitted, {"traceparent": "00-ab"}, None)
    for data, kept in [(bytes(range(256)) * 999,) * 2, (b"", b""), (None, b"")]:
        lab.checkpoint(lease, data, Cost())
        lab.release(lease)
        lease = lab.claim()
        assert lease.checkpoint == kept


def test_racing_dispatchers_never_share_a_job(lab):
    submit(lab, *[job(evaluations=1)] * 200)
    with ThreadPoolExecutor(8) as pool:
        claimed = [lease.index for leases in pool.map(drain, [lab] * 8) for lease in leases]
    assert sorted(claimed) == list(range(200))


def test_a_stale_fence_changes_nothing(lab, doomed):
    campaign = submit(lab)
    stale, fresh = doomed.claim(), lab.claim()
    assert (fresh.fence, fresh.attempt) == (stale.fence + 1, 2)
    before = lab.campaign("lab", campaign), lab.jobs("lab", campaign)
    for step in (
        lambda: lab.checkpoint(stale, b"old", Cost(9)),
        lambda: lab.draw(stale, Cost(9)),
        lambda: lab.note(stale, "old"),
        lambda: finish(lab, stale, 9),
        lambda: lab.fail(stale, "old", retryable=False),
        lambda: lab.release(stale),
        lambda: lab.pause(stale),
    ):
        with pytest.raises(LeaseLost):
            step()
    assert lab.heartbeat([stale, fresh]) == ["lost", "alive"]
    assert (lab.campaign("lab", campaign), lab.jobs("lab", campaign)) == before


def test_a_job_whose_leases_keep_expiring_is_dead_with_the_cause(lab, doomed):
    campaign = submit(lab, job(max_attempts=3))
    assert [doomed.claim().attempt for _ in range(3)] == [1, 2, 3]
    assert lab.heartbeat([]) == []
    status = lab.job("lab", campaign, 0)
    assert (status.state, status.failures) == ("dead", 3)
    assert "no heartbeat" in status.cause
    assert (lab.campaign("lab", campaign).state, balance(lab)) == ("failed", (0, 0))


def test_heartbeats_keep_a_lease_and_silence_loses_it(lab, redis_url):
    submit(lab, job(), job())
    with Ledger(redis_url, lease_seconds=0.2) as dispatcher:
        kept, dropped = dispatcher.claim(), dispatcher.claim()
        time.sleep(0.25)
        assert dispatcher.heartbeat([kept]) == ["alive"]
        assert dispatcher.heartbeat([kept, dropped]) == ["alive", "lost"]


def test_failures_are_bounded_and_releases_are_free(lab):
    campaign = submit(lab, job(max_attempts=2))
    for _ in range(5):
        assert lab.release(lab.claim()) == "queued"
    assert lab.fail(lab.claim(), "first", retryable=True) == "queued"
    assert lab.fail(lab.claim(), "start \udc80" + "x" * 10**6 + " end", retryable=True, usage=Cost(3)) == "dead"
    cause = lab.job("lab", campaign, 0).cause
    assert (cause[:5], cause[-3:], len(cause), balance(lab)) == ("start", "end", 16_384, (3, 0))


def test_finishing_twice_ends_the_job_once(lab):
    campaign = submit(lab)
    lease = lab.claim()
    assert finish(lab, lease, 5, "witness") == finish(lab, lease, 50, "break") == "done"
    with pytest.raises(LeaseLost):
        lab.release(lease)
    assert (lab.campaign("lab", campaign).verdicts, balance(lab)) == ({"witness": 1}, (5, 0))


def test_a_delayed_job_lets_others_by_and_says_why_it_waits(lab):
    campaign = submit(lab, job("gpu"), job("soon"))
    lab.note(lease := lab.claim(), "no node has a GPU")
    lab.release(lease, delay=3600)
    lab.release(lab.claim(), delay=0.02)
    time.sleep(0.03)
    assert (lab.claim().job.name, lab.claim()) == ("soon", None)
    status = lab.job("lab", campaign, 0)
    assert (status.state, status.note) == ("queued", "no node has a GPU")
    lab.cancel("lab", campaign)
    assert lab.job("lab", campaign, 0).note is None


def test_waiting_for_work_ends_when_there_is_some(lab):
    assert not lab.wait_for_work(seconds=0)
    with ThreadPoolExecutor() as pool:
        waiting = [pool.submit(lab.wait_for_work, seconds=60) for _ in range(2)]
        time.sleep(0.05)
        submit(lab)
        assert [waiter.result(5) for waiter in waiting] == [True, True]
    assert lab.wait_for_work(seconds=0)
    assert not lab.wait_for_work("elsewhere", 0.01)
    lab.claim()
    assert not lab.wait_for_work(seconds=0.01)
