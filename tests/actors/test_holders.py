"""What every holder promises, and then what those that isolate add. A new holder joins `name`."""

import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, nullcontext
from dataclasses import replace

import pytest

from reproof.actors import runner
from reproof.actors.commands import Command
from reproof.actors.holders import MACHINE_VARIABLES, Grant
from reproof.actors.tenants import Tenant
from tests.engines import DOCKER, POD, engine_for, held, soon
from tests.isolation import SECRET, all_end, descendants, marked, plain_image, planted, project

DAEMON = """
import os, time
if os.fork() == 0:
    os.setsid()
    if os.fork() == 0:
        time.sleep(60)
    os._exit(0)
os.wait()
def f(): pass
"""


GRANT = Grant(1 << 28)


@pytest.fixture(scope="module", params=["process", "sandbox", DOCKER, POD])
def name(request):
    with engine_for(request.param) if request.param in ("docker", "pod") else nullcontext():
        yield request.param


@pytest.fixture(scope="module")
def tenant(name):
    return Tenant(None, name) if name == "process" else project() if name == "sandbox" else Tenant("lab", name)


@pytest.fixture(scope="module")
def holder(tenant):
    """One for all the tests, so each also shows that those before it left nothing behind."""
    with closing(tenant.holder(plain_image(tenant))) as holder:
        yield holder


def isolating(test):
    return pytest.mark.usefixtures("isolated")(test)


@pytest.fixture
def isolated(name):
    if name == "process":
        pytest.skip("a plain process isolates nothing")


@pytest.fixture
def start(holder):
    with ExitStack() as stack:
        yield lambda code, *arguments, files=None, variables=None, grant=GRANT: stack.enter_context(
            closing(holder.start(["-u", "-c", code, *arguments], files or {}, variables or {}, grant))
        )


@pytest.fixture
def value(start):
    """What the code leaves in the variable `result`."""

    def value(code, *arguments, **options):
        child = start(f"import json, os, sys\n{code}\nprint(json.dumps(result))", *arguments, **options)
        output = child.stdout.read()
        assert output, child.errors()
        return json.loads(output)

    return value


def test_bytes_cross_both_pipes_unchanged(start):
    child, sent = start("import sys; sys.stdout.buffer.write(sys.stdin.buffer.read(1 << 20))"), os.urandom(1 << 20)
    runner.write_frame(child.stdin, sent)
    assert child.stdout.read() == sent


def test_arguments_and_variables_arrive_as_written_and_no_others_do(value, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "7")
    text = "a 'b' \"c\" $HOME `id` \\ é\n;"
    arguments, variables = value(
        "result = sys.argv[1:], dict(os.environ)", text, "", variables={"LANG": "C.UTF-8", "A": text}
    )
    assert arguments == [text, ""]
    assert variables["A"] == text
    assert set(variables) - {*MACHINE_VARIABLES, "SHLVL", "_", "USER"} == {
        "A",
        "CUDA_VISIBLE_DEVICES",
        "LANG",
        "PATH",
        "HOME",
        "TMPDIR",
    }


def test_each_child_has_its_own_copy_of_the_files_and_an_empty_home(value, tmp_path):
    (origin := tmp_path / "origin").write_text("first")
    code = """
result = open("a/b c/d.txt").read(), os.listdir("a"), os.listdir(os.environ["HOME"])
for path in ("a/b c/d.txt", "a/new", os.path.expanduser("~/new")):
    open(path, "w").write("changed")
"""
    assert [value(code, files={"a/b c/d.txt": origin}) for _ in range(2)] == [["first", ["b c"], []]] * 2
    assert origin.read_text() == "first"


def test_the_end_of_standard_error_is_kept(start):
    child = start("import sys; sys.stderr.write('x' * 1_000_000); raise ValueError('the cause')")
    assert child.stdout.read() == b""
    assert child.errors().endswith("ValueError: the cause") and len(child.errors()) <= 2000


def test_process_pools_and_threads_work(value):
    code = """
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
import subprocess
with ProcessPoolExecutor(2) as processes, ThreadPoolExecutor(2) as threads:
    result = [list(pool.map(abs, [-1, -2])) for pool in (processes, threads)]
result += [subprocess.check_output(["python", "-c", "print(3)"], text=True)]
"""
    assert value(code) == [[1, 2], [1, 2], "3\n"]


