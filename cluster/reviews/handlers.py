"""A review on a server. Which searches it makes shows only as it goes, so they are parts of its one job."""

import os
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from reproof.actors.images.trees import unpack
from reproof.cluster import archives, handlers, outputs
from reproof.cluster.bundles import read_bundle
from reproof.cluster.connections.records import stored
from reproof.cluster.contexts import Context, Failed, Outcome
from reproof.cluster.demands import Demand
from reproof.cluster.investigations import folders as investigations
from reproof.cluster.investigations.intake import investigate_job
from reproof.cluster.jobs import JobSpec, SearchJob, Tree, to_ledger
from reproof.cluster.ledger import Cost, NotFound
from reproof.cluster.results import whole_or_brief
from reproof.cluster.reviews import folders, snapshots
from reproof.cluster.reviews.checkouts import Checkouts, Commit, name_version
from reproof.cluster.reviews.jobs import ReviewJob, Snapshot
from reproof.cluster.reviews.reviewer import Reviewer
from reproof.cluster.settings import TooLarge, read_settings
from reproof.cluster.sites import cores
from reproof.cluster.submissions import excesses
from reproof.cluster.tenures import Crowded, Part, Tenure
from reproof.cluster.trees import Trees
from reproof.core.documents import refuse
from reproof.core.errors import InputError, Outage, StageError
from reproof.core.protocols import SIDES
from reproof.core.scratch import scratch_folder
from reproof.search.contracts.loading import LoadedContract
from reproof.search.reports import SearchResult
from reproof.workflows.investigation.questions import Questions
from reproof.workflows.investigation.results import Blame
from reproof.workflows.reviews.outputs import JSON


def review(job: ReviewJob, tenure: Tenure, context: Context) -> Outcome:
    # All at once, since a review that had to pause for more would lose its work.
    tenure.afford(tenure.lease.job.worst)
    # An attempt starts from the beginning, and what an earlier one was charged is not charged again.
    tenure.usage = Cost()
    with scratch_folder() as top:
        tenure.enter("fetch")
        commits = {side: _check_out(job, getattr(job, side), top / side, tenure, context) for side in SIDES}
        folder = os.path.normpath(job.settings.folder)
        checkouts = Checkouts(job.name, top, "" if folder == "." else f"{folder}/", commits)
        for side in SIDES:
            name_version(checkouts.folder(side), lambda: "")
        reviewer = Reviewer(_OnServer(tenure, context), job.settings, checkouts)
        result = reviewer.result()
        folders.write(result, reviewer.drafts, top / "reports")
        evidence = outputs.keep(context.store, tenure.lease.project, top / "reports")
    report = whole_or_brief(result, job.name, f"{result.summary[:1000]} The rest is in {JSON}.")
    return Outcome(result.eligibility if result.verdict == "not_run" else result.verdict, report, evidence)


def _check_out(job: ReviewJob, snapshot: Snapshot, folder: Path, tenure: Tenure, context: Context) -> Commit:
    project = tenure.lease.project
    if snapshot.archive and snapshot.day:
        shutil.copytree(Trees(context.store).root(project, Tree(archive=snapshot.archive)), folder)
        return Commit(snapshot.commit, snapshot.day)
    try:
        connection = stored(tenure.ledger, project, job.connection or "")
    except NotFound:
        raise InputError(f"the connection {job.connection} was removed") from None
    url = connection.forge(connection.secret("token")).git_url
    settings = read_settings()
    with scratch_folder() as made:
        try:
            _, commit, tar = snapshots.fetch(url, snapshot.commit, made, settings, tenure.check)
        except TooLarge:
            raise
        except InputError as error:  # The service has just named this commit, so another attempt may get it.
            raise StageError("fetch", str(error)) from None
        archives.normalise(tar, made / "normal", settings, skip_links=True)
        folder.mkdir()
        unpack(made / "normal", folder)
    return commit


class _OnServer:
    def __init__(self, tenure: Tenure, context: Context) -> None:
        self._tenure, self._project, self._settings = tenure, tenure.lease.project, read_settings()
        # One tenant for all parts, since it keeps the passwords of indexes.
        self.tenant = context.tenant(self._project)
        self._context = replace(context, tenant=lambda _: self.tenant)
        self.memory: int | None = self._settings.max_suite_bytes
        self.at_once = min(cores(), len(SIDES))

    def announce(self, stage: str) -> None:
        self._tenure.enter(stage)

    def check(self) -> None:
        self._tenure.check()

    def seconds_left(self) -> float:
        return max(0, self._tenure.lease.job.worst.cpu_ms - self._tenure.usage.cpu_ms) / 1000

    def charge(self, seconds: float) -> None:
        self._add(Demand(cpus=1).cost(seconds))

    def _add(self, cost: Cost) -> None:
        self._tenure.usage = (self._tenure.usage + cost).at_most(self._tenure.lease.job.worst)

    def search(self, contracts: Sequence[LoadedContract]) -> list[SearchResult | str]:
        return list(map(self._search, contracts))

    def _search(self, loaded: LoadedContract) -> SearchResult | str:
        self.announce("search")
        try:
            refuse("contract", excesses(loaded.contract.budget, self._settings))
            outcome = self._part(SearchJob(contract=loaded.contract), lambda *_: (loaded, None))
        except InputError as error:
            return str(error)
        except Failed as failed:
            if isinstance(failed.error, Outage):
                raise failed.error from None
            return failed.report if isinstance(failed.report, SearchResult) else str(failed.error)
        assert isinstance(outcome.report, SearchResult)
        self._tenure.ledger.own(self._project, filter(None, [outcome.evidence]))
        return outcome.report.model_copy(update={"bundle": outcome.evidence})

    def blame(self, bundle: str, builds: int) -> Blame:
        self.announce("blame")
        with self._context.store.local(self._project, bundle) as path:
            job = investigate_job(read_bundle(path, self.tenant.blobs, bundle), Questions(builds=builds))
        with self._context.store.local(self._project, self._part(job, self._context.load).evidence or "") as path:
            return investigations.read_investigation(path).blame

    def _part(self, spec: JobSpec, load: Callable[..., Any]) -> Outcome:
        """Raises InputError if its worst case does not fit what is left."""
        job = to_ledger(spec)
        if not self._tenure.lease.job.worst.covers(self._tenure.usage + job.worst):
            raise InputError(f"it may need {job.worst}, and the review has less left; raise the review's `budget`")
        while True:
            part = Part(self._tenure, job)
            try:
                # Going back to the queue would lose the whole review, so it waits here for a worker.
                with suppress(Crowded):
                    return handlers.HANDLERS[job.kind](spec, part, replace(self._context, load=load))
            finally:
                self._add(part.usage)
