import json
import math
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reproof.api.junit import junit
from reproof.api.models import Campaign, Job
from reproof.api.wording import exit_status
from reproof.cluster.ledger import Cost, JobState, JobStatus
from reproof.cluster.stores import FolderStore
from tests.submitting import JOB, finish, ok, refused, submit


def events(lines):
    return (json.loads(line.removeprefix("data: ")) for line in lines if line.startswith("data: "))


def test_listing_is_paged_newest_first_and_filtered_by_state_and_labels(team):
    ids = [submit(team.submitter, labels={"half": f"a={n % 2}", "all": "é &"})["id"] for n in range(5)]
    team.submitter.post(f"/v1/campaigns/{ids[0]}/cancel")

    def listed(**params):
        page = ok(team.viewer.get("/v1/campaigns", params={"limit": 2, **params}))
        later = listed(**params | {"cursor": page["cursor"]}) if page["cursor"] else []
        return [campaign["id"] for campaign in page["items"]] + later

    assert listed() == ids[::-1]
    assert listed(label=["half=a=0", "all=é &"], state="queued") == [ids[4], ids[2]]
    assert listed(state="cancelled") == [ids[0]]
    for wrong in ({"label": "half"}, {"label": ["a=1", "a=2"]}, {"cursor": "x"}, {"limit": 0}, {"state": "odd"}):
        assert refused(team.viewer.get("/v1/campaigns", params=wrong), 422)["errors"][0]["field"] in wrong


def test_results_come_as_counts_json_and_junit_and_failed_jobs_can_be_retried(api, team):
    url = f"/v1/campaigns/{submit(team.submitter, jobs=[{'name': '<a & b>'}, {}, {}, {}])['id']}"
    finish(api.ledger, "witness", summary="]]> changed")
    finish(api.ledger, "no_witness")
    finish(api.ledger, "unstable")
    api.ledger.fail(api.ledger.claim(), "the build broke", retryable=False)

    campaign = ok(team.viewer.get(url))
    assert (campaign["state"], campaign["verdicts"]) == ("failed", {"witness": 1, "no_witness": 1, "unstable": 1})
    assert [job["index"] for job in ok(team.viewer.get(f"{url}/jobs?verdict=no_witness"))["items"]] == [1]
    assert [job["cause"] for job in ok(team.viewer.get(f"{url}/jobs?state=failed"))["items"]] == ["the build broke"]
    [suite] = ElementTree.fromstring(team.viewer.get(f"{url}/jobs?format=junit").content)
    assert [suite.get(count) for count in ("tests", "failures", "errors")] == ["4", "1", "2"]
    assert [case[0].tag for case in suite] == ["failure", "system-out", "error", "error"]
    assert (suite[0].get("name"), suite[0][0].get("message")) == ("<a & b>", "]]> changed")

    assert ok(team.submitter.post(f"{url}/retry"))["states"] == {"done": 3, "queued": 1}
    refused(team.submitter.post(f"{url}/retry"), 409, "conflict")


@pytest.mark.parametrize(
    ("verdict", "status"),
    {"investigated": 0, "accepted": 0, "no_blocker_found": 0, "rejected": 1, "blockers": 1, "hindered": 3}.items(),
)
def test_watching_and_junit_judge_each_kind_of_job_as_its_own_command_does(api, team, verdict, status):
    url = f"/v1/campaigns/{submit(team.submitter)['id']}"
    finish(api.ledger, verdict)
    assert exit_status(Campaign.model_validate(ok(team.viewer.get(url)))) == status
    [[case]] = ElementTree.fromstring(team.viewer.get(f"{url}/jobs?format=junit").content)
    assert case[0].tag == {0: "system-out", 1: "failure", 3: "error"}[status]


def test_numbers_that_json_lacks_are_text_unless_they_are_asked_for(api, team):
    url = f"/v1/campaigns/{submit(team.submitter)['id']}/jobs"
    finish(api.ledger, values=[math.nan, -math.inf, "NaN"])
    for form in ("json", "ndjson"):
        assert '["NaN","-Infinity","NaN"]' in team.viewer.get(url, params={"format": form}).text
        assert '[NaN,-Infinity,"NaN"]' in team.viewer.get(url, params={"format": form, "non_finite": "constants"}).text


