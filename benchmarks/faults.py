"""Kill the API, the dispatcher, Redis, actors and Ray nodes with SIGKILL while campaigns come in and run.

No acknowledged campaign may be lost, each must end once with the findings of an undisturbed run, and the ledger must
balance. The same campaigns are first run undisturbed, on the same servers.
"""

import argparse
import json
import random
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import httpx
import psutil

from benchmarks.common import Targets
from reproof.cluster.ledger import Allowance, Cost, Ledger
from reproof.cluster.redis_server import embedded_redis, redis_program
from reproof.core.home import home
from tests.clusters import nodes
from tests.redis_fixtures import kill_redis
from tests.servers import serving

SOURCE = """
import os, time
NEW = os.environ["SIDE"] == "new"

def edge(x):
    return x**3 + NEW * 1e-12 > 0.3

def same(x):
    return x / 3 + NEW * 1e-15

def slow(x):
    time.sleep(0.002)
    return NEW and x == 0.5
"""
FINDINGS = ("verdict", "evaluations", "first_witness_at", "witnesses", "coverage", "largest_harmless")


def request(seed: int) -> dict[str, Any]:
    """One in ten runs long enough to be resumed from a checkpoint."""
    target = "slow" if seed % 10 == 0 else ("edge", "same")[seed % 2]
    contract = {
        "name": target,
        "target": f"t.py:{target}",
        "environments": {side: {"python": "3.11", "variables": {"SIDE": side}} for side in ("old", "new")},
        "inputs": {"x": {"type": "float", "min": 0, "max": 1}},
        "outcome": {"atol": 1e-9},
        "budget": {"evaluations": 400 if target == "same" else 3000, "seconds": 600, "call_seconds": 120},
    }
    return {"contract": contract, "source": {"files": {"t.py": SOURCE}}, "seed": seed, "exhaust": target == "slow"}


class Deployment:
    """Each part in a process of its own, and started again after it is killed."""

    def __init__(self, stack: ExitStack, rng: random.Random) -> None:
        self._stack, self._rng = stack, rng
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self._redis = stack.enter_context(embedded_redis(folder, program=redis_program(home())))
        self.ledger = stack.enter_context(Ledger(self._redis))
        self._ray = stack.enter_context(nodes(num_cpus=0))
        self._nodes = [self._ray.add(), self._ray.add()]
        self._settings = {"redis_url": self._redis, "ray_address": self._ray.address, "store_url": folder / "store"}
        self.api, self._dispatcher = self._serve("api"), self._serve("dispatcher")

    def _serve(self, part: str, port: int = 0) -> Any:
        return self._stack.enter_context(serving(home(), only=part, port=port, lease_seconds=5, **self._settings))

    def kills(self) -> dict[str, Callable[[], None]]:
        return {
            "API": self._kill_api,
            "dispatcher": self._kill_dispatcher,
            "Redis": lambda: kill_redis(self._redis),
            "actor": self._kill_actor,
            "node": self._kill_node,
        }

    def _kill_api(self) -> None:
        self.api.stop(9)
        self.api = self._serve("api", httpx.URL(self.api.url).port)

    def _kill_dispatcher(self) -> None:
        self._dispatcher.stop(9)
        self._dispatcher = self._serve("dispatcher")

    def _kill_actor(self) -> None:
        for _ in range(600):
            with suppress(psutil.Error, IndexError):
                processes = psutil.Process().children(recursive=True)
                actors = [p for p in processes if p.name().startswith(("ray::Env", "ray::Lane")) and p.cmdline()]
                return self._rng.choice(actors).kill()
            time.sleep(0.1)
        raise RuntimeError("there was no actor to kill")

    def _kill_node(self) -> None:
        self._ray.kill(self._nodes.pop(self._rng.randrange(2)))
        self._nodes.append(self._ray.add())

    def submit(self, project: str, seed: int) -> str:
        """As a careful client does: again under the same key, until it is acknowledged."""
        for _ in range(600):
            with suppress(httpx.TransportError), self.api.client() as client:
                answer = client.post(
                    f"/v1/campaigns?project={project}", json=request(seed), headers={"Idempotency-Key": str(seed)}
                )
                if answer.status_code != 503:
                    return str(answer.raise_for_status().json()["id"])
            time.sleep(0.1)
        raise RuntimeError("the API did not come back")


