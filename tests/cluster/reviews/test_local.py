"""Real repositories and environments. The packages are small wheels, apart from the sample's NumPy."""

import json
import os
import shutil
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from reproof.actors.images.store import Images
from reproof.core.errors import InputError, Outage
from tests.reviewing import commit, git, wheel, write

TOP = Path(__file__).parents[3]
CODE = {
    ".python-version": "3.11\n",
    "lib.py": "import gauge\ndef level(x):\n    return gauge.read(x)\n",
    "test_lib.py": "import lib\ndef test_level():\n    assert lib.level(3.0) > 0\n",
}
CONTRACT = """
    name = "level"
    target = "../lib.py:level"
    environments = { old = { python = "3.9", lock = "gone.txt" }, new = { python = "3.9" } }
    inputs.x = { type = "float", min = 0.0, max = 9.0 }
    budget = { evaluations = 200, repeats = 3, reduction = 20 }
"""


@pytest.fixture(scope="module")
def pins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheels")
    wheel(folder, "gauge", "1.0", "def read(x): return x", ["part<2"])
    wheel(folder, "gauge", "1.1", "def read(x): return x + (x > 5)", ["part<2"])
    wheel(folder, "gauge", "2.0", "def read(x): return x + 1", ["part>=2"])
    for name in ("part", "other", "extra"):
        wheel(folder, name, "1.0"), wheel(folder, name, "2.0")
    return lambda *lines: {"requirements.txt": "\n".join(["--no-index", f"--find-links {folder}", *lines])}


def changes(review):
    return [(each.name, each.old, each.new, each.change, each.direct) for each in review.changes]


def test_a_contract_runs_in_the_commits_environments_and_its_witness_is_blamed(session, pins, tmp_path):
    base = commit(repo := tmp_path / "repo", CODE | pins("gauge==1.0", "other==2.0", "part==1.0"))
    files = {"checks/level.toml": CONTRACT, "checks/wrong.toml": CONTRACT.replace("float", "flaot")}
    head = commit(repo, files | pins("gauge==2.0", "other==1.0") | {".gitattributes": "checks export-ignore\n"})
    (repo / "lib.py").write_text("not committed")
    review = session.review(repo, base="HEAD~", output=tmp_path / "out")
    assert (review.old.commit, review.new.commit, review.verdict, review.exit_status) == (base, head, "changed", 1)
    assert [each[:4] for each in changes(review)] == [
        ("gauge", "1.0", "2.0", "upgraded"),
        ("other", "2.0", "1.0", "downgraded"),
        ("part", "1.0", "2.0", "upgraded"),
    ]
    [finding] = review.findings
    # Neither of the two can be installed with the other's old release.
    assert (finding.kind, finding.path, finding.culprits) == ("witness", "checks/level.toml", ("gauge", "part"))
    assert not finding.candidate and Path(finding.bundle).exists() and review.suite is None
    assert "did you mean 'float'" in review.searches[1].cause and review.other_files_changed == 3
    assert json.loads((tmp_path / "out/review.json").read_text())["verdict"] == "changed"
    assert git(repo, "status", "--short") == "M lib.py"


def test_an_upgrade_moves_only_what_it_must_and_the_suite_shows_its_effect(session, pins, tmp_path):
    commit(tmp_path, CODE | pins("gauge==1.0", "other==1.0", "part==1.0"))
    review = session.review(tmp_path, upgrade=["gauge"], drafts=0)
    assert [each[:3] for each in changes(review)] == [("gauge", "1.0", "2.0"), ("part", "1.0", "2.0")]
    [finding] = review.findings
    assert (finding.kind, finding.subject, finding.culprits) == ("moved", "lib:level", ("gauge",))


