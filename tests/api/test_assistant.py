"""The assistant on a server."""

import json
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest

import reproof
from reproof.cluster.ledger.notes import Notebook
from tests.providers import KEY, MODEL, USAGE, Raw, call, providing
from tests.servers import ADMIN_TOKEN, serving
from tests.whole import finish
from tests.workflows.labs import ONE

TABLE = Path(__file__).parents[2] / "examples" / "runs" / "runs.csv"
FILES = {"task": "repository", "send_source": True, "files": {"train.py": "import hush\n"}}


@pytest.fixture(scope="module")
def model():
    with providing() as provider:
        yield provider


@pytest.fixture(scope="module")
def server(api, model):
    with serving(api.home, only="api", redis_url=api.redis_url, variables=model.variables()) as server:
        yield server
        assert "Traceback" not in server.log and KEY not in server.log


@pytest.fixture(scope="module")
def audit():
    return {"task": "audit", "audit": json.loads(reproof.audit_runs(TABLE).to_json())}


def written(client, body):
    response = client.post("/v1/notes", json=body)
    assert response.status_code == 202, response.text
    return client.get(f"/v1/notes/{response.json()['id']}?wait=60").json()


def until(read):
    deadline = time.monotonic() + 60
    while not (found := read()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def test_a_server_without_a_model_says_so(team, audit):
    assert "is off" in team.viewer.get("/v1/assistant").json()["off"]
    assert team.submitter.post("/v1/notes", json=audit).json()["type"] == "urn:reproof:assistant-off"


def test_a_note_is_traced_live_charged_and_kept_within_its_project(api, new_team, server, model, audit):
    team, other, seen = new_team(server), new_team(server), threading.Event()
    model.play(call("check", rule="few-seeds"), lambda: seen.wait(60) and "Too few seeds.")
    assert team.viewer.post("/v1/notes", json=audit).status_code == 403
    path = f"/v1/notes/{team.submitter.post('/v1/notes', json=audit).json()['id']}"
    until(lambda: [step["state"] for step in team.viewer.get(path).json()["steps"]] == ["done", "done"])
    seen.set()
    note = team.viewer.get(f"{path}?wait=60").json()
    assert (note["state"], note["text"], note["model"]) == ("done", "Too few seeds.", MODEL)
    assert team.viewer.get("/v1/assistant").json()["spent"] == note["tokens"] == 2 * sum(USAGE)
    model.play("Again.")
    second = written(team.submitter, audit)
    first_page = team.viewer.get(f"/v1/notes?about={note['about']}&limit=1").json()
    assert first_page["items"] == [second]
    assert team.viewer.get(f"/v1/notes?cursor={first_page['cursor']}").json() == {"items": [note], "cursor": None}
    assert other.admin.get(path).status_code == 404 and other.viewer.get("/v1/notes").json()["items"] == []
    assert api.ledger.campaigns(team.name).items == [] and not (api.home / "evidence" / team.name).exists()


def test_source_is_sent_only_if_the_project_and_the_request_both_choose_it(new_team, server, model):
    team = new_team(server)
    model.play(call("read_file", path="train.py"), "Read.")
    assert team.submitter.post("/v1/notes", json=FILES).status_code == 403
    assert team.submitter.patch("/v1/assistant", json={"send_source": True}).status_code == 403
    assert team.admin.patch("/v1/assistant", json={"send_source": True}).json()["send_source"]
    assert team.submitter.post("/v1/notes", json=FILES | {"send_source": False}).status_code == 422
    assert model.bodies == [] and written(team.submitter, FILES)["sent"] == "source" and "import hush" in model.sent

    def withdraw():
        team.admin.patch("/v1/assistant", json={"send_source": False})
        return call("read_file", path="train.py")

    model.play(withdraw, "Read.")
    assert "no longer allows" in written(team.submitter, FILES)["cause"] and "hush" not in model.sent


def test_a_projects_tokens_run_out(new_team, server, model, audit):
    team = new_team(server)
    model.play("Done.")
    assert team.admin.patch("/v1/assistant", json={"tokens": 10**9}).status_code == 403
    with server.client() as admin:
        assert admin.patch(f"/v1/assistant?project={team.name}", json={"tokens": 2000}).json()["tokens"] == 2000
        assert "too few tokens" in written(team.submitter, audit)["cause"] and model.bodies == []
        admin.patch(f"/v1/assistant?project={team.name}", json={"tokens": 0})
    assert team.submitter.post("/v1/notes", json=audit).status_code == 409


def test_cancelling_a_note_cancels_the_campaign_that_it_waits_for(api, new_team, server, write_contract, tmp_path):
    team = new_team(server, requires_approval=True)
    bundle = finish(write_contract("def f(x): return NEW", ONE)).bundle(tmp_path)
    asked = {
        "task": "explain",
        "bundle": team.submitter.post("/v1/evidence", content=bundle.read_bytes()).json()["digest"],
    }
    assert new_team(server).submitter.post("/v1/notes", json=asked).status_code == 404
    assert team.submitter.post("/v1/notes", json=asked | {"witness": 9}).status_code == 422
    path = f"/v1/notes/{team.submitter.post('/v1/notes', json=asked).json()['id']}"
    (step,) = until(lambda: [each for each in team.viewer.get(path).json()["steps"] if each["campaign"]])
    assert "awaiting approval" in step["result"]
    assert team.submitter.post(f"{path}/cancel").json()["steps"][0]["state"] == "stopped"
    assert api.ledger.wait(team.name, step["campaign"], 60).state == "cancelled"
    assert team.viewer.get(path).json()["state"] == "cancelled"


def test_python_uses_the_servers_model(api, new_team, server, model, monkeypatch):
    monkeypatch.setenv("REPROOF_URL", server.url)
    monkeypatch.setenv("REPROOF_TOKEN", api.ledger.create_token(name := new_team(server).name, "admin")[1])
    model.play(Raw(429), call("standings"), "Close.")
    trace = []
    note = reproof.Assistant(trace=trace.append).audit(TABLE, "Who wins?")
    assert (note.text, trace[-1].tool) == ("Close.", "standings") and list(reproof.Assistant().notes()) == [note]
    with pytest.raises(reproof.InputError, match="has not chosen"):
        reproof.Assistant(send_source=True).audit(TABLE)
    assert reproof.Assistant().set_policy(send_source=True).send_source
    assert Notebook(api.ledger, name).assistance().spent == note.tokens


@pytest.mark.slow
def test_a_wrong_repair_is_rejected_in_a_servers_sandboxes(write_contract, tmp_path, redis_binary, model):
    def repair(new):
        return call("repair", edits=[{"path": "target.py", "old": "x + NEW", "new": new}], reason="It adds one.")

    def command(*arguments):
        done = subprocess.run([sys.executable, "-P", "-m", "reproof", *arguments], env=client, capture_output=True)
        assert done.returncode == 0, done
        return done.stdout.decode(), done.stderr.decode()

    inputs = ONE.replace("min = 3, max = 3", "min = 0, max = 99") + "evaluations = 200\n"
    bundle = finish(write_contract("def f(x): return x + NEW", inputs)).bundle(tmp_path)
    model.play([call("hold_back", change="$SIDE", reason="It differs."), repair("0"), repair("x")], "Mended.")
    (home := tmp_path / "server").mkdir()
    path = {"PATH": f"{redis_binary.parent}{os.pathsep}{os.environ['PATH']}"}
    with serving(home, variables=path | model.variables()) as server:
        client = os.environ | {"REPROOF_URL": server.url, "REPROOF_TOKEN": ADMIN_TOKEN}
        command("assistant", "policy", "--send-source")
        printed, trace = command("assistant", "explain", bundle, "--send-source", "--json")
        assert [each["status"] for each in json.loads(printed)["proposals"]] == ["supported", "rejected", "supported"]
        assert "hold_back(change=$SIDE): supported" in trace
        assert "> Mended." in command("assistant", "show", json.loads(printed)["id"])[0]
        children = psutil.Process(server.process.pid).children(recursive=True)
        assert children and not [each for each in children if each.is_running() and KEY in str(each.environ())]
        assert KEY not in server.log
    assert not [file for file in home.glob("[er]*/**/*") if file.is_file() and KEY.encode() in file.read_bytes()]
