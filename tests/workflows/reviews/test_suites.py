"""One project is recorded by the real recorder. Its code reads SIDE in place of a package's version."""

import dataclasses
import datetime
import json
import subprocess
import sys
import tomllib

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from reproof.core.blobs import Blobs
from reproof.core.errors import Outage
from reproof.core.locks import Lock
from reproof.search.contracts.loading import load_contract
from reproof.workflows.reviews import recorder
from reproof.workflows.reviews.blame import blamed
from reproof.workflows.reviews.drafts import drafts
from reproof.workflows.reviews.recordings import Outcome, Recording, read_recording
from reproof.workflows.reviews.suites import compare
from reproof.workflows.reviews.values import difference
from reproof.workflows.reviews.verdicts import conclude
from tests.reviewing import write

PROJECT = {
    "lib.py": """
        import functools, os, time
        import numpy as np
        NEW = os.environ["SIDE"] == "new"

        def moves(x, scale=1.0, *, label=None): return x * scale + 0.01 * NEW
        def narrows(values): return values.astype("float32" if NEW else "float64")
        def rounds_apart(x): return x * (1 + 1e-15 * NEW)
        def clock(): return time.time_ns()
        def steady(values, weights, mode): return float(np.dot(values, weights))
        def downstream(x): return x + 1
        def pipeline(x): return downstream(moves(x)) > 0
        def vast(n):
            made = np.zeros(n)
            made[n // 2 + 1] = NEW
            return made
        def fills(values): values[0] = 1 + NEW
        def gives_up(x):
            if NEW: raise OverflowError("too large")
            return x

        def logged(function):
            @functools.wraps(function)
            def wrapper(*args, **kwargs): return function(*args, **kwargs)
            return wrapper
        @logged
        def odd(a, /, b=2, *rest, c, **more): return a, b, rest, c, more
        def deep(n): return n and 1 + deep(n - 1)
        def lazy(): yield 1

        class Base:
            def total(self): return self.start
        class Model(Base):
            def __init__(self, start): self.start = start
            def total(self): return super().total() + NEW
    """,
    "fragile.py": "import os\nif os.environ['SIDE'] == 'new':\n    from os import gone\n",
    "test_fragile.py": "import fragile\ndef test_it(): pass\n",
    "test_lib.py": """
        import inspect, os, pickle, sys
        from concurrent.futures import ThreadPoolExecutor
        import numpy as np, pytest
        from lib import *

        def test_all():
            moves(2.0), moves(8.0), narrows(np.array([0.5, 2.0])), rounds_apart(3.0), clock(), pipeline(1.0)
            vast(1_000_000), fills([0, 0]), Model(4).total()
            steady(np.array([1.0, 2.0]), [3, 4], "a"), steady(np.array([-1.0, 2.0, 5.0]), [3, 4, 5], "b")
        def test_fails_on_one_side(): gives_up(1)
        def test_fails_always(): assert False
        def test_flaky(): assert os.environ["PYTHONHASHSEED"] == "0" and not NEW
        def test_is_not_disturbed():
            assert odd(1, c=3) == (1, 2, (), 3, {}) and odd(1, 5, 6, c=3, a=4) == (1, 5, (6,), 3, {"a": 4})
            assert str(inspect.signature(odd)) == "(a, /, b=2, *rest, c, **more)"
            assert inspect.getsource(moves).startswith("def moves(") and inspect.isgeneratorfunction(lazy)
            assert pickle.loads(pickle.dumps(moves)) is moves
            assert deep(sys.getrecursionlimit() - 150) and ThreadPoolExecutor(1).submit(downstream, 1).result() == 2
            with pytest.raises(TypeError, match="moves"):
                moves()
            for x in range(1000):
                downstream(x)
    """,
}


