"""Dependency reviews and connections on a server."""

import json
import os
import subprocess
import sys
import time
from xml.etree import ElementTree

import pytest

import reproof
from tests.engines import DOCKER, POD, engine_for, held, soon
from tests.forges import TOKEN, forge_hub
from tests.reviewing import commit, git, pytest_wheels, wheel
from tests.servers import ADMIN_TOKEN, serving
from tests.submitting import ok, refused

CODE = {
    ".python-version": "3.11\n",
    "lib.py": "import gauge\ndef level(x):\n    return gauge.read(x)\n",
    "test_lib.py": "import lib\ndef test_level():\n    assert lib.level(3.0) > 0\n",
}
CONTRACT = """
    name = "level"
    target = "lib.py:level"
    environments = { old = { python = "3.11" }, new = { python = "3.11" } }
    inputs.x = { type = "float", min = 0.0, max = 9.0 }
    budget = { evaluations = 200, repeats = 3, reduction = 20 }
"""


def pins(version, more=""):
    return {"requirements.txt": f"--no-index\n--find-links wheels\ngauge=={version}\n{more}"}


def test_a_review_is_checked_reserves_its_budget_and_shows_an_approver_its_commits(api, new_team):
    team = new_team(requires_approval=True)
    commits = [api.git.commit("reviewed", pins(version)) for version in ("1.0", "2.0")]
    base, head = ({"git": f"http://{api.git.host}/reviewed", "revision": each} for each in commits)

    def submit(**review):
        return team.submitter.post("/v1/campaigns", json={"kind": "review", "review": {"base": base} | review})

    for review, words in [
        ({}, "exactly one of `head` and `upgrade`"),
        ({"head": {"archive": "0" * 64}}, "review.head: this project has no such archive"),
        ({"head": head, "folder": "../x"}, "leads outside"),
    ]:
        assert words in refused(submit(**review), 422, "invalid")["detail"]
    assert "review: missing" in team.submitter.post("/v1/campaigns", json={"kind": "review"}).json()["detail"]
    campaign = submit(head=head, budget={"cpu_seconds": 60}, pytest="-p mine").json()
    assert (campaign["state"], campaign["reserved"]["cpu_seconds"]) == ("awaiting_approval", 60)
    [shown] = ok(team.viewer.get(f"/v1/approvals/{campaign['profile']}"))["profile"]["sources"]
    assert (shown["review"]["head"]["commit"], shown["review"]["pytest"]) == (commits[1], "-p mine")
    refused(team.viewer.get(f"/v1/campaigns/{campaign['id']}/review"), 404, "not-found")


def test_the_client_leaves_committed_secrets_and_passwords_behind(api, team, tmp_path):
    secrets = {".env": "KEY=s3cret", "requirements.txt": f"--index-url http://me:s3cret@{api.git.host}/simple\n"}
    commit(tmp_path, CODE | secrets)
    notices, token = [], team.submitter.headers["Authorization"].removeprefix("Bearer ")
    with reproof.Client(api.server.url, token, notice=notices.append) as client:
        client.reviews.submit(tmp_path, upgrade=["gauge"])
    [stored] = (api.home / "evidence" / team.name).iterdir()
    assert b"def level" in stored.read_bytes() and b"s3cret" not in stored.read_bytes()
    assert [each.rpartition(": ")[2] for each in notices] == [".env", "requirements.txt"]


