import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reproof.core.documents import Refusal
from reproof.papers.expansion import expand
from reproof.papers.gate import check_plan
from reproof.papers.loading import load_plan, parse_plan, plan_of
from reproof.papers.printed import read_printed
from tests.papers.bench import CLAIM, EXPERIMENT, document, plan

YAML = """
paper: {id: 2611.08450, title: T}
source: {path: .}
environment: {python: "3.11"}
experiments: [{id: main, command: [train, --rate, VALUE]}]
claims: [{id: c, reported_value: VALUE, experiment: main, extract: {stdout: '(.+)'}}]
"""
TOML = """
paper = {id = "2611.08450", title = "T"}
source = {path = "."}
environment = {python = "3.11"}
experiments = [{id = "main", command = ["train", "--rate", VALUE]}]
claims = [{id = "c", reported_value = VALUE, experiment = "main", extract = {stdout = '(.+)'}}]
"""


@pytest.mark.parametrize(
    ("text", "value", "step"),
    [("0.870", 0.87, 1e-3), ("1e-6", 1e-6, 1e-6), ("1.50E+3", 1500, 10), ("81.0%", 81, 0.1), ("-162", -162, 1)],
)
def test_a_value_stays_as_printed_in_every_format(text, value, step):
    quoted = f'"{text}"' if "%" in text else text
    first = parse_plan(YAML.replace("VALUE", text), "yaml", "")
    as_json = first.model_dump_json().replace(f'"{text}"', quoted)
    for each in (first, parse_plan(TOML.replace("VALUE", quoted), "toml", ""), parse_plan(as_json, "json", "")):
        assert (each.claims[0].reported_value, each.experiments[0].command[-1]) == (text, text)
        assert (each.paper.id, each.digest) == ("2611.08450", first.digest)
    assert (read_printed(text).value, read_printed(text).step) == (value, step)


def test_yaml_keeps_leading_zeros_and_a_plan_may_name_a_secret_by_its_variable():
    assert parse_plan(YAML.replace("VALUE", "007"), "yaml", "").experiments[0].command[-1] == "007"
    named = {"indexes": ["https://me:${TOKEN}@host/simple"], "packages": ["a @ git+https://host:8443/a@main"]}
    assert plan(environment={"python": "3.11", **named}).environment.spec().indexes == tuple(named["indexes"])


def problems(whole):
    with pytest.raises(Refusal) as refusal:
        plan_of(whole, "plan.yaml")
    return [": ".join(each) for each in refusal.value.problems]


GRID = {"command": ["train", "{set}"], "grid": {"set": ["a", "b"]}}
OTHER = {"id": "other", "command": ["x", "{seed}"], "seeds": [1, 2], "outputs": ["model"]}
ONE_SEED = {"id": "r", "claims": ["accuracy"], "seeds": [7]}
RIVALS = [CLAIM | {"conclusion": {"statement": "s", "above": "spread"}}, CLAIM | {"id": "spread", "statistic": "sd"}]
BEST_CURVE = {
    "kind": "curve",
    "reported_value": [1, 2],
    "statistic": "max",
    "suggested_check": {"type": "curve", "each": {"type": "prediction_interval"}},
}


