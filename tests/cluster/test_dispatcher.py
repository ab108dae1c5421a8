"""A server's dispatcher on real Redis and Ray, with jobs put straight into the ledger."""

import json
import textwrap
import threading
import time
from contextlib import contextmanager
from dataclasses import replace

import psutil
import pytest
import ray

from reproof.actors.tenants import isolation_problem
from reproof.cluster import pools, settlement
from reproof.cluster.contexts import Outcome
from reproof.cluster.dispatcher import shared_dispatcher
from reproof.cluster.handlers import BuildResult
from reproof.cluster.jobs import SearchJob, Tree, to_ledger
from reproof.cluster.ledger import Allowance, Cost, Submission
from reproof.cluster.ledger.limits import MAX_DOCUMENT
from reproof.cluster.startup import embedded_ray
from reproof.cluster.stores import FolderStore

SIDES = {side: {"python": "3.11", "variables": {"SIDE": side}} for side in ("old", "new")}
RARE = "def f(x): return NEW and 0.61 < x < 0.6104"
HANGS = "def f(x):\n    while True: pass"


@pytest.fixture(scope="module", autouse=True)
def cluster(test_home):
    if problem := isolation_problem():
        pytest.skip(problem)
    with embedded_ray(cpus=2):
        yield


@pytest.fixture
def store(tmp_path):
    return FolderStore(tmp_path / "store")


@contextmanager
def dispatching(ledger, store):
    stop = threading.Event()
    with shared_dispatcher(ledger, store) as dispatcher:
        thread = threading.Thread(target=dispatcher.run, args=(stop,))
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()


def job(code=RARE, options=None, **fields):
    contract = {"name": "case", "target": "t.py:f", "environments": SIDES, **fields}
    contract["inputs"] = {"x": {"type": "float", "min": 0, "max": 1}}
    source = 'import os, time\nNEW = os.environ["SIDE"] == "new"\n' + textwrap.dedent(code)
    options = {"strategy": "uniform", **(options or {})}
    return to_ledger(SearchJob(contract=contract, tree=Tree(files={"t.py": source}), options=options))


def submit(ledger, *jobs, project="a", **options):
    ledger.create_project(project, exist_ok=True)
    return ledger.submit(project, Submission(jobs, **options)).campaign.id


def findings(ledger, campaign):
    result = json.loads(ledger.job("a", campaign, 0).result)
    return {key: result[key] for key in ("verdict", "evaluations", "first_witness_at", "witnesses", "coverage")}


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def actors():
    children = psutil.Process().children(recursive=True)
    return {child for child in children if child.status() != "zombie" and child.name().startswith("ray::Environ")}


def test_a_job_is_charged_what_it_used_and_its_evidence_is_stored(ledger, store):
    campaign = submit(ledger, job())
    with dispatching(ledger, store):
        ended = ledger.wait("a", campaign, 200)
    status = ledger.job("a", campaign, 0)
    result = json.loads(status.result)
    assert (ended.state, ended.verdicts) == ("done", {"witness": 1})
    assert (
        ended.spent.evaluations == result["evaluations"] + result["confirmation"]["used"] + result["reduction"]["used"]
    )
    assert ended.spent.cpu_ms > 0 and ended.worst.covers(ended.spent)
    assert ledger.project("a").reserved == Cost()
    assert store.path("a", status.evidence).is_file()


def test_a_replaced_head_is_named_and_the_job_is_tried_again(ledger, store, monkeypatch):
    def refused(*_):
        raise ray.exceptions.AuthenticationError("RPC error: WrongClusterID: Perhaps the client is accessing GCS")

    monkeypatch.setitem(settlement.HANDLERS, "search", refused)
    campaign = submit(ledger, job())
    with dispatching(ledger, store):
        until(lambda: ledger.job("a", campaign, 0).failures >= 2)
    assert ledger.job("a", campaign, 0).cause == "claimed: the Ray head was replaced"


def test_a_report_that_the_ledger_would_refuse_ends_its_job_at_once_with_that_cause(ledger, store, monkeypatch):
    report = BuildResult(name="x" * MAX_DOCUMENT, locks={})
    monkeypatch.setitem(settlement.HANDLERS, "search", lambda *_: Outcome("built", report))
    campaign = submit(ledger, job())
    with dispatching(ledger, store):
        assert ledger.wait("a", campaign, 10).state == "failed"
    status = ledger.job("a", campaign, 0)
    assert status.failures == 1 and status.cause.startswith("report: it is longer than")


