"""One search, stage by stage, on a crew of workers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from reproof.core.errors import StageError
from reproof.search.coordinator import Coordinator
from reproof.search.replays import evidence
from reproof.search.reporting import Facts, report, report_failure
from reproof.search.reports import SearchResult
from reproof.search.searches import Search
from reproof.search.tallies import Observation, Tally
from reproof.search.verdicts import conclude

if TYPE_CHECKING:
    from reproof.cluster.crews import Crew


@dataclass(frozen=True)
class Progress:
    name: str
    stage: str
    evaluations: int = 0
    budget: int = 0


class Attempt:
    """It knows how far it has come, so that a failure at any stage can say so."""

    def __init__(self, search: Search, progress: Callable[[Progress], None]) -> None:
        self._search, self._progress = search, progress
        self._tally, self._seconds = Tally(), 0.0
        self._facts: Facts | None = None
        self.stage = "build"

    def announce(self, stage: str) -> None:
        self.stage, contract = stage, self._search.contract
        self._progress(Progress(contract.name, stage, self._tally.evaluations, contract.budget.evaluations))

    def failure(self, error: StageError) -> SearchResult:
        return report_failure(self._search, error, self._tally, self._seconds, self._facts)

    def run(self, crew: "Crew", workers: int) -> tuple[SearchResult, list[tuple[str, Observation]]]:
        from reproof.cluster.driver import Driver

        search, budget = self._search, self._search.contract.budget
        self._facts, errors = crew.ready[0].facts, crew.ready[0].load_errors
        if len(errors) == 2:
            cause = errors["old"] if errors["old"] == errors["new"] else f"old: {errors['old']}; new: {errors['new']}"
            raise StageError("load", f"the target loads on neither side: {cause}")
        coordinator = Coordinator(budget.evaluations, search.spec.options.exhaust, stop_at_break=bool(errors))
        driver, self._tally = Driver(coordinator, crew, workers), coordinator.tally

        def on_progress() -> None:
            self._seconds = driver.seconds
            self.announce("search")

        on_progress()
        driver.run(budget.seconds, on_progress)
        conclusion = crew.on_one(lambda pair: conclude(search, pair, self._tally, self.announce))
        return report(search, coordinator.result(), conclusion, self._seconds, self._facts), evidence(
            self._tally, conclusion
        )
