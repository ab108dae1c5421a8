import pytest

from reproof.cluster.ledger import Allowance, Ledger
from tests.redis_fixtures import ledger, redis_binary, redis_url

__all__ = ["ledger", "redis_binary", "redis_url"]


@pytest.fixture
def lab(ledger):
    """A ledger with two projects: `lab`, which has a grant of 1,000 evaluations, and `other`, which has no limit."""
    ledger.create_project("lab", grant=Allowance(evaluations=1000))
    ledger.create_project("other")
    return ledger


@pytest.fixture
def doomed(redis_url):
    """The same ledger, for a dispatcher whose leases expire at once."""
    with Ledger(redis_url, lease_seconds=0) as doomed:
        yield doomed
