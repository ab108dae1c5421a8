import random
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis

from reproof.cluster.ledger import Allowance, Cost, Ledger, Profile, Role, Unavailable, Unsuitable
from reproof.cluster.ledger.suitability import faults
from reproof.cluster.redis_server import embedded_redis
from reproof.core.errors import InputError
from tests.cluster.ledger.steps import balance, drain, finish, job, losing_every_first_reply, pages, submit
from tests.redis_fixtures import kill_redis


def test_sigkill_of_redis_loses_nothing_acknowledged_and_repeats_nothing(lab, redis_url):
    stop, submitted, finished = threading.Event(), [], []

    def submitting():
        while not stop.wait(0.005):
            submitted.append(submit(lab, project="other"))

    def dispatching():
        while not stop.is_set():
            if lab.wait_for_work(seconds=0.05) and (lease := lab.claim()):
                lab.checkpoint(lease, b"state", Cost(3))
                finish(lab, lease, 5)
                finished.append(lease.campaign)

    moments = random.Random(0)
    with ThreadPoolExecutor() as pool:
        clients = [pool.submit(client) for client in (submitting, dispatching) * 2]
        try:
            for _ in range(5):
                lab.project("lab")
                time.sleep(moments.uniform(0.05, 0.2))
                kill_redis(redis_url)
        finally:
            stop.set()
    assert [client.result() for client in clients] == [None] * 4

    stored = list(pages(lambda cursor: lab.campaigns("other", cursor=cursor)))
    assert finished
    assert sorted(campaign.id for campaign in stored) == sorted(submitted)
    assert sorted(campaign.id for campaign in stored if campaign.state == "done") == sorted(finished)
    assert len(drain(lab)) == len(submitted) - len(finished)
    assert lab.project("other").spent == Cost(5 * len(finished))


def test_a_step_whose_reply_was_lost_takes_effect_once(ledger, redis_url):
    with losing_every_first_reply(Ledger(redis_url)) as lossy:
        lossy.create_project("lab", grant=Allowance(500), requires_approval=True)
        assert lossy.top_up_project("lab", Cost(1)).grant == Allowance(501)
        token, _ = lossy.create_token("lab", Role.ADMIN)
        campaign = submit(lossy, job(), job(), cap=Allowance(10), profile=Profile("abc", "{}"))
        lossy.approve("lab", "abc", "ada")
        assert lossy.top_up_campaign("lab", campaign, Cost(5)).cap == Allowance(15)
        assert lossy.fail(lossy.claim(), "broken", retryable=False) == "failed"
        assert lossy.retry("lab", campaign).states == {"queued": 2}
        assert lossy.move("lab", campaign, "shared", "mine")
    assert (ledger.tokens("lab"), balance(ledger)) == ([token], (0, 15))


def test_an_outage_of_redis_costs_no_lease_and_no_waiter(lab, redis_url):
    campaign = submit(lab)
    with Ledger(redis_url, lease_seconds=60) as dispatcher, ThreadPoolExecutor() as pool:
        lease = dispatcher.claim()
        waiter = pool.submit(lab.wait, "lab", campaign, 60)
        with redis.Redis.from_url(redis_url) as client:  # As if Redis had been down for longer than the lease.
            client.zadd("reproof:leases", {f"{campaign}:0": 0})
        kill_redis(redis_url)
        assert lab.claim() is None
        assert dispatcher.heartbeat([lease]) == ["alive"]
        finish(dispatcher, lease)
        assert waiter.result(5).state == "done"


def test_a_redis_that_stays_away_is_reported(tmp_path):
    with Ledger(f"unix://{tmp_path}/none", patience=0.05) as ledger:
        assert not ledger.ready()
        with pytest.raises(Unavailable, match=r"could not be used for 0\.05 seconds"):
            ledger.projects()


def test_a_bad_url_is_refused_without_showing_it():
    with pytest.raises(InputError, match="URL is not valid") as caught:
        Ledger("redis://user:hunter2/x@localhost")
    assert "hunter2" not in str(caught.value)


def test_a_redis_that_would_lose_work_is_refused_with_each_fix(ledger, redis_url):
    ledger.check()
    with redis.Redis.from_url(redis_url) as client:
        client.config_set("appendfsync", "everysec", "maxmemory-policy", "allkeys-lru")
        with pytest.raises(Unsuitable, match=r"(?s)set `appendfsync always`.*set `maxmemory-policy noeviction`"):
            ledger.check()
        client.execute_command("ACL", "SETUSER", "default", "-config")
        with pytest.raises(Unsuitable, match="refuses CONFIG GET"):
            ledger.check()
    assert faults({"redis_version": "6.2.14"}, None) == ["it is version 6.2.14; use 7.0 or later"]


def test_a_full_redis_refuses_work_whole_and_can_still_be_read(lab, redis_url):
    with redis.Redis.from_url(redis_url) as client:
        client.config_set("maxmemory", 1)
    with pytest.raises(Unavailable, match="out of memory"):
        submit(lab)
    assert (lab.ready(), balance(lab)) == (False, (0, 0))


def test_a_ledger_of_another_format_is_left_alone(redis_binary, tmp_path):
    with embedded_redis(tmp_path, program=redis_binary) as url, Ledger(url) as ledger:
        ledger.create_project("lab")
        with redis.Redis.from_url(url) as client:
            assert client.set("reproof:format", "2", get=True) == b"1"
        with pytest.raises(Unsuitable, match="format 2"):
            submit(ledger)


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        ("RPOP reproof:campaign:{}:charges", "spent has 5 for evaluations, not 0"),
        ("DEL reproof:leases", "missing from reproof:leases"),
        ("ZADD reproof:queue:shared:line:lab 0 stray", "members that it should not"),
        ("DEL reproof:campaign:{}:events", "ended 0 times"),
        ("DEL reproof:queue:shared:bell", "bell"),
        ("DEL reproof:project:lab:campaigns::", "lost a campaign"),
    ],
)
def test_the_audit_finds_damage(redis_url, damage, complaint):
    with Ledger(redis_url) as ledger, redis.Redis.from_url(redis_url) as client:
        ledger.create_project("lab")
        campaign = submit(ledger, job(), job(), job())
        finish(ledger, ledger.claim(), 5)
        ledger.claim()
        client.execute_command(*damage.format(campaign).split())
        assert complaint in "\n".join(ledger.audit())


def test_importing_the_ledger_does_not_import_redis_py():
    code = "import sys, reproof.cluster.ledger, reproof.cluster.redis_server; print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"redis", "pydantic", "ray"} & set(imported)
