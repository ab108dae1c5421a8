import os
import shutil
import signal
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
import redis

from reproof.cluster.ledger import Ledger, Unavailable
from reproof.cluster.redis_server import embedded_redis, redis_program
from tests.redis_fixtures import kill_redis, redis_binary, redis_pid

__all__ = ["redis_binary"]

COMMAND = """
import pathlib, sys
from reproof.cluster.redis_server import _ping, embedded_redis
with embedded_redis(pathlib.Path(sys.argv[1])) as url:
    try:
        print(url, flush=True)
        sys.stdin.read()
    except KeyboardInterrupt:
        print(_ping(url.removeprefix("unix://")).decode().strip(), flush=True)
"""


@pytest.fixture
def home(tmp_path, redis_binary, monkeypatch):
    """A data folder whose path is too long for a socket. Nothing may be left running in it."""
    monkeypatch.setenv("PATH", f"{redis_binary.parent}{os.pathsep}{os.environ['PATH']}")
    home = tmp_path / ("long name " * 12)
    yield home
    assert running_in(home) == []
    assert not (home / "redis" / "sockets").exists()


def running_in(home):
    return [process for process in psutil.process_iter(["cwd"]) if process.info["cwd"] == str(home / "redis")]


def until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@contextmanager
def command(home):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", COMMAND, home], start_new_session=True, **pipes) as process:
        yield process, process.stdout.readline().strip()


def create(url, name):
    with Ledger(url) as ledger:
        ledger.create_project(name)


def projects(url):
    with Ledger(url) as ledger:
        return [project.name for project in ledger.projects()]


def append_only_file(home):
    [path] = home.glob("redis/appendonlydir/*.incr.aof")
    return path


def test_it_is_durable_and_listens_on_a_private_socket_alone(home):
    with embedded_redis(home) as url, Ledger(url) as ledger:
        ledger.check()
        ledger.create_project("kept")
        assert psutil.Process(redis_pid(url)).net_connections("inet") == []
        for folder in (Path(url.removeprefix("unix://")).parent, home / "redis"):
            assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert running_in(home) == []
    with embedded_redis(home) as url:
        assert projects(url) == ["kept"]


def test_commands_share_it_and_the_last_to_leave_stops_it(home):
    with command(home) as (first, url), embedded_redis(home) as second_url:
        pid = redis_pid(url)
        first.stdin.close()
        assert first.wait() == 0
        assert (second_url, redis_pid(url)) == (url, pid)


def test_many_users_can_come_and_go_at_once(home):
    def visit(number):
        time.sleep(number % 5 * 0.02)
        with embedded_redis(home) as url:
            create(url, f"p{number}")

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(visit, range(30)))
    with embedded_redis(home) as url:
        assert len(projects(url)) == 30


def test_it_stops_when_its_last_user_is_killed(home):
    with command(home) as (process, _):
        assert len(running_in(home)) == 2
        os.killpg(process.pid, signal.SIGKILL)
    until(lambda: not running_in(home))


def test_it_outlasts_ctrl_c_until_the_command_has_left(home):
    with command(home) as (process, _):
        os.killpg(process.pid, signal.SIGINT)
        assert process.stdout.readline() == "+PONG\n"
        assert process.wait() == 0


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux ends a process with its parent")
def test_it_comes_back_when_redis_or_its_keeper_is_killed(home):
    with embedded_redis(home) as url:
        create(url, "a")
        kill_redis(url)
        create(url, "b")
        server = psutil.Process(redis_pid(url))
        server.parent().kill()
        until(lambda: server not in running_in(home))
        assert projects(url) == ["a", "b"]


@pytest.mark.parametrize("zeros", [0, 4096])
@pytest.mark.parametrize("lost_bytes", [1, 14, 60])
def test_a_torn_last_write_is_dropped_whole(home, lost_bytes, zeros):
    with embedded_redis(home) as url:
        create(url, "kept")
        create(url, "torn")
    path = append_only_file(home)
    path.write_bytes(path.read_bytes()[:-lost_bytes] + bytes(zeros))
    with embedded_redis(home) as url:
        create(url, "later")
    with embedded_redis(home) as url:
        assert projects(url) == ["kept", "later"]


def test_damage_before_the_end_is_reported_and_nothing_is_thrown_away(home):
    with embedded_redis(home) as url:
        create(url, "a")
        create(url, "b")
    path = append_only_file(home)
    path.write_bytes(damaged := path.read_bytes().replace(b"*1\r\n$4\r\nEXEC", b"?1\r\n$4\r\nEXEC", 1))
    with pytest.raises(Unavailable, match="redis-check-aof"), embedded_redis(home):
        pass
    assert path.read_bytes() == damaged


def test_a_stop_during_compaction_loses_nothing(home):
    with embedded_redis(home) as url, redis.Redis.from_url(url) as client:
        create(url, "before")
        client.config_set("rdb-key-save-delay", 10**6)
        client.bgrewriteaof()
        create(url, "during")
    with embedded_redis(home) as url:
        assert projects(url) == ["before", "during"]


def test_a_copy_of_a_data_folder_gets_its_own_redis(home, tmp_path):
    with embedded_redis(home) as url:
        shutil.copytree(home, tmp_path / "copy", symlinks=True)
        with embedded_redis(tmp_path / "copy") as copy_url:
            create(copy_url, "copied")
        assert projects(url) == []


def test_a_folder_that_cannot_be_made_is_named(home):
    home.touch()
    with pytest.raises(Unavailable, match=r"long name .* set REPROOF_HOME"), embedded_redis(home):
        pass


def test_a_redis_on_path_is_used_unless_it_is_too_old_or_another_has_written_the_data(tmp_path, test_home, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    program = tmp_path / "redis-server"
    program.touch(0o755)
    program.write_text("#!/bin/sh\necho 'Redis server v=7.0.15 sha=0'")
    assert redis_program(tmp_path / "new") == program
    program.write_text("#!/bin/sh\necho 'Redis server v=6.0.16 sha=0'")
    assert redis_program(test_home).is_relative_to(test_home)
    program.write_text("#!/bin/sh\necho 'Redis server v=7.0.15 sha=0'")
    assert redis_program(test_home).is_relative_to(test_home)
