"""What a sandbox costs, against a plain process that holds the same image."""

import statistics
import time
from contextlib import closing

import numpy as np

from benchmarks.common import Targets, contract
from reproof.actors.environments import Environment
from reproof.actors.tenants import Tenant
from reproof.search.contracts.loading import load_contract
from reproof.search.searches import Options, Search, SearchSpec

BATCH = 20_000


def main() -> None:
    project = Tenant("benchmark")
    with contract("def f(x): return x * x", inputs={"x": {"type": "float", "min": 0, "max": 1}}, outcome={}) as path:
        loaded, images = load_contract(path, project.blobs), project.images()
        image = images.build(images.resolve(loaded.contract.environment("old"), loaded.folder))
    search = Search(SearchSpec.of(loaded.contract, loaded.source, Options(), project.blobs))
    batch = search.domain.batch(np.tile(search.domain.row({"x": 0.5}), (BATCH, 1)))

    def measure(tenant: Tenant) -> tuple[float, float]:
        began = time.perf_counter()
        with closing(Environment(tenant.holder(image), search.program("old"), project.blobs)) as environment:
            environment.restart(0)
            started = time.perf_counter()
            for _ in range(20):
                environment.evaluate(batch, 60)
            return started - began, 20 * BATCH / (time.perf_counter() - started)

    trials = [(*measure(Tenant()), *measure(project)) for _ in range(21)]
    plain_start, plain_rate, start, rate = map(statistics.median, zip(*trials, strict=True))
    targets = Targets()
    starts = f"start: {start * 1e3:.0f} ms, as a plain process {plain_start * 1e3:.0f} ms"
    targets.check(start - plain_start <= 0.02, starts, "+20 ms")
    targets.check(rate >= 0.95 * plain_rate, f"throughput: {rate / plain_rate:.0%} of {plain_rate:,.0f}/s", "95%")
    targets.exit()


if __name__ == "__main__":
    main()
