import time

import pytest
import redis

from reproof.cluster.ledger import (
    Conflict,
    Forbidden,
    NotFound,
    Profile,
    Rate,
    RateLimited,
    Role,
    Submission,
    Unauthenticated,
)
from reproof.core.errors import InputError
from tests.cluster.ledger.steps import balance, drain, job, pages, submit

ONE = Submission([job(evaluations=1)])
PROFILE = Profile("abc", '{"source": "git"}')


def test_a_token_works_until_it_is_revoked_and_its_secret_is_never_stored(lab, redis_url):
    token, secret = lab.create_token("lab", Role.VIEWER, "ci")
    assert lab.authenticate(secret) == token
    with pytest.raises(NotFound):
        lab.revoke_token("other", token.id)
    revoked = lab.revoke_token("lab", token.id)
    for refused in (secret, token.id, "", "\udc80"):
        with pytest.raises(Unauthenticated):
            lab.authenticate(refused)
    assert (lab.tokens("lab"), lab.tokens("other"), lab.tokens(None)) == ([revoked], [], [])
    with redis.Redis.from_url(redis_url) as client:
        stored = [(key, client.hgetall(key)) for key in client.scan_iter(_type="hash")]
    assert token.id in repr(stored)
    assert secret not in repr(stored)


@pytest.mark.parametrize(
    ("role", "allowed"),
    [
        ("viewer", {"viewer"}),
        ("submitter", {"viewer", "submitter"}),
        ("approver", {"viewer", "approver"}),
        ("admin", set(Role)),
    ],
)
def test_a_role_counts_in_its_own_project_alone(lab, role, allowed):
    token, secret = lab.create_token("lab", role)
    assert {wanted for wanted in Role if token.may(wanted, "lab")} == allowed
    assert not any(token.may(wanted, project) for wanted in Role for project in ("other", None))
    for project in ("other", "nobody"):
        with pytest.raises(Forbidden):
            lab.submit_as(secret, ONE, project=project)
    if "submitter" in allowed:
        assert lab.submit_as(secret, ONE).campaign.submitter == token.id
    else:
        with pytest.raises(Forbidden):
            lab.submit_as(secret, ONE)


def test_a_new_bootstrap_token_replaces_the_last_and_a_revoked_one_stays_revoked(lab):
    first = lab.bootstrap("first")
    assert lab.bootstrap("first") == first
    assert first.may(Role.ADMIN, None)
    assert lab.submit_as("first", ONE, project="lab").created
    with pytest.raises(InputError, match="name the one"):
        lab.submit_as("first", ONE)
    second = lab.bootstrap("second")
    with pytest.raises(Unauthenticated):
        lab.authenticate("first")
    lab.revoke_token(None, second.id)
    for secret in ("second", lab.create_token("lab", Role.VIEWER)[1]):
        with pytest.raises(Conflict):
            lab.bootstrap(secret)
    assert lab.bootstrap("first") == first
    with pytest.raises(InputError):
        lab.create_token(None, Role.VIEWER)


def test_each_token_has_its_own_rate_and_is_told_when_to_come_back(lab):
    busy, calm = (lab.create_token("lab", Role.SUBMITTER)[1] for _ in range(2))
    slow = Rate(per_second=0.01, burst=2)
    lab.authenticate(busy, slow)
    lab.submit_as(busy, ONE, rate=slow)
    with pytest.raises(RateLimited) as caught:
        lab.submit_as(busy, ONE, rate=slow)
    assert 90 < caught.value.retry_after <= 100
    assert balance(lab) == (0, 1)

    with pytest.raises(RateLimited) as caught:
        for _ in range(1000):
            lab.authenticate(calm, Rate(per_second=20, burst=1))
    time.sleep(caught.value.retry_after)
    assert lab.authenticate(calm, Rate(per_second=20, burst=1)).project == "lab"


def test_a_submission_is_one_round_trip_and_reads_write_nothing_to_disk(lab, redis_url):
    secret, rate = lab.create_token("lab", Role.SUBMITTER)[1], Rate(1000, 1000)
    with redis.Redis.from_url(redis_url) as client:
        calls = client.info("commandstats")["cmdstat_fcall"]["calls"]
        campaign = lab.submit_as(secret, ONE, rate=rate).campaign.id
        assert client.info("commandstats")["cmdstat_fcall"]["calls"] == calls + 1
        size = client.info("persistence")["aof_current_size"]
        lab.authenticate(secret, rate), lab.campaign("lab", campaign), lab.claim("empty"), lab.heartbeat([])
        assert client.info("persistence")["aof_current_size"] == size


@pytest.fixture
def strict(lab):
    lab.update_project("lab", requires_approval=True)
    return lab


def test_nothing_runs_until_its_profile_is_approved(strict):
    assert strict.quote("lab", Submission([job()], profile=PROFILE)).needs_approval
    campaign = submit(strict, job(), job(after=(0,)), profile=PROFILE)
    submit(strict, profile=PROFILE)
    assert (strict.campaign("lab", campaign).state, strict.claim()) == ("awaiting_approval", None)
    [pending] = strict.approvals("lab").items
    assert (pending.document, pending.campaigns, balance(strict)) == (PROFILE.document, 2, (0, 300))
    with pytest.raises(NotFound):
        strict.approve("other", "abc", "eve")

    assert strict.approve("lab", "abc", "ada").decided_by == "ada"
    submit(strict, profile=PROFILE)
    changed = submit(strict, profile=Profile("changed", "{}"))
    assert len(drain(strict)) == 4
    assert strict.campaign("lab", changed).state == "awaiting_approval"
    with pytest.raises(Forbidden, match="no profile"):
        submit(strict)


def test_rejection_refunds_and_a_later_submission_asks_again(strict):
    campaign = submit(strict, profile=PROFILE)
    strict.reject("lab", "abc", "ada", "unknown source")
    ended = strict.campaign("lab", campaign)
    assert (ended.state, ended.cause, balance(strict)) == ("rejected", "unknown source", (0, 0))
    assert strict.approvals("lab").items == []
    submit(strict, profile=PROFILE)
    assert strict.approval("lab", "abc").state == "pending"


def test_a_retry_does_not_get_round_a_withdrawn_approval(strict):
    campaign = submit(strict, profile=PROFILE)
    strict.approve("lab", "abc", "ada")
    strict.fail(strict.claim(), "broken", retryable=False)
    strict.reject("lab", "abc", "ada", "on second thoughts")
    with pytest.raises(Conflict, match="not approved"):
        strict.retry("lab", campaign)


def test_only_profiles_that_something_waits_for_are_pending(strict):
    campaigns = [submit(strict, profile=Profile(digest, "{}")) for digest in "dcba"]
    strict.cancel("lab", campaigns[1])
    pending = pages(lambda cursor: strict.approvals("lab", cursor=cursor, limit=2))
    assert [approval.digest for approval in pending] == ["d", "b", "a"]


def test_a_session_stands_for_its_token_until_it_is_closed_or_the_token_is_revoked(lab):
    token, secret = lab.create_token("lab", Role.VIEWER)
    first, second = (lab.open_session(secret, 60)[1] for _ in range(2))
    lab.close_session(first)
    assert lab.resume_session(second) == token
    for refused in (lambda: lab.resume_session(first), lambda: lab.resume_session(secret)):
        with pytest.raises(Unauthenticated):
            refused()
    with pytest.raises(Unauthenticated):
        lab.authenticate(second)
    lab.revoke_token("lab", token.id)
    with pytest.raises(Unauthenticated):
        lab.resume_session(second)
    with pytest.raises(Unauthenticated):
        lab.open_session(secret, 60)
