import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import reproof
from reproof.actors.images.store import Images
from reproof.actors.tenants import holder_problem
from reproof.cluster.artifacts.sources import copy_patched
from reproof.core.errors import Outage
from reproof.workflows.artifacts.preservation import seal
from reproof.workflows.repairs.diffs import unified_diff
from tests.artifacts import accuracies, readme, write_repository
from tests.audit.repositories import pdf
from tests.git_servers import git_server

EXAMPLE = Path(__file__).parents[3] / "examples" / "artifact"
TRAIN = """
    import argparse, sys
    from lib.scores import SCORES
    parser = argparse.ArgumentParser()
    parser.add_argument("--dataset", default=min(SCORES, key=len))
    parser.add_argument("--epochs", type=int, default=3)
    args, _ = parser.parse_known_args()
    open(f"/home/author/case/data/{args.dataset}.txt").close()
    for epoch in range(args.epochs):
        print("a warning", __file__, sys.executable, file=sys.stderr)
        print(f"epoch {epoch} acc: 0.1")
    print(f"val acc: 0.5 test acc: {SCORES[args.dataset] * args.epochs / 3:.4f}")
    open(f"{sys.path[0]}/../out/{args.dataset}.json", "w").write("[1]")
"""
TRAPS = {
    "README.md": readme(
        "python train.py --dataset cora",
        "python train.py --datset citeseer",
        "python train.py --dataset pubmed",
        "python summary.py 'a b;c'",
        "python slow.py",
        "python broken.py",
        "python pry.py",
        "python shipped.py",
        table=accuracies(Cora="81.0%", Citeseer="81.0%", Pubmed="78.9%"),
    ),
    "src/train.py": TRAIN,
    "lib/scores.py": "SCORES = {'cora': 0.81, 'citeseer': 0.7}",
    "data/cora.txt": "",
    "data/pubmed.txt": "",
    "summary.py": "import sys\nprint(sys.argv[1], open('out/cora.json').read())",
    "slow.py": "import time\nopen('padded.csv', 'w').write('0,0\\n')\ntime.sleep(60)",
    "broken.py": "import argparse\nargparse.ArgumentParser().add_argument('--epochs')\n1 / 0",
    "pry.py": "import os\nprint(os.path.exists(open('where').read()), os.environ.get('PLANTED'))",
    "shipped.py": "open('same.csv', 'w').write('1')\nopen('other.csv', 'w').write('2')",
    **dict.fromkeys(("same.csv", "other.csv", "untouched.csv"), "1"),
    ".env": "TOKEN=planted",
}


@pytest.fixture(scope="module", autouse=True)
def _sandboxes():
    if problem := holder_problem("sandbox"):
        pytest.skip(problem)


@pytest.fixture(scope="module")
def traps(tmp_path_factory):
    top = tmp_path_factory.mktemp("traps")
    source = write_repository(top / "source", {**TRAPS, "where": __file__}, day="2024-06-01")
    (source / "data" / "pubmed.txt").unlink()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PLANTED", "secret")
        return reproof.make_artifact(source, top / "an artifact", seconds=5, smoke_seconds=5)


def task(artifact, name):
    return next(each for each in artifact.tasks if each.id == name)


def printed(artifact, run):
    [*_, last] = (each for each in artifact.attempts if each.run == run)
    return Path(artifact.folder, last.folder, "stdout").read_text()


def test_errors_drive_the_repairs_and_every_attempt_is_kept(traps):
    rules = [each.repair.rule for each in traps.attempts if each.repair]
    assert rules == ["import_path", "path", "folder", "needs", "smoke", "undo"]
    assert all(Path(traps.folder, each.folder, "stderr").is_file() for each in traps.attempts)
    assert [each.patch.file for each in traps.changes] == ["patches/01-execution.patch", "patches/02-execution.patch"]
    assert "ZeroDivisionError" in task(traps, "broken").cause.message
    assert printed(traps, "summary-a-b-c") == "a b;c [1]\n"


