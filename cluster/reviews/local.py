"""A review on this machine. Its contracts and drafts are one campaign on the session's own queue."""

import json
import math
import os
from collections.abc import Sequence

from reproof.actors.tenants import Tenant
from reproof.cluster.jobs import SearchJob, to_ledger
from reproof.cluster.ledger import JobStatus, LedgerError
from reproof.cluster.reviews import folders
from reproof.cluster.reviews.commits import checked_out
from reproof.cluster.reviews.reviewer import Reviewer
from reproof.cluster.sessions import PROJECT, Session
from reproof.cluster.sites import cores
from reproof.cluster.stores import local_store
from reproof.core.digests import digest_json
from reproof.core.documents import validate
from reproof.core.errors import InputError, StageError
from reproof.core.paths import PathLike
from reproof.core.progress import Progress
from reproof.search.contracts.loading import LoadedContract
from reproof.search.reports import SearchResult
from reproof.workflows.investigation.results import Blame
from reproof.workflows.reviews.options import Asked, Command
from reproof.workflows.reviews.results import Review


def review(session: Session, place: PathLike, output: PathLike | None, asked: Asked) -> Review:
    command, folder = validate(Command, asked, "options"), folders.claim(output)
    if command.budget:
        raise InputError("--budget is for a review on a server; leave it out, or set REPROOF_URL")
    with checked_out(os.fspath(place), command) as checkouts:
        if isinstance(checkouts, Review):
            return folders.written(checkouts, {}, folder)
        reviewer = Reviewer(_Local(session, checkouts.name), command, checkouts)
        return folders.written(reviewer.result(), reviewer.drafts, folder)


class _Local:
    memory: int | None = None

    def __init__(self, session: Session, name: str) -> None:
        self._session, self._name = session, name
        self.tenant, self.at_once = Tenant(), cores()

    def announce(self, stage: str) -> None:
        if self._session.progress:
            self._session.progress(Progress(self._name, stage))

    def check(self) -> None:
        """Ctrl-C needs no help."""

    def seconds_left(self) -> float:
        return math.inf

    def charge(self, seconds: float) -> None:
        """The machine is the user's own."""

    def search(self, contracts: Sequence[LoadedContract]) -> list[SearchResult | str]:
        # Names need not be unique, so a job's folder tells which contract it is for.
        jobs = [to_ledger(SearchJob(contract=each.contract, folder=str(at))) for at, each in enumerate(contracts)]
        sources = [each.source.model_dump_json() for each in contracts]
        locks = [lock.digest for each in contracts for lock in (each.locks or {}).values()]
        key = digest_json([[job.spec for job in jobs], sources, locks])
        context = self._session.context(lambda _, job: (contracts[int(job.folder)], None))
        try:
            return list(map(_end, self._session.dispatch(jobs, key, {"review": key[:12]}, context) if jobs else []))
        except (LedgerError, OSError) as error:
            raise StageError("search", str(error)) from None

    def blame(self, bundle: str, builds: int) -> Blame:
        return self._session.investigate(bundle, builds=builds).blame


def _end(status: JobStatus) -> SearchResult | str:
    if not status.result:
        return status.cause or status.state
    bundle = status.evidence and str(local_store().path(PROJECT, status.evidence))
    return SearchResult.model_validate(json.loads(status.result) | {"bundle": bundle})
