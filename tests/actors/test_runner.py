"""What a target does costs one input at most, on the oldest Python and the newest."""

import hashlib
import os
import signal
import subprocess
import sys
import textwrap
import time
import uuid

import psutil
import pytest

from reproof.core.errors import StageError
from reproof.core.results import Status
from tests.whole import NEWEST, NEWEST_PACKAGES, OLDEST, OLDEST_PACKAGES

on_both_pythons = pytest.mark.parametrize("python", [OLDEST, NEWEST])
with_numpy = pytest.mark.parametrize(("python", "packages"), [(OLDEST, OLDEST_PACKAGES), (NEWEST, NEWEST_PACKAGES)])
each_way = pytest.mark.parametrize(
    ("python", "packages", "vectorised"),
    [(OLDEST, [], False), (NEWEST, [], False), (OLDEST, OLDEST_PACKAGES, True)],
)
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="it needs /proc and prctl")
LIMITS = '[budget]\ncall_seconds = 1\n[resources]\nmemory = "200 MiB"\n'

# A statement, and the status and message of the input that runs it.
MISDEEDS = [
    ("raise ValueError('no')", Status.RAISED, "ValueError: no (target.py:"),
    ("sys.exit(3)", Status.RAISED, "SystemExit: 3"),
    ("exit()", Status.RAISED, "SystemExit"),
    ("raise KeyboardInterrupt", Status.RAISED, "KeyboardInterrupt"),
    ("raise type('Odd', (Exception,), {'__str__': lambda self: sys.exit()})", Status.RAISED, "Odd"),
    ("input()", Status.RAISED, "EOFError"),
    ("ctypes.string_at(0)", Status.CRASHED, "killed by SIGSEGV"),
    ("os._exit(0)", Status.CRASHED, "exited with status 0"),
    ("os.kill(os.getpid(), signal.SIGKILL)", Status.CRASHED, "killed by SIGKILL"),
    ("os.fork() and ctypes.string_at(0); time.sleep(60)", Status.CRASHED, "killed by SIGSEGV"),
    ("os.closerange(3, 256)", Status.CRASHED, "closed a file descriptor"),
    ("scribble()", Status.CRASHED, "wrote to a file descriptor"),
    ("signal.pthread_sigmask(signal.SIG_BLOCK, range(1, 32)); time.sleep(60)", Status.TIMED_OUT, "no answer in 1 s"),
    ("print('RPF1' * 100000); print('x', file=sys.stderr); sys.stdout.flush()", Status.RETURNED, ""),
    ("ctypes.CDLL(None).printf(b'RPF1' * 100000); os.write(1, b'x'); os.write(2, b'x')", Status.RETURNED, ""),
    ("assert os.read(0, 100) == b'' and sys.stdin.read() == ''", Status.RETURNED, ""),
    ("os.close(0); os.close(1); os.close(2)", Status.RETURNED, ""),
    ("sys.stdout.close()", Status.RETURNED, ""),
    ("subprocess.check_call('cat; echo RPF1', shell=True)", Status.RETURNED, ""),
    ("os.fork() or sys.exit(); assert os.wait()[1] == 0", Status.RETURNED, ""),
    ("os.chdir('/')", Status.RETURNED, ""),
]
MISBEHAVING = f"""
import ctypes, signal, subprocess, sys, time
MISDEEDS = {[statement for statement, _, _ in MISDEEDS]!r}

def scribble():
    for descriptor in range(3, 20):
        try:
            os.write(descriptor, b"x")
        except OSError:
            pass

def one(n):
    print(n, flush=True)
    if n % 50 == 37:
        exec(MISDEEDS[n // 50])
    return n * 2
"""
HOARDING = """
import time
def one(n):
    if n == 37:
        hoard = b"x" * (400 << 20)
        time.sleep(600)
    return n
"""


