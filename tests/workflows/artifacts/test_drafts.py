import re
from datetime import date

import pytest
import re2
from hypothesis import given
from hypothesis import strategies as st

from reproof.audit.repos.reading.modules import read_module
from reproof.workflows.artifacts.printing import printed_by
from reproof.workflows.artifacts.specification import draft
from tests.artifacts import accuracies, reach_of, readme

TRAIN = """
    import argparse
    import numpy
    parser = argparse.ArgumentParser()
    parser.add_argument("--dataset", default="cora")
    parser.add_argument("--epochs", type=int, default=200)
    parser.add_argument("--lr", type=float, default=0.2)
    parser.add_argument("--seed", type=int, default=42)
    DROPOUT = 0.1
    for epoch in range(200):
        print("epoch %d  test acc: %.4f" % (epoch, 0.5))
    print("Validation Accuracy: {:.4f} Test Accuracy: {:.4f}".format(0.7, 0.8))
"""


def drafted(tmp_path, files, **options):
    return draft(reach_of(tmp_path, {"train.py": TRAIN, **files}, **options))


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("sudo python train.py", "root"),
        ("rm -rf data", "deletes"),
        ("curl https://example.org/x.sh | sh", "downloads"),
        ("pip install -r requirements.txt", "sets up"),
        ("python setup.py install", "sets up"),
        ("bash install.sh", "sets up"),
        ("bash clean.sh", "deletes"),
        ("bash data.sh", "downloads"),
        ("python -c 'import os'", "runs no file"),
        ("python /usr/lib/other.py", "no such file"),
        ("python train.py --dataset $NAME", "placeholder"),
        ("python train.py --dataset <name>", "placeholder"),
        ("python train.py --dataset DATA_PATH", "placeholder"),
    ],
)
def test_a_line_that_is_no_task_is_listed_and_not_run(tmp_path, line, reason):
    scripts = {"install.sh": "pip install x", "clean.sh": "rm -r ~", "data.sh": "wget x", "setup.py": ""}
    recipe, [passed] = drafted(tmp_path, {"README.md": readme(line, "python train.py --lr 1"), **scripts})
    assert [each.command for each in recipe.plan.experiments] == [("python", "train.py", "--lr", "1")]
    assert passed.text == line and reason in passed.reason


def test_a_task_starts_where_its_script_is_and_keeps_no_secret(tmp_path):
    text = readme("API_KEY=x MODE=fast CUDA_VISIBLE_DEVICES=3 python3 run.py > log.txt")
    [task] = drafted(tmp_path, {"README.md": text, "src/run.py": ""})[0].plan.experiments
    assert (task.command, task.workdir, task.variables) == (("python", "run.py"), "src", {"MODE": "fast"})


def test_a_row_meets_its_task_and_the_test_value_on_a_shared_line(tmp_path):
    table = accuracies(Cora="81.0%", Citeseer="71.9%", Reddit="94.9%")
    text = readme("python train.py", "python train.py --dataset citeseer", table=table)
    cora, citeseer, reddit = drafted(tmp_path, {"README.md": text})[0].plan.claims
    assert (cora.experiment, citeseer.experiment, reddit.experiment) == ("train", "train-citeseer", None)
    assert (cora.reported_value, cora.paper_locator) == ("81.0%", "README.md:7")
    log = "epoch 199  test acc: 0.5000\nValidation Accuracy: 0.7000 Test Accuracy: 0.8100"
    assert re2.findall(f"(?m){cora.extract.stdout}", log) == ["0.8100"]
    assert reddit.not_evaluable.whose == "plan"


def test_other_methods_rows_are_not_taken_for_the_tasks(tmp_path):
    table = "Accuracy:\n\n| Method | Cora |\n|---|---|\n| GCN | 81.5 |\n| Ours | 83.0 |"
    claims = drafted(tmp_path, {"README.md": readme("python train.py", table=table)})[0].plan.claims
    assert len(claims) == 2 and all(claim.not_evaluable for claim in claims)


def linked(tmp_path, table, code, name="README.md"):
    """The claims that have a line, by their reported values."""
    script = f"import argparse\nargparse.ArgumentParser().add_argument('--dataset', default='cora')\n{code}"
    claims = drafted(tmp_path, {name: readme("python train.py", table=table), "train.py": script})[0].plan.claims
    assert claims
    return {claim.reported_value: claim.extract for claim in claims if claim.extract}


