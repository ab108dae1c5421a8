"""The bundle's regression test needs pytest alone, and tells the two environments apart as the search did."""

import os
import subprocess
import sys
import zipfile
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reproof.actors import runner
from reproof.cluster.bundles import read_bundle
from reproof.cluster.regressions import regression_test
from reproof.core.home import local_blobs
from reproof.core.programs import Function, Source
from reproof.core.results import Results
from reproof.search.contracts.model import Contract
from reproof.search.outcomes.judge import Finding
from reproof.search.searches import Options, Search, SearchSpec
from reproof.search.tallies import Observation
from tests.whole import NEWEST, NEWEST_PACKAGES, OLDEST, OLDEST_PACKAGES, UNIT, finish, sides

EVERY_TYPE = """
[inputs]
x = { type = "float", min = -1.0, max = 1.0, nan = true, infinity = true }
n = { type = "int", min = 0, max = 18446744073709551615 }
flag = { type = "bool" }
mode = { type = "choice", values = ["'\\"$x\\\\", 2.5, { k = [nan] }] }
s = { type = "text", alphabet = "é\\n'", min_length = 1, max_length = 3 }
v = { type = "list", of = { type = "array", dtype = "complex64", shape = [2], min = -1, max = 1 }, length = "k" }
a = { type = "array", dtype = "int8", shape = ["k", 0] }
b = { type = "array", dtype = "float32", shape = [2, "k"], min = 0.1, max = 1 }
[lengths]
k = { min = 1, max = 2 }
[budget]
reduction = 0
repeats = 1
[[examples]]
x = -0.0
n = 18446744073709551615
flag = true
mode = { k = [nan] }
s = "é\\n'"
v = [[[0.1, -1]  , [0, 0.5]]]
a = [[]]
b = [[0.3], [1]]
"""
ECHO = """
from decimal import Decimal
def f(**inputs):
    types = [type(v).__name__ for v in inputs.values()] + [inputs[k].dtype.name for k in "ab"]
    inputs.update(types=types, shape=inputs["a"].shape)
    return dict(inputs, sign=str(inputs["x"]) + chr(0xDC80), exact=Decimal("0.1") + NEW)
"""
QUICK = UNIT + "[budget]\ncall_seconds = 0.5\nrepeats = 1\nreduction = 0\n"
CASES = {
    "every input type": (ECHO, EVERY_TYPE, ""),
    "vectorised, with setup and a decision": (
        "def more(): return {'k': 2}\ndef f(x, k): return {'a': x * k + NEW, 'b': x.astype('f4')}",
        QUICK + "[outcome]\ndecision = 'a > x + 0.99 and b >= 0'",
        "vectorised = true\nsetup = 'target.py:more'",
    ),
    "a hang": ("import time\ndef f(x):\n    open('litter', 'w')\n    while NEW and x == 0: time.sleep(1)", QUICK, ""),
}


def run_pytest(image, folder, side):
    command = [image.python, "-m", "pytest", "-q", "test_regression.py"]
    variables = {"SIDE": side, "PATH": os.defpath, "TMPDIR": str(folder.parent), "LANG": "C"}
    return subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)


@pytest.mark.parametrize("case", CASES)
def test_it_passes_in_the_old_environment_and_fails_in_the_new(write_contract, tmp_path, case):
    code, body, top = CASES[case]
    environments = sides((OLDEST, OLDEST_PACKAGES), (NEWEST, NEWEST_PACKAGES))
    examples = "\n[[examples]]\nx = 0.0" * (case == "a hang")
    finished = finish(write_contract(code, body + examples, top, environments), 8)
    assert finished.result.verdict == ("break" if case == "a hang" else "witness"), str(finished.result)
    zipfile.ZipFile(finished.bundle(tmp_path)).extractall(folder := tmp_path / "unpacked")
    old, new = finished.images
    assert (passed := run_pytest(old, folder, "old")).returncode == 0, passed.stdout
    assert (failed := run_pytest(new, folder, "new")).returncode == 1, failed.stdout
    assert ("no answer in 0.5 s" if case == "a hang" else "AssertionError") in failed.stdout
    # Only the change fails it, and running it leaves the bundle whole.
    assert (passed := run_pytest(new, folder, "old")).returncode == 0, passed.stdout
    assert read_bundle(folder, local_blobs()).result.verdict == finished.result.verdict