@given(st.text(st.characters(codec="utf-8") | st.sampled_from('<>&"\x00\x1b\uffff\n'), min_size=1))
def test_any_text_stays_text_in_junit(text):
    status = JobStatus(index=0, kind="search", name=text, state=JobState.FAILED, worst=Cost(), spent=Cost(), failures=1)
    [[case]] = ElementTree.fromstring(junit("id", [Job.of(status, str).model_copy(update={"cause": text})]))
    assert [inner.tag for inner in case.iter()] == ["testcase", "error"]
    assert case.get("name") == case[0].get("message")
    assert case.get("name") == text or not text.isprintable()


def test_a_result_links_to_its_evidence_which_only_its_project_can_download(api, team, new_team, tmp_path):
    digest = "ab" * 32
    (tmp_path / "bundle").write_bytes(b"evidence")
    FolderStore(api.home / "evidence").put(team.name, digest, tmp_path / "bundle")
    campaign = submit(team.submitter)
    finish(api.ledger, evidence=digest)
    link = ok(team.viewer.get(f"/v1/campaigns/{campaign['id']}/jobs"))["items"][0]["result"]["bundle"]
    refused(team.viewer.get(link.replace("?", "/report.html?")), 404, "not-found")
    assert team.viewer.get(link).content == api.admin.get(link).content == b"evidence"
    stranger = new_team().admin
    refused(stranger.get(link), 403)
    refused(stranger.get(f"/v1/evidence/{digest}"), 404)
    replay = stranger.post("/v1/campaigns", json={"kind": "replay", "bundle": digest})
    assert "has no bundle" in refused(replay, 422)["detail"]


def test_a_waiting_call_answers_when_the_campaign_ends_or_its_time_is_up(api, team):
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(team.submitter.post, "/v1/campaigns?wait=100", json=JOB)
        assert api.ledger.wait_for_work(seconds=30)
        url = f"/v1/campaigns/{ok(team.viewer.get('/v1/campaigns'))['items'][0]['id']}"
        assert ok(team.viewer.get(url, params={"wait": 0.1}))["state"] == "queued"
        finish(api.ledger)
        assert ok(waiting.result(), 201)["verdicts"] == {"no_witness": 1}


def test_events_arrive_as_they_happen_and_resume_after_the_last_one_seen(api, team):
    url = f"/v1/campaigns/{submit(team.submitter, jobs=[{}, {}])['id']}/events"
    with team.viewer.stream("GET", url) as response:
        assert response.headers["content-type"].startswith("text/event-stream")
        live = events(response.iter_lines())
        assert next(live)["state"] == "queued"
        api.ledger.checkpoint(lease := api.ledger.claim(), None, Cost(4), '{"evaluations": 4}')
        last = next(event for event in live if event["type"] == "progress")
        assert last["progress"] == {"evaluations": 4}
    api.ledger.fail(lease, "broke\n\nid: 99", retryable=False)
    finish(api.ledger)
    rest = list(events(team.viewer.get(url, headers={"Last-Event-ID": str(last["id"])}).iter_lines()))
    assert rest == [event for event in events(team.viewer.get(url).iter_lines()) if event["id"] > last["id"]]
    assert (rest[0]["text"], rest[-1]["type"], rest[-1]["state"]) == ("broke\n\nid: 99", "campaign", "failed")


def test_a_stream_ends_when_its_token_is_revoked(api, team):
    url = f"/v1/campaigns/{submit(team.submitter)['id']}/events"
    with team.viewer.stream("GET", url) as response:
        next(live := events(response.iter_lines()))
        api.ledger.revoke_token(team.name, ok(team.viewer.get("/v1/whoami"))["id"])
        finish(api.ledger)
        assert list(live) == []


def test_hundreds_of_waiters_and_streams_hold_up_nothing(api, team):
    url, address = f"/v1/campaigns/{submit(team.submitter)['id']}", team.viewer.base_url
    head = f"HTTP/1.1\r\nHost: x\r\nConnection: close\r\nAuthorization: {team.viewer.headers['Authorization']}\r\n\r\n"
    with ExitStack() as stack:
        peers = [stack.enter_context(socket.create_connection((address.host, address.port), 60)) for _ in range(200)]
        for number, peer in enumerate(peers):
            peer.sendall(f"GET {url}{'/events' if number % 2 else '?wait=600'} {head}".encode())
        assert all(peer.recv(12) == b"HTTP/1.1 200" for peer in peers[1::2])
        assert ok(team.submitter.post(f"{url}/cancel"))["state"] == "cancelled"
        assert all(b'"state":"cancelled"' in stack.enter_context(peer.makefile("rb")).read() for peer in peers)
