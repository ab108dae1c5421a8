"""Plans from end to end, on a private Ray. The first group is the traps that real papers held."""

import json
import re
import uuid
import zipfile
from pathlib import Path

import psutil
import pytest

from reproof.actors.runs.copies import LARGEST_COPIED
from reproof.api.catalogues import LocalResults
from reproof.cluster import admission
from reproof.cluster.reproductions import reports
from reproof.cluster.reproductions.campaigns import chosen
from reproof.cluster.reproductions.catalogue import Catalogue
from reproof.cluster.reproductions.dossiers import freeze
from reproof.cluster.reproductions.local import dispatch, local_shelf
from reproof.cluster.stores import local_store
from reproof.cluster.upkeep.mentions import mentioned_in_file
from reproof.core.digests import digest_bytes, digest_file
from reproof.core.errors import Damaged, InputError
from reproof.core.home import home
from tests.planning import WRITES, claim, commit, experiment, only, write_plan
from tests.reviewing import wheel

REPRODUCED = "reproduced", None, None
PADDED = """
    import os, time
    open("out.csv", "w").write("value\\n0\\n0\\n0\\n")
"""
FROM_CSV = {
    "experiments": [experiment(outputs=["out.csv"], timeout_seconds=2)],
    "claims": [claim(reported="0", extract={"file": "out.csv", "column": "value", "match": "last"})],
}
ACCURACIES = """
    for epoch, (validation, test) in enumerate([(0.61, 0.60), (0.79, 0.815)]):
        print(f"epoch {epoch} val acc: {validation} test acc: {test}")
"""
SEEDED = """
    import json, sys
    json.dump({"value": [0.808, 0.814, 0.815, 0.816, 0.822][int(sys.argv[1])]}, open("out.json", "w"))
"""
FIX = "--- a/model.py\n+++ b/model.py\n@@ -1 +1 @@\n-VALUE = 0.1\n+VALUE = 0.5\n"
TRAPS = {
    "killed": (PADDED + "    os.kill(os.getpid(), 9)", FROM_CSV),
    "timed-out": (PADDED + "    time.sleep(600)", FROM_CSV),
    "stale": ("pass", {"files": {"out.json": '{"value": 0.5}'}}),
    "linked": ('import os; os.symlink("shipped.json", "out.json")', {"files": {"shipped.json": '{"value": 0.5}'}}),
    "swallowed": (
        f'print("dataset: cora"); {WRITES}',
        {"experiments": [experiment(arguments=["--datset", "citeseer"], required_lines=["dataset: citeseer"])]},
    ),
    "seeds": (
        SEEDED,
        {
            "experiments": [experiment(arguments=["{seed}"], seeds=[0, 1, 2, 3, 4])],
            "claims": [claim(reported="0.815", suggested_check={"type": "tolerance", "absolute": 0.005})],
        },
    ),
    "no-rule": (ACCURACIES, {"claims": [claim(reported="0.815", extract={"stdout": "test acc: ([0-9.]+)"})]}),
    "last": (
        ACCURACIES,
        {"claims": [claim(reported="0.815", extract={"stdout": "test acc: ([0-9.]+)", "match": "last"})]},
    ),
    "digits": (WRITES.replace("0.5", "1.54496e-9"), {"claims": [claim(reported="1.55e-9")]}),
    "warnings": (f'import sys; sys.stderr.write("Warning: an Error may follow\\n" * 43); {WRITES}', {}),
    "our-copy": (WRITES, {"source": {"path": ".", "required_files": [{"path": "data/cora.content"}]}}),
    "smoke-only": (WRITES, {"experiments": [experiment(scope="smoke")]}),
    "smoke-fails": (WRITES, {"experiments": [experiment(smoke={"command": ["python", "-c", "import nowhere"]})]}),
    "no-program": (WRITES, {"experiments": [experiment(command=["no-such-program"])]}),
    "no-folder": (WRITES, {"experiments": [experiment(workdir="absent")]}),
    "no-gpu": (WRITES, {"experiments": [experiment(resources={"gpus": 64})]}),
    "gpu-optional": (WRITES, {"experiments": [experiment(resources={"gpus": 64, "gpus_optional": True, "cpus": 999})]}),
    "bad-manifest": (
        WRITES,
        {
            "files": {"requirements.txt": "numpy=1.16\n"},
            "environment": {"python": "3.11", "manifest": "requirements.txt"},
        },
    ),
    "bad-patch": (
        WRITES,
        {
            "files": {"fix.patch": "--- a/run.py\n+++ b/run.py\n@@ -1 +1 @@\n-absent\n+present\n"},
            "patches": [{"file": "fix.patch", "kind": "seed", "reason": "To vary the seed"}],
        },
    ),
    **{
        f"line-ends-{number}": (
            WRITES.replace("0.5", "__import__('model').VALUE"),
            {
                "files": {"model.py": f"VALUE = 0.1{source}", "fix.patch": FIX.replace("\n", patch)},
                "patches": [{"file": "fix.patch", "kind": "bug_fix", "reason": "A typo"}],
            },
        )
        for number, (source, patch) in enumerate([("\n", "\r\n"), ("\r\n", "\n")])
    },
    "no-commit": (WRITES, {"source": {"git": "nowhere", "revision": "abcdef1"}}),
}


