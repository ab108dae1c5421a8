"""`reproof node`, on loopback."""

import json
import os
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import psutil
import pytest
import redis

from reproof.cluster.ledger import Ledger, Unsuitable
from reproof.cluster.nodes import Node, run_head, run_worker
from reproof.cluster.redis_node import become_redis
from reproof.cluster.settings import read_settings
from reproof.core.errors import InputError
from tests.isolation import all_end, descendants

SECRET = "a-secret-of-enough-length"
REPORT = """
import json, os, sys, time, ray
ray.init(os.environ["REPROOF_RAY_ADDRESS"])
task = ray.remote(lambda: ray.get_gpu_ids()).options(num_gpus=0.5, accelerator_type="T4")
print(json.dumps({"resources": ray.cluster_resources(), "gpus": ray.get(task.remote())}), flush=True)
time.sleep(300)
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def node(*arguments, **variables):
    environment = os.environ | {"RAY_AUTH_TOKEN": SECRET, "REPROOF_REDIS_PASSWORD": SECRET} | variables
    command = [sys.executable, "-m", "reproof", "node", *map(str, arguments)]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


def test_no_node_starts_without_a_secret(monkeypatch, tmp_path):
    monkeypatch.delenv("RAY_AUTH_TOKEN", raising=False)
    monkeypatch.setenv("REPROOF_REDIS_PASSWORD", "long enough but\nprotected-mode no")
    with pytest.raises(InputError, match="RAY_AUTH_TOKEN"):
        run_head(Node("127.0.0.1"), 6379)
    with pytest.raises(InputError, match="REPROOF_REDIS_PASSWORD"):
        become_redis(tmp_path, "127.0.0.1", 6379)


@pytest.mark.parametrize("head", ["127.0.0.1", "127.0.0.1:port", ":6379", "ray://127.0.0.1:6379"])
def test_a_head_that_is_no_address_is_refused(head, monkeypatch):
    monkeypatch.setenv("RAY_AUTH_TOKEN", SECRET)
    with pytest.raises(InputError, match="write HOST:PORT"):
        run_worker(Node("127.0.0.1"), head)


@pytest.mark.parametrize("text", ["[{", '[{"count": -1, "resources": {}}]', '{"count": 1}'])
def test_expected_nodes_that_cannot_be_read_are_refused(text, monkeypatch):
    monkeypatch.setenv("REPROOF_RAY_NODES", text)
    with pytest.raises(InputError, match="REPROOF_RAY_NODES"):
        read_settings()


def test_redis_needs_its_password_and_comes_back_from_a_torn_file(redis_binary, tmp_path):
    port = free_port()
    url = f"redis://:{SECRET}@127.0.0.1:{port}"
    variables = {"REPROOF_HOME": str(tmp_path), "PATH": str(redis_binary.parent)}
    with node("redis", "--port", port, **variables) as first, Ledger(url) as ledger:
        ledger.check()
        ledger.create_project("lab")
        assert SECRET not in " ".join(psutil.Process(first.pid).cmdline())
        with pytest.raises(Unsuitable, match="refuses this user"), Ledger(f"redis://127.0.0.1:{port}") as stranger:
            stranger.projects()
        first.kill()
    (file,) = tmp_path.glob("redis/appendonlydir/*.incr.aof")
    with file.open("ab") as end:
        end.write(b"*1\r\n$5\r\nMULTI\r\n*3\r\n$3\r\nSET\r\n$4\r\nhalf\r\n$1\r\n1\r\n*3\r\n$3\r\nSE")
    with node("redis", "--port", port, **variables), Ledger(url) as ledger, redis.Redis.from_url(url) as client:
        assert ledger.project("lab").name == "lab"
        assert client.get("half") is None


@pytest.mark.slow
def test_a_worker_waits_for_its_head_offers_its_gpus_and_ends_when_the_head_is_replaced():
    port = free_port()
    offer = ("--cpus", 3, "--gpus", 1, "--gpu-type", "T4")
    keys = {"REPROOF_SECRET_KEY": "for connections", "REPROOF_ASSISTANT_KEY": "for the provider"}
    with ExitStack() as stack:
        worker = stack.enter_context(
            node("worker", "--head", f"127.0.0.1:{port}", *offer, "--", sys.executable, "-c", REPORT, **keys)
        )
        with node("head", "--port", port) as head:
            report = json.loads(next(line for line in worker.stdout if line.startswith("{")))
            assert report["resources"].items() >= {"CPU": 3, "GPU": 1, "accelerator_type:T4": 1}.items()
            assert len(report["gpus"]) == 1

            processes = descendants(head.pid) | descendants(worker.pid)
            addresses = {
                end.ip
                for each in processes
                for link in each.net_connections()
                for end in (link.laddr, link.raddr)
                if end
            }
            assert addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
            assert not any("dashboard.py" in " ".join(each.cmdline()) for each in processes)
            raylets = [each for each in processes if each.name() == "raylet"]
            assert raylets and all(keys.keys().isdisjoint(each.environ()) for each in raylets)
            [command] = (each for each in processes if REPORT in each.cmdline())
            assert command.environ().items() >= keys.items()

            with node("worker", "--head", f"127.0.0.1:{port}", "--cpus", 1, RAY_AUTH_TOKEN=SECRET[::-1]) as stranger:
                assert stranger.wait(60) == 3
        assert head.returncode == 0
        stack.enter_context(node("head", "--port", port))
        assert worker.wait(45) == 3
        assert all_end(processes)
