from reproof.cluster.ledger import Allowance, Cost, Job, Submission
from reproof.cluster.metrics import observe_ledger
from tests.collectors import collecting
from tests.redis_fixtures import ledger, redis_binary, redis_url  # noqa: F401


def test_the_ledger_s_depths_evaluations_and_budgets_are_exported(ledger, monkeypatch):  # noqa: F811
    ledger.create_project("busy", grant=Allowance(1000, 60_000))
    ledger.create_project("idle")
    ledger.submit("busy", Submission([Job("search", "job", "{}", Cost(100, 1500))] * 4))
    ledger.finish(ledger.claim(), "no_witness", "{}", None, Cost(70, 500))
    ledger.claim()
    with collecting() as collector:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url)
        with observe_ledger(ledger):
            pass
    depths = [("busy", "queued"), ("busy", "running"), ("idle", "queued")]
    assert [collector.metric("reproof.queue.depth", project=name, state=state) for name, state in depths] == [2, 1, 0]
    assert collector.metric("reproof.evaluations", project="busy") == 70
    budget = {
        unit: [collector.metric("reproof.budget", project="busy", unit=unit, state=state) for state in states]
        for states in [("granted", "reserved", "spent")]
        for unit in ("evaluations", "cpu_seconds", "gpu_seconds")
    }
    assert budget == {"evaluations": [1000, 300, 70], "cpu_seconds": [60, 4.5, 0.5], "gpu_seconds": [None, 0, 0]}
