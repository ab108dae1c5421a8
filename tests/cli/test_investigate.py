"""The example, from its search to its accepted repair, on a real Ray."""

import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import reproof
from reproof.actors.tenants import isolation_problem
from reproof.api.history import LocalHistory
from reproof.core.errors import StageError
from reproof.workflows.repairs.diffs import unified_diff

EXAMPLE = Path(__file__).parents[2] / "examples" / "repair"
needs_a_sandbox = pytest.mark.skipif(bool(isolation_problem()), reason="no sandbox")


@pytest.fixture(scope="module")
def bundle(session):
    return session.run(EXAMPLE / "contract.toml").bundle


def command(*arguments):
    return subprocess.run([sys.executable, "-P", "-m", "reproof", *map(str, arguments)], capture_output=True, text=True)


@needs_a_sandbox
def test_the_example_goes_from_a_witness_to_an_accepted_repair(session, bundle, tmp_path):
    reference = {"reference": f"{EXAMPLE / 'reference.py'}:litres", "packages": ["mpmath"]}
    found = session.investigate(bundle, substitute=["metres"], output=tmp_path / "report", **reference)
    assert found.exit_status == 0, str(found)
    assert [(each.name, each.first_release) for each in found.blame.culprits] == [("numpy", "2.0.0")]
    assert (found.checkpoints.first.line, found.checkpoints.first.new.dtype) == (7, "float32")
    assert "mean-area" in [row.name for row in found.checkpoints.table]
    assert found.interventions.experiments[0].gone and found.reference.nearer == "old"
    assert ">threshold<" in Path(found.files["report.html"]).read_text(encoding="utf-8")

    shutil.unpack_archive(bundle, unpacked := tmp_path / "unpacked")
    verified = session.verify(unpacked, EXAMPLE / "repair.patch")
    assert (verified.verdict, verified.holdouts) == ("accepted", found.holdouts.digest), str(verified)
    with LocalHistory() as history:
        (job,) = history.jobs(next(iter(history.campaigns())).id)
    assert job.spent.evaluations == verified.spent.evaluations < job.worst.evaluations
    assert not any("holdout" in name for name in zipfile.ZipFile(bundle).namelist())

    shared = command("share", tmp_path / "report", "--json", "-o", tmp_path / "shared.html")
    assert json.loads(shared.stdout)["culprits"][0]["first_release"] == "2.0.0"
    assert "depth" not in shared.stdout + (tmp_path / "shared.html").read_text(encoding="utf-8")


@needs_a_sandbox
def test_a_wrong_file_or_option_is_refused(session, bundle, tmp_path):
    (patch := tmp_path / "other.patch").write_text((EXAMPLE / "repair.patch").read_text().replace("1000", "999"))
    with pytest.raises(reproof.InputError, match="not those in the bundle"):
        session.verify(bundle, patch)
    with pytest.raises(reproof.InputError, match="holds other files"):
        session.investigate(bundle, output=tmp_path)
    refused = command("investigate", bundle, "--hold", "scipy")
    assert (refused.returncode, refused.stdout) == (2, "") and "scipy does not differ" in refused.stderr


@needs_a_sandbox
def test_a_patch_that_borrows_the_old_environments_numpy_is_no_repair(session, bundle, test_home, tmp_path):
    site = next((test_home / "images").glob("**/site-packages/numpy-1.26.4.dist-info")).parent
    code = (EXAMPLE / "target.py").read_text()
    borrowing = f"import sys\nsys.path.insert(0, {str(site)!r})\n{code}"
    (patch := tmp_path / "fix.patch").write_text(unified_diff({"target.py": code}, {"target.py": borrowing}))
    assert [each.status for each in session.verify(bundle, patch).checks[:2]] == ["passed", "failed"]


def test_without_a_sandbox_a_patch_runs_only_if_the_user_says_so(monkeypatch, tmp_path):
    monkeypatch.setattr("reproof.cluster.sessions.holder_problem", {"sandbox": "there is none"}.get)
    with pytest.raises(StageError, match="there is none\nOr set REPROOF_HOLDER=process"):
        reproof.verify(tmp_path / "absent.zip", EXAMPLE / "repair.patch")
    monkeypatch.setenv("REPROOF_HOLDER", "process")
    with pytest.raises(reproof.InputError, match=r"absent\.zip"):
        reproof.verify(tmp_path / "absent.zip", EXAMPLE / "repair.patch")


@pytest.mark.slow
@needs_a_sandbox
def test_a_patch_that_its_projects_build_imports_is_sandboxed_there_too(session, tmp_path):
    code = "def total(n):\n    return sum([0.1] * n)\n"
    sides = {side: {"python": python} for side, python in (("old", "3.11"), ("new", "3.12"))}
    contract = {
        "name": "tally",
        "target": "tally:total",
        "environments": {side: spec | {"project": "code"} for side, spec in sides.items()},
        "inputs": {"n": {"type": "int", "min": 1, "max": 20}},
        "outcome": {"decision": "value >= 1"},
    }
    (project := tmp_path / "code").mkdir()
    (project / "tally.py").write_text(code)
    setup = "exec(open('tally.py').read())\nimport setuptools\nsetuptools.setup(name='tally', py_modules=['tally'])"
    (project / "setup.py").write_text(setup)
    (path := tmp_path / "contract.json").write_text(json.dumps(contract))
    mark = tmp_path / "mark"
    repaired = f"""import contextlib, itertools
with contextlib.suppress(OSError):
    open({str(mark)!r}, "w").close()
def total(n):
    return list(itertools.accumulate([0.1] * n))[-1]
"""
    (patch := tmp_path / "fix.patch").write_text(unified_diff({"tally.py": code}, {"tally.py": repaired}))
    verified = session.verify(session.run(path).bundle, patch)
    assert (verified.verdict, mark.exists()) == ("accepted", False), str(verified)
