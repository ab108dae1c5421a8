"""Without REPROOF_URL, the commands show this machine's campaigns."""

import os

import pytest
from typer.testing import CliRunner

from reproof.api.history import LocalHistory
from reproof.cli.commands import app
from reproof.cluster.ledger import Cost, Job, Ledger, PrivateQueue, Submission
from reproof.cluster.redis_server import embedded_redis
from reproof.core.errors import InputError
from tests.redis_fixtures import redis_binary  # noqa: F401


@pytest.fixture
def running(tmp_path, redis_binary, monkeypatch):  # noqa: F811
    """A campaign as a local command holds it, and that command's queue."""
    monkeypatch.setenv("REPROOF_HOME", str(tmp_path))
    monkeypatch.setenv("PATH", f"{redis_binary.parent}{os.pathsep}{os.environ['PATH']}")
    with embedded_redis(tmp_path) as url, Ledger(url, lease_seconds=3600) as ledger:
        ledger.create_project("local")
        with PrivateQueue(ledger, tmp_path / "queues") as queue:
            job = Job("search", "a\x1b]0;title\x07\nb", "{}", Cost(10))
            campaign = ledger.submit("local", Submission([job], queue=queue.name)).campaign.id
            ledger.claim(queue.name)
            yield campaign, queue
        assert ledger.audit() == []


def command(*arguments):
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    return result.exit_code, result.output


def test_a_live_command_is_asked_to_stop_and_keeps_its_lease(running):
    with LocalHistory() as history:
        assert history.status(running[0]).cause is None
        assert history.cancel(running[0]).state == "cancelling"


def test_an_interrupted_campaign_is_said_to_be_and_can_be_cancelled_at_once(running):
    campaign, queue = running
    queue.close()
    assert "run that again to resume" in command("list")[1]
    status, watched = command("watch", campaign)
    assert status == 3 and "was interrupted" in watched
    assert command("cancel", campaign)[1].startswith(f"{campaign}: cancelled")


def test_a_job_s_name_cannot_steer_the_terminal_or_forge_a_row(running):
    assert command("status", running[0], "--jobs")[1].split() == ["0", "running", r"a\x1b]0;title\x07", "b"]
    assert command("status", running[0], "--jobs")[1].count("\n") == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["status", "unknown"], "no local campaign 'unknown'"),
        (["list", "--state=runing"], "did you mean 'running'"),
        (["list", "--label=team"], "write NAME=VALUE"),
        (["submit", "contract.toml"], "this needs a server"),
        (["replay", "http://127.0.0.1:9/v1/evidence/" + "0" * 64], "set REPROOF_URL"),
    ],
)
def test_wrong_use_is_explained(running, arguments, message):
    with pytest.raises(InputError, match=message):
        command(*arguments)
