"""The assistant on a server."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
from typer.testing import CliRunner

import reproof
from reproof.audit.repos.results import RepoAudit
from reproof.cli.commands import app
from reproof.cluster import outputs
from reproof.cluster.bundles import read_bundle
from reproof.cluster.investigations.intake import subject_of
from reproof.cluster.ledger import Cost, Job, Submission
from reproof.cluster.ledger.notes import Notebook
from reproof.cluster.redis_server import embedded_redis
from reproof.cluster.reviews import folders as reviews
from reproof.cluster.stores import FolderStore
from reproof.workflows.investigation.questions import Questions
from reproof.workflows.investigation.stages import investigate
from reproof.workflows.reviews.results import Review
from tests.api.test_pages import MARKUP, hidden
from tests.conftest import PLAIN_SIDES
from tests.providers import KEY, MODEL, USAGE, Raw, call, providing
from tests.servers import ADMIN_TOKEN, serving
from tests.submitting import ok, zipped
from tests.whole import finish
from tests.workflows.labs import ONE, LocalLab, MemoryVault

TABLE = Path(__file__).parents[2] / "examples" / "runs" / "runs.csv"
FILES = {"task": "repository", "send_source": True, "files": {"train.py": "import hush\n"}}


@pytest.fixture(scope="module")
def model():
    with providing() as provider:
        yield provider


@pytest.fixture(scope="module")
def server(api, model):
    shared = {"redis_url": api.redis_url, "git_hosts": api.git.host}
    with serving(api.home, only="api", variables=model.variables(), **shared) as server:
        yield server
        assert "Traceback" not in server.log and KEY not in server.log


@pytest.fixture(scope="module")
def audit():
    return {"task": "audit", "audit": json.loads(reproof.audit_runs(TABLE).to_json())}


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    ((folder := tmp_path_factory.mktemp("case")) / "target.py").write_text(
        'import os\nNEW = os.environ["SIDE"] == "new"\ndef f(x): return x + NEW'
    )
    inputs = ONE.replace("min = 3, max = 3", "min = 0, max = 99") + "evaluations = 40\n[repair]\nholdouts = 8\n"
    (folder / "contract.toml").write_text(f'name = "case"\ntarget = "target.py:f"\n{PLAIN_SIDES}{inputs}')
    return finish(folder / "contract.toml", 40).bundle(folder)


@pytest.fixture(scope="module")
def investigation(bundle):
    """The folder of one, of which only the first stage was run."""
    with LocalLab() as lab:
        found = investigate(subject_of(read_bundle(bundle, lab.blobs)), Questions(only_asked=True), lab, MemoryVault())
    (folder := bundle.parent / "investigation").mkdir()
    (folder / "investigation.json").write_text(found.to_json())
    return folder


@contextmanager
def signed_in(api, server, team):
    with server.client(None) as client:
        secret = api.ledger.create_token(team.name, "submitter")[1]
        client.post("/ui/sign-in", data=hidden(client.get("/ui/sign-in")) | {"token": secret})
        client.base_url, client.follow_redirects = f"{server.url}/ui/projects/{team.name}", True
        yield client


def command(*arguments):
    result = CliRunner().invoke(app, ["assistant", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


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


def test_notes_at_once_stay_within_the_grant(api, new_team, server, model, audit):
    team, seen = new_team(server), threading.Event()
    model.play(Raw(body="{}"), Raw(401))
    worst = written(team.submitter, audit)["tokens"]
    Notebook(api.ledger, team.name).set_assistance(None, grant := 4 * worst - 1)
    model.play(*[lambda: seen.wait(60) and "Done."] * 4)
    with ThreadPoolExecutor(4) as threads:
        notes = [threads.submit(written, team.submitter, audit) for _ in range(4)]
        until(lambda: sum(each.done() for each in notes) + len(model.bodies) == 4)
        assert len(model.bodies) == 2 and team.viewer.get("/v1/assistant").json()["spent"] <= grant
        seen.set()
    assert sorted(each.result()["state"] for each in notes) == ["done", "done", "failed", "failed"]
    assert team.viewer.get("/v1/assistant").json()["spent"] == worst + 2 * sum(USAGE)


@pytest.mark.parametrize("kind", ["archive", "git"])
def test_the_page_of_a_repositorys_audit_asks_about_the_files_that_were_audited(api, new_team, server, model, kind):
    team, files = new_team(server), {"train.py": "import audited\n", ".env": "A=hush", "secrets.yaml": "a: hush"}
    source, commit = f"http://{api.git.host}/assisted", api.git.commit("assisted", files | {"README": kind})
    api.git.commit("assisted", {"train.py": "import later\n"})
    if kind == "archive":
        source = team.submitter.post("/v1/sources", content=zipped(files)).json()["digest"]
    id = ok(team.submitter.post("/v1/campaigns", json={"kind": "repo-audit", "source": {kind: source}}), 201)["id"]
    result = RepoAudit(repository="lab", commit=commit, source=source).to_json()
    api.ledger.finish(api.ledger.claim(), "no_blocker_found", result, None, Cost())
    finding = {"path": "train.py", "line": 1, "quotation": "import audited", "category": "missing-dependency"}
    model.play([call("search_files", text="hush"), call("add_finding", **finding, message=MARKUP, fix="Add.")], "One.")
    with signed_in(api, server, team) as you, signed_in(api, server, other := new_team(server)) as stranger:
        assert "has not chosen" in you.get(f"/campaigns/{id}").text
        for each in (team, other):
            each.admin.patch("/v1/assistant", json={"send_source": True})
        form = hidden(you.get(f"/campaigns/{id}")) | {"send_source": "on"}
        theirs = form | {"csrf": hidden(stranger.get("/assistant"))["csrf"]}
        assert stranger.post("/notes", data=theirs).status_code == 404
        assert you.post("/notes", data=form).status_code == 200
        page = until(lambda: "One." in (text := you.get(f"/campaigns/{id}").text) and text)
    assert "missing-dependency at train.py:1" in page and MARKUP not in page and model.answers[0]["lines"] == []


def test_the_page_of_a_review_asks_about_one_of_its_witnesses(api, new_team, server, bundle, tmp_path):
    team = new_team(server)
    digest = team.submitter.post("/v1/evidence", content=bundle.read_bytes()).json()["digest"]
    side, finding = {"commit": "0" * 40, "day": "2025-06-01"}, {"kind": "witness", "message": "It moved."}
    fields = {"name": "lib", "verdict": "changed", "summary": "One.", "eligibility": "eligible"}
    review = Review(**fields, old=side, new=side, findings=[finding | {"subject": MARKUP, "bundle": digest}])
    reviews.write(review, {}, folder := tmp_path / "review")
    evidence = outputs.keep(FolderStore(api.home / "evidence"), team.name, folder)
    id = api.ledger.submit(team.name, Submission([Job("review", "lib", "{}", Cost())])).campaign.id
    api.ledger.finish(api.ledger.claim(), "changed", "{}", evidence, Cost())
    api.ledger.own(team.name, [evidence])
    with signed_in(api, server, team) as you:
        page = you.get(f"/campaigns/{id}")
        assert f'<option value="{digest}">' in page.text
        you.post("/notes", data=hidden(page) | {"bundle": digest, "question": "Why is that?"})
        for path in (f"/campaigns/{id}", f"/bundles/{digest}"):
            assert "Why is that?" in (text := you.get(path).text) and MARKUP not in text
    (note,) = team.viewer.get(f"/v1/notes?about={digest}").json()["items"]
    team.submitter.post(f"/v1/notes/{note['id']}/cancel")


def test_a_models_experiments_do_not_push_the_investigation_off_the_page(api, new_team, server, bundle, investigation):
    team = new_team(server)
    digest = team.submitter.post("/v1/evidence", content=bundle.read_bytes()).json()["digest"]
    api.ledger.own(team.name, [evidence := outputs.keep(FolderStore(api.home / "evidence"), team.name, investigation)])
    for _ in range(21):
        ok(team.submitter.post("/v1/campaigns", json={"kind": "investigate", "bundle": digest}), 201)
    api.ledger.finish(api.ledger.claim(), "witness", json.dumps({"digest": digest}), evidence, Cost())
    with signed_in(api, server, team) as you:
        assert hidden(you.get(f"/bundles/{digest}"))["investigation"] == evidence


def test_cancelling_a_note_cancels_the_campaign_that_it_waits_for(api, new_team, server, bundle):
    team = new_team(server, requires_approval=True)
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
    assert "does not allow" in command("policy", "--no-send-source").stdout
    assert "It allows" in command("policy", "--send-source").stdout
    monkeypatch.setenv("REPROOF_TOKEN", ADMIN_TOKEN)
    monkeypatch.setenv("REPROOF_PROJECT", name)
    assert f"used {note.tokens} of 5,000,000 tokens" in command("policy", "--tokens", 5000000).stdout


@pytest.mark.slow
def test_a_wrong_repair_is_rejected_in_a_servers_sandboxes(
    bundle, investigation, tmp_path, redis_binary, model, test_home, monkeypatch
):
    def repair(new):
        return call("repair", edits=[{"path": "target.py", "old": "x + NEW", "new": new}], reason="It adds one.")

    model.play([call("hold_back", change="$SIDE", reason="It differs."), repair("0"), repair("x")], "Mended.")
    (home := tmp_path / "server").mkdir()
    with (
        embedded_redis(home, program=redis_binary) as url,
        serving(test_home, redis_url=url, store_url=home / "evidence", variables=model.variables()) as server,
    ):
        monkeypatch.setenv("REPROOF_URL", server.url)
        monkeypatch.setenv("REPROOF_TOKEN", ADMIN_TOKEN)
        command("policy", "--send-source")
        note = json.loads(
            (done := command("explain", bundle, "--send-source", "--investigation", investigation, "--json")).stdout
        )
        assert [each["status"] for each in note["proposals"]] == ["supported", "rejected", "supported"]
        assert "hold_back(change=$SIDE): supported" in done.stderr
        assert "> Mended." in command("show", note["id"]).stdout
        children = psutil.Process(server.process.pid).children(recursive=True)
        assert children and not [each for each in children if each.is_running() and KEY in str(each.environ())]
        assert KEY not in server.log
    kept = [file for file in home.glob("[er]*/**/*") if file.is_file()]
    assert kept and not [file for file in kept if KEY.encode() in file.read_bytes()]
