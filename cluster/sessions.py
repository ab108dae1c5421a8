"""Local runs: each is a campaign in this machine's own ledger, and its own process dispatches it."""

import os
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn, Self, Unpack

from reproof.actors.tenants import Tenant, holder_problem
from reproof.cluster.bundles import local_path, read_bundle
from reproof.cluster.comparisons.local import compare
from reproof.cluster.contexts import Context, resolver
from reproof.cluster.dispatcher import Dispatcher
from reproof.cluster.handlers import replay_bundle
from reproof.cluster.jobs import MAX_WORKERS, ContractJob, SearchJob, to_ledger
from reproof.cluster.ledger import Campaign, Job, JobStatus, Ledger, LedgerError, PrivateQueue, Submission
from reproof.cluster.redis_server import embedded_redis, redis_program
from reproof.cluster.settlement import heartbeats, work
from reproof.cluster.sites import Site, cores, prepare
from reproof.cluster.stores import local_store
from reproof.cluster.tenures import Tenure
from reproof.core.digests import digest_bytes
from reproof.core.disks import check_disks
from reproof.core.documents import validate
from reproof.core.errors import InputError, StageError
from reproof.core.home import home, made_home
from reproof.core.keys import withhold_keys
from reproof.core.locks import Lock
from reproof.core.paths import PathLike
from reproof.core.progress import Progress
from reproof.search.comparisons.results import ComparisonResult
from reproof.search.contracts.loading import LoadedContract, load_all, load_contract
from reproof.search.contracts.model import Budget
from reproof.search.reporting import report_failure
from reproof.search.reports import ReplayResult, SearchResult
from reproof.search.searches import Options, Search, SearchSpec
from reproof.search.strategies import DEFAULT
from reproof.search.tallies import Tally
from reproof.search.trials.designs import DEFAULT_STRATEGIES, DEFAULT_TRIALS, Design
from reproof.workflows.investigation.questions import Asked
from reproof.workflows.reviews.options import Asked as AskedOfReview

if TYPE_CHECKING:
    from reproof.cluster.reproductions.reports import Reproduction
    from reproof.workflows.investigation.results import Investigation
    from reproof.workflows.repairs.results import Verification
    from reproof.workflows.reviews.results import Review

PROJECT = "local"
_PATCHED = "_repairs"
# A file lock tells whether a local command is alive, so its lease need not expire, not even while a laptop sleeps.
_LEASE_SECONDS = 30 * 86_400
_WATCH_SECONDS = 0.2
Loader = Callable[[str, ContractJob], tuple[LoadedContract, Path | None]]
ContractLike = PathLike | LoadedContract


class Cancelled(KeyboardInterrupt):
    """Ctrl-C during a search. `result` is `incomplete`, and says how far it came."""

    def __init__(self, result: SearchResult) -> None:
        self.result = result


def _no_contract(*_: object) -> NoReturn:
    raise AssertionError("this kind of job has no contract to load")


