import socket

import pytest

from tests.servers import serving
from tests.submitting import JOB, ok, post_lines, refused, submit, zipped


@pytest.fixture(scope="module")
def strict(api):
    sizes = {"max_body_bytes": 2000, "max_archive_bytes": "4kB", "max_unpacked_bytes": 10_000}
    counts = {"max_jobs": 3, "max_watchers": 1, "rate_per_second": 0.01, "rate_burst": 6}
    with serving(api.home, only="api", redis_url=api.redis_url, **sizes, **counts) as server:
        yield server


def first_reply(client, text):
    with socket.create_connection((client.base_url.host, client.base_url.port), 30) as peer:
        peer.sendall(text.encode())
        return peer.recv(4096).decode()


@pytest.mark.parametrize("path", ["/v1/campaigns", "/v1/sources", "/v1/evidence"])
def test_a_refusal_comes_before_the_body(strict, new_team, path):
    client = new_team(strict).submitter
    head = f"POST {path} HTTP/1.1\r\nHost: x\r\nContent-Length: 5000\r\nExpect: 100-continue\r\n"
    assert first_reply(client, f"{head}Authorization: Bearer wrong\r\n\r\n").startswith("HTTP/1.1 401")
    assert first_reply(client, f"{head}Authorization: {client.headers['Authorization']}\r\n\r\n")[9:12] == "413"


def test_input_past_a_limit_is_refused_with_that_limit(strict, new_team):
    client = new_team(strict).submitter
    assert "2,000 bytes" in refused(client.post("/v1/campaigns", content=iter([b" " * 1500] * 2)), 413)["detail"]
    assert "3 jobs" in refused(client.post("/v1/campaigns", json=JOB | {"jobs": [{}] * 4}), 413)["detail"]
    assert "3 jobs" in refused(post_lines(client, [{}] * 9), 413)["detail"]
    assert "10,000 bytes" in refused(client.post("/v1/sources", content=zipped({"a": "0" * 10**6})), 413)["detail"]
    assert submit(client, jobs=[{}] * 3)["jobs"] == 3


def test_each_request_counts_once_against_its_own_token_and_the_refusal_says_when_to_return(strict, new_team):
    team = new_team(strict)
    for _ in range(6):
        submit(team.submitter)
    for response in (team.submitter.post("/v1/campaigns", json=JOB), team.submitter.get("/v1/campaigns")):
        assert refused(response, 429, "rate-limited") and 1 <= int(response.headers["Retry-After"]) <= 100
    assert len(ok(team.viewer.get("/v1/campaigns"))["items"]) == 6


def test_a_project_has_a_limited_number_of_watchers_and_a_refused_submission_enqueues_nothing(strict, new_team):
    team = new_team(strict)
    url = f"/v1/campaigns/{submit(team.submitter)['id']}"
    with team.viewer.stream("GET", f"{url}/events") as stream:
        refused(team.viewer.get(f"{url}/events"), 429, "too-many-watchers")
        refused(team.submitter.post("/v1/campaigns?wait=1", json=JOB), 429, "too-many-watchers")
        team.submitter.post(f"{url}/cancel")
        stream.read()
    assert team.viewer.get(f"{url}/events").status_code == 200
    assert len(ok(team.viewer.get("/v1/campaigns"))["items"]) == 1


def test_what_is_not_a_request_for_a_route_is_a_problem_too(api):
    refused(api.admin.get("/v2"), 404)
    refused(api.admin.put("/v1/campaigns"), 405)
    for text, status in {"hello\r\n\r\n": "400", "GET / HTTP/1.1\r\nX: ".ljust(65_536, "x"): "431"}.items():
        reply = first_reply(api.admin, text)
        assert reply[9:12] == status and "application/problem+json" in reply
