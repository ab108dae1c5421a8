"""The command as a user runs it: what it prints, where it listens, and what it leaves behind."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

import reproof
from reproof.cluster.startup import private_folder

DEMO = Path(__file__).parents[2] / "examples" / "fever" / "contract.toml"
X = '[inputs]\nx = { type = "float", min = 0.0, max = 1.0 }\n'
ENDLESS = X + "[budget]\nevaluations = 1_000_000_000\nseconds = 250\ncall_seconds = 250"


@pytest.fixture(autouse=True)
def own_redis(test_home, tmp_path_factory, monkeypatch):
    """Redis rightly stays up while another process uses it, so these commands share only images and programs."""
    home = tmp_path_factory.mktemp("home")
    for name in ("images", "programs"):
        (test_home / name).mkdir(exist_ok=True)
        (home / name).symlink_to(test_home / name)
    monkeypatch.setenv("REPROOF_HOME", str(home))


class Command:
    """All that it starts can be found again: by a variable, or for the targets by their folder."""

    def __init__(self, tmp_path, *arguments, before=()):
        self.mark, self.temp = uuid.uuid4().hex, tmp_path / "temp"
        self.temp.mkdir(exist_ok=True)
        self.process = subprocess.Popen(
            [*before, sys.executable, "-P", "-m", "reproof", *map(str, arguments)],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            cwd=tmp_path,
            env=os.environ | {"TEST_MARK": self.mark, "TMPDIR": str(self.temp)},
            start_new_session=True,
        )
        self.seen = set()

    def wait_for(self, words):
        assert any(words in line for line in self.process.stderr)
        self.seen |= set(psutil.Process(self.process.pid).children(recursive=True))

    def finish(self):
        self.out, self.err = self.process.communicate()
        return self.process.returncode

    def running(self):
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                ours = process in self.seen or process.environ().get("TEST_MARK") == self.mark
                if process.status() != psutil.STATUS_ZOMBIE and (ours or process.cwd().startswith(str(self.temp))):
                    found.append(process.cmdline())
        return found


def test_json_is_one_line_for_each_file_and_the_highest_status(tmp_path, write_contract):
    noisy = write_contract("def f(x):\n    print('noise')\n    return x", X)
    # Nothing in the user's folder may be imported in place of a library.
    (tmp_path / "numpy.py").write_text("raise SystemExit('imported')")
    command = Command(tmp_path, "run", DEMO, noisy, "--json", "--evaluations", 600)
    assert command.finish() == 1
    demo, other = map(json.loads, command.out.splitlines())
    assert (demo["name"], demo["verdict"], other["verdict"]) == ("probe-fever-threshold", "witness", "no_witness")
    assert demo["first_witness_at"] <= demo["evaluations"] <= other["evaluations"] == 600
    assert (demo["witnesses"][0]["old"] > 38.3) != (demo["witnesses"][0]["new"] > 38.3)
    assert "searching" in command.err
    assert not command.running() and not list(command.temp.iterdir())

    replay = Command(tmp_path, "replay", demo["bundle"])
    assert replay.finish() == 0 and "witness recurs" in replay.out


def test_one_wrong_file_stops_all_before_anything_starts(tmp_path):
    (wrong := tmp_path / "wrong.toml").write_text(DEMO.read_text().replace("[budget]", "[budgets]"))
    command = Command(tmp_path, "run", DEMO, wrong, "--json", before=["env", "PYTHONPROFILEIMPORTTIME=1"])
    assert command.finish() == 2 and not command.out
    assert "wrong.toml: budgets: unknown key; did you mean 'budget'?" in command.err
    assert not any(line.endswith("| ray") for line in command.err.splitlines())


@pytest.mark.parametrize(
    ("stage", "pause", "number"),
    [("starting", 1.0, signal.SIGINT), ("searching", 0.5, signal.SIGINT), ("searching", 0.5, signal.SIGTERM)],
)
def test_an_interrupt_is_incomplete_and_leaves_nothing(tmp_path, write_contract, stage, pause, number):
    command = Command(tmp_path, "run", write_contract("def f(x):\n    while True: pass", ENDLESS), "--json")
    command.wait_for(stage)
    time.sleep(pause)
    ray = [
        child for child in psutil.Process(command.process.pid).children() if child.name() in ("raylet", "gcs_server")
    ]
    assert command.process.pid not in [os.getpgid(child.pid) for child in ray]
    os.killpg(command.process.pid, number)
    assert command.finish() == 3
    assert json.loads(command.out)["cause"].startswith("cancelled")
    assert "Traceback" not in command.err
    assert not command.running() and not list(command.temp.iterdir())


def test_under_nohup_a_hang_up_changes_nothing(tmp_path, write_contract):
    command = Command(tmp_path, "run", write_contract("def f(x): return x", X), "--evaluations", 200, before=["nohup"])
    command.wait_for("building")
    command.process.send_signal(signal.SIGHUP)
    assert command.finish() == 0


def test_it_listens_on_loopback_alone_and_nothing_outlives_even_sigkill(tmp_path, write_contract):
    command = Command(tmp_path, "run", write_contract("def f(x):\n    while True: pass", ENDLESS))
    command.wait_for("searching")
    addresses = set()
    for process in command.seen | {psutil.Process(command.process.pid)}:
        with suppress(psutil.NoSuchProcess):
            addresses |= {end.ip for socket in process.net_connections() for end in (socket.laddr, socket.raddr) if end}
    command.process.kill()
    assert addresses and addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    deadline = time.monotonic() + 30
    while command.running() and time.monotonic() < deadline:
        time.sleep(0.2)
    assert not command.running() and not list(command.temp.iterdir())
    command.finish()


@pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")
def test_with_images_built_it_contacts_nothing_outside(tmp_path):
    assert Command(tmp_path, "build", DEMO).finish() == 0
    trace = ["strace", "-f", "--seccomp-bpf", "-qq", "-e", "trace=connect,sendto,bind", "-o", tmp_path / "calls"]
    assert Command(tmp_path, "run", DEMO, before=trace).finish() == 1
    calls = [line for line in (tmp_path / "calls").read_text().splitlines() if "sa_family=AF_INET" in line]
    assert calls and not [line for line in calls if "127.0.0.1" not in line and '"::1"' not in line]


@pytest.mark.slow
def test_two_commands_at_once_both_work_and_an_interrupted_one_resumes(tmp_path, write_contract):
    code = f"import time\ndef f(x):\n    time.sleep(0.004)\n    return x  # {uuid.uuid4()}"
    arguments = "run", write_contract(code, X + "[budget]\nevaluations = 3000\nseconds = 200"), "--json"
    whole, killed = Command(tmp_path, *arguments), Command(tmp_path, *arguments)
    killed.wait_for("searching")
    time.sleep(4)
    killed.process.kill()
    killed.finish()
    assert whole.finish() == 0
    seen = []
    with reproof.Session(progress=seen.append) as session:
        resumed = json.loads(session.run(arguments[1]).to_json())
    assert next(progress for progress in seen if progress.stage == "search").evaluations > 0
    assert resumed["coverage"] == json.loads(whole.out)["coverage"]


SESSIONS_TOGETHER = """
import os, psutil, threading, reproof

def run(session):
    print(session.run("contract.toml", evaluations=40).verdict, flush=True)

os.chdir = None  # Another thread may be about to open a relative path.
with reproof.Session() as first, reproof.Session() as second:
    threads = [threading.Thread(target=run, args=(session,)) for session in (first, second)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    # Ray announces this loss, and must not do so among the results.
    next(p for p in psutil.Process().children(True) if " ".join(p.cmdline()).startswith("ray::Env")).kill()
    run(reproof)
"""


def test_sessions_share_a_ray_that_outlives_the_thread_which_started_it(tmp_path, write_contract):
    write_contract("def f(x): return x", X)
    command = [sys.executable, "-c", SESSIONS_TOGETHER]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout.split()) == (0, ["no_witness"] * 3), done.stderr


def test_ray_keeps_out_of_a_short_temporary_folder_whose_name_it_cannot_encode(monkeypatch):
    with tempfile.TemporaryDirectory(prefix="é", dir="/tmp") as accented:
        monkeypatch.setattr(tempfile, "tempdir", accented)
        with private_folder() as (folder, _):
            assert str(folder).isascii()