def result_of(value):
    part = runner.Part()
    part.add(value)
    header, buffers = runner.unpack_frame(part.frame(True))
    return Results.from_buffers(header["layouts"], header["texts"], buffers)


def search_for(outcome, **fields):
    plain, inputs = {"python": "3.11"}, {"x": {"type": "float", "min": 1, "max": 1}}
    contract = Contract(
        name="a", target="a:f", environments={"old": plain, "new": plain}, inputs=inputs, outcome=outcome, **fields
    )
    source = Source(files={}, folder=".", path=(), installed_first=False, target=Function(module="a", function="f"))
    return Search(SearchSpec.of(contract, source, Options(), local_blobs()))


def test_each_case_has_the_contracts_hash_seed_and_a_crash_fails_only_its_own(tmp_path):
    search = search_for({}, hash_seed=7)
    seeded = subprocess.check_output([sys.executable, "-c", "print(hash('a') % 10**9)"], env={"PYTHONHASHSEED": "7"})
    seen = Observation(search.domain.origin, result_of(int(seeded)), result_of(int(seeded)), "")
    (tmp_path / "test_regression.py").write_text(regression_test(search, [("control", seen)] * 2))
    (tmp_path / "a.py").write_text(
        "import os, sys\ndef f(x): return os.kill(os.getpid(), 9) if 'control-1' in sys.argv else hash('a') % 10**9"
    )
    variables = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "TMPDIR": str(tmp_path)}
    ran = subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=tmp_path, env=variables, capture_output=True)
    assert b"killed by signal 9" in ran.stdout
    assert b"1 failed, 1 passed" in ran.stdout


NUMBERS = [0, 1, 2, -0.0, 1.0, 1.1, 0.9, 1 + 2**-52, 2**53 + 1, 2.0**53, 1.7e308, -1.7e308, float("nan"), float("inf")]
LEAVES = st.sampled_from([*NUMBERS, *NUMBERS, True, False, None, "a", "b", 1j, 10**30])
PARTS = LEAVES | st.lists(LEAVES, max_size=2)
RESULTS = st.one_of(
    PARTS,
    st.fixed_dictionaries({"a": PARTS}, optional={"b": st.fixed_dictionaries({}, optional={"c": PARTS})}),
    st.fixed_dictionaries({"index": st.just([0]), "values": st.lists(LEAVES, min_size=1, max_size=1)}),
)


@pytest.mark.parametrize(
    "outcome",
    [
        {},
        {"atol": 0.1},
        {"rtol": 0.1},
        {"rtol": 0, "keys": {"a": {"atol": 1}, "b.c": {"ignore": True}}},
        {"keys": {"a": {"ignore": True}, "b": {"rtol": 0.5}}},
        {"decision": "value > 1"},
        {"decision": "value >= x", "ties": "apart"},
        {"decision": "0 < value <= 1", "ties": "ignore"},
        {"decision": ["value == 'a' or value > 1", "value != 1"], "ties": "apart"},
        {"decision": "not value"},
        {"decision": "abs(a - b['c']) / a < 0.5"},
        {"decision": "value[-1] - value[0] > 0"},
    ],
    ids=str,
)
def test_it_fails_on_exactly_the_pairs_of_results_that_the_search_calls_changed(outcome):
    search, written = search_for(outcome), {"__file__": __file__}
    row = search.domain.origin
    exec(regression_test(search, [("control", Observation(row, result_of(0), result_of(0), ""))]), written)

    @given(st.lists(RESULTS, min_size=2, max_size=5))
    def agree(values):
        for old, new in pairwise(values):
            changed = search.judge.judge(row[None], result_of(old), result_of(new)).findings[0] == Finding.CHANGED
            assert bool(list(written["changes"](result_of(old).value(0), written["plain"](new), {"x": 1.0}))) == changed

    agree()
