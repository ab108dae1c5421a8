"""The shell around the pure coordinator: it has the clock, and sends assignments to workers."""

import math
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import ray

from reproof.actors.environment_actor import get
from reproof.actors.lane_actor import LANES_PER_WORKER, Turn
from reproof.cluster.clocks import Clock
from reproof.cluster.crews import Crew
from reproof.cluster.workers import THINKING_SECONDS, Worker
from reproof.core import records, telemetry
from reproof.core.errors import LimitError
from reproof.search.coordinator import Assignment, Coordinator, Report

# Most searches end before more workers could start, so those are asked for only after this long.
GROW_AFTER_SECONDS = 1.0
# About what each worker that shares in a batch costs the lane.
HELPER_SECONDS = 0.001
# Until a call has been timed it is taken to be slow: sharing out one quick batch costs little.
UNTIMED_CALL_SECONDS = 1.0


def spread(evaluations: int, call_seconds: float, workers: int, lanes: int) -> int:
    """Between how many of the workers a batch is shared out, while so many lanes play. It changes no finding."""
    if lanes >= 2 * workers:
        return 1
    # Beyond this many, another worker costs the lane more time than it saves.
    quickest = int(math.sqrt(evaluations / 2 * call_seconds / HELPER_SECONDS))
    # One side may have more than half of the batch, so workers that would otherwise idle are taken too.
    usable = min(evaluations, max(evaluations // 2, workers // lanes))
    return max(1, min(quickest, usable, workers, -(-LANES_PER_WORKER * workers // lanes)))


@dataclass(frozen=True)
class _Flight:
    assignment: Assignment
    workers: list[Worker]
    """The lane plays on the first."""


class Driver:
    """It looks over the workers once for all the reports that have come, so the busier it is, the less each costs."""

    def __init__(self, coordinator: Coordinator, crew: Crew, workers: int, clock: Clock) -> None:
        self._coordinator, self._crew, self._workers, self._clock = coordinator, crew, workers, clock
        self._flights: dict[Any, _Flight] = {}
        self._load: Counter[Worker] = Counter()
        self._hosted: Counter[Worker] = Counter()
        self._call_seconds = UNTIMED_CALL_SECONDS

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
            elif not self._flights or (clock.searching > seconds + THINKING_SECONDS and self._give_up(seconds)):
                coordinator.run_out_of_time()
            elapsed, workers = self._collect() - began, len(crew.ready)
            clock.searching += elapsed
            clock.held += elapsed * workers
        if self._flights:
            calls = [call for worker in crew.ready for call in worker.interrupt()]
            ray.wait(calls, num_returns=len(calls))
        due = time.monotonic() + THINKING_SECONDS
        while self._flights and not (time.monotonic() > due and self._give_up(math.inf)):
            crew.check()
            self._collect()

    def _give_up(self, seconds: float) -> bool:
        """End the lanes that are still out if they wait for their strategy alone, and say whether they did."""
        workers = {worker for flight in self._flights.values() for worker in flight.workers}
        if (idle := min(worker.idle_seconds() for worker in workers)) < THINKING_SECONDS:
            return False
        for worker in workers & {*self._crew.ready}:
            self._crew.give_up(worker)
        self._flights.clear()
        tally = self._coordinator.tally
        # Otherwise it was only slow, and most of the time went into the search.
        if idle > THINKING_SECONDS + seconds / 2 and not (tally.witnesses or tally.breaks):
            raise LimitError("strategy", f"it proposed no input in the last {idle:.0f} s; repair it, or choose another")
        return True

    def _dispatch(self, seconds: float, limit: int) -> None:
        # The workers that have room, by how many lanes they serve.
        free: list[list[Worker]] = [[] for _ in range(LANES_PER_WORKER + 1)]
        for worker in reversed(self._crew.ready):
            free[self._load[worker]].append(worker)
        while any(free[:-1]) and (assignment := self._coordinator.assign(limit)):
            count = spread(assignment.allowances[0], self._call_seconds, len(self._crew.ready), self._coordinator.width)
            workers: list[Worker] = []
            for level in free[:-1]:
                workers += [level.pop() for _ in range(min(len(level), count - len(workers)))]
            self._load.update(workers)
            for worker in workers:
                free[self._load[worker]].append(worker)
            host = min(workers, key=self._hosted.__getitem__)
            helpers = [worker for worker in workers if worker is not host]
            self._hosted[host] += 1
            sides = [worker.sides for worker in helpers]
            turn = Turn(host.job, assignment, sides, self._call_seconds, seconds, telemetry.carrier())
            self._flights[host.lanes.play.remote(turn)] = _Flight(assignment, [host, *helpers])

    def _collect(self) -> float:
        """Take in the reports, if one comes soon. It returns the time, as it was before looking into any loss."""
        ended, others = ray.wait(list(self._flights), timeout=0.2) if self._flights else ([], [])
        if ended and len(others) >= LANES_PER_WORKER:
            ended += ray.wait(others, num_returns=len(others), timeout=0)[0]
        for call in ended:
            flight = self._flights.pop(call)
            self._load.subtract(flight.workers)
            self._hosted[flight.workers[0]] -= 1
            try:
                report, self._call_seconds = get(call)
            except ray.exceptions.RayActorError as error:
                now = time.monotonic()
                self._coordinator.abandon(flight.assignment)
                for worker in flight.workers:
                    if not worker.alive():
                        self._crew.dismiss(worker, str(error))
                return now
            self._coordinator.tell(records.load(report, Report))
        return time.monotonic()