def record(folder, side="old", seed=0):
    order = {"output": str(records := folder.parent / "records"), "project": None, "arguments": [], "tests": None}
    (path := folder.parent / "order.json").write_text(json.dumps(order))
    variables = {"SIDE": side, "PYTHONHASHSEED": str(seed), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run([sys.executable, recorder.__file__, path], cwd=folder, env=variables, capture_output=True)
    return read_recording(records.read_bytes(), done.stderr.decode()[-200:], None)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = write(tmp_path_factory.mktemp("suite") / "source", PROJECT)
    old, new, again = record(folder), record(folder, "new"), record(folder, seed=1)
    seen, summary = compare(old, new, [[old, again]])
    return {each.finding.subject: each.finding for each in seen}, summary, old, folder


def test_exactly_what_differs_between_the_sides_is_found(recorded):
    assert {subject: finding.kind for subject, finding in recorded[0].items()} == {
        "lib:moves": "moved",
        "lib:vast": "moved",
        "lib:fills": "moved",
        "lib:Model.total": "moved",
        "lib:narrows": "dtype",
        "test_fragile.py": "break",
        "test_lib.py::test_fails_on_one_side": "break",
    }


def test_a_finding_says_where_and_with_what(recorded):
    found = recorded[0]
    assert (found["lib:moves"].path, found["lib:moves"].line) == ("lib.py", 6)
    assert found["lib:moves"].input == "x=2.0, scale=1.0, label=None"
    assert found["lib:moves"].message == "result went from 2.0 to 2.01; 3 calls differ. The tests pass all the same."
    assert "cannot be imported on the new side only: ImportError" in found["test_fragile.py"].message


def test_what_varies_or_always_fails_is_counted_apart(recorded):
    summary = recorded[1]
    assert (summary.unstable, summary.flaky, summary.failed_on_both_sides) == (("lib:clock",), 1, 1)
    assert (summary.calls_within_tolerance, summary.problem) == (1, None)


def test_watched_functions_behave_as_before_and_only_their_first_calls_are_kept(recorded):
    old = recorded[2]
    assert old.tests["test_lib.py::test_is_not_disturbed"] == ("passed", "")
    kept = [key for key in old.calls if key[:2] == ("test_lib.py::test_is_not_disturbed", "lib:downstream")]
    assert len(kept) == recorder.CALLS
    assert (recorded[3].parent / "records").stat().st_size < 30_000


def test_drafts_are_contracts_whose_examples_are_the_calls(recorded, tmp_path):
    _, summary, old, folder = recorded
    locks = dict.fromkeys(("old", "new"), Lock(platform="linux-x86_64", python="3.11.9"))
    texts = {draft.function: draft.text(locks, built=False) for draft in drafts(old, summary.unstable, {"lib:moves"})}
    assert next(iter(texts)) == "lib:moves" and not {"lib:clock", "lib:fills", "lib:Model.total", "lib:odd"} & set(
        texts
    )
    for text in texts.values():
        (folder / "draft.toml").write_text(text)
        load_contract(folder / "draft.toml", Blobs(tmp_path))
    steady = tomllib.loads(texts["lib:steady"])
    assert steady["examples"][0] == {"values": [1.0, 2.0], "weights": [3, 4], "mode": "a"}
    assert steady["inputs"]["values"] == {"type": "array", "dtype": "float64", "shape": ["n"], "min": -2.0, "max": 10.0}
    assert steady["inputs"]["weights"]["length"] == "n" and steady["lengths"] == {"n": {"min": 2, "max": 3}}
    assert texts["lib:moves"].count("x = { type") == 1 and "INFERRED" in texts["lib:moves"]


def test_a_crash_and_a_suite_that_cannot_start_are_breaks(tmp_path):
    files = {
        "conftest.py": "import os\nif os.environ['SIDE'] == 'broken':\n    import gone\n",
        "test_it.py": "import os\ndef test_it():\n    if os.environ['SIDE'] == 'new':\n        os._exit(9)\n",
    }
    old = record(folder := write(tmp_path / "source", files))
    ([crash], summary), ([start], _) = (compare(old, record(folder, side), []) for side in ("new", "broken"))
    assert crash.finding.message == "It fails on the new side only: the process died"
    assert "later tests did not run" in summary.problem
    assert start.finding.kind == "break" and "No module named 'gone'" in start.finding.message


def test_a_file_that_neither_side_can_import_leaves_the_suite_unfinished(recorded):
    tests = recorded[2].tests | {"test_more.py": Outcome("failed", "No module named 'gone'")}
    both = Recording(calls=recorded[2].calls, tests=tests)
    assert "test_more.py cannot be imported on either side (No module" in compare(both, both, [])[1].problem


def test_a_file_that_only_the_new_side_skips_leaves_the_suite_unfinished(tmp_path):
    files = {
        "lib.py": "def opaque(): return object()\ndef plain(): return 1\n",
        "test_lib.py": "import lib\ndef test_it(): lib.opaque(), lib.plain()\ndef test_fails(): assert False\n",
        "test_more.py": "import os, pytest\npytest.importorskip(os.environ['SIDE'])\ndef test_it(): pass\n",
    }
    old, new = (record(write(tmp_path / "source", files), side) for side in ("json", "gone"))
    verdict, words = conclude([], [], compare(old, new, [])[1])
    assert verdict == "incomplete" and "test_more.py passes on the old side and is skipped" in words and "gone" in words
    clean = "No change was found in 1 recorded call. Not compared: 1 call, 1 failing test."
    assert conclude([], [], compare(new, old, [])[1]) == ("no_change_found", clean)


def test_a_failure_of_a_test_that_only_the_new_side_runs_is_not_passed_over(recorded):
    old = recorded[2]
    new = Recording(calls=old.calls, tests=old.tests | {"test_lib.py::test_it[2.0]": Outcome("failed", "assert 0")})
    assert "test_it[2.0] fails on the new side (assert 0)" in compare(old, new, [])[1].problem


def test_an_installed_module_is_placed_where_it_lies_in_the_source(tmp_path, monkeypatch):
    write(tmp_path, {"site/lib-1.dist-info/RECORD": "lib.py,,\n", "site/lib.py": "", "src/lib.py": ""})
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path / "site")
    assert recorder.lay_over("lib") == {str(tmp_path / "site/lib.py"): "src/lib.py"}