def test_a_child_outlives_the_thread_that_started_it(start):
    with ThreadPoolExecutor(1) as threads:
        child = threads.submit(start, "import time; time.sleep(0.2); print(input())").result()
    runner.write_frame(child.stdin, b"still here\n")
    assert child.stdout.readline() == b"still here\n"


def test_an_interrupt_from_another_thread_ends_a_read(start):
    child = start("print()\nwhile True: pass")
    child.stdout.readline()
    with ThreadPoolExecutor(1) as threads:
        reading = threads.submit(child.stdout.read)
        child.interrupt()
        assert reading.result(1) == b""


def test_closing_twice_leaves_no_process_thread_or_descriptor(start, holder):
    def kept():
        return descendants(), threading.active_count(), sorted(os.listdir("/dev/fd"))

    holder.prepare(GRANT)
    before, child = kept(), start("print(); input()")
    child.stdout.readline()
    child.close()
    child.close()
    assert kept() == before


def test_nothing_outlives_a_killed_actor(name, tenant, write_contract):
    actor = """
import sys
from reproof.actors.environments import Environment
from reproof.actors.tenants import Tenant
from reproof.core.home import local_blobs
from tests.isolation import plain_image, search_of
tenant, search = Tenant(sys.argv[1] or None, sys.argv[2]), search_of(sys.argv[3])
environment = Environment(tenant.holder(plain_image(tenant)), search.program("old"), local_blobs())
print(environment.restart(0).error, flush=True)
input()
"""
    mark, in_containers = os.urandom(8).hex(), name in ("docker", "pod")
    code = DAEMON.replace("time.sleep(60)", f"os.execv('/bin/sh', ['sh', '-c', 'sleep 60; :', '{mark}'])")
    contract = write_contract(code.replace("f()", "f(x)"), '[inputs]\nx = { type = "bool" }')
    command = [sys.executable, "-c", actor, tenant.project or "", name, contract]
    variables = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    before = held(name) if in_containers else None
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=variables) as process:
        assert process.stdout.readline() == b"None\n"
        daemons, started = soon(lambda: marked(mark)), descendants(process.pid)
        assert daemons and (not in_containers or held(name) - before)
        process.kill()
    assert all_end(daemons | started, 20)
    assert not in_containers or soon(lambda: held(name) <= before)


def test_a_child_is_shown_only_its_own_gpus(value):
    assert value("result = os.environ['CUDA_VISIBLE_DEVICES']") == ""


def test_shared_memory_and_caches_can_be_written(value):
    code = """
import getpass
from multiprocessing import shared_memory
block = shared_memory.SharedMemory(create=True, size=100 << 20)
block.buf[:] = bytes(100 << 20)
block.unlink()
os.makedirs(os.path.expanduser("~/.cache/" + getpass.getuser()))
result = os.access(os.environ["TMPDIR"], os.W_OK)
"""
    assert value(code) is True


def test_processes_of_one_child_can_talk_over_loopback(value):
    code = """
import socket
with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()) as client:
    client.send(b"hello")
    result = server.accept()[0].recv(5).decode()
"""
    assert value(code) == "hello"


def test_a_command_reads_its_data_prints_as_it_goes_and_leaves_its_outputs(holder, tmp_path):
    root, data = tmp_path / "root", tmp_path / "data"
    for folder in (root / "work" / "out", root / "home", data):
        folder.mkdir(parents=True)
    (data / "table").write_text("large")
    (root / "work" / "table").symlink_to(data / "table")
    (root / "work" / "out" / "stale").touch()
    (script := root / "work" / "run.sh").write_text(
        '#!/bin/sh\nrm out/stale; cat table >out/copy; echo "$A" "$1" >&2; python -c "print(6 * 7)"; exec sleep $2'
    )
    script.chmod(0o755)
    logs = {"stdout": tmp_path / "stdout", "stderr": tmp_path / "stderr"}
    command = Command(
        arguments=["./run.sh", "é b", "60"],
        root=root,
        folder=root / "work",
        readable=(data,),
        variables={"A": "a"},
        memory=1 << 28,
        **logs,
    )
    with closing(holder.launch(command)) as running:
        assert soon(lambda: logs["stdout"].read_text() == "42\n" and logs["stderr"].read_text() == "a é b\n")
        assert running.wait(0.01) is None
        for _ in range(2):
            running.fetch([root / "work" / "out", root / "work" / "absent"])
            assert {path.name: path.read_text() for path in (root / "work" / "out").iterdir()} == {"copy": "large"}
        running.interrupt()
        assert running.wait(30) not in (None, 0)
    with closing(holder.launch(replace(command, arguments=["no-such-program"]))) as running:
        assert running.wait(30) == 127 and "no-such-program" in logs["stderr"].read_text()


