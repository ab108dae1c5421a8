"""How batches are spread over workers."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

import reproof
from reproof.actors.sharing import piece_count
from reproof.cluster.driver import spread

call_times = st.floats(0, 100)
# The first call on each side waits until the others of its batch have been made.
BLOCKING = """
    import pathlib, time

    def f(x):
        folder = pathlib.Path({folder!r}, str(NEW))
        with open(folder / "calls", "a") as calls:
            print(os.getpid(), file=calls)
        try:
            (folder / "first").mkdir()
        except FileExistsError:
            return x
        while len((folder / "calls").read_text().split()) < 8:
            time.sleep(0.01)
        return x
"""


@given(st.integers(1, 10_000), call_times, st.integers(1, 1024), st.integers(1, 1024))
def test_a_batch_goes_to_no_more_workers_than_there_are_or_it_can_use(pairs, call_seconds, workers, lanes):
    assert 1 <= spread(2 * pairs, call_seconds, workers, lanes) <= min(workers, 2 * pairs)


@given(st.integers(1, 8), st.integers(1, 64))
def test_slow_lanes_together_take_every_worker_that_they_have_an_input_for(per_lane, lanes):
    assert spread(16, 2.0, per_lane * lanes, lanes) >= per_lane


def test_a_quick_batch_stays_with_its_own_worker():
    assert spread(16, 100e-6, workers=64, lanes=1) == 1


@given(st.integers(0, 10_000), st.integers(1, 500), call_times)
def test_every_actor_gets_a_piece_and_no_piece_is_empty(rows, actors, call_seconds):
    assert min(rows, actors) <= piece_count(rows, actors, call_seconds) <= rows


@pytest.mark.timeout(300)
def test_while_one_actor_is_held_up_the_other_takes_the_rest_of_even_the_first_batch(write_contract, tmp_path_factory):
    folder = tmp_path_factory.mktemp("calls")
    for side in ("False", "True"):
        (folder / side).mkdir()
    body = '[inputs]\nx = { type = "float", min = 0.0, max = 1.0 }\n[budget]\ncall_seconds = 60\nrepeats = 1'
    with reproof.Session(2) as session:
        result = session.run(
            write_contract(BLOCKING.format(folder=str(folder)), body), strategy="uniform", evaluations=16
        )
    assert (result.verdict, result.evaluations) == ("no_witness", 16)
    for side in ("False", "True"):
        assert sorted(Counter((folder / side / "calls").read_text().split()[:8]).values()) == [1, 7]


HANGING = """
import time
from reproof.search.strategies.uniform import Uniform

class Hanging(Uniform):
    def ask(self, *_):
        time.sleep(1000)
"""


@pytest.mark.slow
def test_a_strategy_that_hangs_is_ended_at_the_time_limit(write_contract, tmp_path, monkeypatch):
    (info := tmp_path / "site" / "hanging-1.dist-info").mkdir(parents=True)
    (tmp_path / "site" / "hanging.py").write_text(HANGING)
    (info / "METADATA").write_text("Name: hanging\nVersion: 1")
    (info / "entry_points.txt").write_text("[reproof.strategies]\nhanging = hanging:Hanging")
    monkeypatch.syspath_prepend(tmp_path / "site")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    contract = write_contract("def f(x): return x", '[inputs]\nx = { type = "float", min = 0.0, max = 1.0 }')
    with reproof.Session() as session:
        result = session.run(contract, strategy="hanging", seconds=1)
        assert (result.verdict, result.stage) == ("incomplete", "strategy") and "proposed no input" in result.cause
        compared = session.compare(contract, strategies=["hanging", "uniform"], trials=1, evaluations=32, seconds=1)
        assert compared.exit_status == 3 and "proposed no input" in str(compared)
        assert session.run(contract, evaluations=32).verdict == "no_witness"
