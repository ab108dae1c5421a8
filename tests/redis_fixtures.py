"""Fixtures on a real Redis. Import `redis_binary`, `redis_url` and `ledger` into a conftest.py or a test module."""

import os
import signal

import pytest
import redis

from reproof.cluster.ledger import Ledger
from reproof.cluster.redis_server import embedded_redis, redis_program


@pytest.fixture(scope="session")
def redis_binary(test_home):
    """For `embedded_redis(folder, program=...)`, or for PATH, so that a fresh data folder installs nothing."""
    return redis_program(test_home)


@pytest.fixture
def redis_url(redis_binary, tmp_path_factory):
    """An empty Redis for one test. If the test kills it, it comes back."""
    with embedded_redis(tmp_path_factory.mktemp("redis"), program=redis_binary) as url:
        yield url


@pytest.fixture
def ledger(redis_url):
    """A ledger with no project. Its invariants are checked when the test ends."""
    with Ledger(redis_url) as ledger:
        yield ledger
        assert ledger.audit() == []


def redis_pid(url):
    with redis.Redis.from_url(url) as client:
        return client.info("server")["process_id"]


def kill_redis(url):
    os.kill(redis_pid(url), signal.SIGKILL)