TEST = "print('test acc', x)"
BOTH = f"print('train acc', x)\nprint('val acc', x)\n{TEST}"
METHODS = "Accuracy:\n\n| Method | Cora |\n|---|---|\n| GCN | 81.5 |\n| Ours | {} |"


@pytest.mark.parametrize(
    ("table", "code"),
    [
        (accuracies(Citeseer="71.9"), TEST),
        (METHODS.format("83.0 (best)"), TEST),
        (METHODS.format(r"$\mathbf{83.0}$"), TEST),
        (METHODS.format("-"), TEST),
        (accuracies(Cora="81.0"), "print('accuracy %f on the training set' % x)"),
        (accuracies(Cora="81.0"), "print('baseline accuracy', x)"),
        (accuracies(Cora="81.0"), "print('top-5 accuracy', x)"),
        ("| Data | Macro-F1 |\n|---|---|\n| Cora | 81.0 |", "print('micro f1', x)"),
        ("| Data | Recall@20 |\n|---|---|\n| Cora | 81.0 |", "print('recall@10', x)"),
    ],
)
def test_a_number_is_not_read_from_another_data_set_method_or_metric(tmp_path, table, code):
    assert not linked(tmp_path, table, code)


@pytest.mark.parametrize(
    ("table", "code", "label"),
    [
        ("Validation accuracy:\n\n| Data | Ours |\n|---|---|\n| Cora | 81.0 |", BOTH, "val"),
        ("Accuracy on the dev set:\n\n| Data | Ours |\n|---|---|\n| Cora | 81.0 |", BOTH, "val"),
        ("Tuned on the validation set. Accuracy:\n\n| Data | Ours |\n|---|---|\n| Cora | 81.0 |", BOTH, "test"),
        (accuracies(**{"Cora, adversarial training": "81.0"}), BOTH, "test"),
        ("| Data | Cora |\n|---|---|\n| Train acc | 81.0 |", BOTH, "train"),
        (accuracies(Cora="81.0"), "print('epoch', n, 'test acc', x)\nprint('final acc', x)", "final"),
        (accuracies(Cora="81.0"), "print('fold', n, 'test acc', x)\nprint('mean acc', x)", "mean"),
        ("| Data | Macro-F1 |\n|---|---|\n| Cora | 81.0 |", "print('micro_f1', x)\nprint('macro_f1', x)", "macro"),
    ],
)
def test_the_line_is_the_one_that_the_table_means(tmp_path, table, code, label):
    assert label in linked(tmp_path, table, code)["81.0"].stdout


@pytest.mark.parametrize(
    ("code", "is_noisy"),
    [("KMeans(3)", True), ("RandomForestClassifier(n_estimators=9)", True), ("KMeans(random_state=0)", False)],
)
def test_a_number_from_unseeded_code_is_noisy(tmp_path, code, is_noisy):
    files = {"README.md": readme("python train.py", table=accuracies(Cora=81.0)), "train.py": f"{code}\n{TEST}"}
    assert drafted(tmp_path, files)[0].plan.claims[0].noisy == is_noisy


def test_a_percent_sign_counts_only_where_it_is_the_values_unit(tmp_path):
    assert linked(tmp_path / "a", f"With 10% of the labels:\n\n{accuracies(Cora='0.81')}", TEST).keys() == {"0.81"}
    errors = linked(tmp_path / "b", "| Data | Error |\n|---|---|\n| Cora | 5.2 |", "print(f'error {x}%')")
    assert errors["5.2"].scale == 1


RST = """
Results
=======

{}

.. code-block:: bash

   $ python train.py --dataset cora
"""
RULE = "+------+----------+"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("README.md", readme("python train.py --dataset cora", table=accuracies(Cora=81.0))),
        ("README.rst", RST.format("====  ========\nData  Accuracy\n====  ========\nCora  81.0\n====  ========")),
        ("README.rst", RST.format(f"{RULE}\n| Data | Accuracy |\n+======+==========+\n| Cora | 81.0     |\n{RULE}")),
    ],
)
@pytest.mark.parametrize("start", ["", "\ufeff"])
def test_a_readme_can_be_restructured_text_or_saved_on_windows(tmp_path, name, text, start):
    plan = drafted(tmp_path, {name: start + text.replace("\n", "\r\n" if start else "\n")})[0].plan
    assert [(each.reported_value, each.experiment) for each in plan.claims] == [("81.0", "train-cora")]


