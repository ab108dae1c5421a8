"""Identical environments and a target that misbehaves on 1 call in 100 must never give `witness`."""

import argparse
from collections import Counter

import reproof
from benchmarks.common import Targets, contract

TARGETS = {
    "at random": """
        import random

        def f(x):
            return x + (random.random() < 0.01)
    """,
    "on every 100th call": """
        import itertools, random

        calls = itertools.count(random.randrange(100))

        def f(x):
            return x + (next(calls) % 100 == 0)
    """,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=200)
    seeds, targets = parser.parse_args().seeds, Targets()
    with reproof.Session() as session:
        for name, code in TARGETS.items():
            with contract(code, inputs={"x": {"type": "float", "min": 0, "max": 1}}) as path:
                verdicts = Counter(str(session.run(path, seed=seed).verdict) for seed in range(seeds))
            targets.check(not verdicts["witness"], f"misbehaving {name}: {dict(verdicts)}", "no witness")
    targets.exit()


if __name__ == "__main__":
    main()