@pytest.fixture(scope="module")
def traps(session, tmp_path_factory):
    """All in one campaign, in which no paper's failure may stop another."""
    top = tmp_path_factory.mktemp("traps")
    plans = [write_plan(top / name, script, **fields) for name, (script, fields) in TRAPS.items()]
    return {result.paper: result for result in session.reproduce(plans, output=top / "reports")}


def test_a_run_that_was_killed_or_timed_out_yields_no_score_though_its_file_is_well_formed(traps):
    assert only(traps["killed"]) == ("not_evaluable", "killed", "unknown")
    assert only(traps["timed-out"]) == ("not_evaluable", "timed_out", "plan")
    assert not traps["killed"].runs[0].outputs and not traps["timed-out"].runs[0].outputs


@pytest.mark.parametrize("name", ["stale", "linked"])
def test_a_committed_reference_is_never_taken_for_an_output(traps, name):
    assert only(traps[name])[:2] == ("not_evaluable", "no_output")


def test_a_swallowed_flag_is_caught_by_the_line_that_the_plan_requires(traps):
    assert only(traps["swallowed"])[:2] == ("not_evaluable", "wrong_setup")


def test_the_mean_is_judged_although_single_seeds_miss(traps):
    [judged] = traps["seeds"].claims
    assert judged.status == "reproduced" and judged.values[0].values == (0.808, 0.814, 0.815, 0.816, 0.822)


def test_a_pattern_with_several_matches_needs_a_rule(traps):
    assert only(traps["no-rule"])[::2] == ("not_evaluable", "plan")
    assert only(traps["last"]) == REPRODUCED


def test_a_value_that_was_rounded_twice_agrees_with_its_printed_digits(traps):
    assert only(traps["digits"]) == REPRODUCED


def test_standard_error_fails_no_run(traps):
    assert only(traps["warnings"]) == REPRODUCED and traps["warnings"].runs[0].stderr.size > 1000


def test_a_file_that_our_copy_lacks_is_not_the_authors_fault(traps):
    assert only(traps["our-copy"]) == ("not_evaluable", "missing_file", "copy")


def test_a_smoke_test_yields_no_score_and_its_failure_spares_the_runs(traps):
    assert only(traps["smoke-only"])[:2] == ("not_evaluable", "smoke_only")
    assert only(traps["smoke-fails"])[:2] == ("not_evaluable", "missing_dependency")
    assert [run.status for run in traps["smoke-fails"].runs] == ["failed", "not_run"]


