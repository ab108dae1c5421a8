import pytest

from benchmarks import faults
from reproof.actors.tenants import isolation_problem


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_killing_each_part_loses_nothing_and_changes_no_finding():
    if problem := isolation_problem():
        pytest.skip(problem)
    kills, problems = faults.run(count=20, kills_each=1, seed=1)
    assert problems == []
    assert all(kills[part] == 1 for part in ("API", "dispatcher", "Redis", "actor", "node"))
