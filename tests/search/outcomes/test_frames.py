"""Outcome rules on what real pandas returns."""

import numpy as np

from reproof.search.contracts.model import Outcome
from reproof.search.outcomes.judge import Judge
from tests import local
from tests.search.outcomes.judging import NAMES
from tests.whole import NEWEST, NEWEST_PACKAGES, sides

CODE = """
    import pandas as pd
    def f(case):
        frame = pd.DataFrame({"mean": [1.0, 2.0], "id": [2**62, 1], "note": ["a", None]})
        if NEW and case == "mean":
            frame["mean"] += 0.01
        if NEW and case == "id":
            frame["id"] += 1
        if NEW and case == "note":
            frame["note"] = [1, 2]
        if NEW and case == "order":
            frame = frame[["id", "mean", "note"]]
        if NEW and case == "index":
            frame.index += 1
        return frame["mean"] + NEW if case == "series" else frame
"""
CASES = ["mean", "id", "note", "order", "index", "series"]


def test_columns_have_their_own_tolerances_and_decisions(write_contract):
    inputs = f'[inputs]\ncase = {{ type = "choice", values = {CASES} }}'
    search, images = local.load(write_contract(CODE, inputs, sides=sides((NEWEST, NEWEST_PACKAGES))))
    rows = np.stack([search.domain.row({"case": case}) for case in CASES])
    with local.LocalPair(search, images) as pair:
        results = pair.evaluate(*[search.domain.batch(rows)] * 2)

    def changed(**outcome):
        findings = Judge(Outcome(**outcome), search.domain).judge(rows, *results).findings
        return [case for case, finding in zip(CASES, findings, strict=True) if NAMES[finding] == "CHANGED"]

    assert changed(rtol=0.0) == CASES
    assert changed(rtol=0.0, keys={"mean": {"atol": 0.1}, "note": {"ignore": True}}) == [
        "id",
        "order",
        "index",
        "series",
    ]
    assert changed(decision="mean > 2") == ["mean"]
    assert changed(decision="value > 2") == ["series"]
