import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from reproof.audit.runs.checks.catalogue import RULES
from tests.audit.tables import MODELS, audited, changed, clean, renamed, rules, saved, status, without


def moved(by):
    return {name: lambda row, name=name: round(row[name] + by(row), 4) for name in ("val_accuracy", "test_accuracy")}


def copied(rows, name):
    return lambda row: next(other[name] for other in rows if other["run_id"] == f"vgg-{row['seed']}")


def with_folds(rows, off):
    return changed(rows, **{f"test_accuracy_fold_{n}": lambda row: row["test_accuracy"] - off for n in (1, 2)})


ROWS = clean()
# Each rule's table, and the start of the IDs of the runs that it must name.
PLANTED = {
    "missing-seed": (changed(ROWS, "vgg-2", seed=""), "vgg-2"),
    "missing-dataset-version": (changed(ROWS, "vgg-2", dataset_version="n/a"), "vgg-2"),
    "missing-commit": (without(ROWS, "commit"), ""),
    "missing-timestamp": (changed(ROWS, "mlp", timestamp=""), "mlp"),
    "few-seeds": ([row for row in ROWS if row["model"] != "mlp" or row["seed"] < 3], "mlp"),
    "duplicate-run-id": (changed(ROWS, "vgg-2", run_id="vgg-1"), "vgg-1"),
    "perfect-score": (changed(ROWS, "resnet", test_accuracy=1.0, val_accuracy=1.0), "resnet"),
    "test-above-validation": (changed(ROWS, "vgg-4", val_accuracy=0.75), "vgg-4"),
    "validation-as-test": (changed(ROWS, "vgg", test_accuracy=lambda row: row["val_accuracy"]), "vgg"),
    "unexplained-jump": (changed(ROWS, "mlp-3", **moved(lambda _: -0.2)), "mlp-3"),
    "failed-with-metrics": (changed(ROWS, "resnet-5", status="CRASHED"), "resnet-5"),
    "identical-scores": (
        changed(ROWS, "mlp", **{name: copied(ROWS, name) for name in ("val_accuracy", "test_accuracy")}),
        ("mlp", "vgg"),
    ),
    "unequal-budgets": (changed(ROWS, "resnet", epochs=100), ""),
    "mixed-dataset-versions": (changed(ROWS, "resnet", dataset_version="v3"), "resnet"),
    "mixed-commits": (changed(ROWS, "vgg-1", commit="1234567"), "vgg-1"),
    "floating-version": (changed(ROWS, dataset_version="latest"), ""),
    "missing-result": (changed(ROWS, "mlp-1", test_accuracy="NaN"), "mlp-1"),
    "impossible-value": (changed(ROWS, "mlp-1", test_accuracy=-0.2), "mlp-1"),
    "no-test-metric": (without(ROWS, "test_accuracy"), None),
    "summary-mismatch": (with_folds(ROWS, 0.03), ""),
    "lead-within-noise": (changed(ROWS, "vgg", **moved(lambda _: 0.0415)), ("resnet", "vgg")),
    "drift": (changed(ROWS, **moved(lambda row: -0.008 * row["seed"])), ""),
    "subgroup-gap": (
        changed(
            ROWS,
            test_accuracy_male=lambda row: row["test_accuracy"] + 0.01,
            test_accuracy_female=lambda row: row["test_accuracy"] - (0.1 if row["model"] == "vgg" else 0.01),
        ),
        "vgg",
    ),
}


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.integers(3, 12))
def test_a_clean_table_scores_100_with_no_reruns(tmp_path, chance, seeds):
    result = audited(tmp_path, clean(seeds, chance))
    assert (result.findings, result.score, result.verdict, result.reruns) == ((), 100, "ready", ())