@pytest.mark.slow
def test_a_server_reviews_a_forks_request_and_a_local_repository_in_sandboxes(tmp_path, redis_binary, monkeypatch):
    def command(*arguments, status=0, given=""):
        words = [sys.executable, "-P", "-m", "reproof", *map(str, arguments), "--json"]
        done = subprocess.run(words, cwd=tmp_path, input=given, capture_output=True, text=True)
        assert done.returncode == status, done
        return json.loads(done.stdout)

    def until(reached):
        deadline = time.monotonic() + 200
        while not reached():
            assert time.monotonic() < deadline, (client.connections.request("lib", 1), server.log)
            time.sleep(0.1)

    (home := tmp_path / "server").mkdir()
    variables = {"PATH": f"{redis_binary.parent}{os.pathsep}{os.environ['PATH']}"}
    with (
        forge_hub(tmp_path / "hub") as hub,
        serving(home, variables=variables, git_hosts=hub.host) as server,
        reproof.Client(server.url, ADMIN_TOKEN) as client,
        server.client(None) as service,
    ):
        monkeypatch.setenv("REPROOF_URL", server.url)
        monkeypatch.setenv("REPROOF_TOKEN", ADMIN_TOKEN)
        wheel(hub.repo / "wheels", "gauge", "1.0", "def read(x): return x")
        wheel(hub.repo / "wheels", "gauge", "2.0", "def read(x): return x + 1")
        # This passes only where there is no token, no view of the server's files, and no way to the service.
        apart = f"""
            import os, socket
            def test_apart():
                assert "{TOKEN[:5]}" + "{TOKEN[5:]}" not in str(os.environ) and not os.path.exists("{home}/evidence")
                assert socket.socket().connect_ex(("127.0.0.1", {hub.host.partition(":")[2]}))
        """
        pull = hub.open(CODE | pins("1.0") | {"test_apart.py": apart}, pins("2.0"), fork=True)
        made = command("connections", "add", "lib", hub.url, "--service=github", given=f"{TOKEN}\n")
        refused(service.post(made["webhook_path"], **hub.webhook("github", pull, "wrong")), 401, "unauthenticated")
        for _ in range(2):
            assert service.post(made["webhook_path"], **hub.webhook("github", pull, made["webhook_secret"])).is_success
        until(lambda: client.connections.request("lib", 1).approval)
        assert not any(".git/" in path for path, _ in hub.calls)
        with pytest.raises(reproof.InputError, match="head is"):
            client.connections.approve("lib", 1, pull.start)
        command("connections", "approve", "lib", 1, pull.head)
        until(lambda: hub.states(pull.head)[-1:] not in ([], ["pending"]))
        assert hub.states(pull.head)[-1] == "failure", pull.comments
        [comment], [campaign] = pull.comments, client.campaigns()
        assert "Blamed: gauge" in comment["body"] and "2 of 2 pass on both sides" in comment["body"]
        assert (campaign.verdicts, campaign.reserved.cpu_seconds) == ({"changed": 1}, 0)
        assert campaign.spent.evaluations > 0 and campaign.spent.cpu_seconds > 0
        reports = {
            name: client.reviews.report(campaign.id, name) for name in ("text", "json", "junit", "sarif", "html")
        }
        assert ElementTree.fromstring(reports["junit"]).find(".//failure") is not None
        assert all("lib:level" in text for text in reports.values())

        git(hub.repo, "checkout", "-q", "--detach", pull.head)
        commit(hub.repo, {"level.toml": CONTRACT, "outside.toml": CONTRACT.replace("lib.py", "../old/lib.py")})
        review = command("review", hub.repo, f"--base={pull.start}", "-o", "out", status=1)
        [finding] = review["findings"]
        assert (finding["kind"], finding["culprits"], review["old"]["commit"]) == ("witness", ["gauge"], pull.start)
        assert "outside the submitted source" in review["searches"][1]["cause"]
        assert reproof.replay(finding["bundle"]).recurred and (tmp_path / "out/review.sarif").is_file()

        hub.push(pull, {"test_slow.py": "import time\ndef test_slow():\n    time.sleep(600)\n"})
        git(hub.repo, "checkout", "-q", "--detach", pull.head)
        slow = client.reviews.submit(hub.repo, base=pull.start).id
        next(event for event in client.events(slow) if "running the suite" in str(event.progress))
        client.cancel(slow)
        assert client.wait(slow, 30).state == "cancelled"

        told = [*map(str, client.connections), *map(str, client.events(campaign.id)), server.log, comment["body"]]
        kept = [path for name in ("evidence", "projects/default/blobs") for path in (home / name).rglob("*")]
        assert TOKEN not in str(told) and not any(
            TOKEN.encode() in path.read_bytes() for path in filter(os.path.isfile, kept)
        )
        assert "Traceback" not in server.log


@pytest.mark.timeout(600)
@pytest.mark.parametrize("holder", [DOCKER, POD])
def test_a_server_whose_code_runs_in_containers_reviews_a_project_in_a_folder(holder, tmp_path, redis_binary):
    for version, added in (("1.0", 0), ("2.0", 1)):
        wheel(tmp_path / "repo/app/wheels", "gauge", version, f"def read(x): return x + {added}")
    tools = pytest_wheels(tmp_path / "repo/app/wheels")
    for version in ("1.0", "2.0"):
        commit(tmp_path / "repo", {f"app/{name}": text for name, text in (CODE | pins(version, tools)).items()})
    (home := tmp_path / "server").mkdir()
    variables = {"PATH": f"{redis_binary.parent}{os.pathsep}{os.environ['PATH']}"}
    with engine_for(holder):
        before = held(holder)
        with (
            serving(home, variables=variables, holder=holder) as server,
            reproof.Client(server.url, ADMIN_TOKEN) as api,
        ):
            campaign = api.wait(api.reviews.submit(tmp_path / "repo/app", base="HEAD^").id, 540)
            review = api.reviews.result(campaign.id, tmp_path / "out")
        assert (review.verdict, review.suite.problem) == ("changed", None), review
        assert (review.findings[0].path, review.findings[0].culprits) == ("app/lib.py", ("gauge",))
        assert review.searches[0].result.verdict == "witness"
        assert soon(lambda: held(holder) <= before)
