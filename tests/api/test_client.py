"""The client, the commands and the trace, against one real server."""

import json
import os
import signal
import subprocess
import sys
import threading
import zipfile
from itertools import count
from xml.etree import ElementTree

import pytest

import reproof
from reproof.api import refusals
from reproof.api.models import Amount, JobRequest, Limit
from tests.collectors import attributes, collecting, eventually
from tests.redis_fixtures import redis_binary  # noqa: F401
from tests.servers import ADMIN_TOKEN, serving

X = '[inputs]\nx = { type = "float", min = 0.0, max = 1.0 }\n'
SHORT = X + "[budget]\nevaluations = 200\nrepeats = 2\nreduction = 20\n"
ENDLESS = X + "[budget]\nevaluations = 1_000_000_000\nseconds = 250\n"
SAME = "def f(x): return x"
CHANGED = "def f(x): return x + (NEW and x > 0.5)"
NUMBERS = count()


@pytest.fixture(scope="module")
def collector():
    with collecting() as collector:
        yield collector


@pytest.fixture(scope="module")
def place(tmp_path_factory, redis_binary, test_home):  # noqa: F811
    """A data folder with no history, and the variables with which a process installs nothing there."""
    home = tmp_path_factory.mktemp("server")
    (home / "programs").symlink_to(test_home / "programs")
    return home, {"PATH": f"{redis_binary.parent}{os.pathsep}{os.environ['PATH']}"}


@pytest.fixture(scope="module")
def server(place, collector):
    tracing = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "OTEL_BSP_SCHEDULE_DELAY": "100"}
    with serving(place[0], variables=place[1] | tracing | {"OTEL_METRIC_EXPORT_INTERVAL": "500"}) as server:
        yield server


@pytest.fixture(scope="module")
def admin(server):
    with reproof.Client(server.url, ADMIN_TOKEN) as admin:
        yield admin


@pytest.fixture
def client(server, admin, monkeypatch):
    """The admin of a new project. The variables name it too."""
    project = admin.create_project(f"team{next(NUMBERS)}").name
    monkeypatch.setenv("REPROOF_URL", server.url)
    monkeypatch.setenv("REPROOF_TOKEN", admin.create_token(project, "admin").secret)
    with reproof.Client() as client:
        client.name = project
        yield client


def start(*arguments, **variables):
    command = [sys.executable, "-P", "-m", "reproof", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, env=os.environ | variables, text=True, **pipes)


def finish(process):
    out, err = process.communicate(timeout=120)
    return process.returncode, out, err


def command(*arguments, **variables):
    return finish(start(*arguments, **variables))


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


def variant(path, name, old="", new=""):
    (other := path.with_name(f"{name}.toml")).write_text(
        path.read_text().replace('"case"', f'"{name}"').replace(old, new)
    )
    return other


def test_run_gives_a_server_s_results_in_order_and_its_bundle_replays(client, write_contract, tmp_path):
    changed = write_contract(f"{CHANGED}\ndef g(x): return x", SHORT, top='files = ["t*"]')
    (tmp_path / "test.env").write_text("TOKEN=1")
    broken = variant(changed, "broken", 'python = "3.11"', 'python = "3.11"\nlock = "poetry.lock"')
    (tmp_path / "poetry.lock").write_text('content-hash = "1"')
    status, out, err = command("run", changed, variant(changed, "same", ":f", ":g"), broken, "--json", "--seed=3")
    witness, same, failed = lines(out)
    assert (status, witness["verdict"], same["verdict"], failed["verdict"]) == (
        3,
        "witness",
        "no_witness",
        "incomplete",
    )
    assert (witness["seed"], failed["stage"]) == (3, "build") and "Poetry lock" in failed["cause"]
    assert "Left behind as secret" in err and "test.env" in err
    [campaign] = client.campaigns()
    assert campaign.jobs == 3 and campaign.id in err

    status, out, _ = command("replay", witness["bundle"])
    assert (status, out.splitlines()[0]) == (0, "case: witness recurs")
    bundle = client.download(next(client.jobs(campaign.id, verdict="witness")).evidence, tmp_path / "saved")
    with zipfile.ZipFile(bundle) as archive:
        assert "source/target.py" in archive.namelist() and "source/test.env" not in archive.namelist()
        archive.extractall(tmp_path / "unpacked")
    assert reproof.replay(tmp_path / "unpacked").recurred
    (tmp_path / "unpacked/source/target.py").write_text("")
    with pytest.raises(reproof.InputError, match="changed after it was written"):
        reproof.replay(tmp_path / "unpacked")
    with pytest.raises(reproof.InputError, match="its digest is not"):
        reproof.replay(witness["bundle"], digest="0" * 64)
    assert len(ElementTree.fromstring(client.junit(campaign.id)).findall(".//testcase")) == 3
    assert client.retry(campaign.id).retries == 1 and client.wait(campaign.id).state == "failed"


