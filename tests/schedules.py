"""Papers whose runs sleep on logical GPUs, and what those runs saw for themselves."""

import uuid
from collections import defaultdict
from dataclasses import dataclass
from itertools import accumulate

from tests.planning import claim, experiment, write_plan

# Each node has its own data folder, so the place of its Python tells a run which node it is on.
SLEEPER = """
    import os, sys, time
    log, share, seconds = sys.argv[1:]

    def note(event):
        words = os.getpid(), event, time.time(), share, os.environ["CUDA_VISIBLE_DEVICES"] or "-", sys.executable
        with open(log, "a") as file:
            file.write(" ".join(map(str, words)) + "\\n")

    note("start")
    time.sleep(float(seconds))
    with open("out.json", "w") as file:
        file.write('{"value": 0.5}')
    note("end")
"""
# The tests' data folder is kept, and pytest gives the same paths again. A run that is reused logs and costs nothing.
_MARK = uuid.uuid4().hex


def sleeping_paper(folder, log, gpus, seconds, seeds=1, claims=1, **resources):
    arguments = [str(log), str(gpus), str(seconds)]
    experiments = [experiment(arguments=arguments, seeds=list(range(seeds)), resources={"gpus": gpus, **resources})]
    claims = [claim(f"claim-{number}") for number in range(claims)]
    return write_plan(folder, SLEEPER, {"name": folder.name, "mark": _MARK}, experiments=experiments, claims=claims)


@dataclass
class Seen:
    node: str
    devices: list[str]
    asked: float
    start: float
    end: float | None = None


def seen(log):
    runs, open_runs = [], {}
    for pid, event, at, share, devices, node in map(str.split, log.read_text().splitlines() if log.exists() else ()):
        if event == "start":
            runs.append(Seen(node, [] if devices == "-" else devices.split(","), float(share), float(at)))
            open_runs[pid] = runs[-1]
        else:
            open_runs.pop(pid).end = float(at)
    return runs


def fullest_gpu(runs, lost_at=float("inf")):
    """The largest share of one GPU that was in use at any moment. A run that never ended counts until `lost_at`."""
    changes = defaultdict(list)
    for run in runs:
        assert len(run.devices) == -(-run.asked // 1), run
        for device in run.devices:
            share = min(run.asked, 1)
            changes[run.node, device] += [(run.start, share), (run.end or max(lost_at, run.start + 1e-6), -share)]
    return max(max(accumulate(share for _, share in sorted(each))) for each in changes.values())