@each_way
def test_a_misdeed_costs_its_own_input_and_no_other(start, python, packages, vectorised):
    code = MISBEHAVING + ("def f(n): return [one(item) for item in n.tolist()]" if vectorised else "f = one")
    running = start(code, python, packages, top=f"vectorised = {str(vectorised).lower()}", more=LIMITS)
    results = running.count(range(50 * len(MISDEEDS)))
    for n in range(len(results)):
        statement, status, message = MISDEEDS[n // 50] if n % 50 == 37 else ("", Status.RETURNED, "")
        assert results.statuses[n] == status, (n, statement, results.value(n))
        assert message in results.value(n) if message else results.value(n) == 2 * n


@linux_only
@each_way
def test_taking_too_much_memory_costs_its_own_input_and_no_other(start, python, packages, vectorised):
    """Apart from the hang, whose short time limit a busy machine reaches before it has filled so much memory."""
    code = HOARDING + ("def f(n): return [one(item) for item in n.tolist()]" if vectorised else "f = one")
    more = LIMITS.replace("call_seconds = 1", "call_seconds = 60")
    results = start(code, python, packages, top=f"vectorised = {str(vectorised).lower()}", more=more).count(range(50))
    assert results.statuses.tolist() == [Status.OUT_OF_MEMORY if n == 37 else Status.RETURNED for n in range(50)]
    assert [results.value(n) for n in range(50)] == [*range(37), "used more than 200 MiB of memory", *range(38, 50)]


@on_both_pythons
def test_changed_arguments_and_a_reused_result_reach_no_other_call(start, python):
    code = """
        shared = []
        def valid(v, option):
            v.append(-1); option["k"].append(-1)
            return True
        def f(v, option):
            shared[:] = v + option["k"]
            v.clear(); option["k"].clear()
            return shared
    """
    inputs = """
        [inputs]
        v = { type = "list", of = { type = "int", min = 0, max = 9 }, max_length = 3 }
        option = { type = "choice", values = [{ k = [7] }] }
    """
    lists = [[1, 2], [], [3]] * 20
    results = start(code, python, inputs=inputs, top='valid = "target.py:valid"').send(
        [{"v": v, "option": {"k": [7]}} for v in lists]
    )
    assert [results.value(row) for row in range(len(lists))] == [[*v, 7] for v in lists]


@with_numpy
def test_a_vectorised_target_may_change_its_columns_and_reuse_its_array(start, python, packages):
    code = """
        import numpy as np
        out = np.zeros(1000)
        def valid(n):
            keep = n % 7 != 0
            n[:] = 0
            return keep
        def f(n):
            n *= 2
            if 20 in n:
                raise ValueError("ten")
            out[: len(n)] = n
            return out[: len(n)]
    """
    running = start(code, python, packages, top='vectorised = true\nvalid = "target.py:valid"')
    results = running.count(range(300))
    expected = [Status.INVALID if n % 7 == 0 else Status.RAISED if n == 10 else Status.RETURNED for n in range(300)]
    assert results.statuses.tolist() == expected
    assert all(results.value(n) == 2 * n for n in range(300) if expected[n] == Status.RETURNED)


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        ("pd.Series(n * 2)", 6),
        ("pd.DataFrame({'a': n, 'b': n / 2})", {"a": 3, "b": 1.5}),
        ("{'a': pd.Series(n), 'b': np.stack([n, n], 1)}", {"a": 3, "b": [3, 3]}),
        ("n.sum()", "TypeError: a vectorised function must return one result for each input"),
    ],
)
def test_a_vectorised_result_does_not_depend_on_the_place_in_the_batch(start, result, expected):
    code = f"import numpy as np, pandas as pd\ndef f(n): return {result}"
    assert start(code, NEWEST, NEWEST_PACKAGES, top="vectorised = true").values([3] * 40) == [expected] * 40


def test_an_array_input_says_that_it_needs_numpy(start):
    inputs = '[inputs]\na = { type = "array", dtype = "int8", shape = [2] }'
    assert "add it to `packages`" in start("def f(a): return 0", inputs=inputs).loaded.error


