"""Run searches and replays on one Ray, which starts when it is first needed."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Self

from reproof.actors.images import Images
from reproof.cluster.attempts import Attempt, Progress
from reproof.cluster.bundles import read_bundle, write_bundle
from reproof.cluster.startup import embedded_ray, joined_ray
from reproof.core.documents import validate
from reproof.core.errors import InputError, StageError
from reproof.core.home import home, local_blobs
from reproof.core.locks import Lock
from reproof.core.protocols import SIDES
from reproof.search import replays
from reproof.search.contracts.loading import LoadedContract, load_contract
from reproof.search.contracts.model import Budget
from reproof.search.reporting import report_replay
from reproof.search.reports import ReplayResult, SearchResult
from reproof.search.searches import Options, Search, SearchSpec
from reproof.search.strategies import DEFAULT
from reproof.search.verdicts import Verdict

if TYPE_CHECKING:
    from reproof.cluster.crews import Crew
    from reproof.cluster.workers import Worker

MAX_WORKERS = 1024


class Cancelled(KeyboardInterrupt):
    """Ctrl-C during a search. `result` is `incomplete`, and says how far it came."""

    def __init__(self, result: SearchResult) -> None:
        self.result = result


class Session:
    """Several runs in one session share its Ray and its warm actors. Leaving the `with` block stops them.

    It uses the Ray at `address` or `REPROOF_RAY_ADDRESS`, else the one that this process has joined already, else a
    private one.
    """

    def __init__(
        self,
        workers: int | None = None,
        *,
        address: str | None = None,
        progress: Callable[[Progress], None] | None = None,
    ) -> None:
        if workers is not None and not 1 <= workers <= MAX_WORKERS:
            raise InputError(f"workers: should be from 1 to {MAX_WORKERS}, but is {workers}; change it")
        self._workers = workers
        self._address = address or os.environ.get("REPROOF_RAY_ADDRESS")
        self.progress = progress
        self._blobs = local_blobs()
        self._stack = ExitStack()
        self._embedded = False
        self._idle: list[Worker] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        with self._stack:
            while self._idle and not self._embedded:
                self._idle.pop().close()
            self._idle.clear()

    def load(self, contract: str | os.PathLike[str] | LoadedContract) -> LoadedContract:
        """Check a contract's file and freeze its source. Raises InputError."""
        return contract if isinstance(contract, LoadedContract) else load_contract(Path(contract), self._blobs)

    def build(self, contract: str | os.PathLike[str] | LoadedContract, *, refresh: bool = False) -> dict[str, Lock]:
        """Resolve and build both environments, so that a later run needs no network. Raises StageError."""
        loaded = self.load(contract)
        return _on_both_sides(lambda images, side: _built(images, _resolved(images, loaded, side, refresh)))

    def run(
        self,
        contract: str | os.PathLike[str] | LoadedContract,
        *,
        seed: int = 0,
        strategy: str = DEFAULT,
        evaluations: int | None = None,
        seconds: float | None = None,
        exhaust: bool = False,
    ) -> SearchResult:
        """Search for a witness. A wrong contract or option raises InputError; any other failure is `incomplete`."""
        options = validate(Options, {"seed": seed, "strategy": strategy, "exhaust": exhaust}, "options")
        loaded = self.load(contract)
        limits = {
            name: value for name, value in {"evaluations": evaluations, "seconds": seconds}.items() if value is not None
        }
        budget = validate(Budget, loaded.contract.budget.model_dump() | limits, "options")
        limited = loaded.contract.model_copy(update={"budget": budget})
        search = Search(SearchSpec.of(limited, loaded.source, options, self._blobs))
        attempt = Attempt(search, self._progress)
        try:
            attempt.announce("build")
            if self._is_local():
                locks = self.build(loaded)
            else:
                locks = _on_both_sides(lambda images, side: _resolved(images, loaded, side))
            attempt.announce("start")
            with self._crew(search, locks) as (crew, workers):
                result, observations = attempt.run(crew, workers)
            if result.verdict == Verdict.INCOMPLETE:
                return result
            attempt.announce("bundle")
            bundle = write_bundle(home() / "evidence", self._blobs, search, locks, result, observations)
            return result.model_copy(update={"bundle": str(bundle)})
        except StageError as error:
            return attempt.failure(error)
        except OSError as error:
            return attempt.failure(StageError(attempt.stage, str(error)))
        except KeyboardInterrupt:
            raise Cancelled(attempt.failure(StageError(attempt.stage, "cancelled"))) from None

    def replay(self, bundle: str | os.PathLike[str], *, digest: str | None = None) -> ReplayResult:
        """Check a bundle's digests, rebuild its environments and run its observations again.

        A bundle that was changed, or whose digest is not the one given, raises InputError.
        """
        read = read_bundle(Path(bundle), self._blobs, digest)
        search, name = read.search, read.result.name
        try:
            self._progress(Progress(name, "build"))
            if self._is_local():
                _on_both_sides(lambda images, side: _built(images, read.locks[side]))
            self._progress(Progress(name, "replay"))
            with self._crew(search, read.locks, 1) as (crew, _):
                replayed = crew.on_one(
                    lambda pair: replays.replay(search, pair, read.result.verdict, read.observations)
                )
                return report_replay(search, read.digest, read.result, read.observations, replayed, crew.ready[0].facts)
        except StageError as error:
            summary = f"The digests hold, but the {error.stage} stage could not finish: {error.cause}"
            return ReplayResult(
                name=name, digest=read.digest, verdict=read.result.verdict, recurred=None, summary=summary
            )

    def _progress(self, progress: Progress) -> None:
        if self.progress:
            self.progress(progress)

    def _is_local(self) -> bool:
        ray = sys.modules.get("ray")
        return self._embedded or not (self._address or (ray and ray.is_initialized()))

    @contextmanager
    def _crew(
        self, search: Search, locks: Mapping[str, Lock], workers: int | None = None
    ) -> Iterator[tuple["Crew", int]]:
        """A crew with a worker ready, and the size that it may grow to."""
        cores, workers = (
            len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1,
            workers or self._workers,
        )
        cpus = max(cores, 2 * (self._workers or 1))
        if self._is_local() and not self._embedded:
            self._stack.enter_context(embedded_ray(cpus))
            self._embedded = True
        import ray

        from reproof.cluster.crews import Crew
        from reproof.cluster.workers import Needs

        if self._address and not ray.is_initialized():
            self._stack.enter_context(joined_ray(self._address))
        resources = search.contract.resources
        # On one machine CPUs are shared out, not refused: --workers may exceed the cores.
        needs = Needs(
            min(resources.cpus, cpus // (2 * (workers or 1))) if self._embedded else resources.cpus, resources.gpus
        )
        crew = Crew(search, locks, self._blobs, needs, self._idle)
        try:
            if not (capacity := crew.capacity()):
                wanted = f"{2 * needs.cpus:g} CPUs and {2 * needs.gpus:g} GPUs"
                raise StageError("start", f"no node has the {wanted} that the two sides need; lower `resources`")
            crew.grow(min(workers or 1, capacity))
            crew.gather(30)
            yield crew, min(workers or capacity, capacity)
        except ray.exceptions.RayError as error:
            raise StageError("search", f"Ray failed: {error}") from None
        finally:
            crew.close()


def _resolved(images: Images, loaded: LoadedContract, side: str, refresh: bool = False) -> Lock:
    return images.resolve(loaded.contract.environment(side), loaded.folder, refresh=refresh)


def _built(images: Images, lock: Lock) -> Lock:
    images.build(lock)
    return lock


def _on_both_sides(work: Callable[[Images, str], Lock]) -> dict[str, Lock]:
    images = Images(home() / "images", local_blobs())
    with ThreadPoolExecutor(len(SIDES)) as threads:
        futures = {side: threads.submit(work, images, side) for side in SIDES}
        locks = {}
        try:
            for side, future in futures.items():
                locks[side] = future.result()
        except BaseException as error:
            images.cancel()
            if isinstance(error, StageError):
                raise StageError(error.stage, f"environments.{side}: {error.cause}") from None
            raise
    return locks
