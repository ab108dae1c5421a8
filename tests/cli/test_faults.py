"""A full or read-only disk, on a small tmpfs that only the command sees; and how a command ends that cannot go on."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli.test_run import DEMO, X
from tests.planning import WRITES, write_plan

REPROOF = [sys.executable, "-P", "-m", "reproof"]
UNSHARED = ["unshare", "--mount", *["--map-root-user"] * bool(os.geteuid())]
FILL = "cat /dev/zero > disk/filler 2> /dev/null"


@pytest.fixture
def on_small_disk(tmp_path, test_home):
    """Runs a script in which `reproof` has its data folder and TMPDIR on `disk`, and the tests' images."""
    (tmp_path / "disk").mkdir()
    mount = "mount -t tmpfs -o size=32m tmpfs disk"
    if subprocess.run(f"{' '.join(UNSHARED)} {mount}", shell=True, cwd=tmp_path, capture_output=True).returncode:
        pytest.skip("this machine allows no mount namespaces")
    for name in ("images", "programs"):
        (test_home / name).mkdir(exist_ok=True)

    def run(script):
        start = f"""
            {mount} && mkdir disk/home disk/tmp && ln -s '{test_home}/images' '{test_home}/programs' disk/home || exit
            export REPROOF_HOME="$PWD/disk/home" TMPDIR="$PWD/disk/tmp"
            reproof() {{ '{sys.executable}' -P -m reproof "$@"; echo $?; }}
        """
        done = subprocess.run([*UNSHARED, "sh", "-c", start + script], cwd=tmp_path, capture_output=True, text=True)
        assert "Traceback" not in done.stderr
        return done.stdout.splitlines(), done.stderr

    return run


def test_a_full_or_read_only_disk_is_named(on_small_disk, tmp_path):
    script = f"{FILL}; reproof run '{DEMO}'; rm disk/filler; mount -o remount,bind,ro disk; reproof corpus rebuild"
    statuses, errors = on_small_disk(script)
    full, read_only = errors.splitlines()
    assert statuses == ["3", "3"]
    assert f"the disk at {tmp_path / 'disk'} is full" in full and "disk/home is read-only" in read_only


def filling(tmp_path):
    """Code that fills the disk, the first time that it is run."""
    once = tmp_path / "once"
    return f"import os; os.path.exists('{once}') or os.system('touch {once}; cd {tmp_path}; {FILL}')"


@pytest.mark.slow
def test_a_disk_that_fills_midway_is_no_finding_and_the_command_works_again(on_small_disk, write_contract, tmp_path):
    # Only the new side needs room, so it alone would fail.
    code = f"def f(x):\n    if NEW:\n        {filling(tmp_path)}\n        open('x', 'wb', 0).write(bytes(9000))"
    contract, plan = write_contract(code, X), write_plan(tmp_path / "paper", f"{filling(tmp_path)}\n{WRITES}")
    commands = f"reproof run '{contract}' --evaluations 64 --json", f"reproof reproduce '{plan}' --json"
    script = "".join(f"{each}; rm disk/filler; {each}; rm once;" for each in commands)
    (failed, three, result, zero, *paper), errors = on_small_disk(f"{script} ls disk/tmp")
    assert (three, zero, paper[0], paper[2:]) == ("3", "0", "3", ["0"])
    assert "is full" in json.loads(failed)["cause"] and "is full" in errors
    assert (json.loads(result)["verdict"], json.loads(paper[1])["claims"][0]["status"]) == ("no_witness", "reproduced")


@pytest.mark.slow
@pytest.mark.skipif(os.geteuid() != 0, reason="there is no sandbox within the namespace of a user who is not root")
def test_a_sandboxed_run_on_a_crowded_disk_is_tried_again_unless_it_took_the_room_itself(on_small_disk, tmp_path):
    crowded = (
        f"import os, time\nopen('waiting', 'w').close()\nwhile os.path.exists('waiting'): time.sleep(0.05)\n{WRITES}"
    )
    greedy = """
        import os, shutil, time
        os.posix_fallocate(os.open("x", os.O_CREAT | os.O_WRONLY), 0, shutil.disk_usage(".").free * 92 // 100)
        time.sleep(60)
    """
    first, second = write_plan(tmp_path / "crowded", crowded), write_plan(tmp_path / "greedy", greedy)
    script = f"""
        mount -o remount,size=128m disk
        export REPROOF_HOLDER=sandbox
        soon() {{ for _ in $(seq 1000); do "$@" && return; sleep 0.1; done; }}
        runs() {{ sign=$(find disk -name waiting 2> /dev/null | grep .); }}
        (
            soon runs; fallocate -l $(($(df -k --output=avail disk | tail -1) * 92 / 100))K disk/filler
            soon test ! -e "$sign"; rm disk/filler
            soon runs; rm "$sign"
        ) &
        reproof reproduce '{first}' --json; wait; reproof reproduce '{second}' --json
    """
    (again, zero, stopped, three), _ = on_small_disk(script)
    assert (zero, three, json.loads(again)["runs"][0]["attempts"]) == ("0", "3", 2)
    [claim] = json.loads(stopped)["claims"]
    assert claim["whose"] == "platform" and "is failed: disk: " in claim["cause"] and "write less" in claim["cause"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_any_command_that_is_interrupted_says_so(tmp_path, number):
    os.mkfifo(path := tmp_path / "contract.toml")
    with subprocess.Popen([*REPROOF, "build", path], stderr=subprocess.PIPE, text=True) as command, path.open("w"):
        command.send_signal(number)
        assert (command.stderr.read(), command.wait()) == ("Cancelled.\n", 3)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")
def test_output_that_cannot_be_written_is_no_success_and_no_witness():
    reading, closed = os.pipe()
    os.close(reading)
    with open("/dev/full", "w") as full, open(closed, "w") as pipe:
        ends = [subprocess.run([*REPROOF, "--version"], stdout=each, stderr=subprocess.PIPE) for each in (full, pipe)]
    assert [end.returncode for end in ends] == [3, 128 + signal.SIGPIPE]
    assert ends[0].stderr.startswith(b"disk: a disk ran full") and not ends[1].stderr
