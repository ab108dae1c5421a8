"""Deal a block's trials out to a crew in chunks, and keep what comes back."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import ray
from pydantic import BaseModel

from reproof.actors.environment_actor import get
from reproof.cluster.crews import Crew
from reproof.cluster.jobs import TrialsJob, worker_time
from reproof.cluster.ledger import Cost
from reproof.cluster.tenures import Exhausted, Interruption, Tenure
from reproof.cluster.workers import THINKING_SECONDS, Worker
from reproof.core.digests import digest_json
from reproof.core.errors import LimitError, StageError
from reproof.search.comparisons.trials import Trial
from reproof.search.trials.chunks import Chunk, Finished

CHECKPOINT_SECONDS = 2.0
# Under a cap, a job draws this much time ahead for each worker.
DRAW_SECONDS = 10.0
_WAIT_SECONDS = 0.2


class _State(BaseModel):
    format: int = 1
    environments: str
    """A digest of the images and the hardware. On any other, the trials start again."""
    trials: dict[int, Trial] = {}
    apart: bool = False
    evaluations: int = 0
    """Of `trials`, and of every confirmation."""
    seconds: float = 0.0
    """Summed over the workers. An idle one is not charged."""


@dataclass
class _Flight:
    worker: Worker
    chunk: Chunk
    played: int = 0
    heard: float = field(default_factory=time.monotonic)
    """When its strategy was last known to answer."""


class Dealer:
    """Timing decides which trials share a chunk, and that changes no trial's result."""

    def __init__(self, job: TrialsJob, tenure: Tenure, crew: Crew, announce: Callable[[int], None]) -> None:
        """`announce` hears how many trials have been played."""
        self._job, self._tenure, self._crew, self._announce = job, tenure, crew, announce
        environments = digest_json([side.model_dump() for side in crew.ready[0].facts.values()])
        saved = _State.model_validate_json(tenure.lease.checkpoint) if tenure.lease.checkpoint else None
        self._state = saved if saved and saved.environments == environments else _State(environments=environments)
        self._flights: dict[Any, _Flight] = {}
        self._used: set[Worker] = set()
        self._saved_at, self._unsaved = time.monotonic(), False

    def run(self) -> list[Trial]:
        state, crew, size = self._state, self._crew, self._job.block.size
        try:
            crew.grow(min(self._job.workers, size - len(state.trials)))
            crew.gather(_WAIT_SECONDS)  # So long that Ray has placed those that it has room for.
            while len(state.trials) < size:
                crew.grow(min(self._job.workers, size - len(state.trials)))
                crew.gather()
                self._announce(len(state.trials) + sum(flight.played for flight in self._flights.values()))
                self._deal()
                self._collect()
                self._notice_hangs()
                if self._unsaved and time.monotonic() > self._saved_at + CHECKPOINT_SECONDS:
                    self._save()
        except (Interruption, KeyboardInterrupt, StageError):
            self._save()
            raise
        finally:
            self._tenure.usage = self._cost()
            # A strategy may think for minutes, and nothing but the end of its process stops that.
            for flight in self._flights.values():
                crew.give_up(flight.worker)
        return [state.trials[position] for position in range(size)]

    def _cost(self, trials: int = 0, seconds: float = 0) -> Cost:
        """What has been spent, with the most that so many more trials and seconds can add."""
        evaluations = self._state.evaluations + trials * self._job.trial_cost().evaluations
        return Cost(evaluations) + worker_time(self._job.contract.resources, self._state.seconds + seconds)

    def _deal(self) -> None:
        state, tenure, flights = self._state, self._tenure, self._flights
        ahead = DRAW_SECONDS * len(self._crew.ready)
        tenure.afford(self._cost(0, _WAIT_SECONDS), self._cost(0, ahead))
        busy = {flight.worker for flight in flights.values()}
        if not (free := [worker for worker in self._crew.ready if worker not in busy]):
            return
        out = {position for flight in flights.values() for position in flight.chunk.positions}
        pending = [at for at in range(self._job.block.size) if at not in state.trials and at not in out]
        share = -(-(self._job.block.size - len(state.trials)) // self._crew.expected) if pending else 0
        dealt = len(out)
        for worker in free:
            if not (count := min(share, len(pending))):
                return
            try:
                tenure.afford(self._cost(dealt + 1), self._cost(dealt + count, ahead))
            except Exhausted:
                if flights:
                    return  # They will give back most of what they hold.
                raise
            if not tenure.held.covers(tenure.lease.job.worst):
                room = (tenure.held.evaluations - state.evaluations) // self._job.trial_cost().evaluations
                count = max(1, min(count, room - dealt))
            chunk = Chunk(self._job.block, tuple(pending[:count]), worker not in self._used, state.apart)
            flights[worker.lanes.perform.remote(worker.job, chunk)] = _Flight(worker, chunk)
            self._used.add(worker)
            pending, dealt = pending[count:], dealt + count

    def _collect(self) -> None:
        began = time.monotonic()
        ready: list[Any] = ray.wait(list(self._flights), timeout=_WAIT_SECONDS)[0]
        if ready:
            ready = ray.wait(list(self._flights), num_returns=len(self._flights), timeout=0)[0] or ready
        self._state.seconds += (time.monotonic() - began) * len(self._flights)
        for stream in ready:
            flight = self._flights[stream]
            try:
                message = get(next(stream))
            except (ray.exceptions.RayActorError, ray.exceptions.ObjectLostError) as error:
                del self._flights[stream]
                self._crew.dismiss(flight.worker, str(error))
                continue
            if isinstance(message, Finished):
                del self._flights[stream]
                self._keep(flight.chunk, message)
            else:
                flight.played = message

    def _notice_hangs(self) -> None:
        longest = self._job.block.seconds + THINKING_SECONDS
        for flight in self._flights.values():
            if time.monotonic() > flight.heard + longest:
                if (idle := flight.worker.idle_seconds()) > longest:
                    cause = f"one proposed no input for {idle:.0f} s, which is longer than a trial"
                    raise LimitError("strategy", f"{cause}; try each with `reproof run`, and leave that one out")
                flight.heard = time.monotonic() - idle

    def _keep(self, chunk: Chunk, finished: Finished) -> None:
        state = self._state
        state.evaluations += finished.confirmation
        if finished.unstable and not state.apart:
            state.evaluations -= sum(trial.evaluations for trial in state.trials.values())
            state.apart = True
            state.trials.clear()
        if chunk.apart == state.apart:
            state.trials |= finished.trials
            state.evaluations += sum(trial.evaluations for trial in finished.trials.values())
        self._unsaved = True

    def _save(self) -> None:
        self._tenure.save(self._state.model_dump_json().encode(), self._cost())
        self._saved_at, self._unsaved = time.monotonic(), False
