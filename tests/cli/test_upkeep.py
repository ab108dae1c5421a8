"""Pruning, backing up and restoring, as commands on a data folder of their own."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from zipfile import ZipFile

import pytest

from reproof.cluster.upkeep.caches import unused
from tests.planning import write_plan


@pytest.fixture
def reproof(tmp_path, redis_binary):
    def run(*arguments, home="home", status=0, **variables):
        path = f"{redis_binary.parent}:{os.environ['PATH']}"
        variables = os.environ | {"REPROOF_HOME": str(tmp_path / home), "PATH": path, **variables}
        command = [sys.executable, "-m", "reproof", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, env=variables)
        assert done.returncode == status, done.stderr
        return [*map(json.loads, done.stdout.splitlines())] if "--json" in arguments else done.stdout + done.stderr

    return run


def age(folder, days):
    for path in folder.rglob("*"):
        if path.suffix in (".json", ".zip") or path.parent.name == "blobs":
            os.utime(path, (then := time.time() - days * 86_400, then), follow_symlinks=False)


@pytest.mark.slow
def test_work_outlasts_pruning_and_moves_whole_through_a_backup(tmp_path, reproof, write_contract):
    contract = write_contract("def f(x): return x + NEW", '[inputs]\nx = { type = "int", min = 0, max = 9 }')
    [found] = reproof("run", contract, "--json", status=1)
    reproof("reproduce", plan := write_plan(tmp_path / "paper"))
    history, results = reproof("list", "--json"), reproof("results", "--json")
    assert "Nothing is old enough" in reproof("prune", "--evidence")

    [made] = reproof("backup", backup := tmp_path / "backup.zip", "--json")
    assert made["campaigns"] == 2 and backup.stat().st_mode & 0o077 == 0
    reproof("restore", backup, home="other")
    assert reproof("list", "--json", home="other") == history
    assert reproof("results", "--json", home="other") == results
    bundle = Path(found["bundle"]).relative_to(tmp_path / "home")
    assert (tmp_path / "other" / bundle).read_bytes() == Path(found["bundle"]).read_bytes()
    assert "not empty" in reproof("restore", backup, home="other", status=3)

    age(tmp_path / "home", 40)
    reproof("build", contract)
    assert "images" not in reproof("prune", "--dry-run", "--json")[0]["removed"]
    age(tmp_path / "home", 40)
    [planned], [done] = reproof("prune", "--dry-run", "--json"), reproof("prune", "--json")
    assert done["removed"] == planned["removed"] and {"images", "interpreters"} <= done["removed"].keys()
    assert not [*filter(Path.is_dir, (tmp_path / "home/images").glob("[ei]*/*"))]
    reproof("replay", found["bundle"])

    [done] = reproof("prune", "--evidence", "--days", 0, "--json")
    assert done["removed"]["campaigns"]["count"] == 2 and not Path(found["bundle"]).exists()
    assert reproof("list", "--json") == [] and reproof("results", "--json") == results
    assert reproof("reproduce", plan, "--json")[0]["claims"][0]["status"] == "reproduced"


def test_pruning_is_refused_while_a_program_uses_the_data_folder(tmp_path, reproof):
    code = "from reproof.actors.tenants import Tenant; print(Tenant().folder, flush=True); input()"
    variables = os.environ | {"REPROOF_HOME": str(tmp_path / "home")}
    with subprocess.Popen([sys.executable, "-c", code], stdin=-1, stdout=-1, env=variables) as user:
        user.stdout.readline()
        assert "stop it first" in reproof("prune", status=3)
        user.communicate(b"\n")
    assert "Nothing" in reproof("prune")
    assert "--days" in reproof("prune", "--days", "nan", status=2)


def test_a_report_that_was_written_again_in_an_old_folder_is_kept(tmp_path, reproof):
    for name in ("old", "again"):
        (report := tmp_path / "home/reports" / name / "result/report.html").parent.mkdir(parents=True)
        report.write_text("findings")
    for path in (tmp_path / "home/reports").rglob("*"):
        os.utime(path, (0, 0))
    report.write_text("findings")
    reproof("prune", "--evidence")
    assert os.listdir(tmp_path / "home/reports") == ["again"] and report.exists()


def test_a_backup_overwrites_nothing_and_a_damaged_one_restores_nothing(tmp_path, reproof):
    (report := tmp_path / "home/audits/one/report.html").parent.mkdir(parents=True)
    report.write_text("findings")
    reproof("backup", backup := tmp_path / "backup.zip")
    assert "exists already" in reproof("backup", backup, status=2)
    (cut := tmp_path / "cut.zip").write_bytes(backup.read_bytes()[:-30])
    assert "damaged" in reproof("restore", cut, home="other", status=2)
    for stray in ("home/audits/../../outside", "evidence/local/notes.txt"):
        with ZipFile(shutil.copy(backup, cut), "a") as archive:
            archive.writestr(stray, "")
        assert "does not belong" in reproof("restore", cut, home="other", status=2)
    assert not (tmp_path / "other").exists()
    with ZipFile(backup, "a") as archive:
        archive.mkdir("evidence/local")
    reproof("restore", backup, home="other")
    assert (tmp_path / "other/audits/one/report.html").read_text() == "findings"


def test_the_downloads_that_a_servers_projects_share_go_with_an_interpreter(tmp_path):
    for name in ("shared/conda", "shared/interpreters/a"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "shared/interpreters/a.json").touch()
    assert unused(tmp_path, time.time() - 60)["downloads"] == []
    assert unused(tmp_path, time.time() + 60)["downloads"] == [tmp_path / "shared/conda"]
