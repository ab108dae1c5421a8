"""How many of the cases the default search solves within a budget, and at what cost. Every trial is a whole run."""

import argparse
import json
import statistics

import reproof
from benchmarks.common import CASES, Targets

EXPECTED = {"witness": "witness", "none": "no_witness", "unstable": "unstable"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--evaluations", type=int, default=4000)
    options = parser.parse_args()
    found, costs, wrong_controls = [0] * options.seeds, [], 0
    with reproof.Session() as session:
        for case in sorted(path.parent for path in CASES.glob("*/contract.toml")):
            expected = EXPECTED[json.loads((case / "known.json").read_text())["expect"]]
            results = [
                session.run(case / "contract.toml", seed=seed, evaluations=options.evaluations)
                for seed in range(options.seeds)
            ]
            right = [result.verdict == expected for result in results]
            line = f"{case.name:<30}{expected:<12}{sum(right)} of {options.seeds}"
            if expected == "witness":
                found = [count + hit for count, hit in zip(found, right, strict=True)]
                own = [result.first_witness_at or float("inf") for result in results]
                costs += own
                line += f", median {statistics.median(own):,.0f} evaluations"
            else:
                wrong_controls += right.count(False)
            print(line, flush=True)
    cases, targets = len(costs) // options.seeds, Targets()
    print(f"{sum(found)} of {len(costs)} trials found a witness; median {statistics.median(costs):,.0f} evaluations")
    targets.check(min(found) >= 16, f"{min(found)} of {cases} cases with the worst seed", "16")
    targets.check(not wrong_controls, f"{wrong_controls} control trials with a wrong verdict", "0")
    targets.exit()


if __name__ == "__main__":
    main()
