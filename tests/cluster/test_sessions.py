"""Whole searches on one embedded Ray."""

import json
import os
from pathlib import Path

import psutil
import pytest

import reproof
from reproof.core import keys

CASES = Path(__file__).parents[2] / "benchmarks" / "cases"
X = '[inputs]\nx = { type = "float", min = 0.0, max = 1.0 }\n'
QUICK = ["probe-fever-threshold", "ledger-cancellation", "control-invalid-only-dark", "control-unseeded-bootstrap"]


@pytest.mark.parametrize("case", QUICK)
def test_real_environments_give_the_known_verdict(session, case):
    expected = json.loads((CASES / case / "known.json").read_text())["expect"]
    result = session.run(CASES / case / "contract.toml", evaluations=4000)
    assert result.verdict == {"none": "no_witness"}.get(expected, expected)
    assert result.evaluations <= 4000 and Path(result.bundle).is_file()


def test_a_result_names_what_differs_and_what_it_ran_on(session):
    result = session.run(CASES / "probe-fever-threshold" / "contract.toml")
    assert result.differing_packages == {"numpy": ("1.26.4", "2.2.6")}
    old, new = result.environments["old"], result.environments["new"]
    assert old.image != new.image and old.cpu_features == new.cpu_features and old.threads == 1
    assert any("blas" in library for library in old.libraries)


def test_the_time_limit_ends_a_slow_search_and_is_named(session, write_contract):
    path = write_contract("import time\ndef f(x): time.sleep(0.02); return x", X)
    result = session.run(path, seconds=0.5)
    assert (result.verdict, result.ended_by) == ("no_witness", "seconds")
    assert 0 < result.evaluations < 200


def test_a_failed_build_is_incomplete_with_the_resolvers_reason(session, write_contract):
    sides = '[environments]\nold = { python = "3.11" }\nnew = { python = "3.11", packages = ["numpy==0.0.99"] }'
    result = session.run(write_contract("def f(x): return x", X, sides=sides))
    assert (result.verdict, result.stage, result.bundle) == ("incomplete", "build", None)
    assert "environments.new" in result.cause and "numpy==0.0.99" in result.cause


def test_work_that_no_node_could_run_says_so(session, write_contract):
    result = session.run(write_contract("def f(x): return x", X + "[resources]\ngpus = 64"))
    assert result.verdict == "incomplete" and "128 GPUs" in result.cause


def test_thread_counts_come_from_the_contract_and_not_from_ray(session, write_contract):
    code = "def f(x): return os.environ['OMP_NUM_THREADS'] if NEW else os.environ.get('RAY_JOB_ID')"
    witness = session.run(write_contract(code, X + "[resources]\nthreads = 3")).witnesses[0]
    assert (witness.old, witness.new) == (None, "3")


@pytest.mark.parametrize("actor", ["ray::EnvironmentActor", "ray::LaneActor"])
def test_a_lost_actor_changes_no_finding(write_contract, session, actor):
    path = write_contract("def f(x): return x + NEW * (x == 0.5)", X)
    options = {"exhaust": True, "evaluations": 60_000, "seconds": 200}
    undisturbed, killed = session.run(path, **options), []

    def kill_once(progress):
        if progress.stage == "search" and progress.evaluations and not killed:
            actors = [p for p in psutil.Process().children(recursive=True) if " ".join(p.cmdline()).startswith(actor)]
            killed.extend(actors)
            for process in actors:
                process.kill()

    session.progress = kill_once
    try:
        disturbed = session.run(path, **options)
    finally:
        session.progress = None
    assert killed
    assert (disturbed.witnesses, disturbed.coverage) == (undisturbed.witnesses, undisturbed.coverage)


@pytest.mark.parametrize("option", [{"strategy": "mixd"}, {"evaluations": 1}, {"seconds": 0}, {"seed": -1}])
def test_a_wrong_option_is_named(session, write_contract, option):
    with pytest.raises(reproof.InputError, match=next(iter(option))):
        session.run(write_contract("def f(x): return x", X), **option)


def test_a_programs_session_keeps_both_keys_from_the_processes_that_it_starts(monkeypatch):
    monkeypatch.setattr(keys, "_withheld", {})
    for name in (keys.VARIABLE, keys.SECRET_KEY):
        monkeypatch.setenv(name, "hush")
    with reproof.Session():
        assert "hush" not in os.environ.values()
    assert (keys.assistant_key(), keys.secret_key()) == ("hush", "hush")