@pytest.mark.parametrize("rule", PLANTED)
def test_a_planted_flaw_is_found_with_its_rows_and_nothing_else_is(tmp_path, rule):
    rows, start = PLANTED[rule]
    result = audited(tmp_path, rows)
    assert rules(result) == [rule]
    [finding] = result.findings
    lines = [line for line, row in enumerate(rows, 2) if start is not None and row["run_id"].startswith(start)]
    assert list(finding.rows) == lines and finding.runs == tuple(rows[line - 2]["run_id"] for line in lines)
    assert result.score == 100 - finding.points < 100
    assert (result.verdict == "not_ready") == (finding.severity == "serious")


def test_every_rule_has_a_planted_flaw():
    assert {rule.name for rule in RULES} - PLANTED.keys() == {"train-test-overlap", "distribution-shift"}


def test_flaws_that_are_planted_together_are_all_found_and_each_lost_point_is_a_findings(tmp_path):
    rows = clean(8)
    for where, cells in {
        "vgg-1": {"seed": ""},
        "vgg-2": {"commit": "abcdef0"},
        "vgg-3": {"status": "failed"},
        "vgg-4": {"val_accuracy": 0.7},
        "mlp-1": {"val_accuracy": 0.5, "test_accuracy": 0.49},
        "mlp-2": {"dataset_version": "v1"},
        "mlp-3": {"epochs": 5},
        "mlp-4": {"run_id": "mlp-5"},
        "resnet-6": {"timestamp": ""},
    }.items():
        rows = changed(rows, where, **cells)
    result = audited(tmp_path, rows)
    assert rules(result) == [
        *("duplicate-run-id", "failed-with-metrics", "missing-seed", "missing-timestamp", "mixed-commits"),
        *("mixed-dataset-versions", "test-above-validation", "unequal-budgets", "unexplained-jump"),
    ]
    assert (result.score, sum(finding.points for finding in result.findings)) == (0, 100)
    assert [each.severity for each in result.findings] == ["serious"] * 5 + ["warning"] * 4


@pytest.mark.parametrize(("rule", "score"), [("perfect-score", 1.0), ("unexplained-jump", 0.6)])
def test_one_stray_run_is_one_finding_and_leaves_the_lead_open(tmp_path, rule, score):
    result = audited(tmp_path, changed(ROWS, "resnet-2", test_accuracy=score, val_accuracy=score - 0.01))
    assert rules(result) == [rule] and status(result, "lead-within-noise") == "not_checkable"
    assert result.verdict != "ready" and not result.statistics.leads[0].survives


def test_what_cannot_be_checked_costs_nothing_and_is_never_ready(tmp_path):
    result = audited(tmp_path, without(ROWS, "val_accuracy"))
    assert (result.score, result.verdict, result.exit_status) == (100, "undecided", 3)
    assert status(result, "test-above-validation") == "not_checkable"
    assert audited(tmp_path, changed(ROWS, status="running")).verdict == "undecided"


def test_a_gap_respects_the_direction_the_scale_the_threshold_and_the_test_size(tmp_path):
    gap = changed(ROWS, "vgg", val_accuracy=lambda row: round(row["test_accuracy"] - 0.07, 4))
    percent = changed(gap, **{name: lambda row, name=name: round(100 * row[name], 2) for name in list(gap[0])[-2:]})
    assert (
        rules(audited(tmp_path, percent)) == rules(audited(tmp_path, gap, test_size=5000)) == ["test-above-validation"]
    )
    assert rules(audited(tmp_path, changed(gap, n_test=30))) == rules(audited(tmp_path, gap, test_size=30)) == []
    assert rules(audited(tmp_path, gap, thresholds={"test_gap": 0.08})) == []
    errors = renamed(gap, val_accuracy="val_rmse", test_accuracy="test_rmse")
    assert rules(result := audited(tmp_path, errors)) == [] and result.statistics.leads[0].winner == "mlp"
    lower = changed(errors, "vgg", val_rmse=lambda row: row["test_rmse"] * 1.1)
    assert rules(audited(tmp_path, lower)) == ["test-above-validation"]


