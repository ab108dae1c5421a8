"""Ways in which real papers' code gave a wrong score, or the wrong party the blame."""

import pytest

from reproof.core.digests import digest_bytes
from reproof.core.documents import Refusal
from reproof.papers.causes import failure_cause, tail
from reproof.papers.expansion import expand
from reproof.papers.judging import judge_paper
from reproof.papers.loading import source_causes
from tests.papers.bench import CLAIM, EXPERIMENT, Bench, judged, plan, read, scores

SHIPPED = "rate\n0.25\n0\n0\n"
TABLE = {
    "kind": "table",
    "reported_value": None,
    "reported_file": {"path": "rates.csv", "sha256": digest_bytes(SHIPPED.encode())},
    "extract": {"file": "rates.csv", "column": "rate"},
}


def shipped(**written):
    bench = Bench(plan({"outputs": ["rates.csv"]}, TABLE), lambda run: written)
    bench.add(SHIPPED)
    return bench.judge().claims[0]


def no_score(claim):
    assert (claim.status, claim.measured, claim.values) == ("not_evaluable", None, ())
    return claim.category, claim.whose


@pytest.mark.parametrize(("status", "code"), [("killed", -9), ("timed_out", -9), ("failed", 1), ("cancelled", None)])
def test_a_well_formed_file_of_a_run_that_did_not_succeed_gives_no_score(status, code):
    assert shipped(**{"rates.csv": SHIPPED}).status == "reproduced"
    assert no_score(shipped(**{"rates.csv": SHIPPED}, status=status, exit_code=code))


def test_a_run_that_writes_nothing_does_not_match_the_committed_reference():
    assert no_score(shipped()) == ("no_output", "unknown")


def test_a_claim_cannot_read_a_file_that_is_not_removed_before_the_run():
    with pytest.raises(Refusal, match=r"claims\[0\].extract.file: rates.csv is not in the `outputs`"):
        plan({"outputs": []}, TABLE)


def test_an_earlier_experiments_output_cannot_pass_for_a_later_ones():
    with pytest.raises(Refusal, match="could pass for an output of main"):
        plan(experiments=[EXPERIMENT | {"id": "first"}, EXPERIMENT | {"needs": ["first"]}])


@pytest.mark.parametrize(
    ("log", "status"),
    [
        ({"stdout": "Dataset: citeseer\n"}, "reproduced"),
        ({"stderr": "INFO Dataset: citeseer."}, "reproduced"),
        ({"stdout": "Dataset: cora\n"}, "not_evaluable"),
        ({"stdout": "Dataset: citeseer_small\n"}, "not_evaluable"),
    ],
)
def test_a_swallowed_flag_is_caught_by_a_required_line(log, status):
    made = plan({"required_lines": ["Dataset: citeseer"]})
    claim = Bench(made, lambda run: scores(0.874)(run) | log).judge().claims[0]
    assert (claim.status, claim.category) == (status, None if status == "reproduced" else "wrong_setup")


@pytest.mark.parametrize(
    ("log", "found"),
    [("5 folds", True), ("Done.5 folds", True), ("a\n5 folds", True), ("15 folds", False), ("0.5 folds", False)],
)
def test_a_required_line_does_not_begin_within_a_number(log, found):
    bench = Bench(plan({"required_lines": ["5 folds"]}), lambda run: scores(0.874)(run) | {"stdout": log})
    assert bench.judge().claims[0].category == (None if found else "wrong_setup")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("before", [0, 20_000])
def test_a_failure_is_told_from_a_log_as_any_shell_saves_it(tmp_path, encoding, before):
    text = "\ufeff" + "step\r\n" * before + "ModuleNotFoundError: No module named 'é'\r\n"
    (log := tmp_path / "log").write_bytes(text.encode(encoding))
    assert failure_cause("failed", 1, tail(log)).message == "exited with 1: ModuleNotFoundError: No module named 'é'"


def test_a_swallowed_flag_in_an_earlier_experiment_spoils_the_later_one():
    train = {"id": "train", "command": ["train"], "outputs": ["model"], "required_lines": ["citeseer"]}
    made = plan(experiments=[train, EXPERIMENT | {"needs": ["train"]}])
    assert no_score(Bench(made, scores(0.874)).judge().claims[0]) == ("wrong_setup", "plan")


def test_the_mean_is_judged_though_single_seeds_miss():
    claim = judged([0.808, 0.813, 0.816, 0.816, 0.821], reported_value="0.815", reported_runs=100)
    assert (claim.status, claim.runs, claim.reported_runs) == ("reproduced", 5, 100)
    assert claim.measured == pytest.approx(0.8148)