@on_both_pythons
def test_setup_runs_once_and_is_given_the_data(start, tmp_path, python):
    (tmp_path / "table.txt").write_bytes(b"41")
    code = """
        calls = []
        def setup(table):
            calls.append(1)
            return {"base": int(open(table).read()), "unused": 0}
        def f(n, base):
            return [base + n, len(calls)]
    """
    data = f'[data.table]\npath = "table.txt"\nsha256 = "{hashlib.sha256(b"41").hexdigest()}"'
    assert start(code, python, top='setup = "target.py:setup"', more=data).values([1, 2]) == [[42, 1], [43, 1]]


@pytest.mark.parametrize(
    ("statement", "error"),
    [
        ("import absent_module", "ModuleNotFoundError"),
        ("os._exit(4)", "exited with status 4"),
        ("import time; time.sleep(60)", "no answer in 1 s"),
    ],
)
def test_a_target_that_does_not_load_fails_every_input(start, statement, error):
    running = start(f"{statement}\ndef f(n): return n", more="[budget]\nload_seconds = 1")
    assert error in running.loaded.error
    assert running.count([1, 2]).statuses.tolist() == [Status.RAISED] * 2


def test_inputs_that_are_not_started_in_time_are_skipped(start):
    running = start("import time\ndef f(n):\n    time.sleep(n / 10)\n    return n")
    results = running.count([1] * 600, seconds=0.3)
    assert (results.statuses[0], results.statuses[-1]) == (Status.RETURNED, Status.SKIPPED)
    assert running.values([0]) == [0]


@linux_only
def test_a_slow_leak_meets_the_memory_limit_however_short_the_batches(start):
    code = "hoard = []\ndef f(n):\n    hoard.append(b'x' * (2 << 20))\n    return len(hoard)"
    running = start(code, more=LIMITS)
    held = [value for _ in range(500) for value in running.values([0]) if isinstance(value, int)]
    assert len(held) > 490 and max(held) < 400


@linux_only
def test_a_caller_that_has_stopped_reading_is_replaced_at_no_cost(start):
    running = start("def f(n): return n or os.getpid()", more=LIMITS)
    os.kill(running.values([0])[0], signal.SIGSTOP)
    assert running.values(range(1, 20_000)) == list(range(1, 20_000))


def test_a_child_sees_only_allowed_variables(start, monkeypatch):
    monkeypatch.setenv("CLOUD_SECRET", "hidden")
    monkeypatch.setenv("OMP_NUM_THREADS", "9")
    monkeypatch.setenv("PYTHONPATH", "/elsewhere")
    (seen,) = start("def f(n): return dict(os.environ)", more="[resources]\nthreads = 2").values([0])
    plain = {"PATH", "HOME", "TMPDIR", "LANG", "TZ", "CUDA_VISIBLE_DEVICES", "PYTHONHASHSEED", "SIDE"}
    assert {name for name in seen if not name.endswith("_THREADS") and "BLAS" not in name} == plain
    assert seen["OMP_NUM_THREADS"] == "2"
    assert seen["HOME"] != os.path.expanduser("~")


@on_both_pythons
def test_the_runner_is_compiled_once_and_then_behaves_the_same(start, python, tmp_path_factory):
    code = "import sys\ndef f(n): return sys.argv[0] if n else 1 / n"
    running = start(code, python, bytecode=tmp_path_factory.mktemp("bytecode"))
    error, program = running.values([0, 1])
    assert program.endswith("runner.py") and "(target.py:" in error
    running.environment.restart(0)
    again, program = running.values([0, 1])
    assert program.endswith("runner.pyc") and again == error


def test_an_error_names_no_folder_of_this_machine(start):
    code = "import json, sys\ndef f(n): raise OSError([__file__, json.__file__, sys.executable, os.environ['HOME']])"
    (message,) = start(code).values([0])
    assert "['target.py', '<python>/lib/python3.11/json/__init__.py', '<image>/bin/python', '~']" in message