def described(value):
    (describer := recorder.Describer("/nowhere")).own.add(__name__)
    return json.loads(json.dumps(describer.leaves({"": value})))


@dataclasses.dataclass(slots=True)
class Slotted:
    level: float


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "holding",
    [
        lambda x: {"when": pd.Timestamp("2020-01-01"), "level": x},
        lambda x: {"odd": {1, "a"}, "level": x},
        lambda x: {np.int64(1): x},
        lambda x: {(np.float64(0.5), "a"): x},
        lambda x: {datetime.date(2020, 1, 1): x},
        lambda x: {x, 7.0},
        lambda x: pd.Timedelta(days=x),
        lambda x: pd.Series({"name": "a", "level": np.float64(x)}),
        lambda x: pd.Series([None, x], dtype="Float64"),
        lambda x: pd.DataFrame({"at": [pd.Timestamp(2020, 1, round(x), tz="UTC")]}),
        lambda x: pl.DataFrame({"name": ["a"], "level": [x]}),
        lambda x: np.array([(1, x)], dtype=[("id", "i8"), ("level", "f8")]),
        Slotted,
    ],
)
def test_a_number_is_compared_with_its_tolerance_in_whatever_holds_it(holding):
    rounded, moved = (difference(described(holding(1.0)), described(holding(x))) for x in (1 + 1e-10, 2.0))
    assert moved.kind == "moved" and (rounded is None or rounded.kind == "small")


@given(arrays.arrays(arrays.scalar_dtypes(), arrays.array_shapes(min_dims=0, min_side=0, max_side=20)))
def test_an_array_never_differs_from_itself_in_another_layout(array):
    found = difference(described(array), described(np.array(array, order="F")))
    assert found is None or found.kind == "small"
    assert described(array)[""][0] != "other"


@given(st.integers(1, 3000), st.data())
def test_one_element_that_leaves_the_range_is_seen_wherever_it_is(size, data):
    old = np.linspace(0, 1, size)
    (new := old.copy())[data.draw(st.integers(0, size - 1))] = data.draw(st.sampled_from([1.5, -0.5, np.nan, np.inf]))
    assert difference(described(old), described(new)).kind == "moved"


@pytest.mark.parametrize(
    ("old", "new", "kind"),
    [
        (2**60, 2**60 + 1, "moved"),
        (np.float64(1.5), 1.5, None),
        (np.nan, np.nan, None),
        (1e-17, 3e-17, "small"),
        (np.float32(0.1), np.float64(0.1), "dtype"),
        ({"a": 1.0}, {"b": 1.0}, "moved"),
        ([1.0, 2.0], [1.0], "moved"),
        ("1.0", "np.float64(1.0)", "moved"),
        (f"{sys.prefix}/table.csv", "~python/table.csv", None),
        (None, 0.0, "moved"),
        (1.0, "1.0", "moved"),
        (np.ma.array([1.0, 2.0], mask=[0, 1]), np.ma.array([1.0, 9.0], mask=[0, 1]), None),
    ],
)
def test_values_are_compared_by_their_meaning(old, new, kind):
    found = difference(described(old), described(new))
    assert (found and found.kind) == kind


def test_a_lost_container_does_not_pass_for_a_mixture_that_fails():
    def run(_):
        raise Outage("place", "the container was lost")

    old, new = (Recording(tests={"test_a.py::test_it": Outcome(word)}) for word in ("passed", "failed"))
    lock = Lock(platform="linux-x86_64", python="3.11.9")
    with pytest.raises(Outage):
        blamed(compare(old, new, [])[0], ["numpy", "six"], (lock, lock), new, run, 12)
