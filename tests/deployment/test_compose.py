"""compose.yaml on a real engine. `.ci/compose` runs these, in this order."""

import os
import socket

import pytest

from reproof import Client
from tests.deployment import searches
from tests.deployment.searches import FEVER, HOST, ROOT, Watch, findings, finished, run, until

pytestmark = pytest.mark.timeout(600)
TOKEN = "the-admin-token-of-this-test"


def compose(*arguments):
    engine = os.environ["DOCKER_HOST"].removeprefix("unix://")
    variables = {
        "REPROOF_IMAGE": "reproof:test",
        "REPROOF_ADMIN_TOKEN": TOKEN,
        "REPROOF_REDIS_PASSWORD": "the-redis-password-of-this-test",
        "DOCKER_SOCKET": engine,
        "DOCKER_GID": str(os.stat(engine).st_gid),
        "UV_DEFAULT_INDEX": searches.MIRROR,
    }
    command = ("docker-compose", "--file", ROOT / "compose.yaml", "--env-file", os.devnull, *arguments)
    return run(*command, env=os.environ | variables).stdout


@pytest.fixture(scope="module")
def client(indexes):
    compose("down", "--volumes")
    try:
        compose("up", "--no-build", "--wait")
        with Client("http://127.0.0.1:8000", TOKEN) as client:
            yield client
    finally:
        print(compose("logs", "--tail=40"))
        compose("down", "--volumes")


def test_package_pins_find_the_witness_of_a_local_run(client, kit):
    (job,) = finished(client, client.submit(FEVER))
    assert findings(job.result) == searches.local_findings(kit, FEVER)


def test_a_target_reaches_nothing_of_the_server(client):
    with socket.create_server((HOST, 0)) as listener:
        (job,) = finished(client, client.submit(searches.prying_job(*listener.getsockname())))
    assert job.verdict == "witness"


def test_a_plan_runs_in_containers_and_its_claims_can_be_queried(client, kit, tmp_path):
    searches.check_plan_and_corpus(client, TOKEN, kit, tmp_path)


def holding():
    return set(run("docker", "ps", "--quiet", "--filter=label=reproof.dev/role=run").stdout.split())


def unused_volumes():
    return set(run("docker", "volume", "ls", "--quiet", "--filter=dangling=true").stdout.split())


def test_a_campaign_outlasts_the_containers_and_leaves_none_of_its_own(client, kit, tmp_path):
    campaign, before = client.submit(searches.long_job(0)), unused_volumes()
    watch = Watch(client, campaign)
    watch.advance()
    watch.advance()
    compose("down")
    until(lambda: not holding(), 30)
    compose("up", "--no-build", "--wait")
    watch.advance()
    for container in holding():
        run("docker", "exec", container, *searches.HURRY)
    (job,) = finished(client, campaign)
    assert findings(job.result) == searches.local_long_findings(kit, tmp_path, 0)
    assert client.download(job.evidence, tmp_path).stat().st_size
    until(lambda: len(run("docker", "ps", "--all", "--quiet").stdout.split()) == 3, 60)
    until(lambda: unused_volumes() <= before, 30)