def test_a_search_from_the_recorded_calls_gives_a_candidate_until_its_draft_is_accepted(session, pins, tmp_path):
    commit(tmp_path, CODE | pins("gauge==1.0", "part==1.0"))
    # The code changes too, and comes to need another package. Neither is taken for the bump's doing.
    commit(tmp_path, pins("gauge==1.1", "part==1.0", "extra==1.0") | {"lib.py": "import extra\n" + CODE["lib.py"]})
    review = session.review(tmp_path, base="HEAD~", builds=0)
    [finding] = review.findings
    assert (review.verdict, review.exit_status, finding.candidate) == ("candidates", 0, True)
    assert (finding.path, finding.line, finding.culprits) == ("lib.py", 3, ("gauge",))
    commit(tmp_path, {"level.toml": Path(review.files["drafts/lib.level.reproof.toml"]).read_text()})
    assert session.review(tmp_path, base="HEAD~2", builds=0).verdict == "changed"


def test_a_review_that_is_not_eligible_says_why(session, pins, tmp_path):
    commit(tmp_path, {f"inner/{name}": text for name, text in (CODE | pins("gauge==1.0", "part==1.0")).items()})
    commit(tmp_path, {"inner/lib.py": "", "inner/requirements-dev.txt": "other==2.0"})
    same = session.review(tmp_path / "inner", base="HEAD~")
    assert (same.eligibility, same.exit_status, same.new.file) == ("no_dependency_change", 0, "inner/requirements.txt")
    assert same.old.as_of is None and "What changed in requirements-dev.txt was not reviewed" in same.summary
    assert "no dependency file" in session.review(tmp_path, base="HEAD~").reason
    commit(tmp_path, {"inner/requirements.txt": pins("gauge==2.0", "part==1.0")["requirements.txt"]})
    broken = session.review(tmp_path / "inner", base="HEAD~")
    assert (broken.eligibility, broken.exit_status) == ("cannot_be_built", 3)
    assert broken.reason.startswith("on the new side") and "part>=2" in broken.reason


def test_an_outage_while_any_lock_is_resolved_ends_the_review_and_is_no_finding(session, pins, tmp_path, monkeypatch):
    def resolve(*arguments, **options):
        if next(calls) == failing:
            raise Outage("place", "the node was lost")
        return original(*arguments, **options)

    def build(*_):
        raise Outage("place", "all is resolved")

    original = Images.resolve
    monkeypatch.setattr(Images, "resolve", resolve)
    monkeypatch.setattr(Images, "build", build)
    commit(tmp_path, CODE | pins("gauge==1.0", "part==1.0"))
    for failing in count():
        calls = count()
        with pytest.raises(Outage) as raised:
            session.review(tmp_path, upgrade=["gauge"], drafts=0)
        if next(calls) <= failing:
            break
        assert "the node was lost" in raised.value.cause, failing
    assert failing >= 5


def test_a_base_that_has_moved_on_and_an_edit_that_is_not_committed_are_pointed_out(session, pins, tmp_path):
    start = commit(tmp_path, CODE | pins("gauge==1.0", "part==1.0"))
    commit(tmp_path, {"notes.txt": ""})
    git(tmp_path, "checkout", "-q", "--detach", start)
    commit(tmp_path, {"lib.py": ""})
    moved_on, edited = session.review(write(tmp_path, pins("gauge==2.0")), base="main").notes
    assert f"--base {start[:12]}" in moved_on and edited.startswith("requirements.txt has changes that are not")


def test_open_versions_are_those_of_the_commits_day(session, tmp_path):
    for day in ("2023-01-10", "2025-01-10"):
        commit(tmp_path, {".python-version": "3.11", "requirements.txt": "python-dateutil\n"}, day)
    review = session.review(tmp_path, base="HEAD~")
    assert (review.old.as_of, review.new.as_of) == ("2023-01-10", "2025-01-10")
    assert changes(review) == [
        ("python-dateutil", "2.8.2", "2.9.0.post0", "upgraded", True),
        ("six", "1.16.0", "1.17.0", "upgraded", False),
    ]
    assert "resolved as of 2023-01-10" in str(review)
    assert review.verdict == "incomplete" and "no test ran" in review.summary


