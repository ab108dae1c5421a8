"""The shell around the pure coordinator: it has the clock, and sends assignments to workers."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import ray

from reproof.actors.environment_actor import get
from reproof.actors.lane_actor import LANES_PER_WORKER
from reproof.cluster.crews import Crew
from reproof.cluster.workers import Worker
from reproof.core import records, telemetry
from reproof.search.coordinator import Assignment, Coordinator, Report

if TYPE_CHECKING:
    from reproof.cluster.attempts import Clock

# Most searches end before more workers could start, so those are asked for only after this long.
GROW_AFTER_SECONDS = 1.0
# A batch is shared out between workers if each piece would take this long. It changes no finding.
PIECE_SECONDS = 0.03


@dataclass(frozen=True)
class _Flight:
    assignment: Assignment
    workers: list[Worker]
    began: float


class Driver:
    def __init__(self, coordinator: Coordinator, crew: Crew, workers: int, clock: "Clock") -> None:
        self._coordinator, self._crew, self._workers, self._clock = coordinator, crew, workers, clock
        self._flights: dict[Any, _Flight] = {}
        self._load: Counter[Worker] = Counter()
        self._evaluation_seconds = 0.0

    def run(self, seconds: float, allow: Callable[[], int]) -> None:
        """Search for so long. `allow` is called between reports, and gives the total that the search may reach."""
        coordinator, crew, clock = self._coordinator, self._crew, self._clock
        while not coordinator.ended:
            if clock.searching > GROW_AFTER_SECONDS:
                crew.grow(self._workers)
            # Waiting for a lost worker's replacement, or for the ledger, does not count as searching.
            crew.gather()
            limit, began = allow(), time.monotonic()
            if clock.searching < seconds:
                self._dispatch(seconds - clock.searching, limit)
            elif not self._flights:
                coordinator.run_out_of_time()
            elapsed, workers = self._collect() - began, len(crew.ready)
            clock.searching += elapsed
            clock.held += elapsed * workers
        if self._flights:
            calls = [call for worker in crew.ready for call in worker.interrupt()]
            ray.wait(calls, num_returns=len(calls))
        while self._flights:
            crew.check()
            self._collect()

    def _dispatch(self, seconds: float, limit: int) -> None:
        while True:
            free = sorted((w for w in self._crew.ready if self._load[w] < LANES_PER_WORKER), key=self._load.__getitem__)
            if not free or not (assignment := self._coordinator.assign(limit)):
                return
            pieces = min(
                int(self._evaluation_seconds * assignment.allowances[0] / PIECE_SECONDS),
                assignment.allowances[0] // 2,
                -(-LANES_PER_WORKER * len(self._crew.ready) // self._coordinator.width),
            )
            first, *others = workers = free[: max(1, pieces)]
            self._load.update(workers)
            call = first.lanes.play.remote(
                first.job, assignment, [w.sides for w in others], seconds, telemetry.carrier()
            )
            self._flights[call] = _Flight(assignment, workers, time.monotonic())

    def _collect(self) -> float:
        """Take in a report, if one comes soon. It returns the time, as it was before looking into any loss."""
        for call in ray.wait(list(self._flights), timeout=0.2)[0] if self._flights else ():
            flight = self._flights.pop(call)
            self._load.subtract(flight.workers)
            try:
                report = records.load(get(call), Report)
            except ray.exceptions.RayActorError as error:
                now = time.monotonic()
                self._coordinator.abandon(flight.assignment)
                for worker in flight.workers:
                    if not worker.alive():
                        self._crew.dismiss(worker, str(error))
                return now
            if evaluations := sum(tally.evaluations for tally in report.tallies):
                self._evaluation_seconds = (time.monotonic() - flight.began) * len(flight.workers) / evaluations
            self._coordinator.tell(report)
        return time.monotonic()