@pytest.mark.parametrize(
    ("name", "category", "whose", "words"),
    [
        ("no-program", "missing_file", "unknown", "no-such-program"),
        ("no-folder", "other", "plan", "no folder absent"),
        ("no-gpu", "hardware", "platform", "64 GPUs"),
        ("bad-manifest", "build_failed", "unknown", "manifest_syntax"),
        ("bad-patch", "patch_failed", "plan", "fix.patch does not apply"),
        ("no-commit", "source_unavailable", "unknown", "nowhere at abcdef1"),
    ],
)
def test_whatever_fails_the_report_gives_the_cause_and_whose_it_is(traps, name, category, whose, words):
    assert only(traps[name]) == ("not_evaluable", category, whose) and traps[name].exit_status == 3
    assert words in traps[name].claims[0].cause and words in Path(traps[name].report).read_text()


def test_a_patch_applies_whichever_system_ended_its_lines_or_the_sources(traps):
    assert only(traps["line-ends-0"]) == only(traps["line-ends-1"]) == REPRODUCED


def test_a_large_file_stays_in_the_store_and_its_link_says_how_to_get_it(traps, tmp_path, monkeypatch):
    monkeypatch.setattr(reports, "LARGEST_COPIED", 1000)
    result, log = traps["warnings"], traps["warnings"].runs[0].stderr
    page = Path(LocalResults().download(result.digest, tmp_path).report)
    [note] = page.parent.glob(f"evidence/{log.sha256}*")
    assert note.name in page.read_text() and f"results evidence {result.digest} {log.sha256}" in note.read_text()
    LocalResults().save_evidence(result.digest, log.sha256, tmp_path / "log")
    assert digest_file(tmp_path / "log") == log.sha256
    with pytest.raises(InputError, match="name a new file"):
        LocalResults().save_evidence(result.digest, log.sha256, tmp_path / "log")


def test_optional_gpus_and_surplus_cpus_are_done_without(traps):
    assert only(traps["gpu-optional"]) == REPRODUCED and traps["gpu-optional"].runs[0].hardware.cpus < 999


def test_every_link_of_a_report_leads_to_the_file_with_that_digest(traps):
    page = Path(traps["seeds"].report)
    links = set(re.findall(r'href="(evidence/[^"]+)"', page.read_text()))
    assert len(links) >= 6 and all(digest_file(page.parent / link) == Path(link).stem for link in links)


def test_the_store_alone_lists_every_result(traps):
    listed = {each.result.paper: each for each in Catalogue(local_store(), "local").stored()}
    assert all(listed[name].result.digest == traps[name].digest for name in TRAPS)


def counting(path):
    """A script that leaves a mark outside its copy whenever it runs."""
    return f'open({str(path)!r}, "a").write("x"); {WRITES}'


def test_a_corrected_check_is_judged_again_without_running_again(session, tmp_path):
    folder, script = tmp_path / "paper", counting(marks := tmp_path / "marks")
    [wrong] = session.reproduce(write_plan(folder, script, claims=[claim(reported="0.52")]), output=folder / "out")
    (folder / "printed.json").write_text(wrong.model_dump_json())
    lenient = [claim(reported="0.52", suggested_check={"type": "tolerance", "absolute": 0.05})]
    [right] = session.reproduce(write_plan(folder, script, claims=lenient), output=folder / "out")
    assert (only(wrong)[0], only(right), right.runs[0].cached) == ("not_reproduced", REPRODUCED, True)
    assert marks.read_text() == "x"
    session.reproduce(write_plan(folder, script, files={"helper.py": ""}))
    session.reproduce(write_plan(folder, script, experiments=[experiment(seeds=[7])]))
    assert marks.read_text() == "xxx"


