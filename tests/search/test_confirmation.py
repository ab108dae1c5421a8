"""Only what recurs in fresh processes is a finding."""

import time

import pytest

from reproof.search.statistics import rate_excluded
from tests.whole import UNIT, finish

VARYING = {
    "random": "import random\ndef f(x): return random.random()",
    "random for each process": "import random\nSHIFT = random.random()\ndef f(x): return x + SHIFT",
    # Both sides search under one hash seed, so they agree until the control runs.
    "hash order": "def f(x): return list({'alpha', 'beta'})[0]",
    "earlier calls": "total = 0\ndef f(x):\n    global total\n    total += x\n    return total",
}
COUNTER = "import itertools, random\ncalls = itertools.count({})\n"
FLAKES = {
    "at random": "import random\ndef flake(): return random.random() < 0.01",
    "by a counter": COUNTER.format(1) + "def flake(): return next(calls) % 100 == 0",
    "by a counter out of step": COUNTER.format("random.randrange(100)") + "def flake(): return next(calls) % 100 == 0",
    "on the first call": COUNTER.format(0) + "def flake(): return next(calls) == 0",
}


@pytest.mark.parametrize("kind", VARYING)
def test_a_target_that_varies_is_unstable(write_contract, kind):
    result = finish(write_contract(VARYING[kind], UNIT), strategy="uniform").result
    assert (result.verdict, result.witnesses) == ("unstable", ())
    assert result.instability.first != result.instability.again


@pytest.mark.parametrize("misdeed", ["x + flake()", "x / (not flake())"], ids=["a wrong value", "an error"])
@pytest.mark.parametrize("kind", FLAKES)
def test_one_bad_call_in_a_hundred_is_no_finding(write_contract, kind, misdeed):
    path = write_contract(f"{FLAKES[kind]}\ndef f(x): return {misdeed}", UNIT)
    assert {finish(path, seed=seed).result.verdict for seed in range(2)} == {"unstable"}


def test_a_change_that_shows_only_after_other_calls_is_unstable(write_contract):
    result = finish(write_contract(COUNTER.format(0) + "def f(x): return x + (NEW and next(calls) > 3)", UNIT)).result
    assert (result.verdict, result.instability.side, result.instability.alone) == ("unstable", "new", True)


def test_a_change_that_shows_only_on_a_first_call_is_unstable(write_contract):
    result = finish(write_contract(COUNTER.format(0) + "def f(x): return x + (NEW and not next(calls))", UNIT)).result
    assert (result.verdict, result.instability.alone) == ("unstable", False)


def test_noise_that_leaves_the_outcome_alone_is_not_instability(write_contract):
    code = "import random\ndef f(x): return 1 + x + random.random() * 1e-12"
    assert finish(write_contract(code, UNIT)).result.verdict == "no_witness"


def test_noise_that_carries_a_difference_across_the_tolerance_is_unstable(write_contract):
    code = "import random\ndef f(x): return NEW * random.uniform(0.9, 1.1)"
    result = finish(write_contract(code, UNIT + "[outcome]\natol = 1.0")).result
    assert (result.verdict, result.instability.side) == ("unstable", "new")


def test_each_side_repeats_a_witness_alone_and_among_others_in_fresh_processes(write_contract, tmp_path):
    code = f"""
        log = open("{tmp_path}/" + "-".join([os.environ["SIDE"], os.environ["PYTHONHASHSEED"], "log"]), "x", 1)
        def f(x):
            print(x, file=log)
            return x + (NEW and x > 0.5)
    """
    result = finish(write_contract(code, UNIT + "[budget]\nrepeats = 20")).result
    witness = result.witnesses[0]
    assert (witness.repeats, witness.flake_rate_excluded) == (63, rate_excluded(63))
    assert len({0, *witness.hash_seeds}) == 4
    calls = {path.name: list(map(float, path.read_text().split())) for path in tmp_path.glob("*-log")}
    for name in (f"{side}-{seed}-log" for side in ("old", "new") for seed in witness.hash_seeds):
        assert calls[name][0] == witness.input["x"]
        assert calls[name].count(witness.input["x"]) >= 21 and len(set(calls[name])) > 1
    assert sum(map(len, calls.values())) == result.evaluations + result.confirmation.used + result.reduction.used


def test_a_slow_target_gets_fewer_repeats_and_the_report_says_so(write_contract):
    code = "import time\ndef f(x):\n    time.sleep(0.1)\n    return NEW"
    began = time.monotonic()
    result = finish(write_contract(code, UNIT + "[budget]\nseconds = 1\nrepeats = 100000\nreduction = 0"), 4).result
    (witness,) = result.witnesses
    assert 6 <= witness.repeats <= 10 * (time.monotonic() - began)
    assert witness.flake_rate_excluded == rate_excluded(witness.repeats)
    assert f"{witness.repeats} times on each side" in str(result)