@pytest.mark.parametrize(
    ("whole", "wanted"),
    [
        (document(claim={"experiment": "mian"}), "claims[0].experiment: there is no experiment 'mian'; did you mean"),
        (document(claims=[CLAIM, CLAIM]), "claims[1].id: claims[0] is called 'accuracy' too"),
        (document({"id": "a b"}, {"experiment": "a"}), "experiments[0].id: 'a b' is not an identifier"),
        (document({"needs": ["main"]}), "experiments[0].needs: a cycle: main needs main"),
        (document({"command": "python a.py"}), "experiments[0].command: this is a list of words"),
        (document({"outputs": ["../x"]}), "experiments[0].outputs[0]: '../x' leads outside"),
        (document({"outputs": ["results.json", "{p}"], "command": ["{p}"], "settings": {"p": "/etc"}}), "outside"),
        (document({"seeds": [1, 1]}), "experiments[0].seeds: 1 appears twice"),
        (document({"command": ["{seed}"]}), "experiments[0].seeds: {seed} is used"),
        (document({"settings": {"rate": 1}}), "experiments[0].settings.rate: it never reaches the program"),
        (document({"repeats": 10**9}), "more than 20,000 runs"),
        (document(GRID), "claims[0].setting: main runs for several values of set"),
        (document(GRID, {"setting": {"set": "c"}}), "claims[0].setting.set: there is no run with set = 'c'"),
        (document(experiments=[OTHER, EXPERIMENT | {"needs": ["other"]}]), "would both appear as model"),
        (document(claim={"reported_value": "78.7 ± 0.6"}), "claims[0].reported_value: '78.7 ± 0.6' is not one number"),
        (document(claim={"reported_value": "1,234"}), "without commas"),
        (document(claim={"reported_value": [1, 2]}), "claims[0]: a scalar has one number"),
        (document(claim={"reported_value": None}), "claims[0].reported_value: missing"),
        (document(claim={"kind": "table", "reported_value": {"a": 1, "b": 2}}), "every cell would get the same"),
        (document(claim={"extract": {"stdout": "(?<=a)(b)"}}), "claims[0].extract.stdout: invalid perl operator"),
        (document(claim={"extract": {"stdout": "(a)(b)"}}), "it has 2 groups"),
        (document(claim={"extract": {"stdout": "(.{900}.{900})"}}), "the pattern is too large"),
        (document(claim={"extract": {"file": "results.json", "column": "a"}}), "extract.column: the format json has"),
        (document(claim={"suggested_check": {"type": "tolerence"}}), "did you mean 'tolerance'?"),
        (document(claim={"suggested_check": {"absolute": 1}}), "suggested_check.type: missing"),
        (document(claim={"suggested_check": {"type": "range", "max": 0.5}}), "itself outside the range"),
        (document(claim={"conclusion": {"statement": "s", "above": "accuracy"}}), "another scalar claim"),
        (document(claim=BEST_CURVE, seeds=5), "a prediction interval says nothing of a max"),
        (document(claim={"statistic": "sd"}, seeds=2, robustness=[ONE_SEED]), "robustness[0].seeds: one run has no"),
        (document(claims=RIVALS, seeds=2, robustness=[ONE_SEED]), "one run has no standard deviation, which spread"),
        (document(robustness=[ONE_SEED]), "nothing behind accuracy takes"),
        (document(source={"git": "https://me:secret@host/r", "revision": "a"}), "`git` holds a login"),
        (document(environment={"python": "3.11", "indexes": ["https://me:a/b@host/simple"]}), "holds a secret"),
        (document(environment={"python": "3.11", "packages": ["a @ git+https://token@host/a"]}), "holds a secret"),
        (document(environment={"python": "3.11", "pins": [{"add": "a=1", "reason": "r"}]}), "not a requirement"),
        (document(data=[{"id": "d", "path": "results.json/d", "volume": "v"}]), "would remove the data d"),
    ],
    ids=lambda each: each[:40] if isinstance(each, str) else "",
)
def test_a_wrong_plan_gets_its_field_cause_and_fix(whole, wanted):
    assert wanted in problems(whole)[0]


def test_problems_of_structure_references_and_files_come_at_once(tmp_path):
    (tmp_path / "labels.csv").write_text("changed")
    whole = document(
        paper={"id": "p"},
        source={"path": ".", "required_files": [{"path": "absent.npz"}]},
        data=[{"id": "d", "path": "d", "file": "labels.csv", "sha256": "0" * 64}],
        patches=[{"file": "absent.patch", "kind": "seed", "reason": "r"}],
        experiments=[EXPERIMENT, OTHER | {"timeout": 1}],
        claims=[CLAIM | {"experiment": "mian"}, CLAIM | {"id": "b", "experiment": "other", "setting": {"a": 1}}],
    )
    (path := tmp_path / "plan.json").write_text(json.dumps(whole))
    assert [each.field for each in check_plan(path).problems] == [
        "experiments[1].timeout",
        "paper.title",
        "claims[0].experiment",
        "patches[0].file",
        "data[0].sha256",
        "source.required_files[0]",
    ]