def test_a_claim_is_read_from_the_scored_run_whatever_is_on_standard_error(traps):
    cora = traps.claims[0]
    assert (cora.status, cora.measured, cora.evidence[0].run) == ("reproduced", 81.0, "train-cora")
    assert (traps.verdict, traps.exit_status) == ("partly_runnable", 3)


def test_a_swallowed_flag_yields_no_score_though_the_number_would_match(traps):
    assert task(traps, "train-citeseer").state == "completed"
    assert (traps.claims[1].status, traps.claims[1].category) == ("not_evaluable", "wrong_setup")
    assert [(each.check, "--datset" in each.detail) for each in traps.checks if not each.passed] == [("flags", True)]


def test_a_file_that_our_copy_lacks_is_not_the_authors_fault(traps):
    assert task(traps, "train-pubmed").state == "blocked"
    assert (traps.claims[2].status, traps.claims[2].whose) == ("not_evaluable", "copy")


def test_what_a_stopped_run_wrote_is_not_kept(traps):
    assert (task(traps, "slow").state, task(traps, "slow").cause.category) == ("started", "timed_out")
    assert not list(Path(traps.folder).rglob("padded.csv"))


def test_a_shipped_file_counts_only_if_it_was_written_again(traps):
    assert task(traps, "shipped").replaced == {"other.csv": False, "same.csv": True}


def test_the_code_sees_nothing_of_the_machine_and_the_artifact_holds_nothing_of_it(traps, test_home):
    assert printed(traps, "pry") == "False None\n"
    files = [path for path in Path(traps.folder).rglob("*") if path.is_file() and path.name != "where"]
    text = "".join(path.read_text() for path in files)
    assert "a warning <source>/src/train.py <environment>/bin/python" in text
    assert not [
        each for each in ("planted", str(test_home), str(Path(traps.folder).parent), "https://") if each in text
    ]


def test_it_runs_without_reproof(traps, tmp_path):
    shutil.copytree(traps.folder, copy := tmp_path / "moved here")
    (tmp_path / "python3.11").symlink_to(os.path.realpath(sys.executable))
    if sys.version_info[:2] != (3, 11):
        pytest.skip("the artifact is for Python 3.11")

    def bash(*words):
        variables = {"PATH": f"{tmp_path}:/usr/bin:/bin"}
        return subprocess.run(["bash", *words], cwd=copy, env=variables, capture_output=True, text=True)

    assert bash("launchers/smoke/train-cora.sh").returncode == 2
    assert bash("environment/setup.sh").returncode == 0
    assert bash("launchers/scored/summary-a-b-c.sh").stdout.endswith("test acc: 0.8100\na b;c [1]\n")
    assert bash("launchers/scored/broken.sh").returncode == 1
    assert [path.parts[-3] for path in sorted(copy.glob("runs/*/*/*/succeeded"))] == ["summary-a-b-c", "train-cora"]
    assert bash("-c", "sha256sum --check SHA256SUMS").returncode == 0


def test_it_is_verified_in_a_clean_shell(traps):
    result = reproof.verify_artifact(traps.folder)
    details = {each.check: each.detail for each in result.checks}
    assert (result.verified, result.verdict) == (True, "partly_runnable"), str(result)
    assert details["repetition of train-cora"].startswith("cora-accuracy is 81% (reproduced)")
    assert "until its time was up" in details["smoke test of slow"]


