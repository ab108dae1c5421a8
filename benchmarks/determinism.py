"""One seed gives the same findings and counts with 1, 2 and 4 workers, and on a Ray cluster of two nodes."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import reproof
from benchmarks.common import CASES, Targets
from tests.clusters import two_nodes

RUNS: list[tuple[str, dict[str, Any]]] = [
    ("probe-fever-threshold", {}),
    ("correlation-label", {}),
    # Uniform samples hit this case rarely, so the witness comes late, when several lanes are running.
    ("pyramid-power-of-two", {"strategy": "uniform", "evaluations": 4_000_000}),
    ("ledger-cancellation", {"exhaust": True, "evaluations": 400_000}),
]


@contextmanager
def sessions(layout: int | None) -> Iterator[reproof.Session]:
    if layout:
        with reproof.Session(layout) as session:
            yield session
    else:
        with two_nodes() as cluster, reproof.Session(2, address=cluster.address) as session:
            yield session


def findings(result: reproof.SearchResult) -> str:
    return repr((result.verdict, result.evaluations, result.first_witness_at, result.witnesses, result.coverage))


def main() -> None:
    results = []
    for layout in (1, 2, 4, None):
        with sessions(layout) as session:
            results.append([session.run(CASES / name / "contract.toml", seed=7, **options) for name, options in RUNS])
    targets = Targets()
    for same in zip(*results, strict=True):
        first = same[0]
        figure = f"{first.name}: {first.verdict} at {first.first_witness_at:,} of {first.evaluations:,} evaluations"
        discarded = ", ".join(f"{result.discarded:,}" for result in same)
        targets.check(len(set(map(findings, same))) == 1, f"{figure}; discarded {discarded}", "the same on all four")
    targets.exit()


if __name__ == "__main__":
    main()
