"""Which shapes of job a dispatcher has no room for.

Jobs are claimed only as they can soon run, so that the ledger's priorities and shares decide the order. Each shape is
judged apart, so that a job which waits for a GPU holds up none that needs something else.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

WORKER, RUN, BUILD, DESK = "worker", "run", "build", "desk"
"""The groups: jobs that take a pair of environment actors, commands that Ray places, and the dispatcher's own work."""
REVIEW = "review"
"""Its builds and its suite run beside the dispatcher, and only its searches take workers."""

# A job that has been building this long no longer holds up the others, unless this many are.
SLOW_BUILD_SECONDS, SLOW_BUILDS = 1.0, 4
# These numbers are arbitrary. With a run already asking, Ray hands over a place the moment that it is free. The share
# lets a large cluster fill at a growing pace.
_AT_ONCE = {BUILD: 4, DESK: 4, REVIEW: 2}
_RUNS_AHEAD, _SHARE_AHEAD, _MOST_AHEAD = 2, 1 / 8, 256
_BUILDING, _UNPLACED = ("claimed", "build"), ("claimed", "place")


@dataclass(frozen=True)
class Claimed:
    shape: str
    stage: str
    seconds: float

    @property
    def group(self) -> str:
        return self.shape.partition("/")[0]


def without_room(claimed: Sequence[Claimed], most_workers: int | None, crowded: bool) -> set[str]:
    """Shapes and whole groups. `crowded` is whether some job is waiting for a worker."""
    counts = Counter(job.group for job in claimed)
    return {
        *(group for group, most in _AT_ONCE.items() if counts[group] >= most),
        *_runs([job for job in claimed if job.group == RUN]),
        *_workers([job for job in claimed if job.group == WORKER], most_workers, crowded),
    }


def _runs(runs: Sequence[Claimed]) -> Iterator[str]:
    ahead = Counter(run.shape for run in runs if run.stage in _UNPLACED)
    placed = Counter(run.shape for run in runs) - ahead
    yield from (shape for shape, count in ahead.items() if count >= _RUNS_AHEAD + int(placed[shape] * _SHARE_AHEAD))
    if ahead.total() >= _MOST_AHEAD:
        yield RUN


def _workers(jobs: Sequence[Claimed], most: int | None, crowded: bool) -> Iterable[str]:
    building = [job for job in jobs if job.stage in _BUILDING]
    slow = sum(job.seconds > SLOW_BUILD_SECONDS for job in building)
    waiting = {job.shape for job in jobs if crowded and job.stage == "start"}
    if slow >= SLOW_BUILDS or slow < len(building) or (most and len(jobs) - slow - len(waiting) >= most):
        return [WORKER]
    return waiting