def test_a_secret_is_no_part_of_the_source_unless_the_plan_requires_it(tmp_path, caplog):
    source = {"path": ".", "required_files": [{"path": "test.p12"}]}
    files = {"id_rsa": "", "keys/credentials.json": "", "test.p12": ""}
    [wanted] = chosen([write_plan(tmp_path, WRITES, files=files, source=source)], ())
    paper = freeze(wanted.loaded, (), shelf := local_shelf())
    with zipfile.ZipFile(shelf.path(paper.dossier.source)) as archive:
        assert files.keys() & archive.namelist() == {"test.p12"}
    assert "as secret: id_rsa, keys/credentials.json" in caplog.text


def test_neither_a_failure_nor_a_run_whose_evidence_is_gone_is_taken_from_the_cache(session, tmp_path):
    plan = write_plan(tmp_path / "paper", f"open({str(tmp_path / 'fixed')!r}); {WRITES}")
    assert only(session.reproduce(plan)[0])[0] == "not_evaluable"
    (tmp_path / "fixed").touch()
    [job] = [job for job in jobs_of(session, plan) if job.kind == "experiment"]
    assert job.verdict == "succeeded"
    local_shelf().discard(job.evidence)
    [again] = session.reproduce(plan)
    assert only(again) == REPRODUCED and not again.runs[0].cached


def jobs_of(session, plan):
    return dispatch(session, [freeze(each.loaded, (), local_shelf()) for each in chosen([plan], ())])


def test_one_run_feeds_later_experiments_and_one_claim_runs_only_what_it_needs(session, tmp_path):
    files = {
        "train.py": 'import os; os.mkdir("model"); open("model/w", "w").write(os.environ["REPROOF_SEED"])',
        "other.py": counting(marks := tmp_path / "marks"),
    }
    script = 'import json; json.dump({"value": int(open("model/w").read())}, open("out.json", "w"))'
    experiments = [
        experiment("train", "train.py", seeds=[1, 3], outputs=["model"]),
        experiment(seeds=[1, 3], needs=["train"]),
        experiment("other", "other.py"),
    ]
    claims = [claim("mean", "2"), claim("most", "3", statistic="max"), claim("other", experiment="other")]
    plan = write_plan(tmp_path / "paper", script, files, experiments=experiments, claims=claims)
    [result] = session.reproduce([plan, write_plan(tmp_path / "unasked")], claims=["mean", "most"])
    assert [(each.status, each.measured) for each in result.claims] == [("reproduced", 2), ("reproduced", 3)]
    assert result.partial and len(result.runs) == 4 and not marks.exists()
    assert not (plan.parent / "model").exists()
    with pytest.raises(InputError, match=r"no plan has a claim 'maen'.*mean"):
        session.reproduce(plan, claims=["maen"])


def test_a_commit_runs_with_its_patch_its_launcher_and_an_overridden_pin(session, tmp_path):
    files = {"model.py": "VALUE = 0.1\n", "requirements.txt": "-c pins.txt\ntensorflow==0.0.1\n", "pins.txt": "six<2\n"}
    revision = commit(tmp_path / "repository", files)
    commit(tmp_path / "repository", {"model.py": "VALUE = 0.9\n"})
    plan = write_plan(
        tmp_path / "paper",
        'import json, model; json.dump({"value": model.VALUE}, open("out.json", "w"))',
        {"fix.patch": FIX},
        source={"git": "../repository", "revision": revision[:7]},
        launchers=["run.py"],
        patches=[{"file": "fix.patch", "kind": "bug_fix", "reason": "A typo"}],
        environment={
            "python": "3.11",
            "manifest": "requirements.txt",
            "pins": [{"drop": "tensorflow", "reason": "Unused"}],
        },
    )
    [result] = session.reproduce(plan)
    assert only(result) == REPRODUCED and result.runs[0].setup.commit == revision and not result.unmodified