def test_a_server_finds_what_this_machine_finds_and_the_local_history_shows_it(client, write_contract):
    code = 'def f(x): return [x + (NEW and x > 0.5), float("inf"), "Infinity"]'
    contract = variant(write_contract(code, SHORT), "both")
    remote = json.loads((result := reproof.run(contract, seed=5)).to_json())
    assert result.witnesses[0].old[1:] == [float("inf"), "Infinity"]
    status, out, _ = command("run", contract, "--seed=5", "--json", REPROOF_URL="")
    [local] = lines(out)
    same = ("verdict", "evaluations", "first_witness_at", "witnesses", "coverage", "rule")
    assert status == 1 and [local[key] for key in same] == [remote[key] for key in same]

    def here(*arguments):
        return lines(command(*arguments, "--json", REPROOF_URL="")[1])

    jobs = (
        job
        for campaign in here("list", "--label=contract=both", "--limit=1")
        for job in here("status", campaign["id"], "--jobs")
    )
    assert [job["result"] for job in jobs] == [local]


def test_one_trace_leads_from_the_request_to_the_batch_and_holds_nothing_private(
    client, write_contract, collector, server
):
    code = """
        assert not [name for name in os.environ if name.startswith(("OTEL", "REPROOF", "TRACE"))]
        def f(x): return "private-source"
    """
    campaign = client.wait(client.submit(write_contract(code, SHORT, top="examples = [{ x = 0.123456789 }]")).id)
    assert campaign.verdicts == {"no_witness": 1}

    def chain():
        spans = {span.span_id: (pid, span) for pid, span in collector.spans()}
        for pid, span in spans.values():
            found = [span] if span.name == "batch" and pid != server.process.pid else []
            while found and found[-1].parent_span_id in spans:
                found.append(spans[found[-1].parent_span_id][1])
            ours = any(attributes(each).get("campaign") == campaign.id for each in found)
            if ours and not found[-1].parent_span_id:
                return found
        return None

    found = eventually(chain)
    assert found[-1].name == "POST /v1/campaigns" and len({span.trace_id for span in found}) == 1
    eventually(lambda: collector.metric("reproof.evaluations", project=client.name) == campaign.spent.evaluations > 0)
    for private in (os.environ["REPROOF_TOKEN"], ADMIN_TOKEN, "private-source", "0.123456789"):
        assert private.encode() not in collector.everything()


def test_build_prints_the_locks_that_the_server_built(client, write_contract):
    status, out, _ = command("build", write_contract(SAME, SHORT))
    assert status == 0 and [line.split(": Python 3.11")[0] for line in out.splitlines()] == ["case: old", "case: new"]


def test_ctrl_c_cancels_the_campaign_and_reports_how_far_it_came(client, write_contract):
    running = start("run", write_contract(SAME, ENDLESS), "--json")
    assert any("searching" in line for line in running.stderr)
    running.send_signal(signal.SIGINT)
    status, out, _ = finish(running)
    [result] = lines(out)
    assert (status, result["verdict"], result["stage"], result["cause"]) == (3, "incomplete", "search", "cancelled")
    assert client.wait(next(client.campaigns()).id, 30).state == "cancelled"


def test_a_run_says_that_it_awaits_approval_and_why_it_was_rejected(client, write_contract):
    client.update_project(client.name, requires_approval=True)
    running = start("run", write_contract(SAME, SHORT))
    assert any("waiting until an approver approves" in line for line in running.stderr)
    [approval] = client.approvals()
    client.reject(approval.digest, "too \x1b[2Jcostly")
    status, out, _ = finish(running)
    assert status == 3 and "case: incomplete" in out and "rejected" in out and r"too \x1b[2Jcostly" in out


def test_a_capped_campaign_is_submitted_watched_while_paused_and_topped_up(client, write_contract):
    contract = write_contract(SAME, SHORT)
    status, out, _ = command("submit", contract, "--cap-evaluations=10", "--label=note=a\x1b[31m\nb")
    campaign = out.strip()
    assert status == 0 and client.wait(campaign).state == "paused"
    watching = start("watch", campaign)
    assert any("is paused at its cap" in line for line in watching.stderr)
    assert lines(command("top-up", campaign, "--evaluations=100000", "--json")[1])[0]["cap"]["evaluations"] == 100_010
    status, out, _ = finish(watching)
    assert status == 0 and "case: done, no_witness" in out and f"{campaign}: done" in out
    listed = command("list", "--state=done")[1]
    assert listed.startswith(campaign) and listed.endswith("note=a\\x1b[31m b\n") and "\x1b" not in out