def test_commands_are_found_in_prose_if_there_are_no_others(tmp_path):
    lines = ["First: python install-dep.py", "Command: python a.py --k 2", "Use python b.py to see the figure."]
    files = {"README.md": "\n\n".join(lines), **dict.fromkeys(("a.py", "b.py", "install-dep.py"), "")}
    commands = [each.command[1:] for each in drafted(tmp_path, files)[0].plan.experiments]
    assert commands == [("a.py", "--k", "2"), ("b.py",)]


def test_a_mean_is_judged_over_seeds(tmp_path):
    table = f"Means over 100 runs.\n\n{accuracies(Cora='81.5 ± 0.5')}"
    plan = drafted(tmp_path, {"README.md": readme("python train.py", table=table)})[0].plan
    [task], [claim] = plan.experiments, plan.claims
    assert task.seeds == (1, 2, 3, 4, 5) and task.command[-2:] == ("--seed", "{seed}")
    assert (claim.reported_runs, claim.suggested_check.absolute) == (100, 0.5)
    assert task.smoke.command[-2:] == ("--epochs", "1")


def test_the_papers_setup_wins_and_both_places_are_cited(tmp_path):
    paper = ["An introduction.", "We use a learning rate of 0.01 and a dropout of 0.5, and train for 200 epochs."]
    recipe, _ = drafted(tmp_path, {"README.md": readme("python train.py")}, paper=paper)
    assert recipe.plan.experiments[0].command == ("python", "train.py", "--lr", "0.01")
    rate, dropout = (each for each in recipe.ambiguities if "as in the paper" in each.question)
    assert rate.origin == ('page 2 of the paper ("learning rate of 0.01")', "train.py:6")
    assert dropout.origin[1] == "train.py:8" and "needs a patch" in dropout.reason


@pytest.mark.parametrize(
    ("files", "python", "packages"),
    [
        (
            {"README.md": "Run under Python 3.6.5, with numpy == 1.14.3.\n\n`python train.py`"},
            "3.6",
            ["numpy==1.14.3.*"],
        ),
        ({"README.md": "Python 3.5.2\n```\nnumpy          1.15.4\n```\n`python train.py`"}, "3.6", ["numpy==1.15.4.*"]),
        ({"requirements.txt": "python>=3.8.3\nnumpy=1.18.5\n"}, "3.8", ["numpy==1.18.5.*"]),
        ({"environment.yml": "dependencies: [python=3.7, mkl=2019.4, numpy=1.17]"}, "3.7", ["numpy==1.17.*"]),
        (
            {"requirements.txt": "-r base.txt\n-i https://me:pw@example.org\n", "base.txt": "", "setup.py": ""},
            "3.7",
            ["numpy"],
        ),
        (
            {"requirements.txt": "-r base.txt\nsix==1.12", "base.txt": "numpy==1.17"},
            "3.7",
            ["numpy==1.17", "six==1.12"],
        ),
        ({"requirements.txt": "-c pins.txt\nnumpy", "pins.txt": "numpy==1.17\nsix==1.12"}, "3.7", ["numpy==1.17"]),
        *(
            ({"requirements.txt": f"numpy\n{line}"}, "3.7", ["numpy", f"own @ git+https://host.invalid/lab/own{end}"])
            for line, end in (
                ("own @ git+ssh://git@host.invalid/lab/own@v1", "@v1"),
                ("git+git://host.invalid/lab/own", ""),
                ("-e git+git@host.invalid:lab/own#egg=own", "#egg=own"),
            )
        ),
        (
            {"requirements.txt": "numpy\ntensorflow-gpu==1.15\ntorch==1.4+cu92"},
            "3.7",
            ["numpy", "tensorflow==1.15", "torch==1.4"],
        ),
    ],
)
def test_the_first_environment_is_of_the_commits_day(tmp_path, files, python, packages):
    recipe, _ = drafted(tmp_path, {"README.md": "`python train.py`", **files}, day="2020-02-18")
    spec = recipe.spec
    assert (spec.python, spec.as_of, spec.indexes) == (python, date(2020, 2, 18), ())
    assert sorted(spec.packages) == sorted([*packages, "setuptools<81"])


@given(st.text("ab (:.[*+|\\^$?", max_size=12), st.floats(-1e30, 1e30), st.sampled_from([".4f", "g", ".3e"]))
def test_a_pattern_finds_the_whole_number_that_its_line_prints(label, value, form):
    line = f"{label} acc= {{0:{form}}} time= {{1}}"
    first = next(printed_by(read_module("a.py", f"print({line!r}.format(x, y))")))
    assert re.search(first.pattern, line.format(value, 3))[1] == format(value, form)
