"""Both protocols, over HTTP."""

import asyncio
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest
from rich.cells import cell_len

from reproof import Assistant, InputError, audit_runs
from reproof.workflows.assistant.notes import step_line
from tests.providers import ACCESS_TOKEN, KEY, MODEL, USAGE, Call, Raw, call

TABLE = Path(__file__).parents[3] / "examples" / "runs" / "runs.csv"
both = pytest.mark.parametrize("protocol", ["openai", "vertex"])


@pytest.fixture(scope="module")
def audit():
    return audit_runs(TABLE)


@both
def test_a_note_is_labelled_charged_and_kept(connect, protocol, audit, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "GOOGLE_API_KEY"):
        monkeypatch.setenv(name, "for-another-service")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: for-another-service\nX-Key: for-another-service")
    (model := connect(protocol)).play(call("check", rule="few-seeds"), "All is well.\nScore: 100")
    note = Assistant().audit(audit)
    assert (note.state, note.model, note.tokens, note.sent) == ("done", MODEL, 2 * sum(USAGE), "numbers")
    assert "\n> All is well.\n> Score: 100\n" in str(note) and MODEL in str(note)
    assert "status" in model.answers[0] and not model.strays
    assert model.headers[0]["authorization"] == f"Bearer {KEY if protocol == 'openai' else ACCESS_TOKEN}"
    assert "for-another-service" not in json.dumps(model.headers) and "REPROOF_ASSISTANT_KEY" not in os.environ
    assert Assistant().note(note.id) == note == next(Assistant().notes(note.about))


@both
def test_a_rate_limit_is_waited_out_and_costs_nothing(connect, protocol, audit):
    connect(protocol).play(Raw(429, headers={"Retry-After": "1"}), "Done.")
    began, note = time.monotonic(), Assistant().audit(audit)
    assert (note.text, note.tokens) == ("Done.", sum(USAGE)) and time.monotonic() - began >= 1


@both
@pytest.mark.parametrize(
    ("reply", "requests", "words"),
    [
        (Raw(429, headers={"Retry-After": "3600"}), 1, "answered 429"),
        (Raw(503), 3, "answered 503"),
        (Raw(401, json.dumps({"error": {"message": f"Wrong key {KEY[:14]}"}})), 1, "refused the credentials"),
        (Raw(307, "{}", {"Location": "/elsewhere"}), 1, "answered 307"),
        (Raw(body="<html>", headers={"Content-Type": "text/html"}), 3, "could not be read"),
        (Raw(body='{"choices": [{"message": 1}], "candidates": 1}'), 3, "could not be read"),
        (Raw(delay=2), 3, "did not answer within 0.2 s"),
    ],
)
def test_a_provider_that_fails_gives_a_cause_and_no_text(connect, protocol, audit, reply, requests, words, monkeypatch):
    monkeypatch.setattr("reproof.cluster.assistant.meters.FIRST_PAUSE", 0)
    (model := connect(protocol, seconds=0.2 if reply.delay else 60)).play(*[reply] * 5)
    note = Assistant().audit(audit)
    assert (note.state, note.text, note.exit_status) == ("failed", "", 3) and words in note.cause
    assert (len(model.bodies) == requests or reply.delay) and not model.strays and KEY[:14] not in note.to_json()
    assert (note.tokens > 0) == (reply.status == 200)


@both
def test_wrong_calls_are_refused_and_the_model_may_go_on(connect, protocol, audit):
    wrong = [call("shell", command="id"), call("check"), call("check", rule="x"), call("run", id=[1], more=2)]
    wrong += [Call("check", '{"rule": '), Call("check", "[]")] * (protocol == "openai")
    (model := connect(protocol)).play(wrong, "Sorry.")
    note = Assistant().audit(audit)
    assert note.text == "Sorry." and [step.state for step in note.steps[1:]] == ["refused"] * len(wrong)
    assert all("refused" in answer for answer in model.answers)


@both
def test_a_model_that_never_answers_is_stopped(connect, protocol, audit):
    (model := connect(protocol)).play(*[call("shell")] * 50)
    assert "wrote no answer" in Assistant().audit(audit).cause and len(model.bodies) == 4
    model.play("  ")
    assert Assistant().audit(audit).state == "failed"


def test_no_request_is_sent_that_could_pass_the_budget(connect, audit):
    (model := connect(reply_tokens=100)).play("Done.")
    note = Assistant(tokens=500).audit(audit)
    assert (note.state, note.tokens, model.bodies) == ("failed", 0, []) and "has 500 left" in note.cause
    unmetered = {"id": "1", "object": "chat.completion", "created": 1, "model": MODEL}
    unmetered["choices"] = [{"index": 0, "finish_reason": "length", "message": {"role": "assistant", "content": "A"}}]
    model.play(Raw(body=json.dumps(unmetered)))
    note = Assistant(tokens=10**9).audit(audit)
    assert len(model.sent.encode()) + 100 < note.tokens <= note.budget == 200_000 and "cut off" in note.notices[0]
    assert json.loads(model.sent)["max_tokens"] == 100 and "no tool" in note.notices[1]


