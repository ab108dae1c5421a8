import json
import os
import time
from zipfile import ZipFile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reproof.cluster.ledger import Cost, Idempotency, Job, KeyReused, Ledger, NotFound, Submission
from reproof.cluster.stores import FolderStore
from reproof.cluster.upkeep.evidence import expired
from reproof.core.digests import digest_file
from tests.cluster.ledger.steps import submit


@pytest.fixture
def store(tmp_path):
    return FolderStore(tmp_path / "store")


@pytest.fixture
def put(store, tmp_path):
    def put(*names, old=True, part="lab"):
        with ZipFile(file := tmp_path / "file", "w") as archive:
            archive.writestr("record.json", json.dumps([os.urandom(4).hex(), *names]))
        store.put(part, digest := digest_file(file), file)
        if old:
            os.utime(store.path(part, digest), (0, 0))
        return digest

    return put


def finished(ledger, evidence, memo=None, **fields):
    campaign = submit(ledger, **fields)
    ledger.finish(ledger.claim(), "witness", "{}", evidence, Cost(7), memo)
    return campaign


def prune(ledger, store, cutoff):
    for each in list(expired(ledger, store, cutoff)):
        each.remove(ledger, store)


def test_an_old_campaign_goes_with_its_evidence_and_what_it_spent_stays_spent(ledger, store, put):
    ledger.create_project("lab")
    gone, shared, key = put(), put(), Idempotency("key", "body")
    old = [finished(ledger, gone, "memo", labels={"a": "b"}, idempotency=key), finished(ledger, shared)]
    time.sleep(0.01)
    cutoff = time.time()
    time.sleep(0.01)
    recent = finished(ledger, shared)
    prune(ledger, store, cutoff)
    assert [each.id for each in ledger.campaigns("lab").items] == [recent]
    assert ledger.campaigns("lab", labels={"a": "b"}).items == []
    assert store.digests("lab") == [shared] and ledger.unowned("lab", [gone, shared]) == [gone]
    assert ledger.recall("lab", "memo") is None and ledger.project("lab").spent.evaluations == 21
    assert not [each for each in ledger.export() if old[0].encode() in each.name]
    with pytest.raises(NotFound):
        ledger.campaign("lab", old[1])
    with pytest.raises(KeyReused, match="pruned"):
        submit(ledger, idempotency=key)


def test_unfinished_work_recent_files_and_the_results_of_papers_keep_all_that_they_name(ledger, store, put):
    ledger.create_project("lab")
    ledger.submit("lab", Submission([Job("run", "waiting", json.dumps(put(put(put()))), Cost())]))
    put(put(put()), part="_results.lab")
    put(put(), old=False)
    put(part="_holdouts.lab")
    kept = set(store.inventory())
    put(put())
    prune(ledger, store, time.time() - 60)
    assert set(store.inventory()) == kept
    prune(ledger, store, time.time() + 60)
    assert len(ledger.campaigns("lab").items) == 1 and len(store.digests("lab")) == 5


@settings(max_examples=10)
@given(steps=st.lists(st.sampled_from(["submit", "claim", "finish", "cancel", "forget"]), max_size=25))
def test_an_export_loaded_elsewhere_is_the_same_sound_ledger(ledger, redis_url, steps):
    import redis

    ledger.create_project("lab", exist_ok=True)
    leases = []
    for step in steps:
        campaigns = [each.id for each in ledger.campaigns("lab").items]
        if step == "submit":
            submit(ledger, priority=len(campaigns) % 3)
        elif step == "claim" and (lease := ledger.claim()):
            ledger.checkpoint(lease, b"\xff\x00", Cost(3))
            leases.append(lease)
        elif step == "finish" and leases:
            ledger.finish(leases.pop(), "witness", "{}", None, Cost(5))
        elif step == "cancel" and campaigns:
            ledger.cancel("lab", campaigns[0])
        elif step == "forget":
            ledger.forget("lab", campaigns[::2])
    with Ledger(f"{redis_url}?db=1") as copy, redis.Redis.from_url(redis_url, db=1) as raw:
        raw.flushdb()
        copy.load(command for key in ledger.export() for command in key.commands())
        assert copy.audit() == ledger.audit() == []
        assert {key.name: sorted(key.words) for key in copy.export()} == {
            key.name: sorted(key.words) for key in ledger.export()
        }


def test_a_ledger_is_in_use_while_another_has_it_open(ledger, redis_url):
    assert not ledger.is_in_use()
    with Ledger(redis_url) as other:
        other.projects()
        assert ledger.is_in_use()