def test_a_commits_links_are_followed_and_what_was_not_fetched_is_our_copys_fault(session, tmp_path):
    (repository := tmp_path / "repository").mkdir()
    (repository / "linked.py").symlink_to("model.py")
    revision = commit(repository, {"model.py": "", "weights.json": "version https://git-lfs.invalid/spec/v1\n"})
    script = 'import json, linked; json.load(open("weights.json"))'
    source = {"git": "../repository", "revision": revision}
    [result] = session.reproduce(write_plan(tmp_path / "paper", script, source=source, launchers=["run.py"]))
    assert only(result) == ("not_evaluable", "crashed", "copy")
    assert result.runs[0].cause.message.endswith("Git LFS files: weights.json")


def test_data_comes_frozen_from_a_file_a_command_and_a_volume(session, tmp_path, monkeypatch):
    (volume := tmp_path / "volume").mkdir()
    (volume / "c").write_text("100")
    monkeypatch.setenv("REPROOF_VOLUMES", json.dumps({"local/big": str(volume), "other/theirs": str(volume)}))
    script = """
        import json
        json.dump({"value": sum(int(open(name).read()) for name in ("in/a", "made/b", "big/c"))}, open("out.json", "w"))
    """
    files = {
        "a.txt": "1",
        "get.py": counting(marks := tmp_path / "marks")
        + '\nimport os; os.mkdir("made"); open("made/b", "w").write("10")',
    }
    data = [
        {"id": "a", "path": "in/a", "file": "a.txt", "sha256": digest_bytes(b"1")},
        {"id": "b", "path": "made", "prepare": {"command": ["python", "-S", "get.py"]}},
        {"id": "c", "path": "big", "volume": "big"},
    ]

    def run(**changes):
        plan = write_plan(tmp_path / "paper", script, files, data=[*data[:2], data[2] | changes])
        return session.reproduce(plan)[0]

    first = run()
    (volume / "c").write_text("200")
    assert (first.claims[0].measured, run().claims[0].measured, marks.read_text()) == (111, 211, "x")
    assert only(run(sha256=first.runs[0].setup.data["c"])) == ("not_evaluable", "checksum_mismatch", "copy")
    assert only(run(volume="theirs")) == ("not_evaluable", "missing_data", "platform")


def test_a_run_that_writes_to_large_shared_data_spoils_it_for_no_other(session, tmp_path):
    (folder := tmp_path / "paper").mkdir()
    (folder / "big").write_bytes(content := b"5" * (LARGEST_COPIED + 1))
    data = [{"id": "big", "path": "big", "file": "big", "sha256": digest_bytes(content)}]
    [spoiler] = session.reproduce(write_plan(folder, f'open("big", "r+").write("9"); {WRITES}', data=data))
    reads = 'import json; json.dump({"value": int(open("big").read(1)) / 10}, open("out.json", "w"))'
    [reader] = session.reproduce(write_plan(folder, reads, data=data))
    assert only(spoiler)[0] == "not_evaluable" and only(reader) == REPRODUCED


def test_the_time_for_which_a_command_ran_is_charged_and_its_limit_is_reserved(session, tmp_path):
    experiments = [experiment(resources={"cpus": 2}, timeout_seconds=100)]
    plan = write_plan(tmp_path / "paper", f"import time; time.sleep(0.3); {WRITES}", experiments=experiments)
    [job] = [job for job in jobs_of(session, plan) if job.kind == "experiment"]
    assert job.worst.cpu_ms == 200_000 and 600 <= job.spent.cpu_ms < job.worst.cpu_ms
    assert sum(job.spent.cpu_ms for job in jobs_of(session, plan)) == 0
    with zipfile.ZipFile(local_store().path("local", job.evidence)) as archive:
        assert sorted(archive.namelist()) == ["outputs/out.json", "stderr", "stdout"]


