"""One seed gives the same findings however many workers and nodes there are."""

import pytest

import reproof
from tests.clusters import two_nodes

# Slow enough for batches to be shared out, with a witness that comes when several lanes are running.
CODE = """
    import time

    def f(x):
        time.sleep(0.0002 * (x < 0.3))
        return NEW and 0.61 < x < 0.6102
"""
BODY = '[inputs]\nx = { type = "float", min = 0.0, max = 1.0 }\n[budget]\nevaluations = 200_000\nseconds = 200'


def findings(session, path):
    result = session.run(path, seed=3, strategy="uniform")
    assert result.verdict == "witness" and result.first_witness_at > 5000
    return result.first_witness_at, result.evaluations, result.witnesses, result.coverage


@pytest.mark.timeout(600)
def test_findings_do_not_depend_on_workers_or_nodes(write_contract, test_home):
    path = write_contract(CODE, BODY)
    with reproof.Session(1) as session:
        alone = findings(session, path)
    with reproof.Session(4) as session:
        assert findings(session, path) == alone
        source = session.load(path).source
    with two_nodes() as cluster, reproof.Session(2, address=cluster.address) as session:
        assert findings(session, path) == alone
    assert (test_home / "second-node" / "blobs" / source.files["target.py"]).read_text().endswith("0.6102\n")
