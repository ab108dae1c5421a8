"""A real ledger and services on loopback. The tests play the dispatcher's part."""

import json
import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from reproof.cluster import outputs
from reproof.cluster.connections import following, forges
from reproof.cluster.connections.following import Follower
from reproof.cluster.connections.models import ConnectionChange, ConnectionRequest
from reproof.cluster.connections.records import stored
from reproof.cluster.connections.registry import Connections
from reproof.cluster.connections.sealing import Locked
from reproof.cluster.ledger import Allowance, Cost, Unauthenticated
from reproof.cluster.reviews import folders
from reproof.cluster.settings import Settings
from reproof.cluster.stores import FolderStore
from reproof.core import keys
from reproof.core.errors import InputError
from reproof.workflows.reviews.results import Finding, Review, Side
from tests.forges import BOT, TOKEN, forge_hub

BOTH = pytest.mark.parametrize("service", ["github", "gitlab"])


class Scene:
    def __init__(self, ledger, hub, service, folder):
        self.ledger, self.hub, self.service, self.folder = ledger, hub, service, folder
        self.store, self.settings = FolderStore(folder / "store"), Settings(git_hosts=hub.host)
        self.connections = Connections(ledger, self.settings, ledger.create_project("lab").name)
        self.request = ConnectionRequest(name="lib", url=hub.url, base_url=hub.origin, service=service, token=TOKEN)
        self.made = self.connections.connect(self.request)
        self.follower = Follower(ledger, self.store, self.settings)
        self.pull = hub.open({"requirements.txt": "a==1\n"}, {"requirements.txt": "a==2\n"})

    def deliver(self, secret=None, **options):
        sent = self.hub.webhook(self.service, self.pull, secret or self.made.webhook_secret, **options)
        body = sent["content"] if isinstance(sent["content"], bytes) else sent["content"].encode()
        return self.connections.deliver("lib", {name.lower(): text for name, text in sent["headers"].items()}, body)

    def until(self, reached):
        deadline = time.monotonic() + 20
        while not reached(request := self.connections.request("lib", self.pull.number)):
            assert time.monotonic() < deadline, request
            if not self.follower.take_turn():
                time.sleep(0.005)
        return request

    def pushed(self):
        self.deliver()
        return self.until(lambda request: request.head == self.pull.head)

    def finish(self, lease, summary="1 result changed.", verdict="changed", eligibility="eligible", findings=()):
        side = Side(commit=json.loads(lease.job.spec)["new"]["commit"], day="2025-06-01")
        fields = {"verdict": verdict, "summary": summary, "eligibility": eligibility, "findings": findings}
        folders.write(Review(name=lease.job.name, old=side, new=side, **fields), {}, self.folder / "reports")
        self.ledger.finish(lease, verdict, "{}", outputs.keep(self.store, "lab", self.folder / "reports"), Cost())

    def held(self):
        return self.ledger.draw(lease := self.ledger.claim(), lease.job.worst)

    def reviewed(self, **fields):
        self.pushed()
        self.finish(self.ledger.claim(), **fields)
        return self.until(lambda request: request.state == "done")

    @property
    def campaigns(self):
        return [each.state for each in self.ledger.campaigns("lab").items]


@pytest.fixture
def service():
    return "github"


@pytest.fixture
def scene(ledger, service, tmp_path, monkeypatch):
    monkeypatch.setattr(forges, "_BETWEEN_WRITES", 0)
    monkeypatch.setattr(following, "_SOONEST", 0.01)
    monkeypatch.setattr(keys, "_withheld", {})
    monkeypatch.setenv("REPROOF_HOME", str(tmp_path / "home"))
    with forge_hub(tmp_path, "/under/a/path" if service == "gitlab" else "") as hub:
        yield Scene(ledger, hub, service, tmp_path)