def test_only_trusted_code_reaches_planted_secrets_and_listeners(name, value, tmp_path_factory, monkeypatch):
    count = 5 if name == "process" else 0
    with planted(tmp_path_factory.mktemp("p"), monkeypatch) as things:
        code = things.attempts().replace(' + glob.glob("/proc/*/environ")', "") if count else things.attempts()
        assert len(value(code + "result = reached")) == count


@isolating
def test_the_next_child_finds_nothing_of_the_one_before(value, tmp_path):
    (origin := tmp_path / "origin").write_text(SECRET)
    leave = """
result = []
for place in ["/tmp", "/dev/shm", "/var/tmp", sys.prefix, *(line.split()[1] for line in open("/proc/mounts"))]:
    path = place + "/left" if os.path.isdir(place) else place
    try:
        if not place.startswith(("/proc", "/sys")) and (os.path.isfile(place) or os.path.isdir(place)):
            open(path, "w").write(open("secret").read())
            result.append(path)
    except OSError:
        pass
os.makedirs("/tmp/closed/inner")
os.chmod("/tmp/closed", 0)
"""
    left = value(leave, files={"secret": origin})
    assert {"/tmp/left", "/dev/shm/left"} <= set(left)
    look = "result = [p for p in sys.argv[1:] if os.path.isdir(p) or os.path.isfile(p) and open(p).read()]"
    assert value(look, *left, "secret", "/tmp/closed") == []


@isolating
def test_a_child_that_passes_its_time_is_ended_and_the_limit_is_named(start):
    child = start("import time; time.sleep(60)")
    child.allow(0.1)
    assert child.stdout.read() == b"" and "ran past its limit" in child.stopped_because


@isolating
def test_it_sees_its_own_processes_and_loopback_alone(name, value):
    code = "import socket; result = [n for n in os.listdir('/proc') if n.isdigit()], socket.if_nameindex()"
    processes, interfaces = value(code)
    assert len(processes) <= (2 if name == "sandbox" else 3)
    if name != "pod":  # A pod has an interface that its children cannot use, which test_pods.py shows.
        assert "lo" in dict(interfaces).values() and not any(name.startswith(("e", "w")) for _, name in interfaces)


@isolating
def test_its_user_has_a_name_and_localhost_has_an_address(value):
    code = "import getpass, socket; result = getpass.getuser(), socket.gethostbyname('localhost')"
    assert value(code) == ["sandbox", "127.0.0.1"]


@isolating
def test_the_image_and_the_system_are_read_only(name, value):
    code = (
        "result = [p for p in (sys.prefix, sys.base_prefix, *sys.argv[1:]) if not os.statvfs(p).f_flag & os.ST_RDONLY]"
    )
    kernels = ["/dev", "/proc"] if name == "sandbox" else ["/sys", "/proc/sys"]
    assert value(code, "/", "/usr/lib", "/etc", *kernels) == []


@isolating
def test_it_has_no_privileges_and_can_make_no_user_namespace(value):
    code = """
import ctypes
status = dict(line.split(":\\t", 1) for line in open("/proc/self/status").read().splitlines() if ":\\t" in line)
capabilities = [int(status[name], 16) for name in ("CapEff", "CapPrm", "CapInh", "CapAmb")]
result = capabilities, status["NoNewPrivs"], os.getuid() == 0, ctypes.CDLL(None).unshare(0x10000000)
"""
    assert value(code) == [[0, 0, 0, 0], "1", False, -1]


@isolating
def test_a_child_that_ignores_signals_and_leaves_daemons_is_ended_whole(start):
    mark, stubborn = os.urandom(8).hex(), "import signal; signal.signal(signal.SIGTERM, signal.SIG_IGN)"
    child = start(f"{stubborn}\n{DAEMON}\nprint()\ntime.sleep(60)", mark)
    child.stdout.readline()
    started = marked(mark)
    child.interrupt()
    assert len(started) >= 2 and all_end(started, 1)