@pytest.mark.parametrize(
    ("asked", "words"),
    [
        ({}, "nothing to compare"),
        ({"base": "--output=x"}, "names no commit"),
        ({"upgrade": ["gauge"], "head": "HEAD"}, "leave out --head"),
        ({"upgrade": ["gage"]}, "did you mean 'gauge'"),
        ({"base": "HEAD", "file": "../x"}, "leads outside"),
        ({"base": "HEAD", "pytest": "'"}, "quotation"),
    ],
)
def test_a_wrong_option_is_refused(session, pins, tmp_path, asked, words):
    commit(tmp_path, CODE | pins("gauge==1.0", "part==1.0"))
    with pytest.raises(InputError, match=words):
        session.review(tmp_path, **asked)


@pytest.mark.slow
def test_the_sample_has_its_silent_change_found_by_the_action_and_a_harmless_bump_is_clean(session, tmp_path):
    shutil.copytree(TOP / "examples/review", repo := tmp_path / "repo")
    commit(repo, {"requirements.txt": "numpy==1.26.4\nsix==1.16.0\n"})
    commit(repo, {"requirements.txt": "numpy==1.26.4\nsix==1.17.0\n"})
    clean = session.review(repo, base="HEAD~")
    assert (clean.verdict, clean.suite.passed_on_both_sides, clean.findings) == ("no_change_found", 2, ())
    commit(repo, {"requirements.txt": "numpy==2.2.6\nsix==1.16.0\n"})
    (tmp_path / "reproof").symlink_to(Path(sys.executable).parents[1])
    variables = {"FOLDER": ".", "BASE": "HEAD^1", "FILE": "", "PYTEST": "", "RUNNER_TEMP": str(tmp_path)}
    variables |= {name: str(tmp_path / name) for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")}
    step = YAML(typ="safe").load(TOP / "action.yml")["runs"]["steps"][-1]["run"]
    assert subprocess.run(["bash", "-eo", "pipefail", "-c", step], cwd=repo, env=os.environ | variables).returncode == 1
    assert "Blamed: numpy" in (tmp_path / "GITHUB_STEP_SUMMARY").read_text()
    reports = Path((tmp_path / "GITHUB_OUTPUT").read_text().strip().removeprefix("reports="))
    first = json.loads((reports / "review.json").read_text())["findings"][0]
    assert (first["subject"], first["culprits"]) == ("rainfall:wettest_spell", ["numpy"])
    assert "The tests pass all the same" in first["message"]


EXTENSION = {
    ".python-version": "3.11\n",
    "pyproject.toml": """
        [build-system]
        requires = ["setuptools", "numpy"]
        build-backend = "setuptools.build_meta"
        [project]
        name = "native"
        version = "1"
        dependencies = ["numpy==1.26.4"]
    """,
    "setup.py": """
        import numpy, setuptools
        module = setuptools.Extension("native.abi", ["abi.c"], include_dirs=[numpy.get_include()])
        setuptools.setup(packages=["native"], ext_modules=[module])
    """,
    "abi.c": """
        #include <Python.h>
        #include <numpy/numpyconfig.h>
        static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "abi"};
        PyMODINIT_FUNC PyInit_abi(void) {
            PyObject *module = PyModule_Create(&definition);
            PyModule_AddIntConstant(module, "major", NPY_ABI_VERSION >> 24);
            return module;
        }
    """,
    "native/__init__.py": "from native import abi\ndef built_for():\n    return abi.major\n",
    "native/legacy.py": "from numpy import float_\n",
    "tests/test_abi.py": "import native\ndef test_it():\n    assert native.built_for()\n",
    "tests/test_legacy.py": "import native.legacy\ndef test_it():\n    pass\n",
}


@pytest.mark.slow
def test_an_extension_is_built_for_each_side_and_an_import_that_fails_on_one_is_a_break(session, tmp_path, caplog):
    commit(tmp_path, EXTENSION)
    commit(write(tmp_path, {"pyproject.toml": EXTENSION["pyproject.toml"].replace("1.26.4", "2.2.6")}), {})
    built, broken = session.review(tmp_path, base="HEAD~").findings
    assert built.subject == "native:built_for" and built.message.startswith("result went from 1 to 2")
    assert (broken.kind, broken.subject, broken.culprits) == ("break", "tests/test_legacy.py", ("numpy",))
    assert "Left out" not in caplog.text