class Session:
    """Several runs in one session share its Ray, its Redis and its warm actors. Leaving the `with` block stops them.

    It uses the Ray that this process has joined already, else the one at `address` or `REPROOF_RAY_ADDRESS`, else a
    private one, which starts when it is first needed. Sessions that are open together share it. Each serves one thread
    at a time.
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
        withhold_keys()
        check_disks()
        self.progress = progress
        self._at_once = workers or 1
        self._site = Site(address or os.environ.get("REPROOF_RAY_ADDRESS"), self._at_once)
        self._workers = workers or (max(1, cores() // 2) if self._site.embedded else MAX_WORKERS)
        self._tenant = Tenant()
        self._stack = ExitStack()
        self._latest = Progress("", "start")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.__dict__.pop("_books", None)
        with self._stack:
            self._site.close()

    @cached_property
    def _books(self) -> tuple[Ledger, PrivateQueue]:
        url = self._stack.enter_context(embedded_redis(made_home()))
        ledger = self._stack.enter_context(Ledger(url, lease_seconds=_LEASE_SECONDS))
        ledger.create_project(PROJECT, exist_ok=True)
        return ledger, self._stack.enter_context(PrivateQueue(ledger, home() / "queues"))

    def load(self, contract: ContractLike) -> LoadedContract:
        """Check a contract's file and freeze its source. Raises InputError."""
        return contract if isinstance(contract, LoadedContract) else load_contract(Path(contract), self._tenant.blobs)

    def build(self, contract: ContractLike, *, refresh: bool = False) -> dict[str, Lock]:
        """Fetch all that a run of the contract needs, so that it then needs no network. Raises StageError."""
        locks = prepare(self._tenant, resolver(self.load(contract), refresh=refresh), lambda: None, build=True)
        try:
            redis_program(made_home())
        except LedgerError as error:
            raise StageError("build", str(error)) from None
        return locks

    def run(
        self,
        contract: ContractLike,
        *,
        seed: int = 0,
        strategy: str = DEFAULT,
        evaluations: int | None = None,
        seconds: float | None = None,
        exhaust: bool = False,
    ) -> SearchResult:
        """Search for a witness, or resume the same search if it was interrupted.

        A wrong contract or option raises InputError. Any other failure gives the verdict `incomplete`.
        """
        options = validate(Options, {"seed": seed, "strategy": strategy, "exhaust": exhaust}, "options")
        loaded = self.load(contract)
        limits = {"evaluations": evaluations, "seconds": seconds}
        given = {name: value for name, value in limits.items() if value is not None}
        budget = validate(Budget, loaded.contract.budget.model_dump() | given, "options")
        loaded = replace(loaded, contract=loaded.contract.model_copy(update={"budget": budget}))
        spec = SearchSpec.of(loaded.contract, loaded.source, options, self._tenant.blobs)

        def incomplete(stage: str, cause: str) -> SearchResult:
            tally = Tally(evaluations=self._latest.evaluations)
            return report_failure(Search(spec), StageError(stage, cause), tally, 0.0, None)

        self._latest = Progress(spec.contract.name, "start")
        try:
            result = self._dispatch(loaded, spec)
        except KeyboardInterrupt:
            raise Cancelled(incomplete(self._latest.stage, "cancelled; run it again to resume")) from None
        except (LedgerError, OSError, StageError) as error:
            result = str(error)
        stage = self._latest.stage
        return incomplete(stage, result.removeprefix(f"{stage}: ")) if isinstance(result, str) else result

    def _dispatch(self, loaded: LoadedContract, spec: SearchSpec) -> SearchResult | str:
        """The result, or the cause for which there is none."""
        # The spec's contract holds no credentials. The environments are read from `loaded`, which is never stored.
        job = to_ledger(SearchJob(contract=spec.contract, options=spec.options, workers=self._workers))
        key = digest_bytes((job.spec + spec.source.model_dump_json()).encode())
        context = self.context(lambda *_: (loaded, None))
        with self._campaign([job], key, {"contract": job.name}) as (ledger, queue, campaign):
            while not (status := ledger.job(PROJECT, campaign, 0)).state.ended:
                if not (lease := ledger.claim(queue)):
                    if status.note:
                        self._report(replace(self._latest, stage="wait"))
                    time.sleep(0.1)
                    continue
                tenure = Tenure(ledger, lease)
                with heartbeats(ledger, lambda: [tenure]):  # noqa: B023
                    outcome = work(ledger, tenure, context)
                if outcome:
                    assert isinstance(outcome.report, SearchResult)
                    bundle = outcome.evidence and str(local_store().path(PROJECT, outcome.evidence))
                    return outcome.report.model_copy(update={"bundle": bundle})
        return status.cause or "cancelled"

    def compare(
        self,
        contracts: ContractLike | Iterable[ContractLike],
        *,
        strategies: Sequence[str] = DEFAULT_STRATEGIES,
        trials: int = DEFAULT_TRIALS,
        evaluations: int | None = None,
        seed: int = 0,
        seconds: float | None = None,
        output: PathLike | None = None,
    ) -> ComparisonResult:
        """As `reproof.compare`. The same comparison is resumed if it was interrupted."""
        sizes = {"trials": trials, "evaluations": evaluations, "seed": seed, "seconds": seconds}
        design = validate(Design, {"strategies": strategies, **sizes}, "options")
        listed = [contracts] if isinstance(contracts, str | os.PathLike | LoadedContract) else contracts
        return compare(self, load_all(self.load, listed), design, self._workers, output)

    def reproduce(
        self,
        plans: PathLike | Iterable[PathLike],
        *,
        claims: Collection[str] = (),
        output: PathLike | None = None,
        elsewhere: PathLike | None = None,
    ) -> "list[Reproduction]":
        """As `reproof.reproduce`."""
        from reproof.cluster.reproductions.campaigns import chosen
        from reproof.cluster.reproductions.local import reproduce

        listed = [plans] if isinstance(plans, str | os.PathLike) else plans
        return reproduce(self, chosen(listed, claims, elsewhere), output)

    def investigate(
        self, bundle: PathLike, *, output: PathLike | None = None, **asked: Unpack[Asked]
    ) -> "Investigation":
        """As `reproof.investigate`. The same investigation is resumed if it was interrupted."""
        from reproof.cluster.investigations.local import investigate

        return investigate(self, bundle, output, asked)

    def verify(self, bundle: PathLike, patch: PathLike, *, seconds: float | None = None) -> "Verification":
        """As `reproof.verify`."""
        from reproof.cluster.investigations.local import verify

        return verify(self, bundle, patch, seconds)

    def review(
        self,
        repository: PathLike = ".",
        *,
        output: PathLike | None = None,
        **asked: Unpack[AskedOfReview],
    ) -> "Review":
        """As `reproof review`, whose options are the keywords. A wrong one raises InputError."""
        from reproof.cluster.reviews.local import review

        return review(self, repository, output, asked)

    @contextmanager
    def isolating(self, bundle: PathLike, *, unless_declined: bool = False) -> Iterator[None]:
        """Within the block, a patch to the bundle runs in a sandbox, or the container that REPROOF_HOLDER names.

        With `unless_declined`, the user can still name the plain process there.
        """
        usual = self._tenant
        held_by = "sandbox" if usual.held_by == "process" and not unless_declined else usual.held_by or "sandbox"
        if problem := holder_problem(held_by):
            fix = "\nOr set REPROOF_HOLDER=process, to run it with your own rights." * unless_declined
            raise StageError("start", f"code cannot be isolated on this machine: {problem}{fix}")
        # Building a patched source tree can run the patch, and only a project's builds are sandboxed.
        packages = read_bundle(local_path(bundle), usual.blobs).locks["new"].packages
        builds = held_by == "sandbox" and any(package.tree for package in packages)
        self._tenant = Tenant(_PATCHED if builds else None, held_by)
        try:
            yield
        finally:
            self._tenant = usual

    def context(self, load: Loader = _no_contract) -> Context:
        return Context(self._site, local_store(), lambda _: self._tenant, load, self._report, self._at_once)

    def dispatch(
        self,
        jobs: Sequence[Job],
        key: str,
        labels: Mapping[str, str],
        context: Context,
        most: int | None = None,
        watch: Callable[[Campaign], None] = lambda _: None,
    ) -> list[JobStatus]:
        """Run a graph of jobs to its end, as a server would. One with the same `key` that was interrupted is resumed.

        Up to `most` of them hold workers at once. `watch` is called in this thread, a few times a second.
        """
        with self._campaign(jobs, key, labels) as (ledger, queue, campaign):
            due = 0.0

            def ended(idle: bool) -> bool:
                nonlocal due
                if not idle and time.monotonic() < due:
                    return False
                due = time.monotonic() + _WATCH_SECONDS
                watch(now := ledger.campaign(PROJECT, campaign))
                return now.state.ended

            try:
                Dispatcher(ledger, context, queue, most).drain(ended)
            except KeyboardInterrupt as interrupt:
                interrupt.add_note("Run it again to resume.")
                raise
            return ledger.chosen_jobs(PROJECT, campaign, range(len(jobs)))

    @contextmanager
    def _campaign(self, jobs: Sequence[Job], key: str, labels: Mapping[str, str]) -> Iterator[tuple[Ledger, str, str]]:
        """The ledger, this session's queue, and the campaign on it."""
        ledger, queue = self._books
        submission = Submission([replace(j, max_attempts=3) for j in jobs], labels, queue=queue.name, resume_key=key)
        campaign = queue.take_over(PROJECT, key) or ledger.submit(PROJECT, submission).campaign.id
        try:
            yield ledger, queue.name, campaign
        except BaseException:
            # The campaign stays behind on this queue, to be resumed. Later runs need a queue that holds only theirs.
            queue.close()
            self._books = ledger, self._stack.enter_context(PrivateQueue(ledger, home() / "queues"))
            raise

    def replay(self, bundle: PathLike, *, digest: str | None = None) -> ReplayResult:
        """Check a bundle's digests, rebuild its environments and run its observations again.

        A bundle that was changed, or whose digest is not the one given, raises InputError.
        """
        read = read_bundle(local_path(bundle), self._tenant.blobs, digest)

        def announce(stage: str) -> None:
            self._report(Progress(read.result.name, stage))

        result, _ = replay_bundle(read, self._tenant, self._site, lambda: None, announce)
        check_disks()
        return result

    def _report(self, progress: Progress) -> None:
        self._latest = progress
        if self.progress:
            self.progress(progress)
