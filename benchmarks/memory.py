"""The peak memory of all of a run's processes together, at 1 and at 10 million evaluations."""

import json
import subprocess
import sys
import time
from contextlib import suppress

import psutil

from benchmarks.common import FEVER, Targets


def peak(evaluations: int) -> int:
    """Proportional set size, which counts shared pages once."""
    options = ["--exhaust", "--json", "--seconds", "3600", "--evaluations", str(evaluations)]
    run = psutil.Popen([sys.executable, "-m", "reproof", "run", FEVER, *options], stdout=-1, stderr=subprocess.DEVNULL)
    most = 0
    while run.poll() is None:
        with suppress(psutil.Error):
            most = max(most, sum(process.memory_full_info().pss for process in [run, *run.children(recursive=True)]))
        time.sleep(0.2)
    assert json.loads(run.stdout.read())["evaluations"] == evaluations
    return most


def main() -> None:
    small, large, targets = peak(10**6), peak(10**7), Targets()
    figure = f"{small >> 20} MiB at 1 million, {large >> 20} MiB at 10 million: {large / small:.2f} times"
    targets.check(large <= 1.1 * small, figure, "1.10 times")
    targets.exit()


if __name__ == "__main__":
    main()