@pytest.mark.parametrize(
    ("name", "old", "new", "check"),
    [
        ("REPRODUCTION.md", "81%", "85%", "report"),
        ("REPRODUCTION.md", "Partly runnable", "Reproduced", "report"),
        ("record/artifact.json", '"verdict": "partly_runnable"', '"verdict": "reproduced"', "numbers"),
        ("record/artifact.json", '"measured": 81.0', '"measured": 85.0', "numbers"),
        ("record/artifact.json", '"state": "started"', '"state": "completed"', "task states"),
        ("record/specification.json", "81.0%", "85.0%", "frozen plan"),
        ("code/lib/scores.py", "0.81", "0.85", "patches"),
        ("plan.yaml", "81.0%", "85.0%", "plan"),
        ("launchers/scored/train-cora.sh", "--dataset cora", "--dataset pubmed", "launchers"),
        ("launchers/common.sh", "launch() {", "launch() { cat $top/record/attempts/*/stdout; return;", "launchers"),
        ("environment/setup.sh", "set -euo", "exit 0; set -euo", "launchers"),
    ],
)
def test_an_unsupported_statement_is_challenged_even_with_new_checksums(traps, tmp_path, name, old, new, check):
    shutil.copytree(traps.folder, copy := tmp_path / "copy")
    (copy / name).write_text((copy / name).read_text().replace(old, new))
    assert [each.check for each in reproof.verify_artifact(copy).checks if not each.passed] == ["checksums"]
    seal(copy)
    result = reproof.verify_artifact(copy)
    assert check in [each.check for each in result.checks if not each.passed] and result.exit_status == 1


def test_runnable_is_not_reproduced_and_a_correction_is_marked(tmp_path):
    files = {"README.md": readme("python a.py", table=accuracies(Cora="0.81")), "a.py": "print('accuracy', 70.0)\n"}
    source = write_repository(tmp_path / "source", files)
    smoke = reproof.make_artifact(source, tmp_path / "smoke", smoke_only=True)
    assert (smoke.verdict, smoke.claims[0].status, smoke.exit_status) == ("runnable", "not_evaluable", 0)
    plain = reproof.make_artifact(source, tmp_path / "plain")
    assert (plain.verdict, plain.claims[0].measured, plain.exit_status) == ("differs", pytest.approx(0.7), 1)

    (tmp_path / "fix.patch").write_text(unified_diff({"a.py": files["a.py"]}, {"a.py": "print('accuracy', 81.0)\n"}))
    amendments = {"by": "model", "patches": [{"file": "fix.patch", "kind": "bug_fix", "reason": "It was wrong."}]}
    (tmp_path / "amend.json").write_text(json.dumps(amendments))
    assert reproof.make_artifact(source, tmp_path / "fixed", amend=tmp_path / "amend.json").verdict == "reproduced"
    report = (tmp_path / "fixed" / "REPRODUCTION.md").read_text()
    assert "| correctness | bug_fix | It was wrong. | a language model |" in report
    assert "not the results of the authors' code" in report


def test_an_outage_while_it_builds_is_no_failed_build(tmp_path, monkeypatch):
    def build(*_):
        raise Outage("disk", "it ran short")

    monkeypatch.setattr(Images, "build", build)
    source = write_repository(tmp_path / "code", {"README.md": readme("python a.py"), "a.py": ""})
    with pytest.raises(Outage, match=r"(?s)it ran short.*is no artifact"):
        reproof.make_artifact(source, tmp_path / "out", sandbox=False)


def test_a_number_that_is_printed_at_every_epoch_is_no_result(tmp_path):
    code = "for epoch in (1, 2):\n    print(f'epoch {epoch} acc: {epoch * 0.405}')"
    files = {"README.md": readme("python a.py", table=accuracies(Cora="0.81")), "a.py": code}
    artifact = reproof.make_artifact(write_repository(tmp_path / "source", files), tmp_path / "out")
    assert (artifact.verdict, artifact.claims[0].status) == ("runnable", "not_evaluable")


@pytest.mark.parametrize("end", ["1 / 0", "os.kill(os.getpid(), 9)"])
def test_a_shell_script_that_goes_on_after_a_crash_gives_no_number(tmp_path, end):
    files = {
        "README.md": readme("bash run.sh", table=accuracies(Cora="0.81")),
        "run.sh": "python a.py\necho done\n",
        "a.py": f"import os\nprint('accuracy', 0.81, flush=True)\n{end}",
    }
    artifact = reproof.make_artifact(write_repository(tmp_path / "source", files), tmp_path / "out")
    assert (artifact.verdict, artifact.claims[0].status) == ("blocked", "not_evaluable")
    assert artifact.tasks[0].cause.message.startswith("a command of the script failed")


