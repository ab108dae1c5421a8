"""Audits of repositories as a campaign on this machine."""

from collections.abc import Callable, Sequence
from uuid import uuid4

from reproof.audit.repos.results import RepoAudit
from reproof.cluster.jobs import to_ledger
from reproof.cluster.ledger import Campaign
from reproof.cluster.repo_audits.checkouts import Wanted, is_url, name_of
from reproof.cluster.repo_audits.jobs import RepoAuditJob
from reproof.cluster.sessions import Session
from reproof.cluster.stores import local_store
from reproof.cluster.trees import Trees
from reproof.core.digests import digest_json


def audit_all(wanted: Sequence[Wanted], notice: Callable[[str], None]) -> list[RepoAudit]:
    jobs = [to_ledger(RepoAuditJob(name=name_of(place), local=name_of(place), revision=at)) for place, at in wanted]
    # A folder may have changed since the command was interrupted, so only what is fetched is resumed.
    resumable = all(is_url(place) or revision for place, revision in wanted)
    key = digest_json([job.spec for job in jobs] if resumable else uuid4().hex)
    told = 0

    def watch(campaign: Campaign) -> None:
        nonlocal told
        if (ended := sum(count for state, count in campaign.states.items() if state.ended)) >= told + 25:
            notice(f"{(told := ended):,} of {len(jobs):,} repositories are audited.")

    with Session() as session:
        statuses = session.dispatch(jobs, key, {}, session.context(Trees(local_store()).load), watch=watch)
    return [
        RepoAudit.model_validate_json(each.result)
        if each.result
        else RepoAudit(repository=each.name, error=each.cause or each.state.value)
        for each in statuses
    ]
