"""1,000 one-batch trials against 1,000 empty Ray Tune trials with actor reuse, on the same Ray and cores.

It needs the extra `benchmarks`.
"""

import sys
import tempfile
import time
from contextlib import redirect_stdout
from statistics import median

from benchmarks.common import FEVER, Targets
from reproof.cluster.sessions import Session
from reproof.cluster.sites import cores
from reproof.cluster.startup import embedded_ray, variables
from reproof.search.schedules import FIRST_BATCH

TRIALS, WARM_UP, TURNS = 1000, 4, 3


def reproof_seconds(workers: int | None = None) -> float:
    """From the call to the written report: the ledger, the trials, their confirmation and the statistics."""
    with Session(workers) as session:

        def compare(trials: int) -> float:
            with tempfile.TemporaryDirectory() as folder:
                began = time.perf_counter()
                result = session.compare(
                    FEVER, strategies=["mixed"], trials=trials, evaluations=FIRST_BATCH, output=folder
                )
                assert (result.trials, result.exit_status) == (trials, 0)
                return time.perf_counter() - began

        compare(WARM_UP)
        return compare(TRIALS)


def tune_seconds() -> float:
    """Tune at its quickest: no output, no loggers, no checkpoints, and a trainable that reports once."""
    from ray import tune

    def empty(config: dict[str, float]) -> dict[str, float]:
        return {"score": 0.0}

    def fit(trials: int) -> float:
        with tempfile.TemporaryDirectory() as folder, variables({"TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1"}):
            began = time.perf_counter()
            results = tune.Tuner(
                empty,
                tune_config=tune.TuneConfig(num_samples=trials, reuse_actors=True),
                run_config=tune.RunConfig(storage_path=folder, verbose=0),
            ).fit()
            assert (len(results), results.num_errors) == (trials, 0)
            return time.perf_counter() - began

    fit(WARM_UP)
    return fit(TRIALS)


def main() -> None:
    with embedded_ray(cores()), redirect_stdout(sys.stderr):
        turns = [(reproof_seconds(), tune_seconds()) for _ in range(TURNS)]
    ours, theirs = map(median, zip(*turns, strict=True))
    crowded = median(reproof_seconds(cores()) for _ in range(TURNS))
    targets = Targets()
    figure = f"{TRIALS:,} one-batch trials take {ours:.1f} s, and Ray Tune's empty ones {theirs:.1f} s"
    targets.check(ours <= theirs / 4, f"{figure}: {ours / theirs:.0%}", "at most 25%")
    print(f"With a worker for each core they take {crowded:.1f} s: {crowded / theirs:.0%}")
    targets.exit()


if __name__ == "__main__":
    main()