@pytest.mark.parametrize(
    "rows",
    [
        changed(ROWS, epochs=lambda row: 17 + 3 * row["seed"] + len(row["model"])),  # Early stopping.
        changed(ROWS, "vgg", commit="9CBF0AC1d2e3f4"),
        changed(ROWS, "vgg-1", status="failed", val_accuracy="", test_accuracy=""),
        changed(ROWS, "vgg-1", status="PRUNED", val_accuracy=0.3, test_accuracy=0.3),
        changed(ROWS, "mlp", test_accuracy=""),  # Only the chosen ones were tested.
        changed(ROWS, train_accuracy=1.0, test_recall=1.0),
        changed(ROWS, "vgg-1", test_accuracy=lambda row: row["val_accuracy"]),
        changed(ROWS, **{name: lambda row, name=name: round(row[name], 2) for name in list(ROWS[0])[-2:]}),
        with_folds(ROWS, 0),
        changed(ROWS, dataset=lambda row: row["model"], dataset_version=lambda row: row["model"] + "1"),
        changed(ROWS, leaves_found=lambda row: row["seed"] ** 2 + len(row["model"]), host=lambda row: row["seed"] % 2),
    ],
)
def test_honest_tables_raise_no_alarm(tmp_path, rows):
    assert audited(tmp_path, rows).findings == ()


def test_a_perfect_score_on_an_easy_task_is_a_note(tmp_path):
    rows = changed(clean(models={"svm": 0.988, "tree": 0.93}), "svm-2", test_accuracy=1.0)
    result = audited(tmp_path, changed(rows, val_accuracy=lambda row: row["test_accuracy"] - 0.003))
    assert [(each.rule, each.severity) for each in result.findings] == [("perfect-score", "note")]
    assert (result.score, result.verdict) == (100, "ready")


def test_a_split_column_that_says_validation_gives_a_test_score_away(tmp_path):
    rows = changed(changed(without(ROWS, "val_accuracy"), eval_split="test"), "vgg", eval_split="Val")
    [finding] = audited(tmp_path, rows).findings
    assert (finding.rule, finding.count) == ("validation-as-test", 5)


@settings(max_examples=12)
@given(st.integers(0, 10**6), st.integers(2, 9), st.floats(0, 0.01))
def test_intervals_and_the_test_of_a_lead_are_scipys(tmp_path, chance, seeds, lead):
    rows = clean(seeds, chance, {"a": 0.8 + lead, "b": 0.8})
    result = audited(tmp_path, rows)
    scores = {name: [row["test_accuracy"] for row in rows if row["model"] == name] for name in "ab"}
    for each in result.statistics.configurations:
        interval = stats.ttest_1samp(scores[each.name], 0).confidence_interval()
        assert (each.variance, each.low, each.high) == pytest.approx((np.var(scores[each.name], ddof=1), *interval))
    [found] = result.statistics.leads
    welch = stats.ttest_ind(scores[found.winner], scores[found.rival], equal_var=False)
    assert (found.p, found.low, found.high) == pytest.approx((welch.pvalue, *welch.confidence_interval()))
    assert found.survives == (welch.pvalue < 0.05) != ("lead-within-noise" in rules(result))


def test_the_seeds_that_would_decide_a_lead_do_so_four_times_in_five(tmp_path):
    result = audited(tmp_path, clean(5, 1, {"a": 0.802, "b": 0.8}))
    [lead], (a, b) = result.statistics.leads, result.statistics.configurations
    assert not lead.survives and [len(each.seeds) for each in result.reruns] == [lead.more_seeds] * 2
    draws = [np.random.default_rng(n).normal(e.mean, e.sd, (4000, 5 + lead.more_seeds)) for n, e in enumerate((a, b))]
    assert 0.77 < (stats.ttest_ind(*draws, axis=1, equal_var=False).pvalue < 0.05).mean() < 0.87