def test_the_seeds_that_survive_are_not_scored_alone():
    def work(run):
        return scores(0.874, 0.874, 0.874)(run) | ({"status": "failed", "exit_code": 1} if run.seed == 2 else {})

    assert no_score(Bench(plan(seeds=3), work).judge().claims[0]) == ("crashed", "unknown")


def test_several_matches_need_a_rule():
    log = "epoch 1 acc: 0.3\nepoch 2 acc: 0.6\nval acc: 0.79 test acc: 0.874\n"
    assert no_score(read(log, {"stdout": "acc: ([0-9.]+)"})) == ("underspecified", "plan")
    assert no_score(read(log.splitlines()[-1], {"stdout": "acc: ([0-9.]+)"})) == ("underspecified", "plan")
    assert read(log, {"stdout": "acc: ([0-9.]+)", "match": "first"}).measured == 0.3
    assert read(log, {"stdout": "acc: ([0-9.]+)", "match": "last"}).measured == 0.874
    assert read(log, {"stdout": "test acc: ([0-9.]+)"}).evidence[0].place == "line 3"


def test_printed_digits_have_slack_for_rounding_twice():
    def status(value, **check):
        return judged([value], reported_value="1.55e-9", suggested_check={"type": "digits", **check}).status

    assert status(1.54496e-9) == "reproduced"
    assert status(1.54496e-9, slack=0) == status(1.543e-9) == "not_reproduced"


def test_standard_error_is_no_sign_of_failure():
    bench = Bench(plan(), lambda run: scores(0.874)(run) | {"stderr": "Error: deprecated\n" * 43})
    assert bench.judge().claims[0].status == "reproduced"


def test_a_file_missing_from_our_copy_is_not_the_authors_fault(tmp_path):
    (tmp_path / "b").write_text("a pointer to a large file")
    made = plan(source={"path": ".", "required_files": [{"path": "a"}, {"path": "b", "sha256": "0" * 64}]})
    causes = [(cause.category, cause.whose) for _, cause in source_causes(made, tmp_path)]
    assert causes == [("missing_file", "copy"), ("checksum_mismatch", "copy")]
    cause = failure_cause("failed", 1, "Traceback:\n  File x\nFileNotFoundError: cora.content\n")
    assert (cause.category, cause.whose) == ("missing_file", "unknown")


def test_identical_runs_have_a_prediction_interval_of_some_width():
    def status(**check):
        return judged([0.87] * 5, suggested_check={"type": "prediction_interval", **check}).status

    assert (status(), status(floor=0)) == ("reproduced", "not_reproduced")


def test_a_smoke_run_yields_no_score():
    assert no_score(Bench(plan({"scope": "smoke"}), scores(0.874)).judge().claims[0]) == ("smoke_only", "plan")
    bench = Bench(plan({"smoke": {}}), lambda run: scores(0.874)(run) if run.smoke else {})
    assert no_score(bench.judge().claims[0]) == ("no_output", "unknown")
    bench.records["main"] = bench.records["main/smoke"].model_copy(update={"run": "main"})
    assert no_score(bench.judge().claims[0]) == ("stale_run", "plan")


def test_a_record_serves_a_corrected_check_but_not_another_command():
    bench = Bench(plan(), scores(0.86))

    def again(made):
        return judge_paper(expand(made), bench.records, bench.open).claims[0]

    assert bench.judge().claims[0].status == "not_reproduced"
    assert again(plan(claim={"suggested_check": {"type": "tolerance", "absolute": 0.02}})).status == "reproduced"
    assert no_score(again(plan({"command": ["python", "other.py"]}))) == ("stale_run", "plan")
    assert no_score(again(plan(environment={"python": "3.12"}))) == ("stale_run", "plan")


def test_one_run_of_a_random_program_does_not_refute_about_half():
    words = {"reported_value": None, "reported_text": "about half", "noisy": True}
    assert judged([0.28], **words, suggested_check={"type": "range", "min": 0.4, "max": 0.6}).status == "inconclusive"


def test_a_figure_waits_for_a_person_and_links_its_file():
    claim = read(b"\x89PNG", {"file": "figure.png"}, kind="figure", reported_value=None)
    assert no_score(claim) == ("needs_person", "nobody")
    assert [each.sha256 for each in claim.evidence] == [digest_bytes(b"\x89PNG")]


def test_lost_evidence_and_claims_that_are_not_attempted_say_whose_the_cause_is():
    absent = {"category": "missing_code", "whose": "authors", "message": "No code was released for Table 2."}
    bench = Bench(plan(claims=[CLAIM, {"id": "other", "not_evaluable": absent}]), scores(0.874))
    bench.files.clear()
    assert list(map(no_score, bench.judge().claims)) == [("evidence_lost", "platform"), ("missing_code", "authors")]