def test_refusals_are_typed_and_a_command_says_them_plainly(client, admin, server, write_contract):
    contract = write_contract(SAME, SHORT)
    admin.update_project(client.name, grant=Limit(evaluations=5))
    assert not client.quote(contract).affordable
    with pytest.raises(refusals.OverBudget) as raised:
        client.submit(contract)
    assert raised.value.problem.available.evaluations == 5
    status, out, err = command("run", contract, "--json")
    assert (status, out) == (2, "") and err.startswith("the server refused: this needs")
    assert admin.top_up_project(client.name, Amount(evaluations=1)).grant.evaluations == 6
    with pytest.raises(refusals.Refused) as raised:
        client.submit([contract, JobRequest(contract={"name": "x"})])
    assert {error.job for error in raised.value.problem.errors} == {1}
    with pytest.raises(refusals.NotFound):
        client.status("unknown")
    viewer = client.create_token(client.name, "viewer")
    with reproof.Client(server.url, viewer.secret) as other:
        assert other.whoami().id in [token.id for token in client.tokens(client.name)]
        with pytest.raises(refusals.Forbidden):
            other.submit(contract)
        client.revoke_token(client.name, viewer.id)
        with pytest.raises(refusals.Unauthenticated):
            other.whoami()
    assert list(client.campaigns()) == []


def test_a_thousand_jobs_go_in_once_and_are_listed_in_pages(client, write_contract):
    client.update_project(client.name, requires_approval=True)
    [job] = client.prepare(write_contract(SAME, SHORT)).jobs
    jobs = [job.model_copy(update={"seed": seed}) for seed in range(1000)]
    campaign = client.submit(jobs, idempotency_key="once", labels={"size": "large"})
    assert client.submit(jobs, idempotency_key="once", labels={"size": "large"}).id == campaign.id
    with pytest.raises(refusals.Conflict):
        client.submit(jobs[:2], idempotency_key="once")
    later = [client.submit(job).id for _ in range(2)]
    assert [each.id for each in client.campaigns(page_size=1)] == [*later[::-1], campaign.id]
    assert [each.id for each in client.campaigns(labels={"size": "large"})] == [campaign.id]
    assert [each.index for each in client.jobs(campaign.id)] == list(range(1000))
    listing = start("status", campaign.id, "--jobs")
    listing.stdout.close()
    assert listing.wait(60) == 128 + signal.SIGPIPE and listing.stderr.read() == ""
    assert lines(command("cancel", campaign.id, "--json")[1])[0]["states"] == {"cancelled": 1000}


def test_events_and_a_wait_survive_the_server_s_restart(client, place, write_contract):
    client.update_project(client.name, requires_approval=True)
    campaign, seen, waited = client.submit(write_contract(SAME, SHORT)), [], []
    with serving(place[0], only="api", variables=place[1]) as first:
        through = reproof.Client(first.url, os.environ["REPROOF_TOKEN"])
        threads = [
            threading.Thread(target=lambda: [seen.append(event) for event in through.events(campaign.id)], daemon=True),
            threading.Thread(target=lambda: waited.append(through.wait(campaign.id)), daemon=True),
        ]
        for thread in threads:
            thread.start()
        eventually(lambda: seen)
        first.stop(signal.SIGKILL)
    client.approve(campaign.profile)
    with through, serving(place[0], only="api", port=first.url.rpartition(":")[2], variables=place[1]):
        for thread in threads:
            thread.join(60)
    ids = [event.id for event in seen]
    assert ids == sorted(set(ids)) and waited[0].state == "done"
    assert [event.state for event in seen if event.type == "campaign"] == [
        "awaiting_approval",
        "queued",
        "running",
        "done",
    ]


def test_a_comparison_on_a_server_gives_its_table_as_files_and_as_urls(client, write_contract, tmp_path):
    changed = write_contract(CHANGED, SHORT)
    missing = variant(changed, "missing", "target.py:f", "no_such_module:f")
    status, out, _ = command("compare", changed, missing, "--trials=2", "--json", "-o", tmp_path / "out")
    [result] = lines(out)
    assert (status, result["trials"], result["incomplete"]) == (3, 8, 4)
    assert [cell["found"] for cell in result["cells"]] == [2, 2, 0, 0]
    assert "no_such_module" in result["cells"][-1]["cause"]
    with pytest.raises(reproof.InputError, match="give a list"):
        reproof.compare([changed], strategies="mixed")

    [campaign] = client.campaigns()
    assert campaign.reserved.evaluations == 0 < campaign.spent.evaluations
    url, [*_, last] = client.comparison(campaign.id).files["trials.csv"], client.jobs(campaign.id)
    assert url.startswith(f"{client.transport.url}/v1/evidence/{last.evidence}/trials.csv")
    assert client.read(last.evidence, "trials.csv") == (tmp_path / "out" / "trials.csv").read_bytes()
    with pytest.raises(refusals.Refused, match="holds no file"):
        client.read(last.evidence, "other.csv")


@pytest.mark.slow
def test_a_comparison_pauses_at_its_cap_and_can_be_cancelled_while_it_plays(client, write_contract):
    endless = write_contract(SAME, ENDLESS)
    campaign = client.submit(endless, kind="compare", trials=1, cap=Limit(evaluations=1000))
    assert client.wait(campaign.id).state == "paused"
    client.top_up(campaign.id, Amount(evaluations=10**10))
    next(event for event in client.events(campaign.id) if (event.progress or {}).get("stage") == "trials")
    client.cancel(campaign.id)
    assert client.wait(campaign.id, 30).state == "cancelled"
    with pytest.raises(reproof.StageError, match="has no result"):
        client.comparison(campaign.id)