def test_a_later_task_reads_what_an_earlier_one_wrote_and_not_the_shipped_file(tmp_path):
    files = {
        "README.md": readme("python train.py", "python report.py cora", table=accuracies(Cora="0.81")),
        "train.py": "open('results/cora.txt', 'w').write('0.7')",
        "report.py": "import sys\nprint('accuracy', open(f'results/{sys.argv[1]}.txt').read())",
        "results/cora.txt": "0.81",
    }
    source = write_repository(tmp_path / "source", files)
    artifact = reproof.make_artifact(source, tmp_path / "out")
    assert (artifact.verdict, artifact.claims[0].measured) == ("differs", 0.7)
    assert (result := reproof.verify_artifact(tmp_path / "out")).verified, str(result)
    unrepaired = reproof.make_artifact(source, tmp_path / "unrepaired", repairs=0)
    assert (unrepaired.verdict, unrepaired.claims[0].category) == ("partly_runnable", "stale_run")


def test_a_repetition_must_give_the_recorded_number_and_not_only_its_status(tmp_path):
    code = "import os\nprint('accuracy', 0.2 if '/runs/scored/' in os.getcwd() else 0.7)"
    files = {"README.md": readme("python a.py", table=accuracies(Cora="0.81")), "a.py": code}
    assert reproof.make_artifact(write_repository(tmp_path / "source", files), tmp_path / "out").verdict == "differs"
    assert [each.check for each in reproof.verify_artifact(tmp_path / "out").checks if not each.passed] == [
        "repetition of a"
    ]


def test_a_url_with_a_paper_into_a_folder_with_accents(tmp_path):
    code = "import argparse\np = argparse.ArgumentParser()\np.add_argument('--lr', default=0.2)\n"
    code += "print('accuracy', p.parse_args().lr, open('données 1.txt').read())"
    text = readme("python 'modèle 1.py'", table=accuracies(Ours="0.01")).replace("\n", "\r\n")
    paper = pdf(tmp_path / "l'été.pdf", "We use a learning rate of 0.01 throughout.")
    (output := tmp_path / "déjà vu").mkdir()
    with git_server(tmp_path) as server:
        commit = server.commit("case.git", {"README.md": text, "modèle 1.py": code, "données 1.txt": ""})
        artifact = reproof.make_artifact(url := f"http://{server.host}/case.git", output, paper=paper)
    assert (artifact.name, artifact.verdict, artifact.exit_status) == ("case", "reproduced", 0), str(artifact)
    assert (artifact.specification.origin, artifact.specification.commit) == (url, commit)
    assert "page 1 of the paper" in (output / "REPRODUCTION.md").read_text()


def test_authors_learn_of_a_path_that_works_only_on_their_own_machine(tmp_path):
    files = {"README.md": readme("python a.py"), "a.py": f"open('{tmp_path}/source/data.txt')", "data.txt": ""}
    artifact = reproof.make_artifact(write_repository(tmp_path / "source", files), tmp_path / "out", smoke_only=True)
    assert (artifact.exit_status, (tmp_path / "out" / "code" / "a.py").read_text()) == (0, "open('./data.txt')")


def test_a_blocked_task_is_tried_again_after_anothers_repair(tmp_path):
    files = {"README.md": readme("python a.py", "python b.py"), "a.py": "import os\nassert os.path.isdir('out')"}
    source = write_repository(tmp_path / "source", {**files, "b.py": "open('out/b', 'w')"})
    assert reproof.make_artifact(source, tmp_path / "out", smoke_only=True).verdict == "runnable"


