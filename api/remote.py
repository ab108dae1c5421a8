"""Work on a server, with the results that a local session gives."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack

from reproof.api.client import Client, Options, new_key
from reproof.api.models import Campaign, CampaignRequest, CampaignState, Job, JobRequest, JobState
from reproof.api.packing import Package, package_all
from reproof.api.refusals import Refused, ServiceError
from reproof.api.wording import hindrance, progress_of
from reproof.cluster.bundles import archived, is_url, read_bundle
from reproof.cluster.comparisons import folders
from reproof.cluster.handlers import BuildResult
from reproof.cluster.ledger.limits import MAX_PAGE
from reproof.cluster.sessions import Cancelled
from reproof.core.blobs import Blobs
from reproof.core.digests import PATTERN
from reproof.core.documents import validate
from reproof.core.errors import InputError, StageError
from reproof.core.paths import PathLike
from reproof.core.progress import Progress
from reproof.core.scratch import scratch_folder
from reproof.search import searches
from reproof.search.comparisons.results import ComparisonResult
from reproof.search.reporting import report_failure
from reproof.search.reports import ReplayResult, SearchResult
from reproof.search.strategies.hints import harvest
from reproof.search.tallies import Tally
from reproof.search.trials.designs import DEFAULT_STRATEGIES, Design
from reproof.workflows.investigation.questions import Asked, ask
from reproof.workflows.repairs.diffs import read_patch
from reproof.workflows.reviews.options import Asked as AskedOfReview

if TYPE_CHECKING:
    from reproof.cluster.reproductions.reports import Reproduction
    from reproof.workflows.investigation.results import Investigation
    from reproof.workflows.repairs.results import Verification
    from reproof.workflows.reviews.results import Review

_PARTING_SECONDS = 3
"""The patience for cancelling, since whoever pressed Ctrl-C is waiting."""


class RemoteSession:
    """Each call is one campaign. Leaving the `with` block cancels one whose results have not all been taken."""

    def __init__(
        self, workers: int | None, progress: Callable[[Progress], None], notice: Callable[[str], None]
    ) -> None:
        self._client = Client(notice=notice)
        self._workers, self._progress, self._notice = workers, progress, notice
        self._latest = Progress("", "queued")
        self._sending: tuple[CampaignRequest, str] | None = None
        self._campaign, self._unfinished = "", False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.transport.patience = _PARTING_SECONDS
        with self._client:
            if self._sending:
                # The server may have taken it. The same key finds out which campaign it is.
                with suppress(ServiceError):
                    self._campaign, self._unfinished = self._client.send(*self._sending).id, True
            if self._unfinished:
                campaign = self._campaign
                try:
                    self._client.cancel(campaign)
                    self._notice(f"Campaign {campaign} is cancelled.")
                except ServiceError:
                    self._notice(f"Campaign {campaign} may still be running; see `reproof status {campaign}`.")

    def run_all(self, contracts: Iterable[PathLike], **options: Unpack[Options]) -> Iterator[SearchResult]:
        given = {name: options.get(name) for name in ("seed", "exhaust") if name in options}
        chosen, packages = validate(searches.Options, given, "options"), package_all(contracts)
        # The server checks the strategy, since it may have some that this machine lacks.
        chosen = chosen.model_copy(update={"strategy": options.get("strategy") or chosen.strategy})
        options["workers"] = self._workers
        jobs = self.jobs(self._request(packages, options))

        def incomplete(package: Package, error: StageError, evaluations: int) -> SearchResult:
            contract, source = package.loaded.contract, package.loaded.source
            spec = searches.SearchSpec(contract=contract, source=source, options=chosen, hints=harvest([]))
            return report_failure(searches.Search(spec), error, Tally(evaluations=evaluations), 0.0, None)

        for package in packages:
            try:
                job = next(jobs)
            except KeyboardInterrupt:
                error = StageError(self._stage(), "cancelled")
                raise Cancelled(incomplete(package, error, self._latest.evaluations)) from None
            if job.result is None:
                yield incomplete(package, self._failure(job), job.spent.evaluations)
            else:
                yield SearchResult.model_validate(job.result)

    def compare(
        self, contracts: Iterable[PathLike], *, output: PathLike | None = None, **design: Any
    ) -> ComparisonResult:
        """As in `run_all`, the names of the strategies are left for the server to check."""
        if isinstance(strategies := design.pop("strategies", DEFAULT_STRATEGIES), str):
            raise InputError(f"options: strategies: give a list, such as [{strategies!r}]")
        options = Options(kind="compare", workers=self._workers, strategies=list(strategies))
        checked, packages = validate(Design, design, "options"), package_all(contracts)
        options |= Options(
            trials=checked.trials, seed=checked.seed, evaluations=checked.evaluations, seconds=checked.seconds
        )
        if output is not None:
            folders.claim(output)
        for _ in self.jobs(self._request(packages, options)):
            pass
        return self._client.comparison(self._campaign, output)

    def reproduce(
        self,
        plans: Iterable[PathLike],
        *,
        claims: Collection[str] = (),
        output: PathLike | None = None,
        elsewhere: PathLike | None = None,
    ) -> "list[Reproduction]":
        from reproof.cluster.reproductions.campaigns import chosen
        from reproof.cluster.reproductions.reports import report_folders, unjudged
        from reproof.cluster.reproductions.steps import unfinished
        from reproof.papers.expansion import expand

        papers, wanted = self._client.papers, chosen(plans, claims, elsewhere)
        names = [each.loaded.plan.paper.id for each in wanted]
        places = list(report_folders(names, output))
        request = papers.prepare(wanted, labels={"paper": names[0]} if len(names) == 1 else {})
        syntheses = [job for job in self.jobs(request) if job.kind == "synthesis"]
        return [
            papers.write(papers.result(job.result["digest"]), place)
            if job.result
            else unjudged(
                expand(each.loaded.plan, each.claims), unfinished(job.name, job.state, self._failure(job).cause), place
            )
            for each, job, place in zip(wanted, syntheses, places, strict=True)
        ]

    def build_all(self, contracts: Iterable[PathLike], refresh: bool) -> Iterator[tuple[str, BuildResult | StageError]]:
        for job in self.jobs(self._request(package_all(contracts), {"kind": "build", "refresh": refresh})):
            yield job.name, BuildResult.model_validate(job.result) if job.result else self._failure(job)

    def build_plans(self, plans: Iterable[PathLike], refresh: bool) -> list[tuple[str, str | None]]:
        from reproof.cluster.reproductions.steps import shortcoming

        jobs = self.jobs(self._client.prepare(plans, kind="build", refresh=refresh))
        return [(job.name, shortcoming(job.name, job.state, job.cause, job.result)) for job in jobs]

    def replay(self, bundle: PathLike, *, digest: str | None = None) -> ReplayResult:
        request = JobRequest(kind="replay", bundle=known_bundle(self._client, bundle, digest))
        job = next(self.jobs(self._client.prepare(request)))
        if job.result is None:
            raise self._failure(job)
        return ReplayResult.model_validate(job.result)

    def investigate(
        self, bundle: PathLike, *, output: PathLike | None = None, **asked: Unpack[Asked]
    ) -> "Investigation":
        from reproof.cluster.investigations import folders

        questions, folder = ask(asked), folders.claim(output)
        request = JobRequest(kind="investigate", bundle=known_bundle(self._client, bundle), questions=questions)
        with self._evidence(request) as archive:
            return folders.investigation(archive, folder)

    def verify(self, bundle: PathLike, patch: PathLike, *, seconds: float | None = None) -> "Verification":
        from reproof.cluster.investigations import folders

        fields = {"kind": "verify", "patch": read_patch(Path(patch)), "seconds": seconds}
        request = validate(JobRequest, fields | {"bundle": known_bundle(self._client, bundle)}, "options")
        with self._evidence(request) as archive:
            return folders.verification(archive)

    def review(
        self, repository: PathLike = ".", *, output: PathLike | None = None, **asked: Unpack[AskedOfReview]
    ) -> "Review":
        from reproof.cluster.investigations.folders import failure
        from reproof.cluster.reviews import folders

        folder, request = folders.claim(output), self._client.reviews.prepare(repository, asked)
        if not isinstance(request, CampaignRequest):
            return folders.written(request, {}, folder)
        if not (job := next(self.jobs(request))).evidence:
            raise failure(self._failure(job))
        return self._client.reviews.result(self._campaign, folder)

    @contextmanager
    def _evidence(self, request: JobRequest) -> Iterator[Path]:
        from reproof.cluster.investigations.folders import failure

        if not (job := next(self.jobs(self._client.prepare(request)))).evidence:
            raise failure(self._failure(job))
        with scratch_folder() as scratch:
            yield self._client.download(job.evidence or "", scratch)

    def _request(self, packages: list[Package], options: Options) -> CampaignRequest:
        options["labels"] = {"contract": packages[0].loaded.contract.name} if len(packages) == 1 else {}
        return self._client.prepare(packages, **options)

    def jobs(self, request: CampaignRequest) -> Iterator[Job]:
        """Submit, and give each job once it and those before it have ended."""
        self._sending = request, new_key()
        try:
            campaign = self._client.send(*self._sending)
        except ServiceError as error:
            self._sending = None if isinstance(error, Refused) else self._sending
            raise
        self._campaign, self._unfinished, self._sending = campaign.id, True, None
        self._notice(f"Campaign {campaign.id} is submitted to {self._client.transport.url}.")
        for job in self._follow(campaign):
            self._unfinished = job.index < campaign.jobs - 1
            yield job

    def _follow(self, campaign: Campaign) -> Iterator[Job]:
        ended: set[int] = set()
        given, cursor = 0, None
        for event in self._client.events(campaign.id):
            if event.type == "campaign":
                if (now := self._client.status(campaign.id)).state == event.state and (text := hindrance(now)):
                    self._notice(text)
            elif event.type == "note" and event.text:
                self._notice(f"{event.name}: {event.text}")
            elif event.type == "job" and event.job is not None and JobState(event.state or "").ended:
                ended.add(event.job)
            elif event.job == given and (event.progress or event.state == JobState.RUNNING):
                self._latest = progress_of(event)
                self._progress(self._latest)
            while ready := next((count for count in range(MAX_PAGE) if given + count not in ended), MAX_PAGE):
                page = self._client.job_page(campaign.id, cursor, ready)
                if reopened := {job.index for job in page.items if not job.state.ended}:
                    ended -= reopened
                    continue
                yield from page.items
                given, cursor, self._latest = given + len(page.items), page.cursor, Progress("", "queued")
                if given == campaign.jobs:
                    return

    def _stage(self) -> str:
        return "start" if self._latest.stage in ("queued", "running") else self._latest.stage

    def _failure(self, job: Job) -> StageError:
        """Of a job that has no result."""
        if job.state == JobState.CANCELLED or not job.cause:
            campaign = self._client.status(self._campaign)
            how = campaign.state if campaign.state == CampaignState.REJECTED else job.state
            return StageError(self._stage(), f"{how}: {campaign.cause}" if campaign.cause else how.value)
        staged = re.fullmatch(r"([a-z]+): (.*)", job.cause, re.DOTALL)
        return StageError(*staged.groups()) if staged else StageError(self._stage(), job.cause)


def known_bundle(client: Client, bundle: PathLike, digest: str | None = None) -> str:
    """The digest under which the server has the bundle, which is checked and uploaded if it is a file."""
    if is_url(bundle):
        return digest_in(str(bundle), digest)
    with scratch_folder() as scratch:
        digest = read_bundle(Path(bundle), Blobs(scratch), digest).digest
    with archived(Path(bundle)) as archive:
        return client.upload_bundle(archive, digest)


def digest_in(url: str, expected: str | None) -> str:
    """The URL itself is never fetched. Its digest names the same bundle on whichever server has it."""
    found = re.search(rf"/v1/evidence/({PATTERN})(\?|$)", url)
    if not found:
        raise InputError(f"{url}: this is not a bundle's URL; give the one that `reproof run` printed, or a file")
    if expected not in (None, found[1]):
        raise InputError(f"{url}: refused, because its digest is not {expected}; get the original")
    return found[1]