@on_both_pythons
def test_a_target_may_use_a_process_pool(start, python):
    code = "import multiprocessing\ndef f(n):\n    with multiprocessing.Pool(1) as pool: return pool.map(abs, [-n])"
    assert start(code, python).values([4]) == [[4]]


SPAWNING = """
import subprocess, time
def f(n):
    subprocess.Popen(["sh", "-c", "(sleep 600; : MARK) & sleep 600; : MARK"], start_new_session=True)
    time.sleep(n)
    return os.getpid()
"""


def family(mark):
    """The guard, the supervisor and the caller, and all that the target has started."""
    deadline = time.monotonic() + 30
    while len(shells := marked(mark)) < 2:
        assert time.monotonic() < deadline
        time.sleep(0.02)
    caller = next(parent for parent in shells[0].parents() if parent not in shells)
    guard = caller.parent().parent()
    return [guard, caller.parent(), caller], guard.children(recursive=True)


def marked(mark):
    found = psutil.process_iter(["cmdline"])
    return [p for p in found if (words := p.info["cmdline"]) and words[0] == "sh" and mark in words[-1]]


def assert_gone(processes):
    def alive(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 10
    while left := list(filter(alive, processes)):
        assert time.monotonic() < deadline, left
        time.sleep(0.02)


@linux_only
@on_both_pythons
@pytest.mark.parametrize("ending", ["close", "guard", "supervisor"])
def test_no_process_outlives_its_environment(start, python, ending):
    running = start(SPAWNING.replace("MARK", mark := uuid.uuid4().hex), python)
    running.values([0])
    (guard, supervisor, _), descendants = family(mark)
    if ending == "close":
        running.environment.close()
    else:
        {"guard": guard, "supervisor": supervisor}[ending].kill()
    assert_gone([guard, *descendants])
    if ending != "close":
        with pytest.raises(StageError, match="the runner was lost"):
            running.count([0])


@linux_only
def test_no_process_outlives_a_parent_that_is_killed_during_a_call(write_contract, tmp_path, pytestconfig):
    inputs = '[inputs]\nn = { type = "int", min = 600, max = 600 }\n[budget]\ncall_seconds = 600'
    path = write_contract(SPAWNING.replace("MARK", mark := uuid.uuid4().hex), inputs)
    script = """
        import pathlib, sys
        from tests.local import LocalPair, load
        search, images = load(pathlib.Path(sys.argv[1]))
        LocalPair(search, images).sides[0].evaluate(search.domain.batch(search.domain.origin[None]), 600)
    """
    command, variables = [sys.executable, "-c", textwrap.dedent(script), path], os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, cwd=pytestconfig.rootpath, env=variables) as parent:
        try:
            family(mark)
            descendants = psutil.Process(parent.pid).children(recursive=True)
        finally:
            parent.kill()
    assert_gone(descendants)


def test_after_one_hang_the_others_cost_less_and_a_call_known_to_be_slow_still_returns(start):
    code = "import time\ndef f(n):\n    time.sleep(n / 100)\n    return n"
    running = start(code, NEWEST, more="[budget]\ncall_seconds = 1")
    assert running.values([9999, 9999, 0]) == ["no answer in 1 s", "no answer in 0.5 s, the limit after a hang", 0]
    assert running.values([30, 70]) == [30, 70]


def test_damaged_bytecode_is_passed_over(start, tmp_path_factory):
    bytecode, library = tmp_path_factory.mktemp("bytecode"), tmp_path_factory.mktemp("library")
    (library / "outside.py").write_text("ANSWER = 42")
    code = f"import sys\nsys.path.append({str(library)!r})\nimport outside\ndef f(n): return outside.ANSWER"
    running = start(code, bytecode=bytecode)
    (own,), (imported,) = bytecode.rglob("*.pyc"), library.rglob("*.pyc")
    whole = own.read_bytes()
    own.write_bytes(whole.replace(b"layouts", b"lay0uts"))
    imported.write_bytes(imported.read_bytes()[:30])
    assert running.environment.restart(0).error is None
    assert running.values([0]) == [42] and b"lay0uts" not in own.read_bytes()
