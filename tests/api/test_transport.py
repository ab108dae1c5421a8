"""The client against a server that misbehaves on cue."""

import json
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reproof import Client, InputError
from reproof.api import refusals
from reproof.api.client import _event_data
from reproof.api.models import Amount, JobRequest

DROP = None
CAMPAIGN = (
    {"id": "c1", "project": "p", "name": "n", "kind": "search", "state": "done", "jobs": 1}
    | {"priority": 0, "retries": 0, "last_event": 3}
    | {name: {} for name in ("states", "verdicts", "labels", "worst", "cap", "reserved", "spent")}
    | {"created_at": 0, **dict.fromkeys(["profile", "submitter", "cause", "started_at", "ended_at"])}
)
OK = 200, {}, json.dumps(CAMPAIGN)


def problem(status, **headers):
    return status, headers, json.dumps({"type": "urn:reproof:x", "title": "", "status": status, "detail": "because"})


@contextmanager
def scripted(*answers):
    """Its URL, and the requests that it has seen. The last answer is repeated."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            self.body, self.at = self.rfile.read(int(self.headers.get("Content-Length", 0))), time.monotonic()
            seen.append(self)
            if answer := answers[min(len(seen), len(answers)) - 1]:
                status, headers, body = answer
                self.send_response(status)
                for name, value in headers.items():
                    self.send_header(name.replace("_", "-"), value)
                self.end_headers()
                self.wfile.write(body.encode())

        do_GET = do_POST = answer

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", seen
        finally:
            server.shutdown()


def test_a_submission_whose_answer_is_lost_is_repeated_with_the_same_key_and_body():
    with scripted(DROP, problem(503), OK) as (url, seen), Client(url, "token") as client:
        assert client.submit(JobRequest(contract={})).id == "c1"
        client.submit(JobRequest(contract={}))
    keys = [(request.headers["Idempotency-Key"], request.body) for request in seen]
    assert keys[0] == keys[1] == keys[2] != keys[3]


def test_an_upload_is_repeated_from_its_start(tmp_path):
    (file := tmp_path / "a.zip").write_bytes(b"content")
    done = 201, {}, json.dumps({"digest": "0" * 64, "files": 1, "bytes": 1})
    with scripted(DROP, done) as (url, seen), Client(url, "token") as client:
        client.upload_source(file)
    assert [request.body for request in seen] == [b"content"] * 2


def test_retry_after_is_waited_out_unless_it_is_past_all_patience():
    with scripted(problem(429, Retry_After="0.5"), OK) as (url, seen), Client(url, "token") as client:
        client.top_up("c1", Amount(evaluations=1))
    assert seen[1].at - seen[0].at >= 0.5
    with scripted(problem(429, Retry_After="3600")) as (url, seen), pytest.raises(refusals.RateLimited):
        Client(url, "token").status("c1")
    assert len(seen) == 1


@pytest.mark.parametrize("answer", [DROP, problem(503)])
def test_a_top_up_that_may_have_happened_is_not_repeated(answer):
    with scripted(answer, OK) as (url, seen), pytest.raises(refusals.Unavailable, match="may have taken effect"):
        Client(url, "token").top_up("c1", Amount(evaluations=1))
    assert len(seen) == 1


def test_the_token_goes_to_no_other_origin(monkeypatch):
    with scripted(OK) as (elsewhere, strangers), scripted((307, {"Location": elsewhere}, "")) as (url, seen):
        for name, value in {"REPROOF_URL": url, "REPROOF_TOKEN": "token", "http_proxy": elsewhere}.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("no_proxy", "")
        with pytest.raises(refusals.Unavailable, match="redirects are not followed"):
            Client().status("c1")
        with pytest.raises(InputError, match="belongs to the server at REPROOF_URL"):
            Client(elsewhere)
        for wrong in ("..", f"{elsewhere}/x", "c1/cancel", "c1?x", ""):
            with pytest.raises(InputError, match="is not an id"):
                Client().status(wrong)
    assert ([request.headers["Authorization"] for request in seen], strangers) == (["Bearer token"], [])


@pytest.mark.parametrize("host", ["reproof.invalid", "192.0.2.1", "[2001:db8::1]", "127.0.0.1.invalid"])
def test_plain_http_to_another_machine_is_refused_unless_it_is_asked_for(host, monkeypatch):
    with pytest.raises(InputError, match="plain HTTP to another machine"):
        Client(f"http://{host}:8000", "token")
    for url in (f"https://{host}", "http://localhost:8000", "http://127.0.0.2", "http://[::1]:8000"):
        Client(url, "token").close()
    monkeypatch.setenv("REPROOF_PLAIN_HTTP", "true")
    Client(f"http://{host}:8000", "token").close()


@pytest.mark.parametrize(
    ("url", "token"), [("localhost:8000", "t"), ("http://me:hidden@127.0.0.1", "t"), ("http://127.0.0.1", "hid\nden")]
)
def test_a_wrong_setting_is_named_and_its_secret_is_not(url, token):
    with pytest.raises(InputError, match=r"REPROOF_(URL|TOKEN): ") as raised:
        Client(url, token)
    assert "hid" not in str(raised.value)


@pytest.mark.parametrize("answer", [(200, {}, "<html>"), (404, {}, "<html>"), DROP])
def test_what_is_no_reproof_server_is_said_to_be_unavailable(answer):
    with scripted(answer) as (url, _), pytest.raises(refusals.Unavailable, match=url):
        Client(url, "token", patience=0.2).status("c1")


def test_events_resume_after_the_last_whole_one():
    def stream(*ids):
        event = {"at": 0, "type": "note", "text": "a\u2028b"}
        return "".join(f"id: {id}\ndata: {json.dumps(event | {'id': id}, ensure_ascii=False)}\n\n" for id in ids)

    cut = 200, {"Content_Length": "9999"}, stream(1, 2)[:-1]
    answers = cut, (200, {}, ":\n\n" + stream(2)), OK, DROP, (200, {}, stream(3)), OK
    with scripted(*answers) as (url, seen), Client(url, "token") as client:
        assert [(event.id, event.text) for event in client.events("c1")] == [(id, "a\u2028b") for id in (1, 2, 3)]
    assert [request.path[-1] for request in seen if "after=" in request.path] == ["0", "1", "2", "2"]


@given(st.lists(st.text()), st.sampled_from(["\n", "\r\n"]), st.integers(1, 30))
def test_events_do_not_depend_on_where_the_stream_is_cut(texts, end, size):
    stream = "".join(f":{end}{end}data: {json.dumps(text, ensure_ascii=False)}{end}{end}" for text in texts).encode()
    chunks = [stream[start : start + size] for start in range(0, len(stream), size)]
    assert list(map(json.loads, _event_data(chunks, lambda: None))) == texts


def test_the_client_imports_neither_fastapi_nor_ray_and_help_imports_no_client():
    code = (
        "import sys, reproof.cli.commands; assert not {'httpx', 'pydantic', 'numpy', 'redis'} & set(sys.modules);"
        "import reproof.api.remote, reproof.cli.terminal; reproof.Client, reproof.run;"
        "assert not {'fastapi', 'starlette', 'ray'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-P", "-c", code]).returncode == 0


def test_a_link_to_evidence_is_the_same_if_the_servers_address_ends_in_a_slash():
    for url in ("http://127.0.0.1:1/lab", "http://127.0.0.1:1/lab/"):
        with Client(url, "token") as client:
            assert (
                client.evidence_url("p", "ab", "a b.csv") == "http://127.0.0.1:1/lab/v1/evidence/ab/a%20b.csv?project=p"
            )