def test_a_capped_campaign_pauses_and_resumes_to_the_same_findings_and_charge(ledger, store):
    whole, capped = submit(ledger, job()), submit(ledger, job(), cap=Allowance(evaluations=500))
    with dispatching(ledger, store):
        ledger.wait("a", whole, 200)
        paused = ledger.wait("a", capped, 100)
        assert paused.state == "paused" and 400 < paused.spent.evaluations <= 500
        assert "Top it up" in ledger.job("a", capped, 0).note
        while (
            ledger.top_up_campaign("a", capped, Cost(evaluations=6000))
            and ledger.wait("a", capped, 100).state == "paused"
        ):
            pass
    assert findings(ledger, capped) == findings(ledger, whole)
    assert ledger.campaign("a", capped).spent.evaluations == ledger.campaign("a", whole).spent.evaluations


def test_a_cap_on_cpu_time_pauses_a_slow_search(ledger, store):
    campaign = submit(ledger, job("def f(x): time.sleep(0.01)"), cap=Allowance(cpu_ms=1000))
    with dispatching(ledger, store):
        paused = ledger.wait("a", campaign, 100)
    assert (paused.state, paused.spent.cpu_ms) == ("paused", 1000)


@pytest.mark.slow
def test_a_dispatcher_that_leaves_hands_on_its_work_at_no_cost_in_attempts(ledger, store):
    slow = job("def f(x): time.sleep(0.003); return x", budget={"evaluations": 3000, "seconds": 200})
    campaign = submit(ledger, slow)
    with dispatching(ledger, store):
        until(lambda: ledger.job("a", campaign, 0).spent.evaluations)
    halted = ledger.job("a", campaign, 0)
    assert (halted.state, halted.failures) == ("queued", 0) and halted.spent.evaluations > 0
    with dispatching(ledger, store):
        ledger.wait("a", campaign, 100)
    assert findings(ledger, campaign)["coverage"]["compared"] == 1500


def test_cancelling_a_hung_target_frees_its_warm_worker_which_is_released_when_idle(ledger, store, monkeypatch):
    hung, after = submit(ledger, job(HANGS, budget={"call_seconds": 250, "seconds": 250})), submit(ledger, job())
    with dispatching(ledger, store):
        until(lambda: '"search"' in (ledger.job("a", hung, 0).progress or ""))
        warm = actors()
        ledger.cancel("a", hung)
        assert ledger.wait("a", hung, 20).state == "cancelled"
        assert ledger.wait("a", after, 100).verdicts == {"witness": 1}
        assert len(warm) == 2 and actors() == warm
        monkeypatch.setattr(pools, "IDLE_SECONDS", 0)
        until(lambda: not actors() and ray.available_resources().get("CPU") == 2)


def test_one_projects_many_jobs_do_not_hold_up_anothers_one(ledger, store):
    quick = job(budget={"evaluations": 20})
    many, one = submit(ledger, *[quick] * 10_000), submit(ledger, quick, project="b")
    with dispatching(ledger, store):
        assert ledger.wait("b", one, 200).state == "done"
    assert ledger.campaign("a", many).states.get("done", 0) < 200


def test_a_failed_build_keeps_its_reason_stops_no_other_job_and_can_be_retried(ledger, store):
    broken = job(environments={**SIDES, "new": {"python": "3.11", "packages": ["numpy==0.0.99"]}})
    campaign = submit(ledger, broken, job(budget={"evaluations": 20}))
    with dispatching(ledger, store):
        ended = ledger.wait("a", campaign, 200)
        assert (ended.state, ended.verdicts) == ("failed", {"incomplete": 1, "no_witness": 1})
        assert "numpy==0.0.99" in json.loads(ledger.job("a", campaign, 0).result)["cause"]
    assert ledger.retry("a", campaign).verdicts == {"no_witness": 1}
    assert (ledger.job("a", campaign, 0).state, ledger.job("a", campaign, 0).result) == ("queued", None)


def test_work_that_no_node_can_run_is_tried_a_few_times_and_then_says_so(ledger, store, monkeypatch):
    monkeypatch.setattr(pools, "WAIT_SECONDS", 0.2)
    campaign = submit(ledger, replace(job(resources={"gpus": 4}), max_attempts=2))
    with dispatching(ledger, store):
        ledger.wait("a", campaign, 100)
    status = ledger.job("a", campaign, 0)
    assert (status.state, status.failures) == ("dead", 2) and "no node has the 2 CPUs and 8 GPUs" in status.cause


def test_a_job_that_passes_a_limit_of_its_sandbox_is_not_tried_again(ledger, store):
    floods = """
        def f(x):
            for name in range(10**6):
                open(f"{name}.txt", "w").close()
    """
    campaign = submit(ledger, job(floods, budget={"call_seconds": 100}))
    with dispatching(ledger, store):
        ledger.wait("a", campaign, 200)
    status = ledger.job("a", campaign, 0)
    assert (status.state, status.failures, status.verdict) == ("failed", 1, "incomplete") and "files" in status.cause