def test_an_interrupted_run_is_killed_and_goes_on_from_its_checkpoint(session, tmp_path):
    script = f"""
        import json, os, time
        if not os.path.exists("saved/epoch"):
            open("saved/epoch", "w").write("0.5")
            open({str(tmp_path / "pid")!r}, "w").write(str(os.getpid()))
            time.sleep(600)
        json.dump({{"value": float(open("saved/epoch").read())}}, open("out.json", "w"))
    """
    plan = write_plan(tmp_path / "paper", script, {"saved/epoch": "0.9"}, experiments=[experiment(checkpoints="saved")])
    ledger, _ = session._books

    def interrupt_once_saved(progress):
        if progress.stage == "reproduce" and ledger.campaigns("local", limit=1).items[0].spent.cpu_ms:
            session.progress = None
            raise KeyboardInterrupt

    session.progress = interrupt_once_saved
    with pytest.raises(KeyboardInterrupt):
        session.reproduce(plan)
    [result] = session.reproduce(plan)
    assert only(result) == REPRODUCED and result.runs[0].resumed
    pid = int((tmp_path / "pid").read_text())
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    assert ledger.audit() == []


def test_a_node_that_lost_only_a_worker_takes_the_run_again_once_it_has_answered(session, tmp_path, monkeypatch):
    monkeypatch.setattr(admission, "DOUBTED_SECONDS", float("inf"))
    script = f"""
        import os, time
        if not os.path.exists(mark := {str(tmp_path / "mark")!r}):
            os.mkdir(mark)
            time.sleep(0.3)
            os.kill(os.getppid(), 9)
            time.sleep(600)
        {WRITES}
    """
    [result] = session.reproduce(write_plan(tmp_path / "paper", script))
    assert (only(result), result.runs[0].attempts) == (REPRODUCED, 2)


@pytest.mark.slow
def test_a_run_that_is_always_lost_keeps_its_last_words(session, tmp_path):
    script = "import os, time; print('allocating'); time.sleep(1); os.kill(os.getppid(), 9); time.sleep(600)"
    [result] = session.reproduce(write_plan(tmp_path / "paper", script))
    assert "it had last printed: allocating" in result.claims[0].cause


def test_reports_are_not_written_over_other_files(session, tmp_path):
    with pytest.raises(InputError, match="holds files that are not Reproof's reports"):
        session.reproduce(write_plan(tmp_path / "paper"), output=tmp_path)


def test_whatever_is_damaged_in_the_store_is_made_again_and_changes_no_result(session, tmp_path):
    def stored():
        return {*home().glob("evidence/*/*.zip")}

    # Other tests share the store, so its files must differ from theirs, and theirs must be left alone.
    before, plan = stored(), write_plan(tmp_path / "damaged", f"{WRITES}; print('{uuid.uuid4()}')")
    [first] = session.reproduce(plan)
    own = {first.bundle, first.digest, *mentioned_in_file(local_store().path("local", first.bundle))}
    for path in (path for path in stored() - before if path.stem in own):
        content = path.read_bytes().replace(b"0.5", b"0.6")
        path.write_bytes(content[:-1] + b"?")
    with pytest.raises(Damaged, match="restore it from a backup"):
        Catalogue(local_store(), "local").find(first.digest)
    [second], [third] = session.reproduce(plan), session.reproduce(plan)
    assert [(only(each)[0], each.runs[0].cached) for each in (second, third)] == [
        ("reproduced", False),
        ("reproduced", True),
    ]


def test_a_run_that_meets_damaged_bytecode_in_its_image_is_tried_again(session, tmp_path):
    script = f"""
        import os, subprocess, sys, halved
        if not os.path.exists(mark := {str(tmp_path / "mark")!r}):
            os.mkdir(mark)
            os.truncate(halved.__cached__, 30)
        subprocess.run([sys.executable, "-c", "import halved"], check=True)
        {WRITES}  # {uuid.uuid4()}
    """
    wheel(tmp_path / "paper" / "wheels", "halved", "1.0")
    environment = {"python": "3.11", "packages": ["halved"], "wheels": ["wheels"]}
    experiments = [experiment(command=["python", "run.py"])]
    [result] = session.reproduce(
        write_plan(tmp_path / "paper", script, environment=environment, experiments=experiments)
    )
    assert (only(result), result.runs[0].attempts) == (REPRODUCED, 2)
