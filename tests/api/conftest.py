"""One API without a dispatcher for most tests. Each has a project of its own, and plays the dispatcher's part."""

import itertools
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from reproof.cluster.ledger import Ledger, Role
from reproof.cluster.redis_server import embedded_redis
from tests.git_servers import git_server
from tests.redis_fixtures import redis_binary  # noqa: F401
from tests.servers import serving

_numbers = itertools.count()


@pytest.fixture(scope="session")
def api(tmp_path_factory, redis_binary):  # noqa: F811
    home = tmp_path_factory.mktemp("service")
    with (
        git_server(tmp_path_factory.mktemp("git")) as git,
        embedded_redis(home, program=redis_binary) as url,
        serving(home, only="api", redis_url=url, git_hosts=git.host) as server,
        server.client() as admin,
        Ledger(url) as ledger,
    ):
        yield SimpleNamespace(home=home, git=git, redis_url=url, server=server, admin=admin, ledger=ledger)
        assert ledger.audit() == []
        assert "Traceback" not in server.log


@pytest.fixture
def new_team(api):
    """A new project, with a client for each role. Its campaigns are cancelled when the test ends."""
    with ExitStack() as stack:

        def cancel_all(name):
            for campaign in api.ledger.campaigns(name, limit=1000).items:
                api.ledger.cancel(name, campaign.id)

        def make(server=api.server, **settings):
            name = api.ledger.create_project(f"team-{next(_numbers)}", **settings).name
            stack.callback(cancel_all, name)
            secrets = {role: api.ledger.create_token(name, role)[1] for role in Role}
            clients = {role: stack.enter_context(server.client(secret)) for role, secret in secrets.items()}
            return SimpleNamespace(name=name, **clients)

        yield make


@pytest.fixture
def team(new_team):
    return new_team()
