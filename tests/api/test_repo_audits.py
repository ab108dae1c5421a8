import os

import pytest

import reproof
from reproof.api.repo_audits import audit_repo, audit_repos
from reproof.audit.repos.results import RepoAudit
from tests.audit.repositories import FAULTY
from tests.isolation import project
from tests.servers import ADMIN_TOKEN, serving
from tests.submitting import refused


def test_a_request_names_no_place_on_the_server(team):
    for fields in (
        {},
        {"local": "/"},
        {"source": {"git": "file:///srv/x"}},
        {"source": {"files": {"a.py": ""}}, "paper": "../paper.pdf"},
        {"source": {"files": {"a.py": ""}}, "seed": 1},
    ):
        assert refused(team.submitter.post("/v1/campaigns", json={"kind": "repo-audit", **fields}), 422, "invalid")


@pytest.mark.slow
def test_a_server_audits_each_repository_as_this_machine_does_and_one_bad_url_stops_no_other(
    api, tmp_path, monkeypatch, redis_binary
):
    project()
    commit, url = api.git.commit("audited", FAULTY), f"http://{api.git.host}"
    expected = audit_repo(f"{url}/audited")
    with (
        serving(
            tmp_path, variables={"PATH": f"{redis_binary.parent}:{os.environ['PATH']}"}, git_hosts=api.git.host
        ) as server,
        server.client() as client,
    ):
        monkeypatch.setenv("REPROOF_URL", server.url)
        monkeypatch.setenv("REPROOF_TOKEN", ADMIN_TOKEN)
        absent, unlisted, audited = audit_repos([f"{url}/absent", "http://127.0.0.1:9/x", f"{url}/audited"])
        assert "cannot be fetched" in absent.error and "does not fetch from" in unlisted.error
        assert (audited.findings, audited.commit) == (expected.findings, commit) and audited.findings
        assert audited.source == f"{url}/audited"

        sources = [{"files": FAULTY}, {"git": f"http://me:s3cret@{api.git.host}/private/audited"}]
        body = {"kind": "repo-audit", "jobs": [{"source": source} for source in sources]}
        campaign = client.post("/v1/campaigns", json=body).json()["id"]
        with reproof.Client() as own:
            assert own.wait(campaign, 120).verdicts == {"blockers": 2}
        jobs = client.get(f"/v1/campaigns/{campaign}/jobs")
        assert "s3cret" not in jobs.text and [len(job["result"]["source"]) for job in jobs.json()["items"]] == [64] * 2
        assert all(RepoAudit(**job["result"]).findings == expected.findings for job in jobs.json()["items"])