def run(count: int, kills_each: int, seed: int) -> tuple[Counter[str], list[str]]:
    """The kills that were made, and all that went wrong."""
    rng, made = random.Random(seed), Counter[str]()
    with ExitStack() as stack:
        deployment = Deployment(stack, rng)
        ledger, kills = deployment.ledger, deployment.kills()
        for project in ("calm", "stormy"):
            ledger.create_project(project, grant=Allowance(evaluations=10**8))
        calm = [deployment.submit("calm", seed) for seed in range(count)]
        for campaign in calm:
            ledger.wait("calm", campaign, 600)

        # Campaigns come in waves, and each kill falls at a random moment of one, so it always meets work in progress.
        order, stormy = rng.sample(list(kills) * kills_each, len(kills) * kills_each), list[str]()
        with ThreadPoolExecutor(1) as client:
            for wave, name in enumerate(order):
                seeds = range(count * wave // len(order), count * (wave + 1) // len(order))
                acknowledged = client.map(lambda seed: deployment.submit("stormy", seed), seeds)
                time.sleep(rng.random() ** 2 * (0.1 if name == "API" else 0.4 * len(seeds)))
                kills[name]()
                made[name] += 1
                stormy += acknowledged
                ledger.wait("stormy", stormy[-len(seeds)], 600)
        for campaign in stormy:
            ledger.wait("stormy", campaign, 600)
        problems = [
            f"seed {seed}: {p}"
            for seed, pair in enumerate(zip(calm, stormy, strict=True))
            for p in _compare(ledger, *pair)
        ]
        made["attempts lost"] = sum(ledger.job("stormy", campaign, 0).failures for campaign in stormy)
        project = ledger.project("stormy")
        charged = sum((charge.amount for campaign in stormy for charge in ledger.charges("stormy", campaign)), Cost())
        if (project.spent, project.reserved) != (charged, Cost()):
            problems.append(f"spent {project.spent}, charged {charged}, still reserved {project.reserved}")
        if len(ledger.campaigns("stormy", limit=1000).items) != count:
            problems.append("a submission made two campaigns")
        return made, problems + ledger.audit()


def _compare(ledger: Ledger, calm: str, stormy: str) -> list[str]:
    before, after = ledger.job("calm", calm, 0), ledger.job("stormy", stormy, 0)
    if (before.state, after.state) != ("done", "done"):
        return [f"{before.state} undisturbed ({before.cause}), {after.state} disturbed ({after.cause})"]
    results = [json.loads(job.result or "") for job in (before, after)]
    problems = [f"{key} differs" for key in FINDINGS if results[0][key] != results[1][key]]
    if before.spent.evaluations != after.spent.evaluations:
        problems.append(f"charged {after.spent.evaluations} evaluations in place of {before.spent.evaluations}")
    ends = Counter(event.type for event in ledger.events("stormy", stormy).items if event.state == "done")
    return problems + ([] if ends == {"job": 1, "campaign": 1} else [f"ended {dict(ends)} times"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--campaigns", type=int, default=200)
    parser.add_argument("--kills", type=int, default=4, help="of each part")
    parser.add_argument("--seed", type=int, default=0)
    options, targets = parser.parse_args(), Targets()
    made, problems = run(options.campaigns, options.kills, options.seed)
    print("\n".join(problems))
    targets.check(not problems, f"{options.campaigns} campaigns, {dict(made)}: {len(problems)} problems", "none")
    targets.exit()


if __name__ == "__main__":
    main()