def test_a_broken_entry_is_not_reported_again_by_all_that_name_it():
    assert len(problems(document({"id": "a b"}))) == len(problems(document({"outputs": "results.json"}))) == 1


def test_a_gap_in_the_source_fails_the_gate_but_is_a_result_when_run(tmp_path):
    whole = document(source={"path": ".", "required_files": [{"path": "absent.npz"}]})
    (path := tmp_path / "plan.json").write_text(json.dumps(whole))
    assert check_plan(path).problems and load_plan(path).plan.paper.id == "example"


def test_the_gate_estimates_the_cost_and_imports_no_ray(tmp_path):
    train = OTHER | {"estimated_seconds": 100, "timeout_seconds": 200, "resources": {"cpus": 4, "gpus": 0.5}}
    test = EXPERIMENT | {"needs": [{"experiment": "other", "into": "{seed}"}], "estimated_seconds": 10}
    (path := tmp_path / "plan.json").write_text(json.dumps(document(experiments=[train, test])))
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "reproof",
        "plan",
        "check",
        "--json",
        path,
        tmp_path / "no.yml",
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    good, absent = map(json.loads, done.stdout.splitlines())
    assert good["cost"]["expected"] == {"cpu_seconds": 810, "gpu_seconds": 100, "wall_seconds": 110}
    assert good["cost"]["at_most"] == {"cpu_seconds": 5200, "gpu_seconds": 200, "wall_seconds": 3800}
    assert done.returncode == 2 and "cannot be read" in absent["problems"][0]["message"]
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "pydantic" in imported and not imported & {"ray", "redis", "matplotlib"}


def test_pins_change_the_authors_manifest():
    pins = [{"override": "NetworkX==2.2"}, {"drop": "pkg_resources"}, {"add": "scipy"}]
    environment = plan(environment={"python": "3.7", "pins": [each | {"reason": "r"} for each in pins]}).environment
    spec = environment.spec(["networkx==1.11", "pkg-resources==0.0.0", "numpy>=1"])
    assert spec.packages == ("numpy>=1", "NetworkX==2.2", "scipy")


def places(item, path=()):
    yield path
    for key in item if isinstance(item, dict) else range(len(item)) if isinstance(item, list) else ():
        yield from places(item[key], (*path, key))


RICH = document(
    GRID | {"needs": ["other"], "seeds": [1, 2], "smoke": {}},
    {"setting": {"set": "a"}, "conclusion": {"statement": "s", "above": 1}, "kind": "scalar"},
    robustness=[{"id": "r", "claims": ["accuracy"], "seeds": [3]}],
    data=[{"id": "d", "path": "d", "volume": "v"}],
)
RICH["experiments"].append(OTHER)
JUNK = st.sampled_from(
    [None, True, 0, -1.5, "", "{row}", "main", "other", "table", "..", [], [[]], {}, {"a": {}}, ["a"]]
)


@given(st.lists(st.tuples(st.sampled_from(list(places(RICH))[1:]), JUNK), min_size=1, max_size=2))
def test_a_damaged_plan_is_refused_or_can_be_expanded(changes):
    whole = json.loads(json.dumps(RICH))
    for path, junk in sorted(changes, key=lambda change: -len(change[0])):
        parent = whole
        for key in path[:-1]:
            parent = parent[key]
        parent[path[-1]] = junk
    try:
        made = plan_of(whole, "plan.yaml")
    except Refusal as refusal:
        assert all(field and (";" in text or "give" in text) for field, text in refusal.problems)
    else:
        assert {claim.id for claim in made.claims} <= expand(made).trials.keys()
