"""The shell around the pure coordinator: it has the clock, and sends assignments to workers."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import ray

from reproof.actors.environment_actor import get
from reproof.actors.lane_actor import LANES_PER_WORKER
from reproof.cluster.crews import Crew
from reproof.cluster.workers import Worker
from reproof.core import records
from reproof.search.coordinator import Assignment, Coordinator, Report

# Most searches end before more workers could start, so by default those are asked for only after this long.
GROW_AFTER_SECONDS = 1.0
# A batch is shared out between workers if each piece would take this long. It changes no finding.
PIECE_SECONDS = 0.03


@dataclass(frozen=True)
class _Flight:
    assignment: Assignment
    workers: list[Worker]
    began: float


class Driver:
    def __init__(self, coordinator: Coordinator, crew: Crew, workers: int) -> None:
        self._coordinator, self._crew, self._workers = coordinator, crew, workers
        self._flights: dict[Any, _Flight] = {}
        self._load: Counter[Worker] = Counter()
        self._evaluation_seconds = 0.0
        self.seconds = 0.0
        """Spent searching. Waiting for a lost worker's replacement does not count."""

    def run(self, limit: float, on_progress: Callable[[], None]) -> None:
        coordinator = self._coordinator
        while not coordinator.ended:
            if self.seconds > GROW_AFTER_SECONDS:
                self._crew.grow(self._workers)
            self._crew.gather()
            began = time.monotonic()
            if self.seconds < limit:
                self._dispatch(limit - self.seconds)
            elif not self._flights:
                coordinator.run_out_of_time()
            self._collect()
            self.seconds += time.monotonic() - began
            on_progress()
        if self._flights:
            calls = [call for worker in self._crew.ready for call in worker.interrupt()]
            ray.wait(calls, num_returns=len(calls))
        while self._flights:
            self._collect()

    def _dispatch(self, seconds: float) -> None:
        while True:
            free = sorted((w for w in self._crew.ready if self._load[w] < LANES_PER_WORKER), key=self._load.__getitem__)
            if not free or not (assignment := self._coordinator.assign()):
                return
            pieces = min(
                int(self._evaluation_seconds * assignment.allowances[0] / PIECE_SECONDS),
                assignment.allowances[0] // 2,
                -(-LANES_PER_WORKER * len(self._crew.ready) // self._coordinator.width),
            )
            workers = free[: max(1, pieces)]
            self._load.update(workers)
            call = workers[0].lanes.play.remote(assignment, [worker.sides for worker in workers[1:]], seconds)
            self._flights[call] = _Flight(assignment, workers, time.monotonic())

    def _collect(self) -> None:
        for call in ray.wait(list(self._flights), timeout=0.2)[0] if self._flights else ():
            flight = self._flights.pop(call)
            self._load.subtract(flight.workers)
            try:
                report = records.load(get(call), Report)
            except ray.exceptions.RayActorError as error:
                self._coordinator.abandon(flight.assignment)
                for worker in flight.workers:
                    if not worker.alive():
                        self._crew.replace(worker, error)
                continue
            if evaluations := sum(tally.evaluations for tally in report.tallies):
                self._evaluation_seconds = (time.monotonic() - flight.began) * len(flight.workers) / evaluations
            self._coordinator.tell(report)
