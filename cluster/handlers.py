"""What is done for each kind of job."""

import time
from collections.abc import Callable
from typing import Any

from reproof.actors.tenants import Tenant
from reproof.cluster.attempts import Attempt
from reproof.cluster.bundles import Bundle, read_bundle, write_bundle
from reproof.cluster.comparisons.handlers import gather, play
from reproof.cluster.contexts import Context, Failed, Outcome, resolver
from reproof.cluster.investigations.handlers import investigate, verify
from reproof.cluster.jobs import BuildJob, ReplayJob, SearchJob, worker_time
from reproof.cluster.ledger import Cost
from reproof.cluster.repo_audits.handlers import audit_repository
from reproof.cluster.reproductions.handlers import STEPS, step
from reproof.cluster.reviews.jobs import ReviewJob
from reproof.cluster.sites import Check, Site, prepare
from reproof.cluster.tenures import Tenure
from reproof.core.errors import StageError
from reproof.core.locks import Lock
from reproof.core.scratch import scratch_folder
from reproof.search import replays
from reproof.search.reporting import report_replay
from reproof.search.reports import ReplayResult, Report
from reproof.search.searches import Search, SearchSpec
from reproof.search.verdicts import Verdict


class BuildResult(Report):
    name: str
    locks: dict[str, Lock]


def search(job: SearchJob, tenure: Tenure, context: Context) -> Outcome:
    project = tenure.lease.project
    tenant, (loaded, root) = context.tenant(project), context.load(project, job)
    search = Search(SearchSpec.of(loaded.contract, loaded.source, job.options, tenant.blobs))
    attempt = Attempt(search, tenure, context.progress)
    try:
        attempt.announce("build")
        locks = context.site.locks(tenant, resolver(loaded, root), tenure.check)
        attempt.announce("start")
        with context.site.crew(tenant, search, locks, tenure.check, context.at_once) as crew:
            result, observations = attempt.run(crew, job.workers)
        if result.verdict == Verdict.INCOMPLETE:
            return Outcome(result.verdict, result)
        attempt.announce("bundle")
        with scratch_folder(tenant.folder) as folder:
            bundle = write_bundle(folder, tenant.blobs, search, locks, result, observations)
            context.store.put(project, bundle.stem, bundle)
        return Outcome(result.verdict, result, bundle.stem)
    except StageError as error:
        raise Failed(error, attempt.failure(error)) from None


def build(job: BuildJob, tenure: Tenure, context: Context) -> Outcome:
    project = tenure.lease.project
    tenure.enter("build")
    resolve = resolver(*context.load(project, job), job.refresh)
    locks = prepare(context.tenant(project), resolve, tenure.check, build=True)
    return Outcome("built", BuildResult(name=job.name, locks=locks))


def replay(job: ReplayJob, tenure: Tenure, context: Context) -> Outcome:
    tenant = context.tenant(tenure.lease.project)
    with context.store.local(tenure.lease.project, job.bundle) as path:
        bundle = read_bundle(path, tenant.blobs, job.bundle)
    tenure.afford(tenure.lease.job.worst)
    result, tenure.usage = replay_bundle(bundle, tenant, context.site, tenure.check, tenure.enter)
    return Outcome({True: "recurs", False: "does_not_recur", None: "incomplete"}[result.recurred], result)


def replay_bundle(
    bundle: Bundle, tenant: Tenant, site: Site, check: Check, announce: Callable[[str], None]
) -> tuple[ReplayResult, Cost]:
    search, recorded = bundle.search, bundle.result
    try:
        announce("build")
        site.locks(tenant, lambda images, side: bundle.locks[side], check)
        announce("start")
        with site.crew(tenant, search, bundle.locks, check) as crew:
            announce("replay")
            began = time.monotonic()
            replayed = crew.on_one(lambda pair: replays.replay(search, pair, recorded.verdict, bundle.observations))
            worker = crew.ready[0]
            cost = Cost(worker.evaluations) + worker_time(search.contract.resources, time.monotonic() - began)
            return report_replay(search, bundle.digest, recorded, bundle.observations, replayed, worker.facts), cost
    except StageError as error:
        summary = f"The digests hold, but the {error.stage} stage could not finish: {error.cause}"
        name, verdict = recorded.name, recorded.verdict
        return ReplayResult(name=name, digest=bundle.digest, verdict=verdict, recurred=None, summary=summary), Cost()


def review(job: ReviewJob, tenure: Tenure, context: Context) -> Outcome:
    # A review's searches and investigations come back to this table, and few commands need what it imports.
    from reproof.cluster.reviews import handlers

    return handlers.review(job, tenure, context)


HANDLERS: dict[str, Callable[[Any, Tenure, Context], Outcome]] = {
    "search": search,
    "build": build,
    "replay": replay,
    "investigate": investigate,
    "verify": verify,
    "trials": play,
    "comparison": gather,
    "review": review,
    "repo-audit": audit_repository,
    **dict.fromkeys(STEPS, step),
}
