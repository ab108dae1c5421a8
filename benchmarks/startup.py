"""The whole `reproof run` of the demo, with images cached, against a bare `ray.init` and `ray.shutdown`."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.common import Targets
from reproof.cluster.startup import private_folder

DEMO = Path(__file__).parents[1] / "examples" / "fever" / "contract.toml"
BARE = "import ray; ray.init(include_dashboard=False); ray.shutdown()"


def seconds(arguments: list[str], status: int, variables: dict[str, str]) -> float:
    began = time.perf_counter()
    finished = subprocess.run([sys.executable, *arguments], capture_output=True, env=os.environ | variables)
    assert finished.returncode == status, finished.stderr.decode()
    return time.perf_counter() - began


def main() -> None:
    with private_folder() as (folder, _):
        quiet = {"HOME": str(folder), "RAY_TMPDIR": str(folder)}
        pairs = [
            (seconds(["-m", "reproof", "run", str(DEMO)], 1, {}), seconds(["-c", BARE], 0, quiet)) for _ in range(6)
        ]
    run, bare = map(statistics.median, zip(*pairs[1:], strict=True))  # The first fills the caches.
    targets = Targets()
    targets.check(run - bare <= 3, f"run {run:.2f} s, bare Ray {bare:.2f} s: {run - bare:+.2f} s", "+3 s")
    targets.exit()


if __name__ == "__main__":
    main()