def test_a_seed_that_is_repeated_counts_once(tmp_path):
    result = audited(tmp_path, changed(ROWS, seed=42))
    assert rules(result) == ["few-seeds"] and status(result, "lead-within-noise") == "not_checkable"
    assert [(each.runs, each.seeds, each.sd) for each in result.statistics.configurations] == [(5, 1, None)] * 3
    assert [(each.configuration, each.seeds) for each in result.reruns] == [
        (m, (0, 1)) for m in ("resnet", "vgg", "mlp")
    ]


def test_the_queue_begins_with_what_can_change_the_conclusion(tmp_path):
    sweep = [changed(ROWS, learning_rate=0.1, run_id="sweep", **moved(lambda _: -0.3))[0]]
    result = audited(tmp_path, sweep + changed(changed(ROWS, "mlp-1", commit="0000000"), "vgg-3", status="failed"))
    assert [(each.priority, each.rule, each.seeds, each.replaces) for each in result.reruns] == [
        (1, "failed-with-metrics", (3,), (10,)),
        (3, "mixed-commits", (1,), (5,)),
        (4, "few-seeds", (0, 2), ()),
    ]
    assert result.reruns[2].values == {"model": "resnet", "learning_rate": "0.1", "epochs": "20"}


def examples(count, chance, age=40):
    noise = random.Random(chance)
    return [
        {"id": f"{chance}-{n}", "age": round(noise.gauss(age, 9), 3), "text": f"word {noise.random()}", "label": n % 2}
        for n in range(count)
    ]


def test_overlap_and_shift_are_found_in_the_data(tmp_path):
    def found(test, train=None):
        files = {"train_data": train or examples(400, 1), "test_data": test}
        return audited(tmp_path, ROWS, **{name: saved(tmp_path, rows, name) for name, rows in files.items()})

    assert rules(found(examples(200, 2))) == []
    leaked = [row | {"id": "new", "text": f" {row['text'].upper()}"} for row in examples(3, 1)]
    [finding] = found(examples(200, 2) + leaked).findings
    assert (finding.rule, finding.severity, finding.rows) == ("train-test-overlap", "serious", (202, 203, 204))
    result = found(older := examples(200, 2, age=50))
    distance = stats.ks_2samp(*([row["age"] for row in rows] for rows in (older, examples(400, 1)))).statistic
    assert rules(result) == ["distribution-shift"] and result.statistics.data.shifts[0].distance == distance
    assert rules(found(changed(examples(200, 2), label=1))) == ["distribution-shift"]
    coarse = [[{"a": n % 3, "b": "xy"[n % 2]} for n in range(count)] for count in (60, 600)]
    assert [each.severity for each in found(*coarse).findings] == ["note"]


@pytest.mark.parametrize(
    ("rows", "rule", "cause"),
    [
        (changed(ROWS, "resnet", val_accuracy=""), "test-above-validation", "the winner, resnet"),
        (changed(ROWS, "resnet", dataset_version=""), "mixed-dataset-versions", "5 compared runs"),
        (changed(ROWS, "vgg", status="RUNNING"), "lead-within-noise", "no run of vgg"),
        (changed(ROWS, test_accuracy=lambda row: MODELS[row["model"]] + 0.0013), "lead-within-noise", "not be in use"),
        (without(changed(ROWS, run_id=lambda row: row["timestamp"]), "model"), "lead-within-noise", "repeats"),
    ],
)
def test_ready_is_not_said_of_a_comparison_that_was_only_partly_checked(tmp_path, rows, rule, cause):
    result = audited(tmp_path, rows)
    [check] = [each for each in result.checks if each.rule == rule]
    assert result.verdict == "undecided" and check.status == "not_checkable" and cause in check.cause


def test_the_user_can_say_that_runs_of_one_seed_are_repeats(tmp_path):
    rows = ROWS + changed(clean(chance=1), run_id=lambda row: row["run_id"] + "b")
    assert "--column setting=" in audited(tmp_path, rows).questions[0].option
    assert audited(tmp_path, rows, columns={"setting": ""}).verdict == "ready"


