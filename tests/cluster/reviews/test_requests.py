"""The URL of a request, against a server on loopback."""

import time

import pytest

import reproof
from reproof.core.errors import InputError, StageError
from tests.forges import TOKEN, forge_hub


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Its one request changes no dependency."""
    with forge_hub(tmp_path) as hub:
        hub.pull = hub.open({".python-version": "3.11", "requirements.txt": "# none\n"}, {"notes.txt": ""})
        hub.urls = {"github": f"{hub.url}/pull/1/files", "gitlab": f"{hub.url}/-/merge_requests/1"}
        for name in ("GITHUB_SERVER_URL", "CI_SERVER_URL"):
            monkeypatch.setenv(name, hub.origin)
        for name in ("GITHUB_TOKEN", "GITLAB_TOKEN"):
            monkeypatch.setenv(name, TOKEN)
        yield hub


@pytest.mark.parametrize("service", ["github", "gitlab"])
def test_a_private_request_is_reviewed_from_where_it_left_its_target(session, hub, service):
    review = session.review(hub.urls[service])
    assert (review.old.commit, review.new.commit) == (hub.pull.start, hub.pull.head)
    assert review.eligibility == "no_dependency_change" and TOKEN not in review.to_json()


@pytest.mark.parametrize("service", ["github", "gitlab"])
def test_a_forks_request_waits_for_approval_of_its_very_commit(session, hub, service):
    hub.pull.fork = True
    for approve in (None, hub.pull.start):
        review = session.review(hub.urls[service], approve=approve)
        assert (review.eligibility, review.exit_status, review.new.python) == ("awaiting_approval", 3, None)
        assert f"--approve {hub.pull.head}" in review.reason
    assert session.review(hub.urls[service], approve=hub.pull.head).eligibility == "no_dependency_change"


def test_a_gitlab_may_lie_under_a_path(tmp_path, monkeypatch):
    with forge_hub(tmp_path, "/tools/gitlab") as hub:
        pull = hub.open({".python-version": "3.11", "requirements.txt": "# none\n"}, {"notes.txt": ""})
        monkeypatch.setenv("CI_SERVER_URL", hub.origin)
        monkeypatch.setenv("GITLAB_TOKEN", TOKEN)
        review = reproof.review(f"{hub.url}/-/merge_requests/1")
    assert (review.name, review.new.commit, review.eligibility) == ("team/lib!1", pull.head, "no_dependency_change")


def test_a_token_goes_to_its_own_host_alone(session, hub, monkeypatch):
    monkeypatch.delenv("GITHUB_SERVER_URL")
    hub.private = False
    session.review(hub.urls["github"])
    assert {sent for _, sent in hub.calls} == {None}


def test_the_requests_files_cannot_name_the_token(session, hub):
    hub.private = False
    hub.push(hub.pull, {"requirements.txt": f"--index-url {hub.origin}/simple/${{GITHUB_TOKEN}}\nsome-package==1\n"})
    review = session.review(hub.urls["github"])
    assert review.eligibility == "cannot_be_built"
    assert TOKEN not in review.to_json() + str([path for path, _ in hub.calls])


def test_a_short_rate_limit_is_waited_for_and_a_long_one_is_named(session, hub):
    hub.refusals = [("", 429, {}, "Retry-After: 0\r\n")]
    assert session.review(hub.urls["gitlab"]).new.commit == hub.pull.head
    hub.refusals = [("", 403, {}, f"x-ratelimit-remaining: 0\r\nx-ratelimit-reset: {time.time() + 3000:.0f}\r\n")]
    with pytest.raises(StageError, match=r"rate limit .* try again in (29|30)\d\d seconds"):
        session.review(hub.urls["github"])


def test_what_is_no_request_is_refused(session, hub):
    with pytest.raises(InputError, match="answers 404"):
        session.review(hub.urls["github"].replace("/1/", "/8/"))
    with pytest.raises(InputError, match="is not the URL of a request") as refused:
        session.review(f"http://me:secret@{hub.host}/team/lib/pull/1")
    assert "secret" not in str(refused.value)
    hub.pull.prepared = False
    with pytest.raises(StageError, match="not yet worked out"):
        session.review(hub.urls["gitlab"])