@BOTH
def test_deliveries_and_followers_at_once_give_one_review_one_comment_and_a_status(scene):
    def deliver_and_follow(_):
        scene.deliver()
        Follower(scene.ledger, scene.store, scene.settings).take_turn()

    with ThreadPoolExecutor(6) as threads:
        list(threads.map(deliver_and_follow, range(12)))
    request = scene.reviewed()
    scene.deliver()
    while scene.follower.take_turn():
        pass
    assert (request.base, request.verdict, scene.campaigns) == (scene.pull.start, "changed", ["done"])
    [comment] = scene.pull.comments
    assert "1 result changed." in comment["body"] and scene.pull.head in comment["body"]
    assert scene.hub.states(scene.pull.head) == ["pending", {"github": "failure", "gitlab": "failed"}[scene.service]]


@BOTH
def test_a_newer_push_cancels_the_older_review_whose_result_is_never_told(scene):
    scene.reviewed(summary="The first.")
    scene.hub.push(scene.pull, {"requirements.txt": "a==3\n"})
    second, slow = scene.pushed().head, scene.ledger.claim()
    assert "The first." not in scene.pull.comments[0]["body"]
    scene.hub.push(scene.pull, {"requirements.txt": "a==4\n"})
    scene.reviewed(summary="The third.", verdict="no_change_found")
    assert scene.ledger.heartbeat([slow]) == ["cancelled"]
    scene.finish(slow, summary="The second.")
    scene.deliver()  # The second push's own, late.
    while scene.follower.take_turn():
        pass
    [comment] = scene.pull.comments
    assert "The third." in comment["body"] and scene.campaigns == ["done", "cancelled", "done"]
    assert scene.hub.states(second)[-1] in ("error", "canceled") and scene.hub.states(scene.pull.head)[-1] == "success"


def test_a_follower_whose_turn_was_taken_over_writes_nothing(scene, monkeypatch):
    scene.reviewed(summary="The first.")
    scene.hub.push(scene.pull, {"requirements.txt": "a==3\n"})
    scene.deliver()
    stalled, steer = Follower(scene.ledger, scene.store, scene.settings), following._Turn._steer

    def overtaken(turn):
        post = steer(turn)
        monkeypatch.setattr(following._Turn, "_steer", steer)
        scene.hub.push(scene.pull, {"requirements.txt": "a==4\n"})
        scene.reviewed(summary="The third.")
        return post

    monkeypatch.setattr(following, "TURN_SECONDS", 0)
    monkeypatch.setattr(following._Turn, "_steer", overtaken)
    assert stalled.take_turn()
    assert "The third." in scene.pull.comments[0]["body"] and scene.campaigns == ["done", "cancelled", "done"]


@BOTH
def test_a_forks_commit_waits_for_its_own_approval_and_holds_no_budget_meanwhile(scene):
    scene.pull.fork = True
    first = scene.pushed()
    assert (first.state, scene.ledger.claim(), first.problem) == ("awaiting_approval", None, None)
    assert scene.ledger.project("lab").reserved == Cost() and scene.hub.states(first.head) == ["pending"]
    assert f"approve lib 1 {first.head}" in scene.pull.comments[0]["body"]
    scene.ledger.approve("lab", first.approval, "me")
    scene.until(lambda request: request.state == "queued")
    assert scene.held() == scene.ledger.project("lab").reserved != Cost()
    scene.hub.push(scene.pull, {"setup.py": "anything"})
    second = scene.pushed()
    assert second.state == "awaiting_approval" and second.approval != first.approval
    scene.ledger.reject("lab", second.approval, "me", "no")
    scene.deliver()
    assert scene.until(lambda request: request.state == "rejected").campaign == second.campaign


@BOTH
def test_closing_cancels_and_reopening_reviews_again(scene):
    scene.pushed()
    scene.pull.open = False
    scene.deliver()
    assert scene.until(lambda request: not request.open).summary == "the request was closed"
    scene.pull.open = True
    scene.deliver()
    scene.until(lambda request: request.open)
    assert scene.campaigns == ["queued", "cancelled"] and scene.pull.comments == []