def test_an_ablation_that_is_within_noise_is_not_ready(tmp_path):
    rows = renamed(clean(5, 1, {"on": 0.801, "off": 0.8}), model="augment")
    result = audited(tmp_path, changed(rows, model="resnet"))
    assert (rules(result), result.verdict) == (["lead-within-noise"], "not_ready")


def test_a_model_stands_with_the_configuration_that_validation_chose(tmp_path):
    lucky = changed(ROWS[1::3], learning_rate=0.1, run_id=lambda row: row["run_id"] + "b", test_accuracy=0.9)
    [lead] = audited(tmp_path, ROWS + changed(lucky, val_accuracy=0.8)).statistics.leads
    assert (lead.winner, lead.rival) == ("resnet learning_rate=0.001", "vgg learning_rate=0.001")


def test_a_contender_whose_runs_often_fail_is_named(tmp_path):
    for start in ("vgg", ("resnet-1", "resnet-2")):
        rows = changed(ROWS, start, status="failed", val_accuracy="", test_accuracy="")
        assert rules(audited(tmp_path, rows)) == ["missing-result"]


@pytest.mark.parametrize(
    ("column", "good", "bad"),
    [
        ("exit_code", 0, 137),
        ("failed", False, True),
        ("succeeded", 1, 0),
        ("state", "done, no errors", "CUDA_OOM"),
        ("state", "successful", "unsuccessful"),
    ],
)
def test_a_failure_is_seen_however_it_is_written(tmp_path, column, good, bad):
    result = audited(tmp_path, changed(changed(without(ROWS, "status"), **{column: good}), "vgg-2", **{column: bad}))
    assert [(each.rule, each.runs) for each in result.findings] == [("failed-with-metrics", ("vgg-2",))]


def test_a_status_that_is_not_understood_is_no_pass(tmp_path):
    assert status(audited(tmp_path, changed(ROWS, "vgg-2", status="stopped")), "failed-with-metrics") == "not_checkable"


def test_noise_in_a_metric_without_a_scale_is_no_leak(tmp_path):
    noise, rows = random.Random(0), renamed(ROWS, val_accuracy="val_rmse", test_accuracy="test_rmse")
    rows = changed(rows, val_rmse=lambda row: round(row["test_rmse"] * noise.gauss(1, 0.06), 4))
    assert any(row["test_rmse"] < 0.95 * row["val_rmse"] for row in rows) and rules(audited(tmp_path, rows)) == []
    leaked = changed(rows, "vgg-2", val_rmse=2.0)
    assert [each.runs for each in audited(tmp_path, leaked).findings] == [("vgg-2",)]


def test_two_different_metrics_are_not_compared(tmp_path):
    rows = changed(without(ROWS, "val_accuracy"), val_loss=0.3)
    result = audited(tmp_path, rows, columns={"validation": "val_loss", "test": "test_accuracy"})
    assert (result.findings, status(result, "test-above-validation")) == ((), "not_checkable")


def test_a_leak_shows_in_a_second_metric_too(tmp_path):
    rows = changed(ROWS, val_f1=lambda row: row["val_accuracy"], test_f1=lambda row: row["test_accuracy"])
    [finding] = audited(tmp_path, changed(rows, "resnet", test_f1=0.97)).findings
    assert (finding.rule, finding.count, finding.message[:7]) == ("test-above-validation", 5, "test_f1")


@pytest.mark.parametrize(("gap", "severity"), [(2, "note"), (8, "serious")])
def test_an_error_that_may_be_a_percentage_is_serious_only_if_it_is_so_in_both_readings(tmp_path, gap, severity):
    rows = changed(ROWS, test_error=lambda row: 100 - 100 * row["test_accuracy"])
    rows = changed(without(rows, "val_accuracy", "test_accuracy"), val_error=lambda row: row["test_error"] + gap)
    assert [each.severity for each in audited(tmp_path, rows).findings] == [severity]
