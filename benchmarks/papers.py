"""Many papers on several nodes, the overhead of one run, and memory while a run writes 2 GB.

Give the parts to measure: `schedule`, `overhead`, `memory`. The second needs the extra `benchmarks`.
"""

import json
import random
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median

import psutil

from benchmarks.common import Targets
from reproof.cluster.ledger import JobStatus
from reproof.cluster.reproductions.dossiers import freeze
from reproof.cluster.reproductions.local import dispatch, local_shelf
from reproof.cluster.sessions import Session
from reproof.cluster.startup import variables
from reproof.papers.loading import load_plan
from tests.clusters import nodes
from tests.planning import claim, experiment, write_plan
from tests.schedules import fullest_gpu, seen, sleeping_paper

PAPERS, CLAIMS, NODES, GPUS = 200, 5, 3, 4
LOSS_SECONDS = 40
# The GPUs that a paper's runs ask for, and how many papers in 100 do.
SHARES = {0.5: 20, 1: 70, 2: 8, 4: 2}


@contextmanager
def fresh_home() -> Iterator[Path]:
    """So that no run is cached."""
    with tempfile.TemporaryDirectory() as folder, variables({"REPROOF_HOME": f"{folder}/home"}):
        yield Path(folder)


def run(session: Session, plans: Sequence[Path]) -> tuple[list[JobStatus], float, float]:
    """The jobs, and the times at which they were submitted and at which the last result was in the store."""
    papers = [freeze(load_plan(plan), (), local_shelf()) for plan in plans]
    began = time.time()
    return dispatch(session, papers), began, time.time()


def schedule(targets: Targets) -> None:
    chance = random.Random(0)
    shares = [gpus for gpus, count in SHARES.items() for _ in range(count * PAPERS // 100)]
    chance.shuffle(shares)
    sizes = [(gpus, round(chance.uniform(1, 3), 2), chance.choice([1, 2, 3])) for gpus in shares]
    with fresh_home() as folder, nodes(num_cpus=0) as cluster:
        added = [cluster.add(f"node-{number}", num_cpus=2 * GPUS, num_gpus=GPUS) for number in range(NODES)]
        plans = [sleeping_paper(folder / f"p{n}", folder / "log", *size, CLAIMS) for n, size in enumerate(sizes)]
        with Session(address=cluster.address) as session:
            warming = sleeping_paper(folder / "warm", folder / "warm-log", 0.5, 10, 2 * GPUS * NODES)
            run(session, [warming])
            lost_at: list[float] = []

            def lose_a_node() -> None:
                while not (runs := seen(folder / "log")) or time.time() < runs[0].start + LOSS_SECONDS:
                    time.sleep(1)
                lost_at.append(time.time())
                cluster.kill(added[-1])

            threading.Thread(target=lose_a_node, daemon=True).start()
            jobs, began, ended = run(session, plans)
        runs = seen(folder / "log")

    # No schedule can do better than to keep every GPU that is alive busy with work that counts.
    work, before = sum(gpus * seconds * seeds for gpus, seconds, seeds in sizes), lost_at[0] - began
    ideal = before + (work - before * NODES * GPUS) / ((NODES - 1) * GPUS)
    figure = f"{PAPERS} papers in {len(jobs):,} jobs take {ended - began:.1f} s, against an ideal {ideal:.1f} s"
    targets.check(ended - began <= 1.15 * ideal, f"{figure}: {(ended - began) / ideal:.3f} times", "1.15 times")
    fullest = fullest_gpu(runs, lost_at[0])
    targets.check(fullest <= 1, f"the fullest GPU that {len(runs)} runs saw was {fullest:.0%} in use", "100%")
    reproduced, again = sum(job.verdict == "reproduced" for job in jobs), sum(job.failures > 0 for job in jobs)
    figure = f"{reproduced:,} claims are reproduced, after a node was lost with {again} runs"
    targets.check(reproduced == PAPERS * CLAIMS and again > 0, figure, f"{PAPERS * CLAIMS:,}")


def overhead(targets: Targets) -> None:
    from benchmarks.trials import TRIALS, TURNS, tune_seconds

    def milliseconds(session: Session, folder: Path, runs: int, *words: str) -> float:
        """Of one run. The folder's name is in the paper's source, so none is cached."""
        experiments = [experiment(command=["echo", "value: 0.5", *words], outputs=[], seeds=list(range(runs)))]
        claims = [claim(extract={"stdout": r"value: (\S+)"})]
        jobs, began, ended = run(session, [write_plan(folder, folder.name, experiments=experiments, claims=claims)])
        assert sum(job.verdict == "succeeded" for job in jobs) == runs and jobs[-2].verdict == "reproduced"
        return 1000 * (ended - began) / runs

    with fresh_home() as folder, Session() as session:
        milliseconds(session, folder / "warm", 8)
        turns = [
            (
                milliseconds(session, folder / f"alike-{turn}", TRIALS),
                1000 * tune_seconds() / TRIALS,
                milliseconds(session, folder / f"apart-{turn}", TRIALS, str(turn), "{seed}"),
            )
            for turn in range(TURNS)
        ]
    alike, theirs, apart = map(median, zip(*turns, strict=True))
    figure = f"a run takes {alike:.1f} ms, and an empty Ray Tune trial {theirs:.1f} ms: {alike / theirs:.0%}"
    targets.check(alike <= theirs / 2, figure, "50%")
    print(f"With a log of its own to store and sync, a run takes {apart:.1f} ms: {apart / theirs:.0%}")


WRITER = """
    import os, sys
    with open("big", "wb") as file:
        for _ in range(int(sys.argv[1]) // 4):
            file.write(block := os.urandom(1_000_000))
            file.write(block * 2)
            sys.stderr.buffer.write(block)
    open("out.json", "w").write('{"value": 0.5}')
"""


def memory(targets: Targets) -> None:
    def peak(session: Session, folder: Path, megabytes: int) -> float:
        experiments = [experiment(arguments=[str(megabytes)], outputs=["out.json", "big"])]
        sizes, done = [], threading.Event()

        def sample() -> None:
            while not done.wait(0.1):
                with suppress(psutil.Error):
                    processes = psutil.Process(), *psutil.Process().children(recursive=True)
                    sizes.append(sum(process.memory_full_info().pss for process in processes))

        threading.Thread(target=sample, daemon=True).start()
        jobs = run(session, [write_plan(folder, WRITER, experiments=experiments)])[0]
        done.set()
        record = json.loads(jobs[2].result or "")["value"]["record"]
        assert record["outputs"]["big"]["size"] + record["stderr"]["size"] == megabytes * 10**6
        return max(sizes) / 2**20

    with fresh_home() as folder, Session() as session:
        _, small, large = (peak(session, folder / f"p{size}", size) for size in (4, 200, 2000))
    figure = (
        f"all processes peak at {large:.0f} MiB for 2 GB, and {small:.0f} MiB for 0.2 GB: {large / small:.2f} times"
    )
    targets.check(large <= 1.1 * small, figure, "1.10 times")


if __name__ == "__main__":
    parts, targets = {"schedule": schedule, "overhead": overhead, "memory": memory}, Targets()
    for name in sys.argv[1:] or parts:
        parts[name](targets)
    targets.exit()
