import numpy as np

from reproof.search.contracts.model import Outcome
from reproof.search.outcomes.judge import Finding, Judge
from tests.search.domains.declarations import domain_of
from tests.wire import results_of

NAMES = {number: name for name, number in vars(Finding).items() if name.isupper()}
DOMAIN = domain_of(
    {"limit": {"type": "int", "min": -(2**63), "max": 2**63 - 1}, "small": {"type": "int", "min": 0, "max": 9}}
)


def judge_of(**outcome):
    return Judge(Outcome.model_validate(outcome), DOMAIN)


def rows_of(count, limit=3):
    return np.tile(DOMAIN.row({"limit": limit, "small": 2}), (count, 1))


def findings(pairs, limit=3, **outcome):
    """What each pair of an old and a new result amounts to, when all are judged as one batch."""
    old, new = (results_of(side) for side in zip(*pairs, strict=True))
    return [NAMES[finding] for finding in judge_of(**outcome).judge(rows_of(len(pairs), limit), old, new).findings]
