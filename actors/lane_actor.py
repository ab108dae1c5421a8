"""The Ray actor that plays lanes: it generates and judges beside a worker's environments, and reserves no CPU."""

import time
from typing import Any

import ray

from reproof.actors.environment_actor import get
from reproof.core import records
from reproof.core.arrays import Ints
from reproof.core.results import Results
from reproof.search.coordinator import Assignment, Report
from reproof.search.lanes import Lane
from reproof.search.searches import Search, SearchSpec

LANES_PER_WORKER = 3
# A lane reports about this often. Each report costs a millisecond or so.
STRETCH_SECONDS = 0.25


@ray.remote(num_cpus=0, max_concurrency=LANES_PER_WORKER)  # type: ignore[call-overload]
class LaneActor:
    """It keeps no lane's state, so any worker can play any lane's next round."""

    def prepare(self, job: str, spec: SearchSpec, own: tuple[Any, Any]) -> None:
        search = Search(spec)
        self._searches, self._own = {job: search}, own
        _ = search.strategies

    def alive(self) -> None:
        pass

    def play(
        self, job: str, assignment: Assignment, helpers: list[tuple[Any, Any]], seconds: float, trace: dict[str, str]
    ) -> bytes:
        """Play rounds for a short while. Each batch is shared out between this worker and the `helpers`."""
        search, pairs = self._searches[job], [self._own, *helpers]
        began, deadline = time.monotonic(), time.time() + seconds

        def evaluate(*inputs: Ints) -> tuple[Results, Results]:
            calls = [
                pair[side].evaluate_until.remote((job, search.domain.batch(piece), deadline, trace))
                for side, rows in enumerate(inputs)
                for at, pair in enumerate(pairs)
                for piece in [rows[len(rows) * at // len(pairs) : len(rows) * (at + 1) // len(pairs)]]
            ]
            answers = get(calls)
            return Results.join(answers[: len(pairs)]), Results.join(answers[len(pairs) :])

        lane, tallies = Lane(search, assignment.lane, assignment.saved), []
        for number, allowance in enumerate(assignment.allowances, assignment.first_round):
            tallies.append(tally := lane.play(number, allowance, evaluate))
            may_end = not search.spec.options.exhaust and (tally.witnesses or tally.enumerated)
            if may_end or tally.evaluations < allowance or time.monotonic() - began > STRETCH_SECONDS:
                break
        return records.dump(Report(assignment.lane, assignment.first_round, tuple(tallies), lane.save()))