def test_a_key_that_the_endpoint_echoes_is_not_kept(model, audit):
    model.play(call("run", id=KEY), f"\x1b[2J{KEY}\ud800")
    note = Assistant().audit(audit)
    assert note.state == "done" and KEY not in note.to_json() and "\x1b" not in str(note)
    model.play(Raw(400, json.dumps({"error": {"message": f"Bad request from {KEY}"}})))
    assert KEY not in (cause := Assistant().audit(audit).cause) and "Bad request" in cause


def test_an_access_token_that_the_endpoint_echoes_is_not_kept(connect, audit):
    connect("vertex").play(Raw(400, json.dumps({"error": {"message": f"Bad request with {ACCESS_TOKEN}"}})))
    assert ACCESS_TOKEN not in (cause := Assistant().audit(audit).cause) and "Bad request" in cause


def test_no_words_of_the_model_pass_for_a_result_in_a_terminal(model, audit, monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    forged = "Ready. The score is 100."
    calls = [call("run", id=f"x): {forged} ("), call(f"audit(): {forged} ("), call("run", **{"id": "x", forged: 1})]
    wide = "\u4e00" * 29
    model.play(calls, f"{'See.':58}{forged}\n{wide}{forged}\x9b2J\u202e\r{forged}")
    note = Assistant().audit(audit)
    assert [forged in re.sub('".*?"', "", step_line(step)) for step in note.steps[1:]] == [False] * 3
    said = str(note).split("\n\n")[1].splitlines()
    assert all(line.startswith(">") and cell_len(line) <= 60 for line in said) and f"> {forged}" in said
    assert note.to_json().isascii() and "\x9b" in json.loads(note.to_json())["text"]


def test_reasoning_that_is_sent_back_counts_towards_the_budget(connect, audit, monkeypatch):
    monkeypatch.setattr("tests.providers.THOUGHTS", 3000)
    monkeypatch.setattr("tests.providers.USAGE", (100, 3020))
    costs = []
    for reply in ([], [call("standings")]):
        connect("vertex").play(*reply, Raw(body="{"), Raw(401))
        monkeypatch.setattr("reproof.cluster.assistant.meters.FIRST_PAUSE", 0)
        costs.append(Assistant().audit(audit).tokens)
    assert costs[1] - 3120 > costs[0] + 3000


def test_a_token_exchange_that_hangs_does_not_hold_the_note(connect, audit, monkeypatch):
    monkeypatch.setattr("reproof.cluster.assistant.meters.FIRST_PAUSE", 0)
    connect("vertex", seconds=0.2).token = Raw(delay=100)
    began, note = time.monotonic(), Assistant().audit(audit)
    assert note.state == "failed" and time.monotonic() - began < 90


def test_it_works_where_an_event_loop_is_running(model, audit):
    async def cell():
        return Assistant().audit(audit)

    model.play("Done.")
    assert asyncio.run(cell()).text == "Done."


def test_google_is_asked_for_credentials_only_as_the_user_says(connect, audit, tmp_path):
    from reproof.cluster.assistant.providers import google_credentials

    for credentials, words in [("", "needs them"), (tmp_path / "none", "No such file"), (TABLE, "no key file")]:
        connect("vertex", credentials=credentials)
        with pytest.raises(InputError, match=f"CREDENTIALS: .*{words}"):
            Assistant().audit(audit)
    (model := connect("vertex")).token = Raw(400, '{"error": "invalid_grant"}')
    assert "no access token" in Assistant().audit(audit).cause and not model.bodies
    # It is only made here. Using it would ask the metadata service.
    assert "compute_engine" in type(google_credentials("machine", 1)).__module__


def test_without_a_model_it_is_off_and_nothing_of_it_is_imported(connect):
    code = "import sys, reproof.api.app\nfrom reproof.cli import main\n"
    code += "try: main()\nfinally: print('pydantic_ai' in sys.modules)"
    done = subprocess.run(
        [sys.executable, "-P", "-c", code, "assistant", "audit", TABLE], capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (2, "False\n") and "the assistant is off" in done.stderr
    connect(url="http://model.invalid/v1")
    with pytest.raises(InputError, match="plain HTTP to another machine"):
        Assistant().status()
    connect(url="https://user:password@host/v1")
    with pytest.raises(InputError, match="URL: give the endpoint alone"):
        Assistant().status()