def test_a_given_plan_never_reads_the_shipped_copy_of_an_output(tmp_path):
    source = write_repository(tmp_path / "source", {"a.py": "", "result.json": '{"score": 1}'}, day="2024-06-01")
    plan = {
        "paper": {"id": "case", "title": "A case"},
        "source": {"path": "."},
        "environment": {"python": "3.11"},
        "experiments": [{"id": "a", "command": ["python", "a.py"], "outputs": ["result.json"]}],
        "claims": [
            {"id": "c", "reported_value": 1, "experiment": "a", "extract": {"file": "result.json", "key": "score"}}
        ],
    }
    (tmp_path / "plan.json").write_text(json.dumps(plan))
    artifact = reproof.make_artifact(source, tmp_path / "out", plan=tmp_path / "plan.json", revision="HEAD")
    assert (artifact.verdict, artifact.claims[0].category) == ("runnable", "no_output")


def test_wrong_input_is_refused_before_anything_runs(traps, tmp_path, monkeypatch):
    (tmp_path / "no.patch").write_text(unified_diff({"README.md": "other\n"}, {"README.md": "text\n"}))
    (amend := tmp_path / "amend.yaml").write_text("patches: [{file: no.patch, kind: paths, reason: None.}]")
    for options, message in [
        ({"output": traps.folder}, "not an empty folder"),
        ({"source": tmp_path / "absent"}, "no folder"),
        ({"include": ["../.."]}, "--include"),
        ({"seconds": 0}, "--seconds"),
        ({"amend": amend}, "patch 1 does not apply"),
    ]:
        with pytest.raises(reproof.InputError, match=message):
            reproof.make_artifact(**{"source": EXAMPLE, "output": tmp_path / "out", **options})
    with pytest.raises(reproof.InputError, match="name a folder that"):
        reproof.verify_artifact(tmp_path)
    monkeypatch.setattr("reproof.cluster.artifacts.benches.holder_problem", lambda _: "no namespaces")
    with pytest.raises(reproof.InputError, match="--no-sandbox"):
        reproof.make_artifact(EXAMPLE, tmp_path / "out")
    monkeypatch.setenv("REPROOF_URL", "http://127.0.0.1:9")
    with pytest.raises(reproof.InputError, match="unset REPROOF_URL"):
        reproof.make_artifact(EXAMPLE, tmp_path / "out")
    assert not (tmp_path / "out").exists()


@settings(max_examples=20)
@given(st.text("ab\r\n\f", max_size=12), st.text("ab\r\n\f", max_size=12))
def test_a_diff_gives_exactly_the_new_text(tmp_path_factory, old, new):
    (folder := tmp_path_factory.mktemp("diff") / "old").mkdir()
    (folder / "a b.py").write_bytes(old.encode())
    copy_patched(folder, list(filter(None, [unified_diff({"a b.py": old}, {"a b.py": new})])), folder.with_name("new"))
    assert (folder.with_name("new") / "a b.py").read_bytes() == new.encode()


@pytest.mark.slow
def test_the_example_is_made_verified_and_reproduced_as_the_manual_says(tmp_path):
    def command(*words):
        done = subprocess.run([sys.executable, "-m", "reproof", *map(str, words), "--json"], capture_output=True)
        return done.returncode, json.loads(done.stdout or "null")

    status, made = command("artifact", EXAMPLE, "-o", tmp_path / "out")
    statuses = ["reproduced", "reproduced", "not_evaluable"]
    assert (status, [each["status"] for each in made["claims"]]) == (3, statuses)
    assert [pin["drop"] for pin in made["plan"]["environment"]["pins"]] == ["pkg-resources"]
    status, verified = command("artifact", "verify", tmp_path / "out")
    assert (status, verified["verified"]) == (0, True), verified
    _, result = command("reproduce", tmp_path / "out" / "plan.yaml", "-o", tmp_path / "reports")
    assert ([each["status"] for each in result["claims"]], result["unmodified"]) == (statuses, False)