def test_a_review_that_was_cancelled_stays_so_until_it_is_asked_for(scene):
    scene.ledger.cancel("lab", scene.pushed().campaign)
    scene.deliver()
    scene.until(lambda request: request.state == "cancelled")
    scene.connections.review("lib", 1)
    scene.until(lambda request: request.state == "queued")
    scene.connections.disconnect("lib")
    assert scene.campaigns == ["cancelled"] * 2 and not scene.follower.take_turn()


def test_a_review_that_failed_is_an_error_whose_cause_stays_on_the_server(scene):
    scene.pushed()
    scene.ledger.fail(scene.ledger.claim(), "/srv/data is full", retryable=False)
    assert scene.until(lambda request: request.state == "failed").summary == "/srv/data is full"
    assert scene.hub.states(scene.pull.head)[-1] == "error"
    assert "could not finish" in str(scene.pull.comments) and "/srv" not in str(
        [scene.pull.comments, scene.hub.statuses]
    )


def test_a_review_over_budget_starts_once_the_project_is_topped_up(scene):
    scene.ledger.update_project("lab", grant=Allowance(cpu_ms=1))
    assert "cannot start" in scene.pushed().problem
    scene.ledger.top_up_project("lab", Cost(cpu_ms=10**8))
    scene.deliver()
    scene.until(lambda request: not request.problem)
    assert scene.held().cpu_ms == 4 * 3600 * 1000


def test_a_request_that_changes_no_dependency_gets_a_status_and_no_comment(scene):
    scene.reviewed(verdict="not_run", eligibility="no_dependency_change")
    assert scene.pull.comments == [] and scene.hub.states(scene.pull.head)[-1] == "success"


@BOTH
def test_its_own_comment_is_found_on_any_page_and_a_strangers_copy_is_not_taken_for_it(scene):
    start = "<!-- reproof: lab/lib -->\n"
    made = [scene.hub.comment(scene.pull, start, BOT if at == 130 else 5) for at in range(260)]
    scene.reviewed()
    assert [each for each in scene.pull.comments if each["body"] != start] == [made[130]]
    scene.pull.comments.remove(made[130])
    scene.hub.push(scene.pull, {"requirements.txt": "a==3\n"})
    scene.reviewed(summary="Once more.")
    assert len(scene.pull.comments) == 260 and "Once more." in scene.pull.comments[-1]["body"]


@BOTH
def test_the_repositorys_words_stay_text_and_fit_the_services_limits(scene):
    words = "/merge\n/close @all <img src=x> [a](b) #1 !2 \N{ROCKET} " + "*" * 900
    finding = Finding(kind="moved", subject=words, message=words, input=words, blame=words)
    assert scene.reviewed(summary=words, findings=[finding] * 25).problem is None
    text = scene.pull.comments[0]["body"]
    assert len(text) > 50_000 and "too long for a comment" in text
    assert not any(line.lstrip("> ").startswith("/") for line in text.splitlines())
    assert not any(mark in text for mark in ("@all", "<img", "[a](b)", "#1", "!2"))


@pytest.mark.parametrize(
    ("status", "headers", "least"),
    [
        (403, "retry-after: 120\r\n", 120),
        (403, "", 60),
        (403, "x-ratelimit-remaining: 0\r\nx-ratelimit-reset: RESET\r\n", 890),
        (429, "RateLimit-Remaining: 0\r\nRateLimit-Reset: RESET\r\n", 890),
    ],
)
def test_under_a_rate_limit_nothing_is_sent_until_it_ends(scene, status, headers, least):
    forge = forges.GitHub(scene.hub.origin, "team/lib", TOKEN)
    message = {"message": "You have exceeded a secondary rate limit."}
    scene.hub.refusals = [("", status, message, headers.replace("RESET", f"{time.time() + 900:.0f}"))]
    scene.hub.calls.clear()
    for _ in range(2):
        with pytest.raises(forges.Busy) as busy:
            forge.pull(1)
        assert least - 1 < busy.value.seconds < least + 12
    assert len(scene.hub.calls) == 1


def test_a_result_that_could_not_be_told_is_told_later(scene):
    scene.hub.refusals = [("POST .*/comments", 429, {"message": TOKEN}, "Retry-After: 0\r\n")]
    assert "rate limit" in scene.reviewed().problem and scene.pull.comments == []
    scene.until(lambda request: not request.problem)
    assert len(scene.pull.comments) == 1 and scene.hub.states(scene.pull.head) == ["pending", "failure"]


def test_a_refusal_is_shown_without_the_token_and_not_asked_for_again_until_the_next_webhook(scene):
    scene.hub.refusals = [("POST .*/statuses", 403, {"message": f"{TOKEN} may not"})]
    assert scene.pushed().problem.endswith("answers 403 (*** may not)")
    time.sleep(0.05)
    assert scene.follower.take_turn() and scene.hub.statuses == []
    scene.deliver()
    scene.until(lambda request: not request.problem)
    assert scene.hub.states(scene.pull.head) == ["pending"]


@BOTH
def test_only_a_delivery_with_the_secret_and_about_this_repository_counts(scene):
    with pytest.raises(Unauthenticated):
        scene.deliver("another secret")
    with pytest.raises(Unauthenticated):
        scene.connections.deliver("lib", {}, b"")
    assert scene.deliver(repository=2) is None and not scene.follower.take_turn()
    assert scene.deliver(form=True) == 1


def test_the_ledger_holds_no_secret_and_a_token_opens_for_its_own_repository_alone(scene):
    scene.connections.change("lib", ConnectionChange(token=TOKEN))
    scene.reviewed()
    everything = str([list(key.commands()) for key in scene.ledger.export()])
    assert scene.hub.url in everything and TOKEN not in everything and scene.made.webhook_secret not in everything
    assert (scene.folder / "home/secret-key").stat().st_mode & 0o777 == 0o600
    with pytest.raises(Locked):
        stored(scene.ledger, "lab", "lib").model_copy(update={"base": "http://127.0.0.1:9"}).secret("token")


def test_under_another_key_a_connection_says_so_until_the_old_one_is_given(scene, monkeypatch, caplog):
    key = (file := scene.folder / "home/secret-key").read_text()
    scene.deliver()
    file.unlink()
    assert "another key" in scene.until(lambda request: request.problem).problem and not file.exists()
    with pytest.raises(Unauthenticated):
        scene.deliver()
    assert "another key" in caplog.text and len(scene.connections.connections().items) == 1
    monkeypatch.setenv("REPROOF_SECRET_KEY", key)
    assert scene.pushed().problem is None and "REPROOF_SECRET_KEY" not in os.environ


@pytest.mark.parametrize("key", ["", "short"])
def test_with_a_redis_that_other_machines_may_share_the_key_must_be_given(scene, monkeypatch, key):
    monkeypatch.setenv("REPROOF_SECRET_KEY", key)
    shared = Connections(scene.ledger, scene.settings.model_copy(update={"redis_url": "redis://127.0.0.1"}), "lab")
    with pytest.raises(InputError, match="the same REPROOF_SECRET_KEY"):
        shared.connect(scene.request.model_copy(update={"name": "other"}))


def test_what_cannot_be_connected_is_refused_before_a_token_is_kept(scene):
    def connect(connections=scene.connections, **fields):
        given = {"name": "other", "url": scene.hub.url, "service": "github", "token": TOKEN}
        with pytest.raises(InputError) as refused:
            connections.connect(ConnectionRequest(**given | fields))
        return str(refused.value)

    assert "answers 401" in connect(token="a-wrong-token") and "answers 404" in connect(url=f"{scene.hub.url}2")
    assert "github or gitlab" in connect(service=None) and "not the URL" in connect(url=f"{scene.hub.url}/pull/1")
    scene.hub.calls.clear()
    unlisted = Connections(scene.ledger, Settings(git_hosts=""), "lab")
    assert "use https" in connect(unlisted)
    assert "no public address" in connect(unlisted, url=scene.hub.url.replace("http", "https"))
    assert scene.hub.calls == []
    with pytest.raises(InputError, match="answers 401"):
        scene.connections.change("lib", ConnectionChange(token="a-wrong-token"))
    assert [each.name for each in scene.connections.connections().items] == ["lib"] and not scene.pushed().problem
